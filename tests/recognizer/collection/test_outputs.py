"""Word boxes, the output formats, XML as input, export and search."""

import io
import json
import re
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pikepdf
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from recognizer.collection.spotting import NO_GAP, spot
from recognizer.decoding import Word
from recognizer.formats.writers import OUTPUT_FORMATS, Leaf, rendered
from recognizer.formats.xml.given import given_outlines
from recognizer.images.loading import Scan
from recognizer.transcripts import frames
from recognizer.transcripts.positions import corners_of, placed_words
from recognizer.transcripts.stored_page import Page, PageLine, ScanLink

AWKWARD = '<b> =1+1 & "é" \U0001d4d0'


def ink_boxes(image, lines):
    """Return the box of each word, row by row."""
    boxes = []
    for top, line in zip(range(0, image.height, 56), lines, strict=True):
        ink = np.asarray(image)[top : top + 56] < 128
        columns = np.flatnonzero(ink.any(axis=0))
        for word in np.split(columns, np.sort(np.diff(columns).argsort()[-line.count(" ") :]) + 1):
            rows = np.flatnonzero(ink[:, word].any(axis=1))
            boxes.append((word[0], top + rows[0], word[-1] + 1, top + rows[-1] + 1))
    return boxes


def overlap(one, other):
    boxes = np.reshape([one, other], (2, 2, 2))
    shared = (boxes[:, 1].min(axis=0) - boxes[:, 0].max(axis=0)).clip(0).prod()
    return shared / (np.diff(boxes, axis=1).prod(axis=2).sum() - shared)


def xml_lines(content):
    return given_outlines(content.encode() if isinstance(content, str) else content, "it").lines


def test_json_has_one_object_a_file_and_a_box_round_each_word(run, pages, texts):
    one, book = map(json.loads, run("read", "scans", "--format", "jsonl").stdout.splitlines())
    assert [line["page"] for line in book["lines"]] == [1] * 5 + [2] * 5
    assert one["text"] == "\n".join(" ".join(word["text"] for word in line["words"]) for line in one["lines"])
    assert (one["source"], one["lines"][0]["page_size"]) == ("scans/a.png", list(pages[0].size))
    boxes = [word["box"] for line in one["lines"] for word in line["words"]]
    assert min(overlap(*pair) for pair in zip(boxes, ink_boxes(pages[0], texts[0]), strict=True)) > 0.7


def test_corrected_words_take_the_boxes_of_the_words_that_were_read():
    words = Word("Iam", 0.5, (0, 0, 30, 10)), Word("ve", 0.5, (40, 2, 60, 12)), Word("ry", 0.5, (62, 2, 80, 14))
    line = PageLine("l1", "I am very", "checked", 0.5, words, corners_of((0, 0, 90, 20)), ((0, 9), (90, 9)))
    boxes = [word.box for word in placed_words(Page(ScanLink("a.png")), line)]
    assert boxes == [(0, 0, 10, 10), (10, 0, 30, 10), (40, 2, 80, 14)]


@pytest.fixture
def register():
    def line(number, text, **place):
        box = (0, 20 * number, 90, 20 * number + 18)
        return PageLine(f"l{number}", text, "checked", 1, (), corners_of(box), corners_of(box)[:1:-1], **place)

    lines = (
        line(0, AWKWARD),
        line(1, "Anna", block=1, region="table", row=0, column=0),
        line(2, "17", block=1, region="table", row=0, column=2),
        line(3, "שלום רב", block=2, region="margin"),
        PageLine("l4", "unplaced", "checked", block=3),
    )
    return Page(ScanLink("a&b.png"), (100, 100), lines)


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_every_format_keeps_all_text_as_text(register, format, tmp_path):
    Image.new("L", register.size, 255).save(tmp_path / "a.png")
    content = rendered(format, [Leaf(register, "a&b.png", Scan(tmp_path / "a.png"))])
    if format == "text":
        assert content.decode() == f"{AWKWARD}\nAnna\t\t17\nשלום רב\nunplaced\n"
        return
    if format == "pdf":
        text = subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True).stdout.decode()
        text = re.sub("[\u202a-\u202e]", "", text)
    elif format == "jsonl":
        text = json.loads(content)["text"]
    else:
        root = ElementTree.fromstring(content)
        text = " ".join([*root.itertext(), *(element.get("CONTENT", "") for element in root.iter())])
    assert set(register.text.split()) <= set(text.split())
    if format in ("page", "alto"):
        lines = xml_lines(content)
        assert (lines[2].region, lines[2].row, lines[2].column) == ("table", 0, 2)
        assert "margin" in lines[3].region.lower() and not any(line.is_machine for line in lines)


