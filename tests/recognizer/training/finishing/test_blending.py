from copy import deepcopy

import pytest
import torch

import recognizer
import synthgen
from recognizer import storage
from recognizer.models import build_network
from recognizer.training.finishing.blending import SHARES, blended, trained_share


@pytest.fixture(scope="module")
def start():
    return storage.load_model(storage.model_folder(None))[0]


@pytest.fixture(scope="module")
def lines():
    reader, generator = recognizer.load(), synthgen.Generator(seed=5)
    return [reader.prepare(generator[index].image) for index in range(16)]


def test_old_weights_are_mixed_and_new_symbols_are_kept_whole(start):
    config = storage.load_config(storage.model_folder(None))
    trained = build_network(config.network, config.preparation.height, start.alphabet.grown("λ"))
    learnt = trained.output.weight.clone()
    weight = blended(trained, start, 0.75).output.weight
    torch.testing.assert_close(weight[:-1], 0.75 * learnt[:-1] + 0.25 * start.output.weight)
    assert torch.equal(weight[-1], learnt[-1])
    assert torch.equal(trained.output.weight, learnt)


def test_it_goes_far_back_only_while_the_readings_stay(start, lines):
    other = deepcopy(start)
    torch.nn.init.normal_(other.collapse.weight, std=float(3 * start.collapse.weight.detach().std()))
    assert trained_share(start, start, lines, 2.5) == SHARES[-1]
    assert trained_share(start, other, lines, 2.5) > 0.7


def test_a_character_that_only_the_run_taught_is_not_forgotten(start, lines):
    ignorant = deepcopy(start)
    with torch.no_grad():
        ignorant.output.bias[1 + start.alphabet.symbols.index("l")] -= 100
    assert trained_share(start, ignorant, lines, change=100) > 0.85
