import itertools
import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

import recognizer
from recognizer import storage
from recognizer.decoding.language import LanguageModel
from recognizer.evaluation.scoring import evaluate
from recognizer.formats import read_dataset
from recognizer.training import RunOptions, finetune, train
from recognizer.training.loop import gradients, trainer
from recognizer.training.loop.trainer import Trainer
from synthgen.common.errors import UserError

UNMIXED = "synthetic.share=0"


@pytest.fixture(scope="module")
def lines(dataset, phrases):
    return dataset(phrases(24, seed=1))


@pytest.fixture
def learnt(monkeypatch):
    """The labels of every batch that is trained on."""
    texts, step = [], Trainer._step
    monkeypatch.setattr(
        Trainer, "_step", lambda self, batch, seed: texts.extend(batch.texts) or step(self, batch, seed)
    )
    return texts


def weights(folder):
    return (folder / storage.WEIGHTS).read_bytes()


def test_one_seed_gives_the_same_bytes_and_another_does_not(lines, options, tmp_path):
    for name, seed in [("a", 0), ("b", 0), ("c", 1)]:
        train([lines], tmp_path / name, options(seed=seed))
    assert storage.fingerprint(tmp_path / "a") == storage.fingerprint(tmp_path / "b")
    assert weights(tmp_path / "a") != weights(tmp_path / "c")


