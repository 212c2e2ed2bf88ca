"""Pages that are transcribed as a whole, on their way to `finetune` and `evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer.cli import main
from recognizer.evaluation.differences import share_out
from recognizer.formats import read_dataset
from recognizer.images.loading import Scan
from recognizer.records import Record
from recognizer.training import RunOptions, fusion
from recognizer.training.inputs import page_text
from recognizer.training.inputs.page_text import as_lines, checked_pages
from recognizer.training.inputs.scans import line_images


def test_a_paragraph_model_gets_whole_pages_and_none_that_is_half_corrected(run, pages, texts, model, monkeypatch):
    reader = recognizer.load(model)
    with monkeypatch.context() as patch:
        patch.setattr(type(reader), "reads_paragraphs", True)
        assert np.array_equal(reader.cut(Scan("scans/a.png"), "page").images, [pages[0]])
    run("read", "scans", "--out", "out")
    Path("out/a.txt").write_text(" ".join(texts[0]).upper())
    Path("out/book.p0001.txt").write_text("Dear Sir\n" + Path("out/book.p0001.txt").read_text("utf-8"), "utf-8")
    assert [record.id for record in checked_pages(read_dataset("out"), "out").records] == ["a"]


def test_an_import_of_unchecked_pages_is_not_scored(run, pages):
    run("read", "scans/a.png", "--out", "out")
    Path("out/a.txt").write_text("Dear Sir\n" + Path("out/a.txt").read_text("utf-8"), "utf-8")
    CliRunner().invoke(main, ["import", "out", "--out", "shards"])
    assert "holds lines as a model read them" in run("evaluate", "shards").stderr


def test_characters_that_the_model_lacks_count_as_errors(run, pages, draw):
    Image.fromarray(draw("go east")).save("scans/line.png")
    Path("scans/line.gt.txt").write_text("gω east", "utf-8")
    assert json.loads(run("evaluate", "scans", "--json").stdout)["cer"] == pytest.approx(100 / 7)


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
    assert (report.count(";base64,"), "<i>" in report, "<td>a</td>" in report) == (1, False, True)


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


def test_a_machines_line_stays_unchecked_when_matching_adds_a_word_to_it():
    page = Record("a", "I enclose a\ntke seods of yam\nplamt", b"", unchecked=["tke seods of", "plamt"])
    labels = ["I enclose a", "a tke seods of", "tke seods of yam", "yam plamt"]
    assert [page_text._is_unchecked(label, page) for label in labels] == [False, True, False, True]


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
