<?xml version="1.0" encoding="UTF-8"?>
<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15 http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15/pagecontent.xsd">
  <Metadata>
    <Creator>recognizer</Creator>
    <Created>2027-01-02T14:22:24+00:00</Created>
    <LastChange>2027-01-02T14:22:24+00:00</LastChange>
  </Metadata>
  <Page imageFilename="a.png" imageWidth="700" imageHeight="280">
    <ReadingOrder>
      <OrderedGroup id="order">
        <RegionRefIndexed index="0" regionRef="r1" />
      </OrderedGroup>
    </ReadingOrder>
    <TextRegion id="r1" custom="readingOrder {index:0;}">
      <Coords points="0,0 384,0 384,279 0,279" />
      <TextLine id="r1l1" custom="readingOrder {index:0;}">
        <Coords points="0,0 382,0 384,56 0,57" />
        <Baseline points="3,38 345,39" />
        <TextEquiv conf="0.993">
          <Unicode>boaeg ot ogstt rbkt eeob</Unicode>
        </TextEquiv>
      </TextLine>
      <TextLine id="r1l2" custom="readingOrder {index:1;}">
        <Coords points="0,56 275,55 279,57 374,57 375,128 215,129 211,112 0,113" />
        <Baseline points="3,98 334,96" />
        <TextEquiv conf="0.991">
          <Unicode>Rgbsg oegt bgato ss rak</Unicode>
        </TextEquiv>
      </TextLine>
      <TextLine id="r1l3" custom="readingOrder {index:2;}">
        <Coords points="0,113 209,114 210,168 0,167" />
        <Baseline points="3,150 171,152" />
        <TextEquiv conf="0.996">
          <Unicode>ko se ro gts</Unicode>
        </TextEquiv>
      </TextLine>
      <TextLine id="r1l4" custom="readingOrder {index:3;}">
        <Coords points="0,167 208,168 212,151 329,151 330,223 0,224" />
        <Baseline points="3,207 290,205" />
        <TextEquiv conf="0.981">
          <Unicode>aer ks seaa oors bkk</Unicode>
        </TextEquiv>
      </TextLine>
      <TextLine id="r1l5" custom="readingOrder {index:4;}">
        <Coords points="0,224 336,223 337,279 0,279" />
        <Baseline points="3,264 296,264" />
        <TextEquiv conf="0.996">
          <Unicode>grebb og re gto sg gk</Unicode>
        </TextEquiv>
      </TextLine>
    </TextRegion>
  </Page>
</PcGts>