@pytest.mark.parametrize(("suffix", "orientation"), [(".jpg", 1), (".jpg", 6), (".jpg", 3), (".png", 1), (".webp", 1)])
def test_a_pdf_viewer_finds_each_word_over_its_ink(run, pages, texts, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    scan = Path(f"photo{suffix}")
    pages[0].rotate({1: 0, 3: 180, 6: 90}[orientation], expand=True).save(scan, exif=exif, quality=95)
    assert run("read", str(scan), "--format", "pdf", "--out", "out").exit_code == 0
    assert suffix != ".jpg" or scan.read_bytes() in Path("out/photo.pdf").read_bytes()
    sheet = pypdfium2.PdfDocument("out/photo.pdf")[0]
    picture = sheet.render(pages[0].width / sheet.get_width())
    assert np.abs(np.asarray(picture.to_pil().convert("L").resize(pages[0].size), int) - pages[0]).mean() < 8
    text, words = sheet.get_textpage(), " ".join(texts[0]).split()
    assert text.search(texts[0][1]).get_next()
    for word in (words[0], words[5], words[-2]):
        text.count_rects(*text.search(word, match_whole_word=True).get_next())
        corners = [picture.get_posconv(sheet).to_bitmap(*corner) for corner in np.reshape(text.get_rect(0), (2, 2))]
        assert overlap(np.sort(corners, axis=0).ravel(), ink_boxes(pages[0], texts[0])[words.index(word)]) > 0.4


def test_a_pdf_keeps_its_pages_and_their_images(run, collection):
    corrected = collection.correct("book.p0002.txt")
    run("export", "out", "--format", "pdf", "--out", "pdf")
    with pikepdf.open("scans/book.pdf") as old, pikepdf.open("pdf/book.pdf") as new:
        streams = [
            [image.read_raw_bytes() for page in pdf.pages for image in page.Resources.XObject.values()]
            for pdf in (old, new)
        ]
    assert streams[0] == streams[1]
    run("export", "out", "--format", "pdf", "--out", "all.pdf")
    assert corrected in pypdfium2.PdfDocument("all.pdf")[2].get_textpage().get_text_range()
    assert "exists" in run("export", "out", "--format", "pdf", "--out", "all.pdf").stderr


@pytest.mark.parametrize("orientation", [3, 6])
def test_xml_of_a_rotated_photo_describes_the_pixels_of_the_file_that_it_names(run, pages, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pages[0].rotate({3: 180, 6: 90}[orientation], expand=True).save("photo.jpg", exif=exif, quality=95)
    run("read", "photo.jpg", "--format", "page", "--out", "out")
    printed = run("read", "photo.jpg", "--format", "page").stdout
    for xml, folder in ((printed, "."), (Path("out/photo.xml").read_text("utf-8"), "out")):
        parsed = given_outlines(xml.encode(), "it")
        stored = Image.open(Path(folder, parsed.image_name))
        assert parsed.size == stored.size
        ink = np.array(stored) < 128
        for points in re.findall(r'<Word [^>]*>\s*<Coords points="([^"]*)"', xml):
            (left, top), _, (right, bottom), _ = np.int32(re.findall(r"\d+", points)).reshape(4, 2)
            ink[max(top - 2, 0) : bottom + 3, max(left - 2, 0) : right + 3] = False
        assert ink.sum() < 0.02 * (np.array(stored) < 128).sum()


def partly_typed(run, format, texts):
    """Return XML whose first line is typed, whose second is another model's, and whose others have empty words."""
    xml = run("read", "scans/a.png", "--format", format).stdout
    xml = re.sub(r' recognizer \{[^}]*\}| ID="recognizer[^"]*"', "", xml)
    lines = re.findall(r"<TextLine.*?</TextLine>", xml, re.DOTALL)
    for number, line in enumerate(lines):
        new = line if number == 1 else re.sub(r' (conf|WC)="[^"]*"', "", line)
        new = new.replace(texts[0][number].split()[0], "Dear") if number < 2 else new
        new = re.sub(r'(?<=<Unicode>)[^<]*|(?<=CONTENT=")[^"]*', "", new) if number > 1 else new
        xml = xml.replace(line, f"<!-- note -->{new}")
    return xml


@pytest.mark.parametrize("format", ["page", "alto"])
def test_given_lines_keep_their_text_and_empty_ones_are_filled_word_by_word(run, pages, texts, out, format):
    assert "--out" in run("read", "scans", "--format", format).stderr
    for name in ("page", "alto"):  # as Transkribus exports a page
        Path("export", name).mkdir(parents=True)
        Path("export", name, "a.xml").write_text(partly_typed(run, name, texts), "utf-8")
    pages[0].save("export/a.png")
    if format == "alto":  # a model's text in the PAGE twin would make that the one to read
        twin = Path("export/page/a.xml")
        twin.write_text(re.sub(r' conf="[^"]*"', "", twin.read_text("utf-8")), "utf-8")
    given, before = Path("export", format, "a.xml").read_text("utf-8"), out.files("export")
    kept = [line.text for line in xml_lines(given)][:2]
    assert "Reading 1 of 1" in run("read", "export", "--format", format, "--out", "out").stderr
    (filled,) = (content.decode() for content in out.files().values())
    assert [line.text for line in xml_lines(filled)] == [*kept, *texts[0][2:]]
    assert [line.is_machine for line in xml_lines(filled)] == [False, True, True, True, True]
    assert not re.search(r'<Unicode ?/>|<Unicode></|CONTENT=""', filled)
    untouched = re.compile(r'<TextLine[^>]* (?:id|ID)="[^"]*"|<Baseline points="[^"]*"|<!-- note -->')
    assert untouched.findall(filled) == untouched.findall(given)
    assert (out.truth(), out.files("export")) == (kept[:1], before)
    assert run("read", f"export/{format}", "--reread", "machine").stdout.splitlines() == [kept[0], *texts[0][1:]]
    assert run("read", "export/page", "export/alto", "export/a.png", "--reread", "all").stdout.splitlines() == texts[0]


@pytest.mark.parametrize("format", ["text", "alto"])
def test_a_models_text_is_no_truth_for_having_an_unmarked_alto_twin(run, pages, out, format):
    for name, marks in (("page", r" recognizer \{[^}]*\}"), ("alto", r' WC="[^"]*"| ID="recognizer[^"]*"')):
        Path("export", name).mkdir(parents=True)
        xml = run("read", "scans/a.png", "--format", name).stdout
        Path("export", name, "a.xml").write_text(re.sub(marks, "", xml), "utf-8")
    pages[0].save("export/a.png")
    run("read", "export", "--format", format, "--out", "out")
    assert [(len(page.lines), page.has_work) for page in out.stored()] == [(5, False)]


def test_a_new_export_brings_its_text_and_corrections_made_here_stay(run, pages, texts, out):
    Path("scans/a.xml").write_text(xml := partly_typed(run, "page", texts), "utf-8")
    run("read", "scans/a.xml", "--out", "out")
    corrected = out.correct(number=3)
    Path("scans/a.xml").write_text(xml.replace("Dear", "My dear"), "utf-8")
    run("read", "scans/a.xml", "--out", "out")
    assert [out.truth()[0][:7], out.truth()[1:]] == ["My dear", [corrected]]


def test_text_on_a_page_in_progress_is_neither_replaced_nor_learnt_from(run, pages, texts, out):
    xml = re.sub(r' conf="[^"]*"| recognizer \{[^}]*\}', "", run("read", "scans/a.png", "--format", "page").stdout)
    xml = xml.replace("</Metadata>", '<TranskribusMetadata status="IN_PROGRESS"/></Metadata>')
    Path("scans/a.xml").write_text(xml.replace(texts[0][0], "Dear Sir"), "utf-8")
    run("read", "scans", "--out", "out", "--reread", "machine")
    assert out.lines() == ["Dear Sir", *texts[0][1:]] and not any(line.is_done for line in out.stored()[0].lines)
    corrected = out.correct(number=1)
    Path("scans/a.xml").write_text(xml.replace(texts[0][1], "I enclose"), "utf-8")
    assert "'I enclose' in its XML" in run("read", "scans", "--out", "out", "--reread", "machine").stderr
    assert (out.stored()[0].lines[1].text, out.stored()[0].lines[1].state) == (corrected, "draft")


def test_a_zip_is_laid_out_for_editors_and_can_be_read_again(run, collection, pages):
    Path("scans/box").mkdir()
    pages[1].save("scans/box/a.jpg")
    run("read", "scans", "--out", "out")
    corrected = collection.correct()
    for _ in range(2):
        assert run("export", "out", "--format", "page", "--out", "all.zip").exit_code == 0
    with zipfile.ZipFile("all.zip") as archive:
        pairs = {name: given_outlines(archive.read(name), name) for name in archive.namelist() if "/" in name}
        assert sorted(pairs) == ["page/a.xml", "page/book.p0001.xml", "page/book.p0002.xml", "page/box_a.xml"]
        assert all(Image.open(io.BytesIO(archive.read(page.image_name))).size == page.size for page in pairs.values())
    assert collection.truth("all.zip") == [corrected]
    assert run("read", "all.zip").stdout.splitlines()[0] == corrected
    Path("scans").rename("unplugged")
    assert "is not written" in run("export", "out", "--format", "page", "--out", "all.zip").stderr
    assert len(zipfile.ZipFile("all.zip").namelist()) == 8


@pytest.mark.parametrize(("name", "exported"), [("b\udce9", "b_e9"), ("b\\c", "b_c")])
def test_an_odd_name_gives_no_folder_in_a_zip(run, pages, name, exported):
    pages[1].save(f"scans/{name}.png")
    run("read", f"scans/{name}.png", "--out", "odd")
    assert run("export", "odd", "--format", "page", "--out", "odd.zip").exit_code == 0
    with zipfile.ZipFile("odd.zip") as archive:
        assert sorted(archive.namelist()) == [f"{exported}.png", f"page/{exported}.xml"]
    assert run("read", "odd.zip").stdout == run("read", f"scans/{name}.png").stdout != ""


def test_an_export_replaces_only_what_it_wrote(run, collection):
    assert "holds other files" in run("export", "out", "--format", "text", "--out", "scans").stderr
    run("export", "out", "--format", "text", "--out", "copy")
    Path("copy/book.p0001.txt").write_text("mine")
    corrected = collection.correct()
    assert "book.p0001.txt has been changed" in run("export", "out", "--format", "text", "--out", "copy").stderr
    assert Path("copy/a.txt").read_text().startswith(corrected) and Path("copy/book.p0001.txt").read_text() == "mine"
    Path("scans/a.png").unlink()
    result = run("export", "out", "--format", "hocr", "--out", "hocr")
    assert (result.exit_code, "a.png is left out" in result.stderr, len(collection.files("hocr"))) == (1, True, 4)


def test_search_ignores_case_and_accents_prefers_checked_text_and_shows_the_word(run, collection, pages, texts):
    word = texts[0][1].split()[0]
    collection.save([f"{word.upper()}, tt", *texts[1][1:]], "book.p0001.txt")
    result = run("search", "out", word.replace("g", "ğ"), "--json", "--limit", "2", "--pictures", "hits.html")
    first, second = map(json.loads, result.stdout.splitlines())
    assert (Path(first["source"]).name, first["page"], first["score"], first["checked"]) == ("book.pdf", 1, 1, True)
    assert (second["text"], second["match"]) == (texts[0][1], word)
    assert overlap(second["box"], ink_boxes(pages[0], texts[0])[len(texts[0][0].split())]) > 0.7
    assert Path("hits.html").read_text().count("<img") == 2
    assert "no letter or digit" in run("search", "out", "?!").stderr


def test_each_place_in_a_line_is_a_hit_of_its_own(run, collection):
    collection.save(["Oak, or sea-oak and oak", *collection.lines()[1:]])
    hits = list(map(json.loads, run("search", "out", "oak", "--json", "--limit", "3").stdout.splitlines()))
    assert [hit["match"] for hit in sorted(hits, key=lambda hit: hit["box"])] == ["Oak", "oak", "oak"]


def test_a_misread_word_is_found_before_one_that_only_looks_alike():
    def packed(*letters):
        probabilities = np.full((2 * len(letters), 8), 1e-9, np.float32)
        probabilities[1::2, 0] = 1
        for frame, choices in zip(probabilities[::2], letters, strict=True):
            frame[[" acortT".index(letter) + 1 for letter in choices]] = [0.7, 0.3][: len(choices)]
        return frames.pack(np.log(probabilities), " acortT", [])

    costs, _ = spot([packed("c", "oa", "rT"), packed(*"cot"), packed(*"a cat a"), packed(*"acat")], frames.spelt("Cát"))
    assert costs[2] < 0.01 < costs[0] < costs[3] < costs[1]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.text("ab ", min_size=1, max_size=7), min_size=1, max_size=3), st.text("ab", min_size=1, max_size=3))
def test_spotting_in_sure_text_costs_what_its_definition_says(lines, query):
    costs, _ = spot([frames.pack_text(line) for line in lines], frames.spelt(query))
    for line, cost in zip(lines, costs, strict=True):
        ends = [
            (start > 0) + (start + len(query) < len(word))
            for word in line.split()
            for start in range(len(word))
            if word.startswith(query, start)
        ]
        assert cost == pytest.approx(NO_GAP * min(ends), abs=1.5) if ends else cost > NO_GAP
