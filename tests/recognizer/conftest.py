"""Printed lines of a few letters, which a tiny network learns in seconds."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from recognizer.training import RunOptions
from synthgen.shards import Row, encode_png, write_dataset

TINY = (
    "network.channels=[8,16,16]",
    "network.depths=[0,1,0]",
    "network.features=32",
    "network.mixers=1",
    "training.batch_size=8",
    "training.validations=1",
    "language_model=false",
)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Threads only slow a network this small, above all on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def draw():
    def draw(text):
        image = np.full((56, 24 * len(text) + 20), 255, np.uint8)
        return cv2.putText(image, text, (10, 38), cv2.FONT_HERSHEY_SIMPLEX, 1.0, 0, 1, cv2.LINE_AA)

    return draw


@pytest.fixture(scope="session")
def phrases():
    def phrases(count, seed=0):
        rng = np.random.default_rng(seed)
        word = lambda: "".join(rng.choice(list("abegkorst"), rng.integers(2, 6)))  # noqa: E731
        return [" ".join(word() for _ in range(rng.integers(2, 4))) for _ in range(count)]

    return phrases


@pytest.fixture(scope="session")
def dataset(draw, tmp_path_factory):
    """Write texts as shards, five lines to a page."""

    def dataset(texts, splits=None, synthetic=False):
        folder = tmp_path_factory.mktemp("data")
        rows = (
            Row(f"line{i}", encode_png(draw(text)), text, splits and splits[i], {"page_id": f"page{i // 5}"})
            for i, text in enumerate(texts)
        )
        write_dataset(folder, rows, {"synthetic": synthetic})
        return folder

    return dataset


@pytest.fixture(scope="session")
def options():
    def options(*overrides, **values):
        return RunOptions(**{"steps": 3, "device": "cpu", **values}, overrides=(*TINY, *overrides))

    return options


@pytest.fixture(scope="session")
def corpus(phrases, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(phrases(200)))
    return str(path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Stored, because each kind of CPU rounds its own way in training, and would learn to read a little differently.

    It is TINY with a language model of `corpus`, after 600 steps at a rate of 0.02 on `phrases(96)` and four copies
    each of "great oak", "a basket", "go east", "a stork" and "a great basket".
    """
    return shutil.copytree(Path(__file__).with_name("printed"), tmp_path_factory.mktemp("model"), dirs_exist_ok=True)