def test_a_resumed_run_equals_an_uninterrupted_one(lines, options, tmp_path, monkeypatch):
    changes = "training.checkpoint_seconds=0", "network.dropout=0.2", "optimizer.average_steps=5"
    settings = options(*changes, steps=9, valid=lines)
    whole = train([lines], tmp_path / "whole", settings)
    step, steps_taken = Trainer._step, []

    def interrupted(self, *arguments):
        steps_taken.append(self.state.step)
        if len(steps_taken) == 5:
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(Trainer, "_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train([lines], tmp_path / "parts", settings)
    with pytest.raises(UserError, match="unfinished run"):
        recognizer.load(tmp_path / "parts")
    parts = train([lines], tmp_path / "parts", settings)
    assert steps_taken == [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    assert parts["history"] == whole["history"]
    assert not (tmp_path / "parts" / storage.CHECKPOINT).exists()


def test_a_finished_run_is_kept_and_other_settings_need_restart(lines, options, tmp_path, learnt):
    first = train([lines], tmp_path, options())
    assert train([lines], tmp_path, options("training.workers=0")) == first
    assert len(learnt) == first["lines_seen"] == 24
    with pytest.raises(UserError, match=r"optimizer\.momentum"):
        train([lines], tmp_path, options("optimizer.momentum=0.5"))
    (tmp_path / "notes.txt").write_text("mine")
    assert train([lines], tmp_path, options(steps=2, restart=True))["steps"] == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_timed_run_ends_within_its_minutes(lines, options, tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(step=0.25).__next__)
    monkeypatch.setattr(trainer, "time", clock)
    monkeypatch.setattr(recognizer.training, "time", clock)
    run = train([lines], tmp_path, options(steps=None, minutes=1))
    assert run["settings"]["steps"] is None
    assert 55 < run["seconds"] <= 60


def test_validation_equals_evaluation(model, dataset, phrases, options, tmp_path):
    valid = dataset([f"{text} quiz" for text in phrases(20, seed=2)])
    run = finetune([dataset(phrases(16))], tmp_path, model, None, options(UNMIXED, "language_model=true", valid=valid))
    data = read_dataset(valid)
    assert run["valid_cer"] == evaluate(recognizer.load(tmp_path), data, greedy=True).score.cer > 0
    assert run["cer_before"] == evaluate(recognizer.load(model), data).score.cer
    assert run["cer_after"] == evaluate(recognizer.load(tmp_path), data).score.cer


def test_only_the_chosen_training_lines_are_used(model, dataset, phrases, options, tmp_path, learnt, modelled):
    texts = [f"{text} {chr(ord('α') + i)}" for i, text in enumerate(phrases(24))]
    data = dataset(texts, ["train"] * 16 + ["valid"] * 4 + ["test"] * 4)
    settings = options(UNMIXED, "splicing.share=0", "language_model=true")
    run = finetune([data], tmp_path / "tuned", model, 4, settings)
    chosen = set(learnt)
    assert len(chosen) == 4
    assert run["valid_lines"] == 0
    assert set(modelled[-1]) == chosen
    added = set(storage.load_config(tmp_path / "tuned").alphabet) - set(storage.load_config(model).alphabet)
    assert added == {text[-1] for text in chosen}

    learnt.clear()
    train([data], tmp_path / "control", options(), lines=8)
    assert chosen < set(learnt) < set(texts[:16])

    learnt.clear()
    assert finetune([data], tmp_path / "all", model, None, settings)["valid_lines"] == 4
    assert set(learnt) == set(modelled[-1]) == set(texts[:16])


def test_other_labels_leave_no_trace_in_a_model_of_chosen_lines(model, dataset, phrases, options, tmp_path, learnt):
    texts, splits = phrases(24, seed=4), ["train"] * 16 + ["valid"] * 4 + ["test"] * 4
    settings = options(UNMIXED, "language_model=true")
    finetune([dataset(texts, splits)], tmp_path / "a", model, 4, settings)
    finetune([dataset([t if t in learnt else "ωmega" for t in texts], splits)], tmp_path / "b", model, 4, settings)
    for name in (storage.WEIGHTS, LanguageModel.FILE):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert storage.load_config(tmp_path / "a").decoding == storage.load_config(tmp_path / "b").decoding


def test_validating_on_learnt_lines_is_pointed_out(model, dataset, phrases, options, tmp_path, caplog):
    first, second = (dataset([f"{text} or a great basket" for text in phrases(8, seed)]) for seed in (5, 6))
    finetune([first], tmp_path / "a", model, None, options(UNMIXED, "language_model=true", valid=second))
    assert "also in the training labels" not in caplog.text
    train([first], tmp_path / "b", options(valid=first))
    finetune([second], tmp_path / "c", tmp_path / "a", None, options(UNMIXED, valid=first))
    assert caplog.text.count("100% of the validation text is also in the training labels") == 2


def test_finetuning_holds_out_pages_and_training_does_not(model, dataset, phrases, options, tmp_path):
    data = dataset(phrases(100, seed=3))
    tuned = finetune([data], tmp_path / "tuned", model, None, options(UNMIXED))
    assert (tuned["training_lines"], tuned["valid_lines"], tuned["groups"]) == (90, 10, 18)
    assert train([data], tmp_path / "new", options())["training_lines"] == 100


def test_finetuning_mixes_in_synthetic_lines(model, lines, options, tmp_path, learnt):
    config = tmp_path / "generator.yaml"
    config.write_text("fonts: [bundled:caveat]")
    run = finetune(
        [lines], tmp_path / "tuned", model, 16, options(f"synthetic.generator={config}", "splicing.share=0", steps=15)
    )
    real = {record.text for record in read_dataset(lines).records}
    assert sum(text not in real for text in learnt) == 120 * run["synthetic_share"] == 48


def test_synthetic_labels_enter_the_language_model_only_if_they_are_new_to_it(
    model, dataset, options, tmp_path, modelled
):
    assert not LanguageModel.load(model).learnt_runs()
    texts = ["Vin du pin", "Nun wird", "Hij wil nu"]
    finetune([dataset(texts, synthetic=True)], tmp_path, model, None, options(UNMIXED, "language_model=true"))
    assert modelled == [texts]


@pytest.mark.parametrize(("asked", "language"), [("auto", "fr"), ("de", "de"), ("none", None)])
def test_finetuning_follows_the_language(model, dataset, options, tmp_path, asked, language):
    texts = ["je vous donne des nouvelles", "de notre petite famille", "qui se porte beaucoup mieux"]
    finetune([dataset(texts)], tmp_path, model, None, options(UNMIXED, "language_model=true", language=asked, steps=1))
    search = recognizer.load(tmp_path).search
    assert (search and search.ngrams.language) == language


def test_provenance_remembers_real_data(model, lines, dataset, phrases, options, tmp_path):
    finetune([lines], tmp_path / "real", model, None, options(UNMIXED))
    finetune([dataset(phrases(8), synthetic=True)], tmp_path / "later", tmp_path / "real", None, options(UNMIXED))
    assert not storage.load_config(model).provenance.real_data
    provenance = json.loads((tmp_path / "later" / storage.CONFIG).read_bytes())["provenance"]
    assert provenance["real_data"]
    assert len(provenance["runs"]) == 3


def test_bad_requests_are_refused_before_anything_is_written(model, lines, dataset, options, tmp_path):
    out = tmp_path / "out"
    requests = {
        "no setting network.featurs": lambda: train([lines], out, options("network.featurs=3")),
        "no preset called": lambda: train([lines], out, options(), preset="huge"),
        "has 24 to train on": lambda: train([lines], out, options(), lines=25),
        "no training lines": lambda: train([dataset(["so"], ["test"])], out, options()),
        "matches its page's text": lambda: train([dataset(["so\nto"])], out, options()),
        "Give one of them": lambda: RunOptions(steps=1, minutes=1),
        "a number above 0": lambda: RunOptions(minutes=float("nan")),
        "size of its network": lambda: finetune([lines], out, model, None, options(UNMIXED, "network.features=48")),
        "its preparation": lambda: finetune([lines], out, model, None, options("preparation.pitch=9")),
        "model to start from": lambda: finetune([lines], model, model, None, options(UNMIXED, restart=True)),
    }
    for message, request in requests.items():
        with pytest.raises(UserError, match=message):
            request()
    assert not out.exists()


def test_training_runs_in_bfloat16(lines, options, tmp_path, monkeypatch):
    losses = []
    for has_bfloat16 in (False, True):
        monkeypatch.setattr(gradients, "has_bfloat16", Mock(return_value=has_bfloat16))
        losses.append(train([lines], tmp_path / str(len(losses)), options(steps=2))["history"][-1]["loss"])
    single, half = losses
    assert single != half == pytest.approx(single, rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_trained_on_a_gpu_reads_on_a_cpu(model, lines, options, draw, tmp_path):
    finetune([lines], tmp_path, model, None, options(UNMIXED, device="cuda"))
    assert recognizer.load(tmp_path, "cpu").read(draw("a great basket")).text == "a great basket"
