import json
import shutil
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch

from recognizer import storage
from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, stack
from recognizer.models import build_network
from recognizer.models.quick_layers import Depthwise, Dropout
from recognizer.runtime.devices import choose_device
from recognizer.training.loop.optimizer import orthogonalise
from recognizer.training.recipe import PRESETS, load_recipe
from synthgen.common.errors import UserError

CPU = torch.device("cpu")
SHRUNK = {  # the two share their ResNet, so one of them is spared it
    "transformer": ["network.features=32", "network.hidden=32", "network.ctc_share=0.5"],
    "seq2seq": ["network.features=32", "network.cnn={}"],
}


def random_lines(*widths, height=32):
    return [np.random.default_rng(width).integers(0, 256, (height, width), np.uint8) for width in widths]


@pytest.fixture(scope="module", params=sorted(path.stem for path in PRESETS.glob("*.yaml")))
def recipe(request):
    return load_recipe(request.param, SHRUNK.get(request.param, ()))


@pytest.fixture(scope="module")
def lines(recipe):
    return partial(random_lines, height=recipe.preparation.height)


@pytest.fixture(scope="module")
def network(recipe, lines):
    torch.manual_seed(0)
    network = build_network(recipe.network, recipe.preparation.height, Alphabet("abc \n"))
    for name, weight in network.named_parameters():
        if name.endswith("norm.weight"):
            torch.nn.init.ones_(weight)  # a block that starts switched off would hide its faults
    # Only in a photograph is a line not taken to run along the middle. There, `synthgen scenes` gives its row.
    middles = [[10], [20]] if getattr(recipe.network, "photo_height", None) else ()
    batch = Batch(stack(lines(64, 90), CPU), ["ab", "c a"], middles)
    network.loss(batch).total.backward()  # moves the norms' statistics
    return network.eval()


def test_every_weight_gets_a_gradient(network):
    idle = [name for name, weight in network.named_parameters() if not weight.grad.abs().sum() > 0]
    assert [name for name in idle if ".summarise." not in name] == []  # the layer after that one starts at zero


@torch.inference_mode()
def test_neither_padding_nor_the_form_for_reading_changes_a_result(network, lines):
    together = network.for_reading().decode(stack(lines(17, 32, 61, 130), CPU), None)
    alone = [network.decode(stack([line], CPU), None)[0] for line in lines(17, 32, 61, 130)]
    assert [reading.text for reading in together] == [reading.text for reading in alone]
    assert [reading.confidence for reading in together] == pytest.approx([r.confidence for r in alone], rel=1e-4)
    assert all([word.text for word in reading.words] == reading.text.split() for reading in together)


@torch.inference_mode()
def test_the_loss_of_a_batch_is_the_sum_over_its_lines(network, lines):
    images, texts = lines(45, 100), ["ab", "c aab"]
    together = network.loss(Batch(stack(images, CPU), texts))
    alone = [network.loss(Batch(stack([line], CPU), [text])) for line, text in zip(images, texts, strict=True)]
    assert together.total.item() == pytest.approx(sum(loss.total.item() for loss in alone), rel=1e-5)
    assert together.symbols == sum(loss.symbols for loss in alone)


@torch.inference_mode()
@pytest.mark.parametrize("text", ["aaa bb cccc", ""])
def test_the_narrowest_line_for_a_label_has_a_finite_loss(network, lines, text):
    total, symbols = network.loss(Batch(stack(lines(max(network.min_width(text), 8)), CPU), [text]))
    assert 0 < total.item() < float("inf")
    assert symbols >= len(text)


@torch.inference_mode()
def test_a_grown_alphabet_changes_no_reading(network, recipe, lines):
    child = build_network(recipe.network, recipe.preparation.height, network.alphabet.grown("ω"))
    child.inherit(network)
    before, after = (model.eval().decode(stack(lines(24), CPU), None)[0] for model in (network, child))
    assert after.text == before.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_agrees_with_the_cpu_and_trains_in_bfloat16(network, lines):
    cuda, texts = torch.device("cuda"), ["ab", "c a"]
    moved, batch = deepcopy(network).to(cuda), Batch(stack(lines(64, 90), cuda), texts)
    with torch.inference_mode():
        expected = network.loss(Batch(stack(lines(64, 90), CPU), texts)).total.item()
        assert moved.loss(batch).total.item() == pytest.approx(expected, rel=1e-2)
        assert all(0 < reading.confidence <= 1 for reading in moved.for_reading().decode(batch.images, None))
    with torch.autocast("cuda", torch.bfloat16):
        total, _ = moved.train().loss(batch)
    total.backward()
    assert all(weight.grad.isfinite().all() for weight in moved.parameters())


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


def test_a_gpus_route_through_the_depthwise_layer_gives_the_same():
    layer = Depthwise(6, reach=2).to(memory_format=torch.channels_last)
    maps = torch.randn(3, 6, 1, 11).to(memory_format=torch.channels_last)
    torch.testing.assert_close(layer.channels_first(maps), layer(maps))


def test_the_depthwise_layer_has_the_same_gradients_in_bfloat16():
    torch.manual_seed(0)
    layer, maps, wish = Depthwise(16, reach=2), torch.randn(3, 16, 1, 11, requires_grad=True), torch.randn(3, 16, 1, 11)
    exact, half = (torch.autograd.grad(layer(x).float(), (maps, layer.weight), wish) for x in (maps, maps.bfloat16()))
    torch.testing.assert_close(half, exact, atol=0.1, rtol=0.02)


@torch.inference_mode()
def test_a_summary_of_the_line_joins_a_trained_network_and_reaches_its_far_end(model):
    parent, config = storage.load_model(model)
    child = build_network(config.network.model_copy(update={"summary": 8}), config.preparation.height, parent.alphabet)
    child.inherit(parent)
    long, short = random_lines(640, 100)
    images = stack([long, np.hstack([long[:, :400], 0 * long[:, 400:]]), short], CPU)
    before = child.eval()(images)
    torch.testing.assert_close(before, parent.eval()(images))
    torch.testing.assert_close(before[0, :8], before[1, :8])
    for mixer in child.mixers:
        torch.nn.init.normal_(mixer.summary.steer.weight)
    after = child(images)
    assert not torch.allclose(after[0, :8], after[1, :8], atol=1e-2)
    torch.testing.assert_close(after[2, :25], child(stack([short], CPU))[0, :25], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_keeps_directions_and_evens_their_lengths(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    evened, zeros, _ = orthogonalise(torch.stack([matrix, 0 * matrix, torch.ones(shape)]), 3)
    core = left.T @ evened @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < core.diag().min() <= core.diag().max() < 1.3
    assert not zeros.any()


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


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(100_000)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)
