import json
import shutil

import numpy as np
import pytest
import torch

from recognizer import storage
from recognizer.alphabet import Alphabet
from recognizer.config import PRESETS, load_recipe
from recognizer.data.batch import Batch, stack
from recognizer.devices import choose_device
from recognizer.models import build_network
from recognizer.training.optimizer import orthogonalise
from synthgen.errors import UserError

CPU = torch.device("cpu")


def random_lines(*widths, height=32):
    return [np.random.default_rng(width).integers(0, 256, (height, width), np.uint8) for width in widths]


@pytest.fixture(params=sorted(path.stem for path in PRESETS.glob("*.yaml")))
def network(request):
    recipe = load_recipe(request.param)
    torch.manual_seed(0)
    network = build_network(recipe.network, recipe.preparation.height, Alphabet("abc "))
    network.loss(Batch(stack(random_lines(64, 90), CPU), ["ab", "c a"])).total.backward()  # moves the norms' statistics
    return network


def test_every_weight_gets_a_gradient(network):
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


@torch.inference_mode()
def test_neither_padding_nor_the_form_for_reading_changes_a_result(network):
    lines = random_lines(17, 32, 61, 130)
    together = network.for_reading().decode(stack(lines, CPU), None)
    alone = [network.eval().decode(stack([line], CPU), None)[0] for line in lines]
    assert [reading.text for reading in together] == [reading.text for reading in alone]
    assert [reading.confidence for reading in together] == pytest.approx([r.confidence for r in alone], rel=1e-4)


def test_the_narrowest_line_for_a_label_has_a_finite_loss(network):
    text = "aaa bb cccc"
    total, symbols = network.loss(Batch(stack(random_lines(network.min_width(text)), CPU), [text]))
    assert 0 < total.item() < float("inf")
    assert symbols >= len(text)


@torch.inference_mode()
def test_a_grown_alphabet_keeps_what_was_learnt(model):
    parent, config = storage.load_model(model)
    alphabet = parent.alphabet.grown("aωא")
    child = build_network(config.network, config.preparation.height, alphabet)
    child.inherit(parent)
    images = stack(random_lines(200), CPU)
    before, after = parent.eval()(images), child.eval()(images)
    assert alphabet.symbols == config.alphabet + "ωא"
    torch.testing.assert_close(after[..., :-2], before)
    assert torch.equal(after.argmax(-1), before.argmax(-1))


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_keeps_directions_and_evens_their_lengths(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalise(matrix, 3) @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < core.diag().min() <= core.diag().max() < 1.3
    assert not orthogonalise(torch.zeros(shape), 3).any()


def test_a_damaged_or_newer_model_is_refused(model, tmp_path):
    with pytest.raises(UserError, match="is not a model"):
        storage.load_model(tmp_path)
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    (tmp_path / storage.WEIGHTS).write_bytes((model / storage.WEIGHTS).read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        storage.load_model(tmp_path)
    (tmp_path / storage.CONFIG).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        storage.load_model(tmp_path)


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "cuda:", "cpu:1"])
def test_a_device_that_is_not_there_is_an_error(name):
    with pytest.raises(UserError, match=name):
        choose_device(name)
