"""The code that a GPU runs, on a CPU. A tape of PyTorch's operations stands in for a CUDA graph."""

from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Images, stack, to_device
from recognizer.decoding.autoregressive import END, read
from recognizer.models import attention, build_network, ctc_lattice, transformer
from recognizer.models.mdlstm import layer
from recognizer.runtime import replay
from recognizer.training.loop import gradients
from recognizer.training.loop.captured import CapturedPasses
from recognizer.training.loop.optimizer import Optimizer
from recognizer.training.loop.training_config import LoopConfig
from recognizer.training.recipe import load_recipe

CPU = torch.device("cpu")
CNN = "network={cnn: {channels: [2, 2, 2], features: 8, mixers: 1}, features: 8, dropout: 0, typos: 0}"
MDLSTM = "network.encoder={tile: [16, 16], units: [2, 2, 2], channels: [2, 2], strides: [[1, 1], [1, 1]], features: 4}"
NETWORKS = {
    "compact": ["network={channels: [2, 2, 2], features: 8, mixers: 1}"],
    "transformer-narrow": ["network={resnet: {channels: [2, 2, 2, 2]}, features: 16, hidden: 8, dropout: 0}"],
    "transformer-small": [CNN, "network.guidance=0"],
    "seq2seq-small": [CNN, "network.guidance=0"],
    "mdlstm-ctc": [MDLSTM],
    "mdlstm-attention": [MDLSTM, "network={keys: 2, attention_units: 2, conditioned: true, truncation: 4}"],
}
# They wait for the device, or copy from the host.
WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "is_nonzero", "_ctc_loss", "_unique2"}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Watch(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        assert name not in WAITING
        assert not name.startswith("index") or not any(is_mask(part) for part in tree_leaves(args[1]))
        return operation(*args, **kwargs or {})


class Tape(TorchDispatchMode):
    """Repeats the operations that it has seen, on the same memory and with the same Python values."""

    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation is not torch.ops.aten.lift_fresh.default, "a graph cannot take a tensor from the host"
        given = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = operation(*args, **kwargs or {})
        if not (operation.is_view or torch.Tag.inplace_view in operation.tags):
            self.operations.append((operation, *given, tree_map_only(torch.Tensor, torch.Tensor.detach, result)))
        return result

    def replay(self):
        self.replays += 1
        for operation, args, kwargs, result in self.operations if self.replays > 1 else ():  # recording ran them
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def is_mask(value):
    return isinstance(value, torch.Tensor) and value.dtype == torch.bool


@pytest.fixture
def tapes(monkeypatch):
    """Make the networks take the branches that they do on a GPU, and return the graphs that they record."""
    recorded = []

    def record(work, device, pool):
        recorded.append(Tape())
        with Watch(), recorded[-1]:
            return recorded[-1], work()

    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr(ctc_lattice, "kernel_works", lambda device: True)
    monkeypatch.setattr(ctc_lattice, "fused_sweep", ctc_lattice.plain_sweep)
    monkeypatch.setattr(layer, "kernel_works", lambda device, units: False)
    monkeypatch.setattr(replay, "record", record)
    monkeypatch.setattr(replay, "warm_up", lambda work, device: work())
    monkeypatch.setattr(replay, "new_pool", lambda: None)
    monkeypatch.setattr(gradients, "has_bfloat16", lambda device: False)
    for module in gradients, attention:
        monkeypatch.setattr(module, "replays", lambda device: True)
    return recorded


def tiny(preset):
    torch.manual_seed(0)
    recipe = load_recipe(preset, NETWORKS[preset])
    return build_network(recipe.network, 32, Alphabet("ab \n")), recipe.optimizer


def batch_of(*texts, device=CPU):
    rng = np.random.default_rng(len(texts[0]))
    return Batch(stack([rng.integers(0, 256, (32, 30 + 16 * len(text)), np.uint8) for text in texts], device), texts)


def padded_gradients(network, batch):
    """Those of the plain loss, with the padding that a graph has, since batch norm sees it."""
    extent, pixels = next(extent for extent in network.extents(32) if extent.holds(batch.extent)), batch.images.pixels
    pixels = torch.nn.functional.pad(pixels, (0, extent.width - pixels.shape[3], 0, extent.height - 32))
    total, symbols = network.loss(Batch(Images(pixels, batch.images.widths, batch.images.heights), batch.texts))
    return torch.autograd.grad(total / symbols, list(network.parameters()), allow_unused=True)


@pytest.mark.parametrize("preset", NETWORKS)
def test_a_step_reads_nothing_back_and_one_graph_serves_other_batches(preset, tapes, monkeypatch):
    network, config = tiny(preset)
    monkeypatch.setattr("recognizer.models.mdlstm.paragraph_network.GRAPH_PASSAGES", [(1, 4)])
    step, optimizer = gradients.Gradients(network, LoopConfig(batch_size=2)), Optimizer(network, config)
    for batch in batch_of("ab", "a"), batch_of("b", "abba"), batch_of("a ba", ""):
        expected = padded_gradients(deepcopy(network), batch)
        with monkeypatch.context() as patch:
            for method in "tolist", "numpy", "cpu":
                patch.setattr(torch.Tensor, method, lambda *_, **__: pytest.fail("a tensor was read back"))
            with Watch():
                step.compute(batch)
                found = [None if weight.grad is None else weight.grad.clone() for weight in network.parameters()]
                optimizer.step(1e-3)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)
    assert [tape.replays for tape in tapes] == [2]


