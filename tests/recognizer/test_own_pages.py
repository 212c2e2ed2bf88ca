"""Pages whose lines are given: scoring the whole chain on them, and teaching them to the line finder."""

import json
import shutil
from dataclasses import replace
from xml.sax.saxutils import escape

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from recognizer.cli import main
from recognizer.evaluation.layout_faults import FALSE, JOINED, MISSED, review
from recognizer.evaluation.line_matching import LineCounts, LineMatching
from recognizer.evaluation.page_truth import TrueLine, true_pages
from recognizer.evaluation.scoring import Evaluation
from recognizer.formats.corrections.migration import open_collection
from recognizer.layout import LineFinder
from recognizer.layout.geometry import region_named
from recognizer.records import Dataset, Record
from recognizer.results import PageReading, Reading, TextLine
from recognizer.training.layout.examples import scanned_example
from synthgen import Generator
from synthgen.shards import encode_png

QUICK = "--steps", 2, "--set", "hands=1", "--set", "height=64", "--set", "width=64"


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


@pytest.fixture(scope="module")
def samples():
    paper = {"tone": 1, "contrast": 0.9, "shading": 0, "ruling": 0, "show_through": 0, "noise": 0, "striking": 0}
    settings = {"fonts": ["bundled:kalam"], "pen": 0, "old_letters": 0, "paper": paper, "writer": {"line_spacing": 5}}
    generator = Generator(unit="paragraph", paragraph_lines=(6, 6), height=40, **settings)
    return [generator[index] for index in range(2)]


def save(folder, name, sample, lines=range(6), baselines=True):
    """Write PAGE with one region around the chosen lines."""
    points = lambda pairs: " ".join(f"{x},{y}" for x, y in pairs)  # noqa: E731
    coords = lambda a, b, c, d: f'<Coords points="{points([(a, b), (c, b), (c, d), (a, d)])}"/>'  # noqa: E731
    chosen, (height, width) = [sample.metadata["lines"][line] for line in lines], sample.image.shape
    elements = "".join(
        f'<TextLine id="l{number}">{coords(*line["box"])}'
        + f'<Baseline points="{points(line["baseline"])}"/>' * baselines
        + f"<TextEquiv><Unicode>{escape(line['text'])}</Unicode></TextEquiv></TextLine>"
        for number, line in enumerate(chosen)
    )
    box = coords(0, chosen[0]["box"][1], width - 1, chosen[-1]["box"][3])
    folder.mkdir(exist_ok=True)
    cv2.imwrite(str(folder / f"{name}.png"), sample.image)
    (folder / f"{name}.xml").write_text(
        f'<PcGts><Page imageFilename="{name}.png" imageWidth="{width}" imageHeight="{height}">'
        f'<TextRegion id="r" type="paragraph">{box}{elements}</TextRegion></Page></PcGts>',
        "utf-8",
    )
    return folder


def given(left, right, y, text="three whole words"):
    box = np.array([[left, y - 20], [right, y - 20], [right, y + 8], [left, y + 8]], float)
    return TrueLine(text, box, np.array([[left, y], [right, y]], float))


def test_lines_match_only_from_end_to_end():
    truth = [given(0, 400, 0), given(450, 850, 0), given(0, 400, 40), given(0, 400, 80), given(0, 30, 120, "7")]
    found = [given(0, 850, 0), given(0, 390, 85), given(0, 400, 42), given(0, 20, 120), given(0, 400, 300)]
    counts = LineMatching([line.baseline for line in found], truth).counts
    assert counts == LineCounts(matched=2, missed=2, false=2, out_of_order=1)
    assert LineMatching([], truth).counts == LineCounts(missed=4)


@pytest.mark.parametrize(
    ("name", "region"),
    [("MarginTextZone:note", "margin"), ("page-number", "other"), ("Col_3", "table"), ("heading", "main"), ("", None)],
)
def test_region_types_are_known_by_their_names(name, region):
    assert region_named(name) == region


def test_only_transcribed_regions_count_toward_the_error(samples, tmp_path):
    def scored(name, lines):
        data, report = save(tmp_path / name, "page", samples[0], lines), tmp_path / f"{name}.html"
        result = run("evaluate", data, "--unit", "page", "--json", "--model", "synthetic", "--report", report)
        return json.loads(result.stdout), report.read_text("utf-8")

    summary, report = scored("top", range(4))
    assert (summary["line_recall"], summary["line_precision"]) == (1, 4 / 6)
    assert abs(summary["layout_cer"]) < 3
    assert (report.count("<polyline"), report.count(FALSE)) == (10, 2)
    summary, _ = scored("gap", [0, 1, 3, 4, 5])
    assert summary["layout_cer"] == pytest.approx(summary["cer"] - summary["given_lines_cer"])
    assert summary["layout_cer"] > 8


