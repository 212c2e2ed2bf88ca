"""Runs whose batches depend on the network: spliced fine-tuning, and self-training."""

import json
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer import storage
from recognizer.cli import main
from recognizer.data.batch import stack
from recognizer.decoding.language import LanguageModel
from recognizer.preparation.line import prepare
from recognizer.training import RunOptions, adapt, finetune, train, unlabelled
from recognizer.training.finishing import blending
from recognizer.training.inputs.scans import line_images
from recognizer.training.loop.trainer import Trainer
from recognizer.training.run import ModelRun
from recognizer.training.schedules import selftraining
from synthgen.common.errors import UserError

KNOWN = ["great oak", "a basket", "go east", "a stork", "a great basket"]
UNMIXED = ("synthetic.share=0", "language_model=true")
ROUNDS = (*UNMIXED, "adaptation.round_steps=3", "adaptation.round_lines=4")


@pytest.fixture
def scans(draw, tmp_path):
    folder = tmp_path / "scans"
    folder.mkdir()
    for number, text in enumerate(KNOWN):
        Image.fromarray(draw(text)).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def learnt(monkeypatch):
    batches, step = [], Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda self, batch, seed: batches.append(batch) or step(self, batch, seed))
    return batches


def texts(batches):
    return {text for batch in batches for text in batch.texts}


def content(folder, names=(storage.WEIGHTS, LanguageModel.FILE)):
    return [(folder / name).read_bytes() for name in names]


def doubting(monkeypatch, is_doubted):
    decode = selftraining.decode_lines
    doubted = lambda *given: [replace(h, confidence=float(not is_doubted(h.text))) for h in decode(*given)]  # noqa: E731
    monkeypatch.setattr(selftraining, "decode_lines", doubted)


@pytest.mark.parametrize("command", [adapt, finetune])
def test_a_run_resumed_at_every_step_equals_an_uninterrupted_one(
    command, model, dataset, options, tmp_path, monkeypatch
):
    overrides = ROUNDS if command is adapt else (*UNMIXED, "splicing.start=0.3")
    settings = options(*overrides, "training.checkpoint_seconds=0", "optimizer.learning_rate=0.05", steps=5)
    data = dataset(KNOWN)
    assert command([data], tmp_path / "whole", model, options=settings)["steps"] == 5
    save = Trainer._save

    def interrupted(self):
        save(self)
        if self.state.progress < 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_save", interrupted)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            command([data], tmp_path / "parts", model, options=settings)
    command([data], tmp_path / "parts", model, options=settings)
    assert content(tmp_path / "parts") == content(tmp_path / "whole")


def test_spliced_lines_are_learnt_and_stay_out_of_the_language_model(
    model, dataset, options, tmp_path, learnt, modelled
):
    finetune([dataset(KNOWN)], tmp_path, model, None, options(*UNMIXED, "splicing.start=0.5", steps=4))
    assert texts(learnt[:2]) == set(KNOWN)
    assert texts(learnt[2:]) - set(KNOWN)
    assert modelled == [list(KNOWN)]


def test_synthetic_text_is_copied_in_the_stored_hand(model, dataset, phrases, options, tmp_path, learnt, monkeypatch):
    monkeypatch.setattr("recognizer.data.copyist.LEAST_TEXT", 1)
    monkeypatch.setattr("recognizer.training.schedules.cut_and_splice.MISREAD", 9)
    settings = options("synthetic.share=0.01", "splicing.share=0", "splicing.start=0", "splicing.copied=1", steps=3)
    labels = phrases(20)
    finetune([dataset(labels)], tmp_path, model, None, settings)
    copies = texts(learnt) - set(labels)
    assert copies
    assert set("".join(copies)) <= set("".join(labels))


