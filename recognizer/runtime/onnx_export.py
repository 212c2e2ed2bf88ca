"""From a torch network to a function of arrays: an ONNX graph for the processor, or the network itself on a GPU."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import nn

from recognizer.runtime.devices import choose_device
from synthgen.common.types import Floats

OPSET = 17  # the first with layer normalisation


def to_onnx(network: nn.Module, shape: Sequence[int], free_axes: Mapping[str, Mapping[int, str]]) -> bytes:
    """Trace a network on an input of this shape. `free_axes` names the input, then the output, and their free axes."""
    source, result = free_axes
    content = io.BytesIO()
    # The tracing exporter takes half a second, where torch's newer one takes many. It warns that it is the older.
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        torch.onnx.export(
            network.eval(),
            (torch.zeros(*shape),),
            content,  # type: ignore[arg-type]
            input_names=[source],
            output_names=[result],
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return content.getvalue()


def on_device(network: nn.Module, device: str) -> Callable[[Floats], Floats]:
    place = choose_device(device)
    network = network.to(place)

    @torch.inference_mode()
    def run(values: Floats) -> Floats:
        return network(torch.from_numpy(values).to(place)).contiguous().numpy(force=True)

    return run
