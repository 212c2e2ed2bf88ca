"""Only what a person has typed is ground truth."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from recognizer.formats import read_dataset
from recognizer.formats.corrections.checked_lines import checked_pages
from recognizer.training.inputs.page_text import as_lines
from recognizer.transcripts.merging import with_text
from recognizer.transcripts.stored_page import Page, PageLine, ScanLink
from synthgen.common.errors import UserError

SAVED = Path(__file__).parents[1] / "saved" / "readings"
READ = ["Dear Sir Joseph", "I enclase the seods", "of the blue poppy", "whick flowered in May", "Yours truly"]
BOX = ((0, 0), (9, 0), (9, 9))


def edited(text, lines=None):
    lines = lines or [PageLine(f"l{number}", line, polygon=BOX) for number, line in enumerate(READ)]
    page = with_text(Page(ScanLink("a.png"), lines=tuple(lines), file_revision=0), text)
    assert page.text.split() == text.split()
    return {line.id if line.polygon else None: line.text for line in page.lines if not line.is_machines}


@pytest.mark.parametrize(
    ("lines", "typed"),
    [
        ([READ[0], "I enclose the seeds", *READ[2:]], {"l1": "I enclose the seeds"}),
        ([READ[0], "Something else", *READ[2:]], {"l1": "Something else"}),
        ([*READ[:4], "Yours truly, J."], {"l4": "Yours truly, J."}),
        (READ[:-1], {"l4": ""}),
        ([READ[0], READ[2], "which flowered in May", READ[4]], {"l1": "", "l3": "which flowered in May"}),
        (["Kew, 1871", *READ], {None: "Kew, 1871"}),
        ([READ[4], *READ[:4]], {}),
        (["which flowered in May", *READ[:3], READ[4]], {"l3": "which flowered in May"}),
        ([" ".join(READ)], {}),
        (["", *(f"  {line}\t" for line in READ), ""], {}),
        ([" ".join(READ).replace("whick", "which")], {"l3": "which flowered in May"}),
        ([f"{READ[0]} I enclose", f"the seeds {READ[2]}", *READ[3:]], None),
    ],
)
def test_a_file_checks_only_the_lines_that_were_changed(lines, typed):
    found = edited("\r\n".join(lines))
    if typed is None:  # words have crossed line ends, so no line's image may get another's words
        assert all(name is None or not text for name, text in found.items())
    else:
        assert found == typed


def test_the_cells_of_a_table_are_corrected_one_by_one():
    cells = [("Anna", 0, 0), ("l7", 0, 2), ("Jean", 1, 0), ("Lyon", 1, 1)]
    lines = [PageLine(text, text, polygon=BOX, region="table", row=row, column=col) for text, row, col in cells]
    assert edited("Anna\t\t17\nJean\tLyon", lines) == {"l7": "17"}
    text = "Anna\tParis\tl7\nJean\tLyon"
    assert with_text(Page(ScanLink("a.png"), lines=tuple(lines), file_revision=0), text).text == text


def test_saving_a_file_or_deleting_its_last_line_makes_no_truth(run, collection):
    Path("out/a.txt").write_bytes("\r\n".join(collection.lines()).encode("utf-16"))
    collection.save(collection.lines("book.p0001.txt")[:-1], "book.p0001.txt")
    assert run("evaluate", "out").exit_code == 1
    collection.correct("book.p0002.txt", 4)
    assert json.loads(run("evaluate", "out", "--json").stdout)["lines"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_may_be_saved_as_any_editor_saves_it(collection, encoding):
    Path("out/a.txt").write_bytes(
        "\r\n".join(["J'ai reçu votre lettre d'été", *collection.lines()[1:]]).encode(encoding)
    )
    assert collection.truth() == ["J'ai reçu votre lettre d'été"]


def test_corrections_are_learnt_from_and_the_folder_stays_as_it_is(run, collection, texts):
    labels = [line.capitalize() for line in texts[2]]
    collection.save(labels, "book.p0002.txt")
    before = Path("out/collection.sqlite").read_bytes()
    assert collection.truth("out/book.p0002.txt") == collection.truth(".") == labels
    result = run("finetune", "out", "--out", "tuned", "--steps", "1", "--set", "synthetic.share=0")
    assert "5 training lines" in result.stdout
    ((scan, page),) = checked_pages(Path("out"), lambda *skipped: None)
    assert (scan.number, [line.baseline[0][1] // 56 for line in page.written_lines]) == (2, [0, 1, 2, 3, 4])
    assert Path("out/collection.sqlite").read_bytes() == before


def test_text_that_is_taken_out_and_put_back_is_still_the_models(collection, run):
    lines = collection.lines()
    for version in ([lines[0].upper(), lines[1]], [], lines):
        collection.save(version)
        run("search", "out", "oak")
    page = collection.stored()[0]
    assert page.text.splitlines() == lines and not any(line.state == "checked" for line in page.lines)
    assert all(line.polygon for line in page.lines)


def test_a_page_typed_as_running_text_is_matched_to_its_lines(collection, texts, model):
    collection.save([" ".join(texts[0]).title()])
    assert [record.text for record in as_lines(read_dataset("out"), "out", model).records] == [
        line.title() for line in texts[0]
    ]


def test_a_corrected_xml_file_hides_no_corrected_text(run, collection, texts):
    corrected = collection.correct("book.p0001.txt")
    xml = run("read", "scans/a.png", "--format", "page").stdout
    Path("scans/a.xml").write_text(xml.replace(f">{texts[0][0]}<", ">Dear Sir<"), "utf-8")
    assert sorted(collection.truth(".")) == sorted(["Dear Sir", corrected])


def test_a_file_that_is_overwritten_with_another_pages_is_no_correction(run, collection):
    shutil.copy("out/book.p0001.txt", "out/a.txt")
    assert "holds the text of book.pdf, page 1" in run("search", "out", "oak").stderr
    assert not any(page.has_work for page in collection.stored())


@pytest.mark.parametrize("kept", ["*.sqlite", ".machine-lines", "*.csv"])
def test_a_copied_tree_is_no_ground_truth(run, pages, out, kept):
    pages[1].save("scans/b.png")
    run("read", "scans", "--out", "out")
    rows = out.sheet()
    with Path("out/readings.csv").open("w", newline="", encoding="utf-16") as file:  # as Excel saves "Unicode text"
        csv.writer(file, delimiter="\t").writerows([rows[0], *map(dict.values, rows)])
    for file in (*Path("out").glob("*.txt"), *Path("out").glob(kept)):
        shutil.copy(file, "scans")
    with pytest.raises(UserError):
        read_dataset("scans")
    Path("scans/a.txt").write_text("Dear Sir\nI enclose")
    assert [record.id for record in read_dataset("scans").records] == ["a"]


@pytest.mark.parametrize("format", ["text", "page", "alto"])
def test_an_export_is_ground_truth_only_where_it_was_checked(run, collection, texts, format):
    labels = [line.capitalize() for line in texts[0]]
    collection.save(labels)
    shutil.copytree("scans", "scans-only")
    run("export", "out", "--format", format, "--out", "copy")
    if format == "text":
        shutil.copy("scans/a.png", "copy")
        shutil.copy("scans/a.png", "copy/book.p0001.png")
    assert "\n".join(collection.truth("copy")).splitlines() == labels


@pytest.mark.parametrize("format", ["page", "alto", "jsonl"])
def test_other_formats_can_be_corrected_in_the_folder(run, pages, out, texts, format):
    run("read", "scans/a.png", "--out", "out", "--format", format)
    (name,) = out.files()
    file, word = Path("out", name), texts[0][1].split()[0]
    file.write_text(file.read_text("utf-8").replace(word, "Dear"), "utf-8")
    content = file.read_bytes()
    run("read", "scans/a.png", "--out", "out", "--format", format)
    assert (out.truth(), file.read_bytes()) == ([texts[0][1].replace(word, "Dear")], content)
    file.write_bytes(content[:-20])
    assert "left as it is" in run("read", "scans/a.png", "--out", "out", "--format", format, "--restart").stderr
    assert file.read_bytes() == content[:-20]


@pytest.mark.parametrize("format", ["text", "page", "jsonl"])
def test_a_folder_of_release_0_1_opens_whole(run, out, model, texts, tmp_path, monkeypatch, format):
    """The folders were written by commit 94daa58. In text/a.txt and page/a.xml, the second line is corrected."""
    monkeypatch.chdir(shutil.copytree(SAVED, tmp_path / "saved"))
    Path(format).rename("out")
    before, lines = out.files(), [*texts[0]]
    if format != "jsonl":
        lines[1] = lines[1].capitalize()
        assert [record.text for record in as_lines(read_dataset("out"), "out", model).records] == [lines[1]]
        assert not Path("out/collection.sqlite").exists()
    assert lines[1] in run("search", "out", lines[1], "--json").stdout
    assert run("export", "out", "--format", "pdf", "--out", "pdf").exit_code == 0
    assert out.files() == before and out.stored()[0].text.splitlines() == lines
    assert run("read", "scans", "--out", "out", "--format", format).exit_code == 0
    first, *others = out.stored()
    assert first.text.splitlines() == lines and len(others) == 2
    assert all(line.polygon and line.frames for line in first.lines)
    assert [line.text for line in first.lines if line.is_done] == [lines[1]] * (format != "jsonl")
    if format == "text":
        assert out.files() == before


def test_a_ledger_that_names_a_file_outside_its_folder_is_refused(run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED, tmp_path / "saved"))
    ledger = Path("text/.readings.jsonl")
    ledger.write_text(ledger.read_text().replace('"file": "a.txt"', '"file": "../a.txt"'))
    assert "is damaged" in run("read", "scans", "--out", "text").stderr
