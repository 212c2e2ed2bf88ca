import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from recognizer.formats import DataChoices, import_dataset, read_dataset, read_pages
from recognizer.formats.xml import fitting, marks, pagexml, placement
from recognizer.formats.xml.parsing import parse_xml
from recognizer.images.loading import Scan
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


@pytest.fixture
def read(tmp_path, write):
    def read(xml, image=None, choices=None, **options):
        (image or scan()).save(tmp_path / "scan.png", **options)
        return read_dataset(write(tmp_path / "scan.xml", xml).parent, choices=choices).records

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
def test_lines_come_in_the_stated_order(xml, read):
    regions = "".join(
        f'<Region id="{name}"><TextLine HPOS="40" VPOS="{foot - 32}" WIDTH="420" HEIGHT="42">'
        f'<Baseline points="45,{foot} 455,{foot}"/><String CONTENT="{name}"/>'
        f"<TextEquiv><Unicode>{name}</Unicode></TextEquiv></TextLine></Region>"
        for name, foot in zip("cab", FEET, strict=False)
    )
    assert [record.text for record in read(xml.format(regions))] == ["b", "a", "c"]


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
    for tally in ("takes them (1): scan/l2", "without coordinates (1): scan/l3", "off their page (1): scan/l4"):
        assert tally in caplog.text


@pytest.mark.parametrize(("factor", "size"), [(1.6, (WIDTH, HEIGHT)), (0.8, (WIDTH, HEIGHT)), (1.6, (900, HEIGHT))])
def test_a_page_whose_coordinates_do_not_fit_is_left_out(read, caplog, factor, size):
    moved = [line | {key: line[key] * factor for key in ("polygon", "baseline")} for line in lines()]
    with pytest.raises(UserError, match="no usable line"):
        read(page_xml(moved, size=size))
    assert f"scan.xml (the XML states {size[0]} by 700, and scan.png is 500 by 700 pixels)" in caplog.text


@pytest.mark.parametrize(
    ("factor", "shift"), [(0.93, (0, 0)), (1.07, (0, 0)), (1, (0, 25)), (1, (0, -90)), (1, (-130, 0))]
)
def test_coordinates_that_are_a_little_off_are_caught(read, factor, shift):
    moved = [line | {key: line[key] * factor + shift for key in ("polygon", "baseline")} for line in lines()]
    with pytest.raises(UserError, match="do not fit"):
        read(page_xml(moved))
    assert read(page_xml(moved), choices=DataChoices(trust_coordinates=True))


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
    if has_exif:  # a tag that the XML's maker ignored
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
    assert "not marked as corrected (GT, FINAL, DONE); --accept-machine-text takes them (2)" in caplog.text
    assert "without a transcription" not in caplog.text
    with pytest.raises(UserError, match="--accept-machine-text"):
        read_dataset(alone := tmp_path / "page" / "3.xml")
    assert len(read_dataset(alone, choices=DataChoices(accept_machine_text=True)).records) == len(TEXTS)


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


def test_a_page_is_decoded_once_for_all_its_lines_and_for_an_import(read, monkeypatch, tmp_path, tmp_path_factory):
    records = read(page_xml(lines()))
    decoded, load = [], Scan.load
    monkeypatch.setattr(Scan, "load", lambda scan, *size: decoded.append(scan) or load(scan, *size))
    assert holds_only_its_line(records[::-1])
    assert len(decoded) == 1
    copy = import_dataset(tmp_path, tmp_path_factory.mktemp("out"))
    assert len(decoded) == 2
    assert [record.encoded() for record in copy.records] == [record.encoded() for record in records]
    assert copy.fingerprint == read_dataset(tmp_path).fingerprint


def test_a_fine_jpeg_is_decoded_no_larger_than_its_lines_need(tmp_path, write):
    scan().resize((4 * WIDTH, 4 * HEIGHT)).save(tmp_path / "scan.jpg")
    fine = [line | {key: line[key] * 4 for key in ("polygon", "baseline")} for line in lines()]
    write(tmp_path / "scan.xml", page_xml(fine, size=(4 * WIDTH, 4 * HEIGHT)))
    line = read_dataset(tmp_path).records[0].image()
    assert line.shape == (85, 841)
    assert line[30:60].min() < 10 < line[:18].min()