def reviewed(text, *readings):
    record = Record("page", text, encode_png(np.full((50, 50), 255, np.uint8)), is_page=True)
    reading = Reading((PageReading(1, (50, 50), tuple(TextLine(line, 1.0) for line in readings)),))
    return review(Evaluation(Dataset([record]), None, [record], [reading.text], True, False, {0: reading}), 0)


def test_a_report_shows_only_labels_that_were_written():
    lines = [
        "We left the harbour early",
        "and the wind held fair",
        "until the evening came",
        "Your loving son",
        "PS seeds",
    ]
    page = reviewed("\n".join(lines), "We lelt the harbor early", "ROYAL 1871", f"{lines[1]} {lines[2]}", lines[3])
    assert [record.text for record, _ in page.pairs] == [lines[0], lines[3]]
    assert [(fault.kind, fault.label) for fault in page.faults] == [
        (JOINED, lines[1]),
        (JOINED, lines[2]),
        (MISSED, lines[4]),
        (FALSE, ""),
    ]


def test_running_text_is_shown_in_stretches_and_said_to_be():
    page = reviewed("We left the harbour early and the wind held fair", "We left the harbor early", "and the wind held")
    assert [record.text for record, _ in page.pairs] == ["We left the harbour early", "and the wind held fair"]
    assert "running text" in page.pairs[0][0].id


@pytest.mark.parametrize("baselines", [True, False])
def test_a_line_s_middle_is_found_from_its_baseline_or_its_polygon(baselines, samples, tmp_path):
    (page,) = true_pages(save(tmp_path, "page", samples[0], baselines=baselines))
    example = scanned_example(page, LineFinder().mapper, 1)
    scale, size = len(example.image) / len(samples[0].image), samples[0].metadata["x_height"]
    middles = [np.mean(line["baseline"], axis=0)[1] - size / 2 for line in samples[0].metadata["lines"]]
    assert example.middles[..., 1].mean(axis=1) / scale == pytest.approx(middles, abs=0.5 * size)
    assert example.size / scale == pytest.approx(size, rel=0.3)


def test_a_finetuned_finder_is_scored_and_read_with(samples, tmp_path):
    data, valid = save(tmp_path / "pages", "a", samples[0]), save(tmp_path / "more", "b", samples[1])
    command = "finetune-layout", data, "--valid", valid, "--out", tmp_path / "finder", *QUICK
    result = run(*command)
    assert "On 1 page held out from training:\nBefore: recall 1.000" in result.stdout
    assert run(*command).stdout == result.stdout
    text = run("read", valid / "b.png", "--layout", tmp_path / "finder", "--model", "synthetic").stdout
    assert len(text.strip().splitlines()) == 6
    shutil.copytree(valid, data, dirs_exist_ok=True)
    assert run(*command).exit_code == 0  # the page that is scored is not trained on, so nothing has changed
    assert "none is left" in run("finetune-layout", valid, "--valid", valid, "--out", tmp_path / "other").stderr


def test_a_collection_gives_only_pages_that_a_person_has_seen(samples, tmp_path):
    for name, sample in zip("ab", samples, strict=True):
        cv2.imwrite(str(tmp_path / f"{name}.png"), sample.image)
    out = tmp_path / "readings"
    run("read", tmp_path / "a.png", tmp_path / "b.png", "--out", out, "--model", "synthetic", "--workers", 1)
    assert "no page whose lines" in run("finetune-layout", out, "--out", tmp_path / "finder").stderr
    with open_collection(out) as database, database.writing():
        page = next(database.pages())
        database.save(replace(page, lines=tuple(line.typed(line.text) for line in page.lines[1:])))
    (page,) = true_pages(out)
    assert (len(page.lines), page.pixels().shape) == (5, samples[0].image.shape)


def test_text_without_outlines_cannot_teach_the_layout(samples, tmp_path):
    cv2.imwrite(str(tmp_path / "page.png"), samples[0].image)
    (tmp_path / "page.txt").write_text(samples[0].text, "utf-8")
    assert "PAGE or ALTO" in run("finetune-layout", tmp_path, "--out", tmp_path / "finder").stderr
    assert not (tmp_path / "finder").exists()
