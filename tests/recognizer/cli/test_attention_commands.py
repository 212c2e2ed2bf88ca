"""From training a small attention model to its pictures and its fusion with an LSTM."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer.cli import main
from recognizer.data.augment import AugmentConfig
from recognizer.decoding.lm.lstm import CharacterLstm
from recognizer.evaluation import attention_picture
from recognizer.training import RunOptions, finetune, train
from recognizer.training.fusion import train_lstm

TEXTS = ["great oak", "a basket", "go east", "a stork"]
TINY = ["network.cnn={channels: [8, 16, 16], features: 32, mixers: 1}", "network.features=32", "training.batch_size=4"]
UNAUGMENTED = [
    f"augmentation.{name}=0"
    for name, field in AugmentConfig.model_json_schema()["properties"].items()
    if field.get("minimum") == 0
]


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture(scope="module")
def attentive(dataset, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("attentive")
    overrides = [*TINY, "optimizer.learning_rate=0.015", "network.typos=0", *UNAUGMENTED]
    options = RunOptions(steps=120, device="cpu", corpus=[corpus], overrides=overrides)
    train([dataset(TEXTS, synthetic=True)], folder, options, preset="transformer-small")
    return folder


@pytest.fixture(scope="module")
def lstm(tmp_path_factory):
    folder, corpus = tmp_path_factory.mktemp("lstm"), tmp_path_factory.mktemp("text") / "corpus.txt"
    corpus.write_text("great oak " * 100)
    settings = ["--set", "units=16", "--set", "optimizer={learning_rate: 0.05, warmup_steps: 1}", "--steps", 30]
    assert invoke("train-lm", "--corpus", corpus, *settings, "--out", folder).exit_code == 0
    return folder


@pytest.mark.parametrize("greedy", [False, True])
def test_it_learns_to_read(attentive, draw, greedy):
    assert [reading.text for reading in recognizer.load(attentive).read(map(draw, TEXTS), greedy)] == TEXTS


def test_the_lstm_learns_its_corpus(lstm):
    model = CharacterLstm.load(lstm)
    assert model.negative_log_likelihood(["great oak"]) < 3 < 10 < model.negative_log_likelihood(["groat eak"])


def test_the_lstm_sees_no_label_but_the_chosen_training_lines(dataset, corpus, options, tmp_path):
    marks = "αβγδεζ"
    data = dataset([f"go {mark}" for mark in marks], splits=["train"] * 4 + ["valid", "test"])
    train_lstm([data], tmp_path / "lstm", 2, RunOptions(steps=1, seed=3, corpus=[corpus], overrides=["units=4"]))
    train([data], tmp_path / "model", options(seed=3), lines=2)
    seen = set(CharacterLstm.load(tmp_path / "lstm").alphabet.symbols) - set("abegkorst ")
    assert seen == set(recognizer.load(tmp_path / "model").config.alphabet) & set(marks)
    assert len(seen) == 2 and seen < set(marks[:4])


def test_a_fused_model_reads_with_and_without_its_lstm(attentive, lstm, draw, tmp_path):
    fuse = ["fuse", "--model", attentive, "--lm", lstm, "--out", tmp_path]
    assert invoke(*fuse).exit_code == 0
    assert recognizer.load(tmp_path).read(draw(TEXTS[0])).text == TEXTS[0]
    assert "--restart" in invoke(*fuse, "--set", "weight=5").output
    assert invoke(*fuse, "--set", "weight=5", "--set", "beam=3", "--restart").exit_code == 0
    overruled = recognizer.load(tmp_path)
    assert set(overruled.read(draw("a basket")).text.split()) <= {"great", "oak"}
    assert [reading.text for reading in overruled.read(map(draw, TEXTS), greedy=True)] == TEXTS


def test_fine_tuning_grows_the_alphabet_of_a_fused_model(attentive, lstm, dataset, corpus, draw, tmp_path):
    invoke("fuse", "--model", attentive, "--lm", lstm, "--out", tmp_path / "fused")
    options = RunOptions(steps=1, corpus=[corpus], overrides=["synthetic.share=0", "training.batch_size=2"])
    finetune([dataset(["go ω", "a basket"])], tmp_path / "tuned", tmp_path / "fused", options=options)
    config = json.loads((tmp_path / "tuned" / "config.json").read_bytes())
    assert config["alphabet"].endswith("ω") and config["decoding"]["language_model"] == "ngram"
    assert recognizer.load(tmp_path / "tuned").read(draw("go east")).text == "go east"


def test_the_picture_replaces_only_an_earlier_one(attentive, draw, tmp_path):
    line, out = tmp_path / "line.png", tmp_path / "looks.png"
    Image.fromarray(draw("go east")).save(line)
    for _ in range(2):
        assert invoke("attention", line, "--model", attentive, "--out", out).stdout == "go east\n"
    assert "left as it is" in invoke("attention", line, "--model", attentive, "--out", line).output
    with Image.open(out) as picture:
        assert picture.height == len("go east") * (32 + attention_picture.GAP)


def test_each_tile_is_coloured_where_its_character_looked():
    weights = np.zeros((2, 2, 4), np.float32)
    weights[0, 0, 0] = weights[1, 1, 3] = 0.3
    tiles = np.split(np.asarray(attention_picture.sheet(np.zeros((64, 128), np.uint8), weights, "ab")), 2)
    blues = [tile[:64, attention_picture.LABEL_SIZE :, 2] for tile in tiles]
    assert [(blue[0, 0], blue[63, 127]) for blue in blues] == [(0, 255), (255, 0)]


def test_what_has_no_attention_or_is_no_lstm_is_refused(model, attentive, lstm, tmp_path):
    assert "CTC model" in invoke("attention", "line.png", "--model", model, "--out", tmp_path / "a.png").output
    assert "CTC model" in invoke("fuse", "--model", model, "--lm", lstm, "--out", tmp_path).output
    assert "train-lm" in invoke("fuse", "--model", attentive, "--lm", model, "--out", tmp_path).output
    assert "left as it is" in invoke("fuse", "--model", attentive, "--lm", lstm, "--out", attentive, "--restart").output
    assert not any(tmp_path.iterdir())
