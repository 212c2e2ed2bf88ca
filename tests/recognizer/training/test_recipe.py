import pytest
import torch

from recognizer.runtime.devices import memory_advice
from recognizer.training.recipe import PRESETS, control_settings, load_recipe
from synthgen.common.errors import UserError

# Each of these takes memory or time in proportion to its value.
COSTLY = ("network.", "augmentation.", "preparation.height", "training.batch_size", "optimizer.rounds")
ONLY_A_THRESHOLD = {"network.guidance", "network.max_pixels", "network.truncation"}


def numbers(values, prefix=""):
    for name, value in values.items():
        if isinstance(value, dict):
            yield from numbers(value, f"{prefix}{name}.")
        elif type(value) in (int, float):
            yield prefix + name


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_a_costly_setting_has_a_limit_and_the_refusal_names_it(preset):
    keys = {key for key in numbers(load_recipe(preset).model_dump()) if key.startswith(COSTLY)}
    assert len(keys) > 15
    for key in keys - ONLY_A_THRESHOLD:
        with pytest.raises(UserError, match=rf"{key} cannot be 1048576: .*less than"):
            load_recipe(preset, [f"{key}={2**20}"])


def test_a_control_from_scratch_is_augmented_as_fine_tuning_is():
    control = control_settings("transformer-small", {"network": {"features": 64}})
    assert control["network"] == {"features": 64}
    assert control["augmentation"]["clutter"] > load_recipe("transformer-small").augmentation.clutter


def test_a_cpu_that_runs_out_of_memory_gets_the_same_advice():
    with pytest.raises(UserError, match="cpu ran out of memory"), memory_advice(torch.device("cpu"), "Less"):
        torch.empty(2**58)
