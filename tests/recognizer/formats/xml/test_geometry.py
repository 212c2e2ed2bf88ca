import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from recognizer.formats import DataChoices, read_dataset
from recognizer.formats.xml import fitting, pagexml, placement
from recognizer.formats.xml.parsing import parse_xml
from synthgen.common.errors import UserError
from tests.recognizer.formats.xml.drawn_page import (
    FEET,
    HEIGHT,
    PAPER,
    TEXTS,
    WIDTH,
    alto_xml,
    box,
    holds_only_its_line,
    lines,
    page_xml,
    scan,
)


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
