import numpy as np
import pytest

from recognizer.data.augment import AugmentConfig, augment
from recognizer.preparation.line import PreparationConfig, prepare
from recognizer.training.recipe import load_recipe

STRONG = load_recipe("compact").augmentation
EFFECTS = ["zoom", "shear", "shift", "elastic", "gamma", "thickness", "fading", "clutter", "gaps"]
NONE = dict.fromkeys(["stretch", *EFFECTS], 0)


@pytest.fixture
def line(draw):
    return prepare(draw("a great basket"), PreparationConfig())


def augmented(line, config, seed=0):
    return augment(line, line.shape[1], config, np.random.default_rng(seed))


def test_with_every_effect_off_a_line_stays_as_it_is(line):
    assert (augmented(line, AugmentConfig(**NONE)) == line).all()


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_changes_a_copy_and_never_the_line(line, effect):
    original, config = line.copy(), AugmentConfig(**NONE | {effect: 1.0})
    assert (augmented(line, config) != original).any()
    assert (line == original).all()


def test_drift_keeps_both_ends_of_the_line(line):
    line[:, :4] = line[:, -4:] = 255
    config = AugmentConfig(**NONE | {"stretch": 0.2, "drift": 1})
    for seed in range(10):
        drifted = augmented(line, config, seed)
        assert (drifted != line).any()
        assert drifted[:, [0, -2]].min() > 200


@pytest.mark.parametrize("width", [1, 9, 700])
def test_any_width_is_met_and_paper_stays_blank(width):
    for seed in range(10):
        result = augment(np.zeros((32, 32), np.uint8), width, STRONG, np.random.default_rng(seed))
        assert (result.shape, result.dtype, result.max()) == ((32, width), np.uint8, 0)


def test_the_longest_line_can_be_stretched():
    line = np.full((32, 30_000), 255, np.uint8)
    assert augment(line, 36_000, AugmentConfig(), np.random.default_rng(0)).shape == (32, 36_000)