def test_held_out_pages_stay_out_of_the_language_model(model, dataset, phrases, options, tmp_path, modelled):
    labels = phrases(100, seed=3)
    finetune([dataset(labels)], tmp_path, model, None, options(*UNMIXED, steps=1))
    (known,) = modelled
    held = [number // 5 for number, text in enumerate(labels) if text not in known]
    assert (len(held), len(set(held))) == (10, 2)


@pytest.mark.parametrize(("valid", "is_hard"), [(KNOWN, False), (["quiz why", "Vim flux"], True)])
def test_only_a_hard_hand_gets_the_slow_search(valid, is_hard, model, dataset, options, tmp_path):
    finetune([dataset(KNOWN)], tmp_path, model, None, options(*UNMIXED, steps=1, valid=dataset(valid)))
    assert storage.load_config(tmp_path).decoding.views == is_hard


@pytest.mark.parametrize(("settings", "share"), [([], blending.SHARES[-1]), (["training.blending=0"], 1)])
def test_the_record_says_how_much_of_the_trained_weights_is_kept(settings, share, model, dataset, options, tmp_path):
    finetune([dataset(KNOWN)], tmp_path, model, None, options(*UNMIXED, *settings, steps=1))
    assert json.loads((tmp_path / "run.json").read_bytes())["trained_share"] == share


def test_marks_are_read_apart_from_their_words_once_the_labels_have_them_so(dataset, draw, tmp_path):
    Image.fromarray(draw("Where is the king?")).save(scan := tmp_path / "question.png")
    letters, out = dataset(["Qui vive ?", "Halte !", "Que dit le roi ?"]), tmp_path / "out"

    def printed(*words):
        return CliRunner().invoke(main, list(map(str, words))).stdout

    printed("finetune", letters, "--steps", 1, "--set", "synthetic.share=0", "--out", out)
    assert storage.load_config(out).decoding.set_apart == "?!"
    assert printed("read", scan).endswith("g?\n")
    assert printed("read", scan, "--model", out).endswith("g ?\n")


def test_views_are_probabilities_that_padding_does_not_change(model, draw):
    reader = recognizer.load(model, "cpu")
    short, long = (prepare(draw(text), reader.config.preparation) for text in ("go east", "a great basket or oak"))
    with torch.inference_mode():
        alone, padded, plain = (
            reader.network.log_probs(stack(lines, reader.network.device), views)[0]
            for lines, views in [([short], True), ([short, long], True), ([short], False)]
        )
    np.testing.assert_allclose(np.exp(alone).sum(axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(alone, padded, atol=1e-2)
    assert not np.allclose(alone, plain, atol=1e-2)


@pytest.mark.parametrize(
    "limit", [["adaptation.max_share=1"], ["adaptation.max_share=0.8", "adaptation.min_confidence=0"]]
)
def test_confident_readings_are_learnt_from_distorted_lines(
    limit, model, scans, options, tmp_path, learnt, monkeypatch
):
    doubting(monkeypatch, "go east".__eq__)
    assert adapt([scans], tmp_path / "out", model, options(*UNMIXED, *limit))["adapted"]
    assert texts(learnt) == set(KNOWN) - {"go east"}
    assert len({line.numpy().tobytes() for line in learnt[0].images.pixels}) == 8
    assert content(tmp_path / "out", [storage.WEIGHTS]) != content(model, [storage.WEIGHTS])
    assert LanguageModel.load(tmp_path / "out").learnt_runs() == LanguageModel.load(model).learnt_runs()
    assert storage.load_config(tmp_path / "out").provenance.real_data


def test_no_label_and_no_scored_image_leaves_a_trace(model, scans, dataset, options, tmp_path):
    for name, label in [("a", "one"), ("b", "ωmega")]:
        for image in scans.glob("*.png"):
            image.with_suffix(".gt.txt").write_text(label, encoding="utf-8")
        splits = dataset(["a stork", f"so {name}", f"to {name}"], ["train", "valid", "test"])
        splits = splits.rename(tmp_path / f"lines-{name}")  # apart from the scans, their folder test_... is asked about
        record = adapt([scans, splits], tmp_path / name, model, options(*ROUNDS, valid=dataset([label])))
        assert (record["training_lines"], record["steps"]) == (6, 3)
    assert storage.fingerprint(tmp_path / "a") == storage.fingerprint(tmp_path / "b")


@pytest.mark.parametrize("good_steps", [0, 3])
def test_a_model_that_is_unsure_or_becomes_so_is_saved_unchanged(
    good_steps, model, scans, tmp_path, learnt, monkeypatch
):
    doubting(monkeypatch, lambda text: len(learnt) >= good_steps)
    settings = [f"--set={setting}" for setting in ROUNDS]
    arguments = ["adapt", scans, "--model", model, "--steps", 9, "--out", tmp_path / "out", *settings]
    assert "unchanged" in CliRunner().invoke(main, list(map(str, arguments))).stdout
    assert len(learnt) == good_steps
    assert content(tmp_path / "out", [storage.WEIGHTS]) == content(model, [storage.WEIGHTS])
    record = json.loads((tmp_path / "out" / "run.json").read_bytes())
    assert (record["adapted"], record["trained_share"]) == (False, 0)


def test_only_steps_switch_the_time_limit_off(model, scans, options):
    timed, counted = (unlabelled.plan_adaptation([scans], model, options(*UNMIXED, steps=n)) for n in (None, 7))
    assert (timed.steps, timed.options.minutes, counted.steps, counted.options.minutes) == (None, 1, 7, None)


@pytest.mark.parametrize("minutes", [None, 2])
def test_finding_the_lines_counts_towards_minutes_but_not_the_default_time(minutes, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(unlabelled, "plan_adaptation", lambda *given: clock.insert(0, 600))
    run = SimpleNamespace(carry_out=lambda: run, as_dict=lambda: run.started)
    monkeypatch.setattr(
        unlabelled, "AdaptationRun", lambda plan, out, started: vars(run).update(started=started) or run
    )
    assert adapt(["scans"], "out", options=RunOptions(minutes=minutes)) == (0 if minutes else 600)


def test_one_path_needs_no_list(model, scans, dataset, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ModelRun, "carry_out", lambda run: SimpleNamespace(as_dict=lambda: run.plan.line_count))
    data = dataset(KNOWN)
    assert adapt("scans", "out", model, options(*UNMIXED)) == 5
    assert finetune(data, "out", model, None, options(*UNMIXED)) == train(data, "out", options()) == 5
    assert RunOptions(corpus="book.txt").corpus == ["book.txt"]


@pytest.mark.parametrize(
    ("tables", "taken"),
    [
        ({"catalogue.csv": "file,date,sender\n0.png,1890,Ann"}, "01234"),
        ({"test.csv": "date,sender\n1890,Ann"}, "01234"),
        ({"to-do.csv": "file,text\n0.png,\n1.png,"}, "01234"),
        ({"all.csv": "file,text,split\n0.png,,train\n0.png,,train\n1.png,x,\n2.png,,test\n3.png,x,valid"}, "01"),
        ({"train.csv": "file,text\n0.png,\n1.png,x", "test.csv": "file,text\n2.png,\n3.png,x"}, "01"),
        ({"a.jsonl": '{"text":"x","split":"test","file":"0.png"}\n{"text":"x","split":"train","file":"1.png"}'}, "1"),
    ],
)
def test_a_table_among_the_scans_matters_only_for_its_splits(tables, taken, model, scans):
    for name, text in tables.items():
        (scans / name).write_text(text)
    assert "".join(record.id[0] for record in line_images([scans], recognizer.load(model, "cpu"))) == taken


def test_a_scan_that_tables_put_in_two_splits_is_refused(model, scans):
    (scans / "train.csv").write_text("file,text\n0.png,\n1.png,x")
    (scans / "test.csv").write_text("file,text\n1.png,\n2.png,")
    with pytest.raises(UserError, match=r"test.csv puts 1.png in the test split, and train.csv in the train split"):
        list(line_images([scans], recognizer.load(model, "cpu")))


def test_broken_blank_and_surplus_images_are_left_out(model, scans, options, caplog):
    (scans / "0 broken.png").write_bytes(b"junk")
    Image.new("L", (200, 40), 255).save(scans / "0 blank.png")
    assert len(unlabelled.plan_adaptation([scans], model, options(*UNMIXED)).inks) == 5
    assert "0 broken.png" in caplog.text
    assert len(unlabelled.plan_adaptation([scans], model, options(*UNMIXED, "adaptation.max_lines=2")).inks) == 2
    assert "Only the first 2 lines" in caplog.text


def test_bad_requests_are_refused_before_anything_is_written(model, scans, dataset, options, tmp_path):
    out, blank = tmp_path / "out", tmp_path / "blank.png"
    Image.new("L", (200, 40), 255).save(blank)
    requests = {
        "No line of writing": lambda: adapt([blank], out, model, options(*UNMIXED)),
        "model to start from": lambda: adapt([scans], model, model, options(*UNMIXED)),
        "only validation or test": lambda: adapt([dataset(KNOWN, ["test"] * 5)], out, model, options(*UNMIXED)),
        "only a CTC model": lambda: train(
            [dataset(KNOWN)], out, RunOptions(overrides=["splicing.share=0.5"]), preset="transformer-small"
        ),
        "no other command": lambda: finetune([dataset(KNOWN)], out, model, None, options(*ROUNDS)),
    }
    for message, request in requests.items():
        with pytest.raises(UserError, match=message):
            request()
    assert not out.exists()
