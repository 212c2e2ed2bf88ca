import json
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from recognizer import training
from recognizer.cli import main
from recognizer.evaluation.metrics import score
from recognizer.evaluation.report import write_evaluation_report
from recognizer.evaluation.score_tables import STAND_IN_NOTICE, score_table
from recognizer.evaluation.scoring import evaluate, evaluate_both_ways, tokenise
from recognizer.formats import read_dataset
from recognizer.formats.parquet import to_row
from recognizer.reader import Reader
from recognizer.records import Dataset, Record
from synthgen.common.errors import UserError
from synthgen.shards import encode_png, write_dataset

SMALL_NETWORK = ["network.channels=[4,4,4]", "network.features=8", "network.mixers=1"]
QUICK = ["--steps", "2", "--set", "language_model=false", "--set", "synthetic.share=0"]


def record(number, text, **fields):
    image = np.full((40, 200), 255, np.uint8)
    cv2.putText(image, text, (5, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 0, 2)
    return Record(f"line-{number}", text, encode_png(image), **fields)


def reader_of(*texts):
    readings = (SimpleNamespace(text=text) for text in texts)
    reader = SimpleNamespace(decoder=lambda options: None, config=SimpleNamespace(decoding=None))
    reader.read_lines = lambda images, options: SimpleNamespace(lines=[next(readings) for _ in images])
    reader.map = lambda work, jobs, workers: (work(reader, job) for job in jobs)
    return reader


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def test_default_is_the_test_split_or_else_everything():
    with_splits = Dataset([record(0, "ab", split="train"), record(1, "cd", split="test")])
    summary = evaluate(reader_of("cx"), with_splits).summary()
    assert (summary["split"], summary["lines"], summary["cer"]) == ("test", 1, 50)
    summary = evaluate(reader_of("ab", "cx"), Dataset([record(0, "ab"), record(1, "cd")])).summary()
    assert (summary["split"], summary["lines"], summary["cer"]) == (None, 2, 25)
    assert evaluate(reader_of("ab"), Dataset([record(0, "ab", split="train")])).split == "train"


@pytest.mark.parametrize(
    ("splits", "split", "message"),
    [
        ([None], "valid", "Leave out --split"),
        (["train", "valid"], None, "no test lines.*--split valid"),
    ],
)
def test_what_cannot_be_scored_is_refused(splits, split, message):
    with pytest.raises(UserError, match=message):
        evaluate(reader_of(), Dataset([record(0, "ab", split=name) for name in splits]), split)


def test_tokenised_score_splits_the_reading_and_keeps_its_errors():
    lines = Dataset([record(0, 'Mr. Lee\'s "cat", 1,000.', metadata={"tokenised": 'Mr. Lee\'s " cat " , 1,000 .'})])
    assert evaluate(reader_of(lines.records[0].text), lines).tokenised_score.cer == 0
    summary = evaluate(reader_of('Mr. Lee\'s "cot", 1,000.'), lines).summary()
    assert (summary["wer"], summary["tokenised"]["wer"]) == (100 / 4, 100 / 8)


def test_a_perfect_reading_of_iam_scores_almost_zero_when_tokenised(real_data):
    lines = read_dataset(real_data / "iam").split("valid")
    floor = score([line.metadata["tokenised"] for line in lines], [tokenise(line.text) for line in lines])
    assert floor.cer < 0.1
    assert floor.wer < 0.5


def test_convention_and_stand_in_notice_go_with_every_score(tmp_path):
    evaluation = evaluate(reader_of("ab"), Dataset([record(0, "ab")], "labels as drawn", stand_in=True))
    write_evaluation_report(tmp_path / "report.html", evaluation, "data", "model")
    for output in (str(score_table([("model", evaluation.summary())])), (tmp_path / "report.html").read_text("utf-8")):
        assert STAND_IN_NOTICE in output
        assert "labels as drawn" in output
    assert evaluation.summary()["stand_in"]


def test_report_is_self_contained_and_keeps_text_as_text(tmp_path):
    lines = [record(0, "<script>a", page="<b>good"), record(1, "and then", page="bad")]
    evaluation = evaluate(reader_of("<script>o", "anol them"), Dataset(lines))
    write_evaluation_report(tmp_path / "report.html", evaluation, "<i>", "model")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not any(markup in page for markup in ("<script>", "<b>", "<i>", "http"))
    assert page.count('src="data:image/jpeg') == 2
    assert '<mark class="wrong">ol</mark>' in page
    assert page.index("line-1") < page.index("line-0")
    assert page.index("<td>bad</td><td>1</td><td>37.50") < page.index("&lt;b&gt;good")


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    """Five pages by five writers, without splits."""
    folder = tmp_path_factory.mktemp("letters")
    lines = [record(i, f"line {i}", page=f"page-{i // 3}", writer=f"writer-{i // 3}") for i in range(15)]
    write_dataset(folder, map(to_row, lines), {})
    return folder


def trained_on(data, folder):
    training.train([data], folder, training.RunOptions(steps=2, overrides=[*SMALL_NETWORK, "language_model=false"]))
    return folder


@pytest.fixture(scope="module")
def model(dataset, tmp_path_factory):
    return trained_on(dataset(["other lines"]), tmp_path_factory.mktemp("model"))


def test_evaluate_prints_one_json_object(letters, model, tmp_path):
    result = run("evaluate", letters, "--model", model, "--json", "--report", tmp_path / "errors.html")
    summary = json.loads(result.stdout)
    assert (summary["lines"], summary["groups"], summary["grouped_by"]) == (15, 5, "writer")
    assert summary["cer_interval"][0] <= summary["cer"] <= summary["cer_interval"][1]
    assert "page-4" in (tmp_path / "errors.html").read_text("utf-8")


def test_scoring_the_training_lines_is_pointed_out(letters, model, tmp_path):
    assert "was trained on" in run("evaluate", letters, "--model", trained_on(letters, tmp_path)).stderr
    assert "was trained on" not in run("evaluate", letters, "--model", model).stderr


def test_a_model_without_a_language_model_is_not_said_to_use_one(letters, model):
    table = run("evaluate", letters, "--model", model).stdout
    assert "greedy" in table
    assert "language model" not in table


def test_report_replaces_only_an_earlier_one(letters, model, tmp_path):
    report = tmp_path / "errors.html"
    command = "evaluate", letters, "--model", model, "--report", report
    assert run(*command).exit_code == run(*command).exit_code == 0
    report.write_text("mine")
    assert run(*command).exit_code == 2
    assert report.read_text() == "mine"


def test_report_never_overwrites_another_kind_of_file(letters, model, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    assert run("evaluate", letters, "--model", model, "--report", tmp_path / "labels.csv").exit_code == 2
    assert (tmp_path / "labels.csv").read_text() == "mine"


def test_fewshot_compares_both_arms_and_resumes(letters, model, tmp_path, monkeypatch):
    command = ["fewshot", letters, "--model", model, "--sizes", 1, "all", "--repeats", 2, "--out", tmp_path, *QUICK]
    with monkeypatch.context() as patch:
        patch.setattr(training, "train", Mock(side_effect=KeyboardInterrupt))
        assert run(*command).exit_code == 1
    assert not (tmp_path / "fewshot.json").exists()
    first = tmp_path / "models" / "pretrained-1-seed0" / "model.safetensors"
    written = first.stat().st_mtime_ns

    study = json.loads(run(*command, "--json").stdout)
    assert first.stat().st_mtime_ns == written
    assert [(size["lines"], size["groups"]) for size in study["sizes"]] == [(0, [0]), (1, [1, 1]), (12, [4, 4])]
    for arm in ("pretrained", "scratch"):
        result = study["sizes"][1][arm]["greedy"]
        assert result["cer"] == pytest.approx(np.mean([repeat["cer"] for repeat in result["runs"]]))
        assert result["cer_spread"] == pytest.approx(np.std([repeat["cer"] for repeat in result["runs"]], ddof=1))
    configs = [json.loads(path.read_bytes()) for path in tmp_path.glob("models/*/config.json")]
    assert len(configs) == 8
    assert {config["network"]["features"] for config in configs} == {8}
    lines = read_dataset(tmp_path / "lines")
    assert not {line.page for line in lines.split("train")} & {line.page for line in lines.split("valid")}

    assert "Writers" in run(*command).stdout
    assert "--restart" in run(*command, "--seed", 1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sizes", "4,13"], "has 12 to train on"),
        (["--sizes", "few"], "'few' is neither"),
        (["--split", "test"], "has no splits"),
        (["--set", "trainig.batch_size=2"], "no setting trainig"),
    ],
)
def test_fewshot_refuses_bad_options_before_writing(letters, model, tmp_path, options, message):
    result = run("fewshot", letters, "--model", model, "--out", tmp_path / "study", *options)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not (tmp_path / "study").exists()


def test_both_decodings_share_one_reading_and_score_as_they_do_apart(dataset, monkeypatch):
    texts = ["it was a 1ittle house", "the he1p of a11", "I wi11 te11 you", "g0 to the d00r", "the o1d man"]
    lines, reader = read_dataset(dataset(texts)), Reader()
    apart = [evaluate(reader, lines, greedy=greedy) for greedy in (True, False)]
    assert apart[0].readings != apart[1].readings
    monkeypatch.setattr(reader.engine, "log_probs", network := Mock(wraps=reader.engine.log_probs))
    assert list(evaluate_both_ways(reader, lines)) == apart
    assert sum(len(call.args[0]) for call in network.call_args_list) == 5
