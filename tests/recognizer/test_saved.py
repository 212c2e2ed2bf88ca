"""A dataset and a model in format version 1. Later releases must open them too, so they are never made again.

They come from `synthgen render --keep-lines --count 6 --height 48` and `recognizer train --steps 250` on TEXTS.
"""

from pathlib import Path

import pytest

import recognizer
from recognizer.formats import read_dataset
from recognizer.training import RunOptions, finetune

SAVED = Path(__file__).with_name("saved")
TEXTS = [
    "a stone on the shore",
    "all is not lost",
    "her last letter",
    "north to the sea",
    "tea at three",
    "the boat set sail",
]


def test_the_dataset_opens_whole():
    dataset = read_dataset(SAVED / "dataset")
    assert sorted(record.text for record in dataset.records) == TEXTS
    assert {record.image().shape[0] for record in dataset.records} == {48}
    assert (dataset.synthetic, dataset.fingerprint) == (True, "eed48ac7c68c50c78d917b35")


@pytest.mark.parametrize("greedy", [True, False])
def test_the_model_reads_it(greedy):
    reader, records = recognizer.load(SAVED / "model"), read_dataset(SAVED / "dataset").records
    readings = reader.read([record.image() for record in records], greedy)
    assert [reading.text for reading in readings] == [record.text for record in records]
    assert reader.search.ngrams.probabilities("the boat", reader.config.alphabet)[-1] > 0.1


def test_the_model_can_be_fine_tuned(tmp_path):
    options = RunOptions(steps=1, device="cpu", overrides=("synthetic.share=0",))
    assert finetune([SAVED / "dataset"], tmp_path, SAVED / "model", None, options)["cer_before"] == 0
