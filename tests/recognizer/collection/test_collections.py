"""A collection of pages on its way through `read --out`, an editor, `finetune` and `evaluate`."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer.cli import main
from recognizer.evaluation.differences import share_out
from recognizer.evaluation.scoring import holds_learnt_lines
from recognizer.formats import read_dataset
from recognizer.formats.ledger import Ledger, lines_in
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.placement import misses_ink
from recognizer.images.loading import Scan
from recognizer.layout import LineFinder
from recognizer.records import UNCHECKED, Record
from recognizer.training import RunOptions, fusion
from recognizer.training.inputs import page_text
from recognizer.training.inputs.page_text import as_lines, checked_pages
from recognizer.training.inputs.scans import line_images
from synthgen.common.errors import UserError


@pytest.fixture
def texts(phrases):
    lines = [" ".join(phrases(2, seed)) for seed in range(100, 115)]
    return [lines[:5], lines[5:10], lines[10:]]


@pytest.fixture
def pages(draw, texts, tmp_path, monkeypatch):
    """The first page is scans/a.png, and the others are in scans/book.pdf."""
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    pages = [Image.fromarray(np.vstack([draw(line.ljust(36))[:, :700] for line in lines])) for lines in texts]
    pages[0].save("scans/a.png")
    pages[1].save("scans/book.pdf", save_all=True, append_images=pages[2:], quality=95)
    return pages


@pytest.fixture
def run(model):
    return lambda *words: CliRunner().invoke(main, [*words, "--model", str(model)], catch_exceptions=False)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


def sheet(path="out/readings.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_has_one_object_a_file_with_geometry_and_words(run, pages):
    one, book = map(json.loads, run("read", "scans", "--format", "jsonl").stdout.splitlines())
    assert [line["page"] for line in book["lines"]] == [1] * 5 + [2] * 5
    assert one["text"] == "\n".join(" ".join(word["text"] for word in line["words"]) for line in one["lines"])
    assert one["lines"][0]["page_size"] == list(pages[0].size)
    assert [line["baseline"][0][1] // 56 for line in one["lines"]] == list(range(5))


@pytest.mark.parametrize("format", ["page", "alto"])
def test_xml_comes_back_as_ground_truth_and_is_filled_in_where_it_has_no_text(run, pages, format):
    assert "--out" in run("read", "scans", "--format", format).stderr
    lines = run("read", "scans/a.png").stdout.splitlines()
    xml = run("read", "scans/a.png", "--format", format).stdout
    Path("scans/a.xml").write_text(xml, "utf-8")
    assert [record.text for record in read_dataset("scans/a.xml").records] == lines

    for line in lines[1:]:
        xml = xml.replace(f">{line}<", "><").replace(f'"{line}"', '""')
    xml = xml.replace(lines[0], "&lt;b&gt; =1+1").replace("<TextLine", "<!-- note --><TextLine")
    Path("scans/a.xml").write_text(xml, "utf-8")
    before = files_in("scans")
    assert run("read", "scans", "--format", format, "--out", "out").exit_code == 0
    assert files_in("scans") == before
    assert lines_in(Path("out/a.xml")) == ["<b> =1+1", *lines[1:]]
    geometry = re.compile(r'(?:points|POINTS|BASELINE|id|ID)="[^"]*"|<!-- note -->')
    assert geometry.findall(Path("out/a.xml").read_text("utf-8")) == geometry.findall(xml)
    assert {"book.p0002.xml", "book.p0002.png"} < set(files_in("out"))


def test_an_interrupted_run_carries_on_and_one_bad_page_stops_nothing(run, pages, monkeypatch):
    survey, calls = LineFinder.survey, []

    def fail_first(finder, *arguments):
        calls.append(arguments)
        return survey(finder, *arguments) if len(calls) > 1 else [][0]

    monkeypatch.setattr(LineFinder, "survey", fail_first)
    result = run("read", "scans", "--out", "out")
    assert (result.exit_code, set(files_in("out"))) == (1, {"book.p0001.txt", "book.p0002.txt", "readings.csv"})
    assert "a.png" in result.stderr
    Path("out/book.p0002.txt").unlink()
    with Path("out/.readings.jsonl").open("a") as ledger:
        ledger.write('\n{"file": "book.p0002.txt", "cont')
    assert "Reading 2 of 3" in run("read", "scans", "--out", "out").stderr
    assert [(row["scan"], row["page"]) for row in sheet()] == [("a.png", "1"), ("book.pdf", "1"), ("book.pdf", "2")]


def test_a_restart_that_is_interrupted_keeps_no_old_reading(run, pages, monkeypatch):
    run("read", "scans", "--out", "out")
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "is_untouched", lambda *arguments: (_ for _ in ()).throw(KeyboardInterrupt))
        assert run("read", "scans", "--out", "out", "--greedy", "--restart").exit_code == 1
    assert "Reading 3 of 3" in run("read", "scans", "--out", "out", "--greedy").stderr


def test_a_page_scanned_again_replaces_its_reading_but_never_a_correction(run, pages):
    run("read", "scans", "--out", "out")
    pages[1].save("scans/a.png")
    run("read", "scans", "--out", "out")
    assert len(sheet()) == 3
    Path("out/a.txt").write_text("corrected")
    pages[2].save("scans/a.png")
    run("read", "scans", "--out", "out")
    assert (Path("out/a.txt").read_text(), len(lines_in(Path("out/a.png.txt")))) == ("corrected", 5)
    with pytest.raises(UserError, match="no usable correction"):
        read_dataset("out")


def test_the_spreadsheet_keeps_text_as_text_and_is_not_overwritten_once_changed(run, pages):
    run("read", "scans", "--out", "out")
    Path("out/a.txt").write_text('=1+1\n"é", so', "utf-8")
    run("read", "scans", "--out", "out")
    assert Path("out/readings.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert (sheet()[0]["text"], [row["corrected"] for row in sheet()]) == ('\'=1+1\n"é", so', ["yes", "no", "no"])
    Path("out/readings.csv").write_text("my notes")
    for _ in range(2):
        run("read", "scans", "--out", "out", "--restart")
    assert Path("out/readings.csv").read_text() == "my notes"
    assert [len(sheet(path)) for path in Path("out").glob("readings-*")] == [3]


def test_only_corrected_pages_are_learnt_from(run, pages, texts, model, tmp_path):
    run("read", "scans", "--out", "scans/out")
    first = Path("scans/out/a.txt")
    first.write_bytes(first.read_text().replace("\n", "\r\n").encode("utf-16"))  # opened and saved, no more
    with pytest.raises(UserError, match="Correct some"):
        read_dataset("scans/out")
    labels = [line.capitalize() for line in texts[2]]
    Path("scans/out/book.p0002.txt").write_text("\n".join(labels))
    Path("scans").rename("moved")
    for data in ("moved", "moved/out", "moved/out/book.p0002.txt"):
        assert [record.text for record in as_lines(read_dataset(data), data, model).records] == labels
    result = run("finetune", "moved/out", "--out", "tuned", "--steps", "1", "--set", "synthetic.share=0")
    assert "CER on 5 training lines" in result.stdout
    assert "Reading 1 of 3" in run("read", "moved", "--out", "moved/out", "--restart").stderr
    assert "was trained on" in CliRunner().invoke(main, ["evaluate", "moved/out", "--model", "tuned"]).stderr


@pytest.mark.parametrize("format", ["text", "page"])
def test_lines_after_the_last_correction_are_not_learnt_from(run, pages, model, format):
    run("read", "scans", "--out", "out", "--format", format)
    (file,) = Path("out").glob("a.*")
    line = lines_in(file)[0]
    file.write_text(file.read_text("utf-8").replace(line, line.capitalize()), "utf-8")
    assert [record.text for record in as_lines(read_dataset("out"), "out", model).records] == [line.capitalize()]


def test_a_paragraph_model_gets_whole_pages_and_none_that_is_half_corrected(run, pages, texts, model):
    reader = recognizer.load(model)
    reader.network.reads_paragraphs = True
    assert np.array_equal(reader.cut(Scan("scans/a.png"), "page").images, [pages[0]])
    run("read", "scans", "--out", "out")
    Path("out/a.txt").write_text("\n".join(texts[0]).upper())
    Path("out/book.p0001.txt").write_text("Dear Sir " + Path("out/book.p0001.txt").read_text("utf-8"), "utf-8")
    assert [record.id for record in checked_pages(read_dataset("out"), "out").records] == ["a"]


@pytest.mark.parametrize("format", ["text", "page"])
def test_evaluate_scores_every_line_of_a_finished_page_and_none_of_another(run, pages, format):
    run("read", "scans", "--out", "out", "--format", format)
    (finished,), (begun,) = Path("out").glob("a.*"), Path("out").glob("book.p0001.[tx]*")
    for file, number in ((begun, 0), (finished, 3)):
        line = lines_in(file)[number]
        file.write_text(file.read_text("utf-8").replace(line, line.capitalize()), "utf-8")
    result = run("evaluate", "out", "--json")
    assert f"copy a finished one beside its scan (1): {begun.name}" in result.stderr
    records = read_dataset("out", for_scoring=True).records
    assert "\n".join(record.text for record in records) == "\n".join(lines_in(finished))
    assert json.loads(result.stdout)["lines"] == 5


def test_an_import_of_unchecked_pages_is_not_scored(run, pages):
    run("read", "scans/a.png", "--out", "out")
    Path("out/a.txt").write_text("Dear Sir " + Path("out/a.txt").read_text("utf-8"), "utf-8")
    CliRunner().invoke(main, ["import", "out", "--out", "shards"])
    assert "holds lines as a model read them" in run("evaluate", "shards").stderr


def test_characters_that_the_model_lacks_count_as_errors(run, pages, draw):
    Image.fromarray(draw("go east")).save("scans/line.png")
    Path("scans/line.gt.txt").write_text("gω east", "utf-8")
    assert json.loads(run("evaluate", "scans", "--json").stdout)["cer"] == pytest.approx(100 / 7)


def test_a_doubtful_line_that_stands_is_taken_for_unchecked(run, pages):
    run("read", "scans/a.png", "--out", "out")
    entry = replace(Ledger(Path("out")).entries["a.txt"], lines=[("a", 0.9), ("b", 0.3), ("c", 0.3), ("d", None)])
    assert entry.unchecked(["a", "b", "see", "d"]) == ["b"]


def test_plain_text_beside_pages_is_data(run, pages, texts, model, caplog):
    Path("scans/a.txt").write_text(" ".join(texts[0]))
    Path("scans/book.txt").write_text("\n".join(texts[1] + texts[2][:-1]))
    CliRunner().invoke(main, ["import", "scans", "--out", "shards"])
    for data in ("scans", "shards"):
        records = as_lines(read_dataset(data), data, model).records
        assert [record.text for record in records] == [*texts[0], *texts[1], *texts[2][:-1]]
        assert len({record.page for record in records}) == 3
    assert "match their page's text poorly (1): book/10" in caplog.text


def test_the_lstm_counts_lines_not_pages_and_learns_no_machines_line(run, pages, texts, model, corpus, monkeypatch):
    monkeypatch.setattr(page_text, "Reader", lambda *given: recognizer.load(model, "cpu"))
    learnt, stream = [], fusion.TextStream
    monkeypatch.setattr(fusion, "TextStream", lambda lines, *rest: learnt.extend(lines) or stream(lines, *rest))
    options = RunOptions(steps=1, corpus=[corpus], overrides=["units=4"], restart=True)
    run("read", "scans/a.png", "--out", "out")
    first, *others = Path("out/a.txt").read_text().splitlines()
    Path("out/a.txt").write_text("\n".join([first.capitalize(), *others]))
    fusion.train_lstm(["out"], Path("lstm"), None, options)
    assert first.capitalize() in learnt and set(others).isdisjoint(learnt)
    learnt.clear()
    Path("scans/a.txt").write_text("\n".join(texts[0]))
    fusion.train_lstm(["scans"], Path("lstm"), 1, options)
    assert len(set(learnt) & set(texts[0])) == 1


def test_evaluate_scores_the_whole_page_however_badly_it_matches(run, pages):
    reading = run("read", "scans/a.png").stdout.split()
    Path("scans/a.txt").write_text(" ".join(reading))
    assert json.loads(run("evaluate", "scans", "--json").stdout)["cer"] == 0
    text = " ".join([*reading, "<i> never written"])
    Path("scans/a.txt").write_text(text)
    summary = json.loads(run("evaluate", "scans", "--json", "--report", "report.html").stdout)
    assert summary["cer"] == pytest.approx(100 * len(" <i> never written") / len(text))
    report = Path("report.html").read_text("utf-8")
    assert (report.count("<img"), "<i>" in report, "<td>a</td>" in report) == (1, False, True)


def test_a_page_text_is_shared_out_among_the_lines_read():
    assert share_out("one two three four", ["ome two", "tree", "fours"]) == ["one two", "three", "four"]


def test_unlabelled_lines_come_from_pages_and_never_from_a_test_split(pages, draw, model, caplog):
    Path("scans/test").mkdir()
    pages[0].save("scans/test/held.png")
    Image.fromarray(draw("go east")).save("scans/line.png")
    Path("scans/line.gt.txt").write_text("go east")
    Path("scans/bad.png").write_text("not an image")
    records = list(line_images(["scans"], recognizer.load(model)))
    assert (len(records), {record.text for record in records}) == (16, {""})
    assert "bad.png" in caplog.text


def test_restart_neither_takes_another_commands_folder_nor_gives_up_its_own(run, pages, model, dataset):
    shutil.copytree(model, "copy")
    assert "holds other files" in run("read", "scans/a.png", "--out", "copy", "--restart").stderr
    assert files_in("copy") == files_in(model)
    run("read", "scans/a.png", "--out", "out")
    result = CliRunner().invoke(main, ["import", str(dataset(["go east"])), "--out", "out", "--restart"])
    assert "holds other files" in result.stderr


def test_a_renamed_scan_keeps_its_correction_and_is_listed_once(run, pages):
    run("read", "scans", "--out", "out")
    Path("out/a.txt").write_text("Dear Sir\nI enclose")
    Path("scans/box").mkdir()
    Path("scans/a.png").rename("scans/box/1871.png")
    Path("scans/book.pdf").rename("scans/diary.pdf")
    run("read", "scans", "--out", "out")
    expected = [("box/1871.png", "a.txt"), ("diary.pdf", "diary.p0001.txt"), ("diary.pdf", "diary.p0002.txt")]
    assert [(row["scan"], row["file"]) for row in sheet()] == expected
    assert [record.source.name for record in read_dataset("out").records] == ["1871.png"]


def test_a_replaced_reading_that_an_editor_saves_again_is_still_a_machines(run, pages):
    run("read", "scans/a.png", "--out", "out")
    ledger, old = Ledger(Path("out")), lines_in(Path("out/a.txt"))
    ledger.add(replace(ledger.entries["a.txt"], content="", lines=[(line.upper(), 0.9) for line in old]))
    with pytest.raises(UserError, match="Correct some"):
        read_dataset("out")
    Path("out/a.txt").write_text("\n".join(["Dear Sir", *old[1:]]))
    assert read_dataset("out").records[0].metadata[UNCHECKED] == old[1:]


@pytest.mark.parametrize("delimiter", ",;")
def test_readings_that_are_copied_with_their_spreadsheet_are_not_ground_truth(run, pages, delimiter):
    pages[1].save("scans/=b.png")
    run("read", "scans", "--out", "out")
    shutil.copytree("out", "scans", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    rows = sheet()
    with Path("scans/readings.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([rows[0], *map(dict.values, rows)])
    Path("scans/a.txt").write_text("Dear Sir\nI enclose")
    assert [record.id for record in read_dataset("scans").records] == ["a"]


def test_a_machines_line_stays_unchecked_when_matching_adds_a_word_to_it():
    page = Record("a", "I enclose a\ntke seods of yam\nplamt", b"", metadata={UNCHECKED: ["tke seods of", "plamt"]})
    labels = ["I enclose a", "a tke seods of", "tke seods of yam", "yam plamt"]
    assert [page_text._is_unchecked(label, page) for label in labels] == [False, True, False, True]


def test_readings_among_the_scans_are_never_read(run, pages):
    run("read", "scans", "--out", "scans/xml", "--format", "page")
    assert "of 3 images" in run("read", "scans", "--out", "texts").stderr
    result = run("read", "scans/a.png", "scans/book.pdf", "scans/xml", "--out", "scans/xml", "--format", "page")
    assert (result.exit_code, "Reading 0 of 3" in result.stderr) == (0, True)


def test_a_locked_spreadsheet_does_not_fail_the_run(run, pages, monkeypatch):
    run("read", "scans/a.png", "--out", "out")
    unlocked = Path.open

    def open_locked(path, mode="r", *arguments, **options):
        if path.name == "readings.csv" and "+" in mode:
            raise PermissionError
        return unlocked(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_locked)
    run("read", "scans", "--out", "out")
    assert (len(sheet()), len(sheet("out/readings-2.csv"))) == (1, 3)


def test_a_file_that_cannot_be_opened_or_ends_early_stops_nothing(run, pages, texts):
    Path("scans/gone.xml").symlink_to("nowhere.xml")
    assert run("read", "scans").stdout.count("\n") == 15
    pages[0].save("scans/cut.tif", save_all=True, append_images=[pages[0].copy()])
    Path("scans/cut.tif").write_bytes(Path("scans/cut.tif").read_bytes()[:-5000])
    for name in ("a", "cut"):
        Path(f"scans/{name}.txt").write_text("\n".join(texts[0]))
    result = run("evaluate", "scans", "--json")
    assert (json.loads(result.stdout)["whole_pages"], "cut.tif" in result.stderr) == (1, True)


def test_a_pdf_of_one_line_trains_and_a_book_under_one_text_is_left_out(pages, draw, texts, model, monkeypatch, caplog):
    Image.fromarray(draw("a great basket")).save("scans/line.pdf", quality=95)
    Path("scans/line.txt").write_text("a great basket")
    Path("scans/book.txt").write_text("\n".join(texts[1] + texts[2]))
    monkeypatch.setattr(page_text, "MOST_PAGES_TIMES_CHARACTERS", 100)
    (record,) = as_lines(read_dataset("scans"), "scans", model).records
    assert (record.text, record.image().ndim, "too many pages" in caplog.text) == ("a great basket", 2, True)


def test_learnt_lines_are_recognised_in_a_copied_page():
    page = Record("copy", "Dear Sir\nI enclose the seeds\nof the blue poppy", b"")
    assert holds_learnt_lines([page], ["I enclose the seeds of the"])
    assert not holds_learnt_lines([page], ["Dear Sir", "I return your drawings with thanks"])


def test_scraps_without_text_do_not_count_against_a_pages_coordinates():
    def line(top, length):
        return Outline("", "", np.add([(0.0, 0), (length, 0), (length, 20), (0, 20)], (20, top)), None)

    blank = np.full((400, 500), 255, np.uint8)
    assert misses_ink([line(top, 400) for top in range(0, 250, 50)], blank)
    assert not misses_ink([line(0, 400), *(line(top, 40) for top in range(50, 250, 50))], blank)
