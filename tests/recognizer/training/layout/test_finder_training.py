import json

import numpy as np
import pytest
from click.testing import CliRunner

from recognizer.layout import LineFinder, network
from recognizer.layout.__main__ import main
from recognizer.layout.maps import CONFIG, LEVEL, SHIPPED, SIDEWAYS, WEIGHTS
from recognizer.training.layout import finder_training
from recognizer.training.layout.scenes import Sheet, compose, draw_hand, pool_generator
from synthgen.common.errors import UserError

TINY = ("hands=2", "batch_size=2", "height=64", "width=64", "checkpoint_steps=2", "network.channels=[8,8,8,8]")


def train(out, *options):
    settings = [word for setting in TINY for word in ("--set", setting)]
    return CliRunner().invoke(main, ["train", "--out", str(out), "--steps", "5", *settings, *options])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finder")
    assert train(folder).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def hands():
    generator = pool_generator(0)
    return [draw_hand(generator, index) for index in range(3)]


def test_a_resumed_run_equals_an_uninterrupted_one(trained, tmp_path, monkeypatch):
    batch, steps = finder_training._batch, []

    def interrupted_once(hands, recipe, step):
        steps.append(step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return batch(hands, recipe, step)

    monkeypatch.setattr(finder_training, "_batch", interrupted_once)
    assert train(tmp_path).exit_code != 0
    with pytest.raises(UserError, match="json is missing"):
        LineFinder(folder=tmp_path)
    assert train(tmp_path).exit_code == 0
    assert steps == [0, 1, 2, 3, 2, 3, 4]
    assert (tmp_path / WEIGHTS).read_bytes() == (trained / WEIGHTS).read_bytes()


def test_another_recipe_is_refused(trained):
    assert "recipe.seed was 0" in train(trained, "--seed", "1").output


def test_weights_of_another_format_are_refused(tmp_path):
    (tmp_path / CONFIG).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        network.load_network(tmp_path)


def test_the_shipped_weights_are_small_and_come_from_the_default_recipe():
    assert (SHIPPED / WEIGHTS).stat().st_size < 3_000_000
    recipe = json.loads((SHIPPED / CONFIG).read_text())["provenance"]["recipe"]
    assert finder_training.FinderRecipe(**recipe) == finder_training.FinderRecipe()


def test_the_marked_band_lies_on_the_ink(hands):
    sheet = Sheet((256, 256), np.random.default_rng(0))
    sheet.write_column(hands[0], 6, 10, 240, slope=0.1)
    overlaps = [(np.roll(sheet.core, shift, axis=0) * sheet.ink).sum() for shift in range(-8, 9)]
    assert abs(np.argmax(overlaps) - 8) <= 1


def test_level_and_sideways_lines_are_marked_in_their_own_maps(hands):
    rng = np.random.default_rng(0)
    maps = np.array([compose(hands, (64, 96), rng)[1] for _ in range(60)])
    for kind, along, across in ((LEVEL, 2, 1), (SIDEWAYS, 1, 2)):
        change_along, change_across = (np.abs(np.diff(maps[:, kind], axis=axis)).sum() for axis in (along, across))
        assert change_across > 2 * change_along