@pytest.mark.parametrize("size", [(2 * WIDTH, 2 * HEIGHT), (WIDTH // 2, HEIGHT // 2), (900, HEIGHT)])
def test_a_wrong_header_gives_way_to_coordinates_that_fit(read, size):
    assert holds_only_its_line(read(page_xml(lines(), size=size)))


@pytest.mark.parametrize("is_applied", [False, True])
def test_the_writing_tells_whether_a_half_turn_in_exif_was_applied(read, is_applied):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    assert holds_only_its_line(read(page_xml(lines()), scan().rotate(180 * is_applied), exif=exif))


def test_coordinates_on_a_fax(read):
    records = read(page_xml(lines()), dpi=(200, 100))
    assert [record.image().min() for record in records] == [10 * number for number in range(len(TEXTS))]
    assert len(records[0].image()) == 85


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("format", ["page", "alto"])
def test_a_stated_rotation_turns_lines_without_baselines(read, turns, format):
    image = scan()
    image.paste(0, (50, 30, 70, 40))  # a mark above the start of the first line
    corners = [box(foot) for foot in FEET]
    for _ in range(turns):
        corners = [np.column_stack([xy[:, 1], image.width - 1 - xy[:, 0]]) for xy in corners]
        image = image.transpose(Image.Transpose.ROTATE_90)
    outlines = [line | {"polygon": xy, "baseline": None} for line, xy in zip(lines(), corners, strict=True)]
    plain = page_xml(outlines, size=image.size)
    shapes = "".join(
        f'<TextLine><Shape><Polygon POINTS="{" ".join(map(str, xy.ravel()))}"/></Shape><String CONTENT="a"/></TextLine>'
        for xy in corners
    )
    xml = {
        "page": plain.replace("<TextRegion>", f'<TextRegion orientation="{90 * turns}">'),
        "alto": f'<alto><Layout><Page><TextBlock ROTATION="{90 * turns}">{shapes}</TextBlock></Page></Layout></alto>',
    }[format]
    assert read(xml, image)[0].image()[4:10, 12:28].max() == 0
    if turns != 2:
        with pytest.raises(UserError, match="no usable line"):
            read(plain, image)


def test_a_register_with_hundreds_of_cells_between_rules(read):
    pixels, cells = np.full((1000, 800), PAPER, np.uint8), []
    pixels[:, 18::64] = 0
    for foot, left in ((foot, left) for foot in range(40, 980, 40) for left in range(26, 740, 64)):
        if (foot * 7 + left) % 5 or foot % 3:
            pixels[foot - 12 : foot, left : left + 48][:, np.arange(48) % 8 < 2] = 0
            polygon = np.array([(0, -19), (50, -19), (50, 6), (0, 6)]) + np.array([left - 1, foot])
            cells.append({"text": "12", "polygon": polygon, "baseline": np.array([(left, foot), (left + 48, foot)])})
    assert len(read(page_xml(cells, size=(800, 1000)), Image.fromarray(pixels))) == len(cells) > 200


def one_line(attributes, content, status=None):
    xml = page_xml(lines()[:2], status=status)
    start, end = xml.index("<TextEquiv"), xml.index("</TextLine>")
    return (xml[:start] + content + xml[end:]).replace('id="l0"', attributes)


def equiv(text, attributes=""):
    return f"<TextEquiv {attributes}><Unicode>{text}</Unicode></TextEquiv>"


MARK = marks.page_mark("tlie", "0.400")


@pytest.mark.parametrize(
    ("attributes", "content", "status", "expected"),
    [
        ("", equiv("tlie", 'conf="0.4"'), None, None),
        ("", equiv("tlie", 'index="1"'), None, None),
        ("", f"<Word>{equiv('tlie', 'conf=' + repr('0.9'))}</Word>", None, None),
        ("", equiv("tlie", 'conf="0.4"') + equiv("the"), None, "the"),
        ("", equiv("the", 'conf="0.4"'), "GT", "the"),
        (f'custom="{MARK}"', equiv("tlie"), None, None),
        (f'custom="{MARK}"', equiv("the", 'conf="0.4"'), None, "the"),
        (f'custom="{MARK}"', equiv("the", 'conf="0.4000000059604645"'), None, "the"),
        (f'custom="{MARK}"', equiv("the"), None, "the"),
        (f'custom="{MARK}"', equiv("thee", 'conf="0.93"'), None, None),
        (f'custom="{MARK}"', equiv("thee", 'index="1"'), None, None),
        (f'custom="{MARK}"', equiv("the", 'conf="0.93"'), "GT", "the"),
        (f'custom="{MARK[:-1]}status:DONE;}}"', equiv("thee", 'conf="0.93"'), "DONE", None),
        (f'custom="{MARK[:-1]}status:DONE;}}"', equiv("tlie"), "DONE", None),
        ('custom="textStyle {offset:2; length:3;strikethrough:true;}"', equiv("a big, red hen"), None, "a, red hen"),
        ("", f'<Word>{equiv("a")}</Word><Word>{equiv("b")}<TextStyle strikethrough="true"/></Word>', None, "a"),
        ("", equiv("har\xad"), None, "har-"),
    ],
)
def test_which_text_of_a_line_is_its_label(read, attributes, content, status, expected):
    records = read(one_line(attributes, content, status))
    assert [record.text for record in records] == [*filter(None, [expected]), TEXTS[1]]
    everything = DataChoices(accept_machine_text=True, keep_struck_text=True)
    assert len(read(one_line(attributes, content, status), choices=everything)[0].text) >= len(expected or "tlie")


def strings(*parts):
    """Each part is a tag of its own, or a text with the place where it starts and ends."""
    string = '<String CONTENT="{}" HPOS="{}" WIDTH="{}" HEIGHT="40"/>'
    return "".join(part if isinstance(part, str) else string.format(*part[:2], part[2] - part[1]) for part in parts)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (strings(("sailed", 0, 90), (",", 90, 99), "<SP/>", ("at", 99, 130)), "sailed, at"),
        (strings(("sailed", 0, 90), (",", 90, 99), ("at", 99, 130), ("last", 125, 200)), "sailed, at last"),
        (strings(("quoi", 0, 90), ("?", 110, 120)), "quoi ?"),
        (strings(("har", 0, 90), '<HYP CONTENT="&#173;"/>'), "har-"),
        (strings(("cap-", 0, 90), '<HYP CONTENT="-"/>'), "cap-"),
        ('<String CONTENT="a"/><String CONTENT="b" STYLE="strikethrough"/><String CONTENT="c"/>', "a c"),
    ],
)
def test_the_parts_of_an_alto_line(read, content, expected):
    line = f'<TextLine HPOS="40" VPOS="28" WIDTH="420" HEIGHT="42">{content}</TextLine>'
    assert read(f"<alto><Layout><Page>{line}</Page></Layout></alto>")[0].text == expected


def test_confidences_in_alto_mark_a_machine_unless_they_are_few_and_high(read):
    def scored(count, confidence):
        return alto_xml(4).replace("CONTENT='line'", f"CONTENT='line' WC='{confidence}'", count)

    assert [len(read(scored(2, confidence))) for confidence in (0.98, 0.5)] == [10, 8]
    with pytest.raises(UserError, match="a machine has read"):
        read(scored(10, 0.98))


def test_the_order_in_transkribus_s_custom_attribute(read):
    xml = page_xml(lines())
    for number in range(len(TEXTS)):
        xml = xml.replace(f'id="l{number}"', f'custom="readingOrder {{index:{20 - 2 * number};}}"')
    assert [record.text for record in read(xml)] == TEXTS[::-1]


def test_an_image_is_found_by_its_path_in_a_workspace(tmp_path, write):
    scan().save(write(tmp_path / "OCR-D-IMG" / "IMG_1.png", b""))
    write(tmp_path / "OCR-D-GT" / "GT_1.xml", page_xml(lines(), "OCR-D-IMG/IMG_1.png"))
    write(tmp_path / "OCR-D-OCR" / "1.xml", page_xml(lines(), "OCR-D-IMG/IMG_1.png").replace('"0"', '"2"'))
    assert [record.text for record in read_dataset(tmp_path).records] == TEXTS


def test_formats_mix_in_one_folder_and_a_page_counts_once(tmp_path, write):
    scan().save(tmp_path / "scan.png")
    write(tmp_path / "alto" / "scan.xml", alto_xml(4))
    write(tmp_path / "scan.txt", "\n".join(TEXTS))
    write(tmp_path / "line.png", 0)
    write(tmp_path / "line.txt", "alone")
    write(tmp_path / "page" / "scan.xml", page_xml(lines(), status="DONE"))
    assert [record.text for record in read_dataset(tmp_path).records] == [*TEXTS, "alone"]
    write(tmp_path / "page" / "scan.xml", page_xml(lines()[1:], status="IN_PROGRESS"))
    (tmp_path / "scan.txt").unlink()
    assert [record.text for record in read_dataset(tmp_path).records] == ["alone"]
    write(tmp_path / "page" / "scan.xml", page_xml(lines()[:5]))
    with pytest.raises(UserError, match=r'page/scan.xml and alto/scan.xml give .* "page/\*.xml" or "alto/\*.xml"'):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, choices=DataChoices(labels_from=["page/*.xml"])).records) == 5


