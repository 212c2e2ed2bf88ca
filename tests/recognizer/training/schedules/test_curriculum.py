from itertools import count, islice
from unittest.mock import patch

import numpy as np
import pytest
import torch

import recognizer
from recognizer import storage
from recognizer.data import passages
from recognizer.data.sources import Lines
from recognizer.data.stream import Stream
from recognizer.evaluation.scoring import evaluate
from recognizer.evaluation.stacked_lines import by_line_count
from recognizer.formats import read_dataset
from recognizer.models.mdlstm.paragraph_network import MdlstmAttention, narrowest_paragraph
from recognizer.records import Record
from recognizer.training import RunOptions, finetune, train
from recognizer.training.loop.trainer import Trainer
from recognizer.training.recipe import load_recipe
from recognizer.training.schedules.curriculum import Curriculum, Stage
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.house_numbers import write_scenes
from synthgen.shards import encode_png

STAGES = Stage(words=True), Stage(lines=(1, 1)), Stage(lines=(2, 2)), Stage(lines=(3, 3))
SMALL = "training.batch_size=2", "training.validations=1", "language_model=false"
ENCODER = "network.encoder={units: [2, 3, 4], features: 8}"
ATTENTION = "network.attention_units=2", "network.state_units=8"
SHORT = "curriculum=[{lines: [1, 1]}, {lines: [2, 3]}]"


def options(*overrides, steps=2, **values):
    return RunOptions(steps=steps, device="cpu", overrides=(*SMALL, *overrides), **values)


def one_batch_of_each_stage(records, generators=(), max_pixels=10**6):
    recipe = load_recipe("mdlstm-attention")
    settings = recipe.preparation, recipe.augmentation, narrowest_paragraph
    lines, batches = Stream(Lines.of(records), generators, float(not records), 2, *settings, seed=0), []
    curriculum = Curriculum(lines, STAGES, max_pixels, lambda: len(batches) / len(STAGES))
    for batch in islice(curriculum.batches(0, torch.device("cpu"), 0), len(STAGES)):
        batches.append(batch)
    return batches


@pytest.fixture(scope="module")
def generator(corpus):
    return Generator(
        corpus=corpus, unit="paragraph", paragraph_lines=(4, 4), pen=0, text={"mean_length": 14, "invented": 0}
    )


@pytest.fixture(scope="module")
def data(dataset, phrases):
    return dataset(phrases(10))


