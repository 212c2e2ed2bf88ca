import json

import numpy as np
import pytest
from click.testing import CliRunner

from recognizer.layout import LineFinder
from recognizer.layout.__main__ import main
from recognizer.layout.finder_files import CONFIG, SHIPPED, WEIGHTS
from recognizer.layout.maps import END, LEVEL, SIDEWAYS, START
from recognizer.training.layout.examples import synthetic_example
from recognizer.training.layout.learning import WindowStream, page_generator
from recognizer.training.layout.windows import window
from synthgen.common.errors import UserError

TINY = ("hands=2", "batch_size=2", "height=64", "width=64", "checkpoint_seconds=0", "network.channels=[8,8,8,8]")


def train(out, *options):
    settings = [word for setting in TINY for word in ("--set", setting)]
    return CliRunner().invoke(main, ["train", "--out", str(out), "--steps", "5", *settings, *options])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finder")
    assert train(folder).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def windows():
    generator, rng = page_generator(0), np.random.default_rng(0)
    pages = [synthetic_example(generator.sheet(index)) for index in range(4)]
    return [np.array(part) for part in zip(*(window(page, (96, 128), rng) for page in pages * 25), strict=True)]


def test_a_resumed_run_equals_an_uninterrupted_one(trained, tmp_path, monkeypatch):
    batch, steps = WindowStream.batch, []

    def interrupted_once(stream, step):
        steps.append(step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return batch(stream, step)

    monkeypatch.setattr(WindowStream, "batch", interrupted_once)
    assert train(tmp_path).exit_code != 0
    with pytest.raises(UserError, match="json is missing"):
        LineFinder(folder=tmp_path)
    assert train(tmp_path).exit_code == 0
    assert steps[4] > 0
    assert (tmp_path / WEIGHTS).read_bytes() == (trained / WEIGHTS).read_bytes()


def test_another_recipe_is_refused(trained):
    assert "recipe.seed was 0" in train(trained, "--seed", "1").output


def test_weights_of_another_format_are_refused(tmp_path):
    (tmp_path / CONFIG).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        LineFinder(folder=tmp_path)


def test_the_shipped_weights_are_small():
    assert (SHIPPED / WEIGHTS).stat().st_size < 3_000_000


@pytest.mark.parametrize(("kind", "axis"), [(LEVEL, 1), (SIDEWAYS, 2)])
def test_the_marked_bands_lie_on_the_ink_and_run_their_own_way(kind, axis, windows):
    inks, truth = windows
    bands = truth[:, kind].repeat(2, axis=1).repeat(2, axis=2)
    overlaps = [(np.roll(bands, shift, axis) * inks).sum() for shift in range(-8, 9)]
    assert abs(np.argmax(overlaps) - 8) <= 1
    assert np.abs(np.diff(bands, axis=axis)).sum() > 2 * np.abs(np.diff(bands, axis=3 - axis)).sum()


@pytest.mark.parametrize(("kind", "inward"), [(START, 1), (END, -1)])
def test_a_line_goes_on_from_its_start_and_not_from_its_end(kind, inward, windows):
    _, truth = windows
    inside, outside = ((np.roll(truth[:, kind], 4 * side, 2) * truth[:, LEVEL]).sum() for side in (inward, -inward))
    assert inside > 3 * outside
