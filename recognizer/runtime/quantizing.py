"""From a float graph to one that multiplies in 8-bit integers, which is two to three times as fast."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static
from torch import Tensor, nn

from synthgen.common.types import Floats

# Weights keep to 7 bits. Without VNNI, a processor adds pairs of products in 16 bits, which 8 could overflow.
LARGEST_LEVEL = 64
EXACT_CONVOLUTIONS = 2  # the first ones, whose inputs stay floats: little of the time, but much of the error
DAMPING = 0.01  # of the inputs' mean square; keeps the rounding from leaning on chance in the examples


def quantized(network: nn.Module, examples: Sequence[Floats], export: Callable[[nn.Module], bytes]) -> bytes:
    """Export a network in 8 bits, and leave its weights rounded. `examples` are inputs that set the ranges.

    Convolutions over the picture get fixed ranges. Matrix products take theirs from each input as it comes.
    """
    _round_weights(network, examples)
    model = onnx.load_from_string(export(network))
    source = model.graph.input[0].name
    kinds = [node.op_type for node in model.graph.node]
    starts = [index for index, kind in enumerate(kinds) if kind == "Conv"]
    convolutional = [node.name for node in model.graph.node[starts[EXACT_CONVOLUTIONS] : kinds.index("MatMul")]]
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        half, whole = Path(folder, "half.onnx"), Path(folder, "whole.onnx")
        quantize_static(
            model,
            half,
            _Examples({source: example} for example in examples),
            op_types_to_quantize=["Conv", "Relu", "Add"],
            nodes_to_quantize=convolutional,
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={"CalibMovingAverage": True},  # the mean of each example's extremes, and not the rarest
        )
        quantize_dynamic(half, whole, ["MatMul"], per_channel=True, reduce_range=True)
        return whole.read_bytes()


class _Examples(CalibrationDataReader):
    def __init__(self, feeds: Iterator[dict[str, Floats]]) -> None:
        self._feeds = feeds

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantizer advises, through the root logger, a step that these graphs do not need."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)  # or its first message would give the root logger a handler for good
    try:
        yield
    finally:
        root.removeHandler(silence)


@torch.no_grad()
def _round_weights(network: nn.Module, examples: Sequence[Floats]) -> None:
    """Put the weights on the quantizer's levels, in the way that least changes each layer's output."""
    moments: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if isinstance(layer, nn.Conv2d):
            rows = F.unfold(inputs[0], layer.kernel_size, padding=layer.padding, stride=layer.stride).mT  # type: ignore[arg-type]
        else:
            rows = inputs[0]
        rows = rows.flatten(0, -2)
        moments[layer] = moments.get(layer, 0) + rows.T @ rows

    layers = [m for m in network.modules() if isinstance(m, nn.Linear) or (isinstance(m, nn.Conv2d) and m.groups == 1)]
    hooks = [layer.register_forward_pre_hook(watch) for layer in layers]
    for example in examples:
        network(torch.from_numpy(example))
    for layer, hook in zip(layers, hooks, strict=True):
        hook.remove()
        layer.weight.copy_(rounded(layer.weight.flatten(1), moments[layer]).view(layer.weight.shape))


def rounded(weights: Tensor, moments: Tensor) -> Tensor:
    """Round (outputs, inputs) a column at a time, and let the later columns make up for each error, as GPTQ does.

    Plain rounding shifts every output, since paper gives all of a layer's inputs a large part in common.
    """
    moments = moments.double()
    moments = moments + (DAMPING * moments.diagonal().mean() + 1e-12) * torch.eye(len(moments))
    spill = torch.linalg.cholesky(torch.linalg.inv(moments), upper=True).float()
    step = weights.abs().amax(1).clamp(min=1e-12) / LARGEST_LEVEL
    first = (weights / step[:, None]).T  # (inputs, outputs), in levels
    # Each output's largest weight stays as it is, for the quantizer finds the step by it.
    is_largest = F.one_hot(first.abs().argmax(0), len(first)).T.bool()
    levels = first.clone(memory_format=torch.contiguous_format)
    for index, row in enumerate(levels):
        level = torch.where(is_largest[index], first[index], row).round().clamp(-LARGEST_LEVEL, LARGEST_LEVEL)
        levels[index:].addr_(spill[index, index:], (level - row) / spill[index, index])
    return levels.round().T * step[:, None]
