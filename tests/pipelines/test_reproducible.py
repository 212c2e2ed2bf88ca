"""Runs that are compared are separate processes, so that nothing is shared through memory or the order of a set."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from recognizer.training.recipe import PRESETS

SEEDS = (0, 0, 1)
# The two at the paper's size run the code of their small forms, and would take minutes.
CHECKED = sorted({path.stem for path in PRESETS.glob("*.yaml")} - {"transformer", "seq2seq"})
# One process trains every preset, because starting up takes longer than the training.
RUN_EACH = """
import json, sys
from recognizer.cli import main
for words in json.loads(sys.argv[1]):
    main(words, standalone_mode=False)
"""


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


@pytest.fixture(scope="module")
def trained(rendered, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("models") for _ in SEEDS]
    # The third run has the first one's lines, so that only the training seed differs.
    for folder, lines, seed in zip(folders, [*rendered[:2], rendered[0]], SEEDS, strict=True):
        options = f"--steps 3 --seed {seed} --device cpu --set language_model=false --set training.batch_size=2".split()
        commands = [["train", str(lines), "--preset", name, "--out", str(folder / name), *options] for name in CHECKED]
        subprocess.run([sys.executable, "-c", RUN_EACH, json.dumps(commands)], check=True)
    return folders


@pytest.mark.parametrize("preset", CHECKED)
def test_the_seed_decides_the_weights(preset, trained):
    first, again, other = ((folder / preset / "model.safetensors").read_bytes() for folder in trained)
    assert first == again != other
