"""A page of strokes, and XML files that describe it."""

import numpy as np
from PIL import Image

WIDTH, HEIGHT, PAPER = 500, 700, 200
FEET = range(60, 660, 60)  # the baselines
TEXTS = [f"line {number} of the <page> & so on" for number in range(len(FEET))]


def scan():
    """Each line is a row of strokes 20 pixels high, in a grey of its own."""
    pixels = np.full((HEIGHT, WIDTH), PAPER, np.uint8)
    for number, foot in enumerate(FEET):
        pixels[foot - 20 : foot, 50:450][:, np.arange(400) % 12 < 4] = 10 * number
    return Image.fromarray(pixels)


def box(foot, above=32, below=10):
    return np.array([(40, foot - above), (460, foot - above), (460, foot + below), (40, foot + below)])


def lines():
    return [
        {"text": text, "polygon": box(foot), "baseline": np.array([(45, foot), (455, foot)])}
        for text, foot in zip(TEXTS, FEET, strict=True)
    ]


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;")


def page_xml(lines, image="scan.png", size=(WIDTH, HEIGHT), status=None, year=2013):
    def points(tag, xy):
        return "" if xy is None else f'<{tag} points="{" ".join(f"{x},{y}" for x, y in xy)}"/>'

    body = "".join(
        f"""<TextLine id="l{number}">{points("Coords", line["polygon"])}{points("Baseline", line["baseline"])}
        <TextEquiv index="1"><Unicode>a worse reading</Unicode></TextEquiv>
        <TextEquiv index="0"><Unicode>{escaped(line["text"])}</Unicode></TextEquiv></TextLine>"""
        for number, line in enumerate(lines)
    )
    return f"""<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/{year}-07-15">
        <Metadata>{f'<TranskribusMetadata status="{status}"/>' if status else ""}</Metadata>
        <Page imageFilename="{image}" imageWidth="{size[0]}" imageHeight="{size[1]}">
        <TextRegion>{body}</TextRegion></Page></PcGts>"""


def alto_xml(version, unit="pixel", scale=1):
    body = "".join(
        f'<TextLine HPOS="{40 * scale}" VPOS="{(foot - 32) * scale}" WIDTH="{420 * scale}" HEIGHT="{42 * scale}" '
        f'BASELINE="{foot}">{"<SP/>".join(f"<String CONTENT={escaped(word)!r}/>" for word in text.split())}'
        '<HYP CONTENT="-"/></TextLine>'
        for text, foot in zip(TEXTS, FEET, strict=True)
    )
    return f"""<alto xmlns="http://www.loc.gov/standards/alto/ns-v{version}#">
        <Description><MeasurementUnit>{unit}</MeasurementUnit></Description>
        <Layout><Page WIDTH="{WIDTH * scale}" HEIGHT="{HEIGHT * scale}">{body}</Page></Layout></alto>"""


def holds_only_its_line(records):
    """Whether every crop has all the ink of its own line, and none of another."""
    strokes = (np.asarray(scan()) == 0).sum()
    found = [dict(zip(*np.unique(record.image(), return_counts=True), strict=True)) for record in records]
    own = [10 * TEXTS.index(record.text.rstrip("-")) for record in records]
    return all(set(greys) == {ink, PAPER} and greys[ink] == strokes for greys, ink in zip(found, own, strict=True))