@pytest.mark.parametrize("preset", NETWORKS)
def test_batches_of_any_usual_size_take_at_most_eight_shapes(preset, monkeypatch):
    network, shapes = tiny(preset)[0], set()
    monkeypatch.setattr(replay, "new_pool", lambda: None)
    monkeypatch.setattr(replay.Replay, "__call__", lambda _, *given: [shapes.add(tuple(t.shape for t in given))])
    passes = CapturedPasses(network, nullcontext)
    passes._pass = lambda *given: pytest.fail("a batch had no graph")
    for lines in range(1, 14 if network.reads_paragraphs else 2):
        for length in range(1, 50 if lines > 1 else 100, 4):
            images = stack([np.zeros((32 * lines, 14 * length), np.uint8)], CPU)
            passes(Batch(images, ["\n".join(["a" * length] * lines)]))
    assert 4 < len(shapes) <= 8


def test_weights_that_have_moved_get_a_new_graph(tapes):
    network, batch = tiny("compact")[0], batch_of("ab")
    passes = CapturedPasses(network, nullcontext)
    before = [float(passes(batch).total) for _ in range(3)]
    network.output.bias.data = network.output.bias + torch.arange(5)
    assert before[0] == pytest.approx(before[2]) != float(passes(batch).total)


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("preset", ["transformer-narrow", "seq2seq-small", "mdlstm-attention"])
@torch.no_grad()
def test_replayed_decoding_reads_the_same(preset, beam, request, monkeypatch):
    network, images = tiny(preset)[0].eval(), batch_of("ab", "a", "abba").images
    monkeypatch.setattr(transformer, "CACHE_GROWTH", 6)
    getattr(network, "decoder" if network.reads_paragraphs else "", network).output.bias[END] = -5

    def readings():
        return read(network.start(images), to_device(np.array([13, 2, 11]), CPU), "abcd", beam)

    expected, tapes = readings(), request.getfixturevalue("tapes")
    found = readings()
    assert [reading.text for reading in found] == [reading.text for reading in expected]
    assert [reading.confidence for reading in found] == pytest.approx([own.confidence for own in expected], rel=1e-3)
    assert sum(tape.replays for tape in tapes) >= 8


@needs_cuda
@pytest.mark.parametrize("preset", NETWORKS)
def test_real_graphs_give_the_plain_gradients_without_waiting(preset):
    network = tiny(preset)[0].cuda()
    passes = CapturedPasses(network, nullcontext)
    for number, texts in enumerate([("ab", "a"), ("b", "abba"), ("a ba", "b")]):
        batch = batch_of(*texts, device=network.device)
        expected = padded_gradients(network, batch)
        network.zero_grad()
        torch.cuda.set_sync_debug_mode("error" if number == 2 else "default")
        try:
            symbols = passes(batch).symbols
        finally:
            torch.cuda.set_sync_debug_mode("default")
        found = [None if weight.grad is None else weight.grad / symbols for weight in network.parameters()]
        torch.testing.assert_close(found, expected, atol=1e-2, rtol=1e-2)
