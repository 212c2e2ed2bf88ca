import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from recognizer.formats import read_dataset
from recognizer.formats.image_lookup import ImageFinder
from recognizer.formats.xml import ground_truth, pagexml, placement
from recognizer.formats.xml.given import GivenLines
from recognizer.formats.xml.parsing import parse_xml
from synthgen.common.errors import UserError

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
        <TextEquiv index="2"><Unicode>a worse reading</Unicode></TextEquiv>
        <TextEquiv index="1"><Unicode>{escaped(line["text"])}</Unicode></TextEquiv></TextLine>"""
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


@pytest.fixture
def read(tmp_path, write):
    def read(xml, image=None, **options):
        (image or scan()).save(tmp_path / "scan.png", **options)
        return read_dataset(write(tmp_path / "scan.xml", xml).parent).records

    return read


def holds_only_its_line(records):
    """Whether every crop has all the ink of its own line, and none of another."""
    strokes = (np.asarray(scan()) == 0).sum()
    found = [dict(zip(*np.unique(record.image(), return_counts=True), strict=True)) for record in records]
    own = [10 * TEXTS.index(record.text.rstrip("-")) for record in records]
    return all(set(greys) == {ink, PAPER} and greys[ink] == strokes for greys, ink in zip(found, own, strict=True))


@pytest.mark.parametrize("year", [2013, 2019])
def test_page_xml(read, year):
    records = pickle.loads(pickle.dumps(read(page_xml(lines(), year=year))))
    assert [record.text for record in records] == TEXTS
    assert (records[3].id, records[3].group) == ("scan/l3", "scan")
    assert holds_only_its_line(records)


@pytest.mark.parametrize("options", [(2, "mm10", 0.5), (3, "inch1200", 4), (4,)])
def test_alto(read, options):
    records = read(alto_xml(*options))
    assert [record.text for record in records] == [f"{text}-" for text in TEXTS]
    assert holds_only_its_line(records)


@pytest.mark.parametrize(
    "xml",
    [
        """<PcGts><Page><ReadingOrder><OrderedGroup><RegionRefIndexed index="10" regionRef="a"/>
        <OrderedGroupIndexed index="9"><RegionRefIndexed index="0" regionRef="b"/></OrderedGroupIndexed>
        </OrderedGroup></ReadingOrder>{}</Page></PcGts>""",
        """<alto><ReadingOrder><OrderedGroup><ElementRef REF="b"/><ElementRef REF="a"/></OrderedGroup></ReadingOrder>
        <Layout><Page>{}</Page></Layout></alto>""",
    ],
    ids=["page", "alto"],
)
def test_given_lines_are_read_in_the_stated_order(xml, tmp_path, write):
    scan().save(tmp_path / "scan.png")
    regions = "".join(
        f'<Region id="{name}"><TextLine HPOS="40" VPOS="{foot - 32}" WIDTH="420" HEIGHT="42">'
        f'<Baseline points="45,{foot} 455,{foot}"/><String CONTENT="{name}"/></TextLine></Region>'
        for name, foot in zip("cab", FEET, strict=False)
    )
    _, given = GivenLines.open(write(tmp_path / "scan.xml", xml.format(regions)), ImageFinder(tmp_path)).cut()
    assert list(given.texts.items()) == [(2, "b"), (1, "a"), (0, "c")]


def test_what_lies_outside_the_polygon_becomes_paper(read):
    outlines = lines()
    outlines[2]["polygon"] = np.insert(box(FEET[2]), 3, [(450, 190), (455, 250), (452, 190)], axis=0)
    records = read(page_xml(outlines))
    assert records[2].image().shape[0] > 100
    assert holds_only_its_line(records)


@pytest.mark.parametrize("strips", [[4], range(6), range(10)])
@pytest.mark.parametrize("has_baseline", [True, False])
def test_a_strip_is_cut_at_the_height_of_a_line(read, strips, has_baseline):
    outlines = lines()
    for number in strips:
        outlines[number]["polygon"] = box(FEET[number], 6, 2)
    records = read(page_xml(outlines if has_baseline else [line | {"baseline": None} for line in outlines]))
    assert len(records) == len(TEXTS)
    assert holds_only_its_line(records)


def test_stray_polygons_give_way_to_baselines_that_fit(read, caplog):
    records = read(page_xml([line | {"polygon": line["polygon"] // 2} for line in lines()]))
    assert len(records) == len(TEXTS)
    assert holds_only_its_line(records)
    assert "scan.xml: the polygons do not follow" in caplog.text


def test_faulty_lines_are_clipped_or_counted(read, caplog):
    outlines = lines()
    outlines[0]["polygon"][:2] = [(-30, -5), (900, 28)]
    outlines[1]["polygon"] = None
    outlines[2]["text"] = " "
    outlines[3] |= {"polygon": None, "baseline": None}
    outlines[4] |= {"polygon": box(2000), "baseline": None}
    records = read(page_xml(outlines))
    assert [record.text for record in records] == TEXTS[:2] + TEXTS[5:]
    assert holds_only_its_line(records)
    for tally in ("without text (1): scan/l2", "without coordinates (1): scan/l3", "off their page (1): scan/l4"):
        assert tally in caplog.text


@pytest.mark.parametrize(("factor", "size"), [(1.6, (WIDTH, HEIGHT)), (0.8, (WIDTH, HEIGHT)), (1, (900, HEIGHT))])
def test_a_page_whose_coordinates_do_not_fit_is_left_out(read, caplog, factor, size):
    moved = [line | {key: line[key] * factor for key in ("polygon", "baseline")} for line in lines()]
    with pytest.raises(UserError, match="no usable line"):
        read(page_xml(moved, size=size))
    assert "do not fit their image (1): scan.xml" in caplog.text


@pytest.mark.parametrize(
    ("factor", "shift"), [(0.93, (0, 0)), (1.07, (0, 0)), (1, (0, 25)), (1, (0, -90)), (1, (-150, 0))]
)
def test_coordinates_that_are_a_little_off_are_caught(read, factor, shift):
    moved = [line | {key: line[key] * factor + shift for key in ("polygon", "baseline")} for line in lines()]
    with pytest.raises(UserError, match="do not fit"):
        read(page_xml(moved))


def test_a_page_that_is_partly_transcribed_or_outlined_loosely_is_kept(read):
    moved = [line | {key: line[key] + (4, 3) for key in ("polygon", "baseline")} for line in lines()]
    assert holds_only_its_line(read(page_xml(moved[2:7])))


def test_a_scan_at_another_resolution_is_cut_to_scale(read):
    records = read(page_xml(lines()), scan().resize((2 * WIDTH, 2 * HEIGHT), Image.Resampling.NEAREST))
    assert [set(np.unique(record.image())) for record in records] == [{10 * n, PAPER} for n in range(len(TEXTS))]


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("has_exif", [False, True])
def test_lines_that_run_another_way_are_turned_level(read, turns, has_exif):
    upright = read(page_xml(lines()))[1].image()
    outlines, image, exif = lines(), scan(), Image.Exif()
    for _ in range(turns):
        for line in outlines:
            for key in ("polygon", "baseline"):
                line[key] = np.column_stack([line[key][:, 1], image.width - 1 - line[key][:, 0]])
        image = image.transpose(Image.Transpose.ROTATE_90)
    if has_exif and turns != 2:  # a tag that the XML's maker ignored, as the stated size shows
        exif[ExifTags.Base.Orientation] = 6
    assert np.array_equal(read(page_xml(outlines, size=image.size), image, exif=exif)[1].image(), upright)


def test_coordinates_on_an_upright_photo(read):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert holds_only_its_line(read(page_xml(lines()), scan().transpose(Image.Transpose.ROTATE_90), exif=exif))


def test_a_transkribus_export(tmp_path, write, caplog):
    for number, status in enumerate(["GT", "FINAL", "DONE", "IN_PROGRESS", "NEW"]):
        scan().save(tmp_path / f"{number}.tif")
        write(tmp_path / "page" / f"{number}.xml", page_xml(lines(), r"C:\scans\4.jpg", status=status))
    write(tmp_path / "mets.xml", "<mets/>")
    for data in (tmp_path, tmp_path / "page"):
        assert {record.page[-1] for record in read_dataset(data).records} == {"0", "1", "2"}
    assert "not marked as corrected (GT, FINAL, DONE) (2)" in caplog.text
    assert "without a transcription" not in caplog.text
    assert len(read_dataset(tmp_path / "page" / "3.xml").records) == len(TEXTS)


def test_broken_pages_are_named_and_the_others_read(tmp_path, write, caplog):
    scan().save(tmp_path / "scan.png")
    write(tmp_path / "renamed.xml", page_xml(lines(), "old/scan.jpg"))
    write(tmp_path / "cut.xml", page_xml(lines())[:300])
    write(tmp_path / "entity.xml", '<!DOCTYPE PcGts [<!ENTITY a "b">]>' + page_xml(lines()))
    write(tmp_path / "lonely.xml", page_xml(lines(), "lonely.tif"))
    write(tmp_path / "half.xml", page_xml(lines()))
    write(tmp_path / "half.png", (tmp_path / "scan.png").read_bytes()[:500])
    assert {record.page for record in read_dataset(tmp_path).records} == {"renamed"}
    for name in ("cut.xml", "entity.xml", "lonely.xml (names lonely.tif)", "half.png is damaged"):
        assert name in caplog.text


def test_a_page_is_decoded_once_for_all_its_lines(read, monkeypatch):
    records = read(page_xml(lines()))
    decoded, load_grey = [], ground_truth.load_grey
    monkeypatch.setattr(ground_truth, "load_grey", lambda image: decoded.append(image) or load_grey(image))
    assert holds_only_its_line(records[::-1])
    assert len(decoded) == 1


def test_real_exports(real_data):
    assert len(read_dataset(real_data / "hooker").records) == 736
    assert len(read_dataset(real_data / "formats" / "page-2019").records) == 8
    assert len(read_dataset(real_data / "stanford").records) == 71
    with pytest.raises(UserError, match="do not fit"):
        read_dataset(real_data / "formats" / "page-misplaced")


@pytest.mark.parametrize("direction", [(0, 1), (1, 0)])
def test_real_coordinates_moved_by_the_height_of_a_line_are_caught(real_data, direction):
    for file in sorted((real_data / "hooker").glob("*.xml"))[::6]:
        layout = pagexml.parse(parse_xml(file, "it"))
        if sum(bool(line.text) for line in layout.lines) < placement.LEAST_LINES:
            continue
        step = np.median(np.diff([line.axis.mean(axis=0) for line in layout.lines], axis=0), axis=0)[1] * np.array(
            direction
        )
        moved = [replace(line, polygon=line.polygon + step, baseline=line.baseline + step) for line in layout.lines]
        assert ground_truth.fit(file, file.with_suffix(".jpg"), layout.size, moved) is None