@pytest.fixture(scope="module")
def line_reader(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    train([data], folder, options(ENCODER), preset="mdlstm-ctc")
    return folder


def test_a_passage_that_is_too_large_loses_lines_or_is_named(draw):
    records = [Record(f"line{i}", "a great basket", encode_png(draw("a great basket")), page="p") for i in range(6)]
    _, one, _, three = one_batch_of_each_stage(records)
    limit = (one.images.pixels[0].numel() + three.images.pixels[0].numel()) // 2
    assert {text.count("\n") for text in one_batch_of_each_stage(records, max_pixels=limit)[-1].texts} <= {0, 1}
    with pytest.raises(UserError, match=r"line\d cannot be learnt. The image holds too much"):
        one_batch_of_each_stage(records, max_pixels=100)


def test_a_synthetic_passage_that_is_too_large_gives_way_to_another(generator, monkeypatch):
    standardise, calls = passages.standardise, count()

    def refusing_every_other(ink, points, config, max_pixels):
        return standardise(ink, points, config, max_pixels if next(calls) % 2 else 1)

    monkeypatch.setattr(passages, "standardise", refusing_every_other)
    batch = one_batch_of_each_stage([], [generator])[-1]
    assert [text.count("\n") for text in batch.texts] == [2, 2]
    with pytest.raises(UserError, match="The synthetic passages cannot be learnt"):
        one_batch_of_each_stage([], [generator], max_pixels=100)


@pytest.mark.parametrize("is_stored", [False, True])
def test_synthetic_paragraphs_grow_from_words_with_their_lines_located(generator, is_stored):
    samples = [generator[index] for index in range(2 * is_stored)]
    records = [Record("name", s.text, encode_png(s.image), metadata=s.metadata) for s in samples]
    words, *others = one_batch_of_each_stage(records, [] if is_stored else [generator])
    assert all(len(text.split()) == 1 for text in words.texts)
    for lines, batch in enumerate(others, 1):
        for pixels, text, middles in zip(batch.images.pixels, batch.texts, batch.middles, strict=True):
            assert text.count("\n") + 1 == len(middles) == lines
            assert (pixels[0, np.array(middles, int)].amax(1) > 0.5).all()


def test_only_successive_lines_of_one_page_are_joined(draw):
    pages = [["one", "two", "three"], ["four", "five"]]
    records = [Record(text, text, encode_png(draw(text)), page=page[0]) for page in pages for text in page]
    *_, pairs, longest = one_batch_of_each_stage(records)
    assert set(pairs.texts) <= {"one\ntwo", "two\nthree", "four\nfive"}
    assert set(longest.texts) <= {"one\ntwo\nthree", "four\nfive"}


def test_a_paragraph_reader_starts_from_the_encoder_and_goes_through_the_commands(line_reader, data, corpus, tmp_path):
    start = f"encoder_from={line_reader}", "optimizer.learning_rate=1.0e-9", "network.conditioned=true"
    settings = options(*start, *ATTENTION, SHORT, "language_model=true", corpus=[corpus])
    train([data], tmp_path / "a", settings, preset="mdlstm-attention")
    (network, config), (parent, _) = storage.load_model(tmp_path / "a"), storage.load_model(line_reader)
    torch.testing.assert_close(network.lines.encoder.state_dict(), parent.encoder.state_dict())
    assert len(config.provenance.runs) == 2

    finetune([data], tmp_path / "b", tmp_path / "a", options=options(SHORT, "synthetic.share=0", "language_model=true"))
    reader = recognizer.load(tmp_path / "b", "cpu")
    assert evaluate(reader, read_dataset(data), limit=2).language_model
    rows = by_line_count(reader, read_dataset(data), None, counts=[2, 6], paragraphs=2)
    assert [(row["lines"], row["paragraphs"]) for row in rows] == [(2, 2)]


def test_a_run_resumed_within_a_stage_equals_an_unbroken_one(data, tmp_path, monkeypatch):
    settings = options(ENCODER, *ATTENTION, SHORT, "training.checkpoint_seconds=0", steps=6)
    train([data], tmp_path / "whole", settings, preset="mdlstm-attention")
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        if trainer.state.step == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train([data], tmp_path / "broken", settings, preset="mdlstm-attention")
    train([data], tmp_path / "broken", settings, preset="mdlstm-attention")
    assert storage.fingerprint(tmp_path / "broken") == storage.fingerprint(tmp_path / "whole")


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("mdlstm-attention", ["encoder_from={shipped}"], "is a compact model"),
        ("mdlstm-attention", ["encoder_from={lines}", "preparation.height=48"], "keeps its"),
        ("mdlstm-ctc", ["encoder_from={lines}"], "is for mdlstm-attention"),
        ("mdlstm-attention", ["curriculum=[]"], "needs a curriculum"),
        ("mdlstm-attention", ["augmentation.gaps=1"], "would hide a paragraph's words"),
        ("mdlstm-attention", ["synthetic.uses=2"], "each synthetic one once"),
        ("mdlstm-attention", ["curriculum=[{{lines: [3, 2]}}]"], "fewest, most"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(line_reader, data, tmp_path, preset, overrides, message):
    overrides = [override.format(lines=line_reader, shipped=storage.SHIPPED) for override in overrides]
    with pytest.raises(UserError, match=message):
        train([data], tmp_path, options(*overrides), preset=preset)


def test_scenes_are_learnt_whole_with_attention_guided_to_the_number(tmp_path):
    write_scenes(tmp_path / "scenes", 4)
    records, batches, loss = read_dataset(tmp_path / "scenes").records, [], MdlstmAttention.loss
    options = RunOptions(steps=1, device="cpu", overrides=["training.batch_size=4"])
    with patch.object(MdlstmAttention, "loss", lambda network, batch: batches.append(batch) or loss(network, batch)):
        train([tmp_path / "scenes"], tmp_path / "model", options, preset="mdlstm-scenes")
    reader = recognizer.load(tmp_path / "model", "cpu")
    for text, (middle,), pixels in zip(batches[0].texts, batches[0].middles, batches[0].images.pixels, strict=True):
        record = next(record for record in records if record.text == text)
        assert middle == pytest.approx(np.mean(record.metadata["lines"][0]["box"][1::2]))
        np.testing.assert_allclose(255 * pixels[0], reader.prepare(record.image()), atol=0.01)
