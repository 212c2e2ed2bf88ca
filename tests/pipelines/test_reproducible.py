"""Each run is a process of its own, so that nothing is shared through memory or the order of a set."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from recognizer.config import PRESETS

SEEDS = (0, 0, 1)


def call(tool, *words):
    subprocess.run([Path(sysconfig.get_path("scripts"), tool), *map(str, words)], check=True)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("lines") for _ in SEEDS]
    for folder, seed in zip(folders, SEEDS, strict=True):
        call("synthgen", "render", "--count", 24, "--seed", seed, "--out", folder)
    return folders


def test_the_seed_decides_the_shards(rendered):
    first, again, other = ([shard.read_bytes() for shard in sorted(folder.glob("*.parquet"))] for folder in rendered)
    assert first == again != other


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_the_seed_decides_the_weights(preset, rendered, tmp_path):
    weights = []
    # The third run has the first one's lines, so that only the training seed differs.
    for number, (lines, seed) in enumerate(zip([*rendered[:2], rendered[0]], SEEDS, strict=True)):
        out = tmp_path / str(number)
        options = "--preset", preset, "--steps", 4, "--seed", seed, "--device", "cpu", "--set", "language_model=false"
        call("recognizer", "train", lines, "--out", out, *options)
        weights.append((out / "model.safetensors").read_bytes())
    assert weights[0] == weights[1] != weights[2]