def test_pages_keep_their_regions_and_lines_without_text(tmp_path, write):
    scan().resize((2 * WIDTH, 2 * HEIGHT)).save(tmp_path / "scan.png")
    stamp = '<GraphicRegion type="stamp"><Coords points="1,1 9,1 9,9"/></GraphicRegion>'
    xml = page_xml([line | {"text": ""} for line in lines()]).replace("a worse reading", "")
    xml = xml.replace("<TextRegion>", f'{stamp}<TableRegion><TableCell row="2" col="1">')
    write(tmp_path / "test" / "scan.xml", xml.replace("</TextRegion>", "</TableCell></TableRegion>"))
    (found,) = read_pages(tmp_path)
    assert (found.name, found.split, found.page.pixels().shape) == ("test/scan", "test", (2 * HEIGHT, 2 * WIDTH))
    assert [(line.region, line.row, line.column) for line in found.page.lines] == [("table", 2, 1)] * len(TEXTS)
    assert [(zone.kind, zone.polygon.max(), zone.lines) for zone in found.page.zones] == [("stamp", 18, 0)]


def test_a_line_that_only_its_pages_status_marks_may_have_been_typed():
    xml = one_line("", equiv("tlie", 'conf="0.4"'), "IN_PROGRESS")
    found = pagexml.parse(parse_xml(xml.encode(), "it")).lines
    assert [(line.is_machine, line.may_be_typed) for line in found] == [(True, False), (True, True)]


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
        assert fitting.fit(file, file.with_suffix(".jpg"), layout.size, moved) is None
