"""Batch norms learn their statistics from distorted lines, but read clean ones. So they are measured again."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from recognizer.models.base import Recognizer
from recognizer.models.inference import cpu_batch_lines, in_batches
from recognizer.preparation.line import InkImage

PRIOR_LINES = 16  # what the statistics from training count for, so that a handful of lines cannot upset them
MOMENTS = ("running_mean", "running_var")


def has_batch_norms(network: Recognizer) -> bool:
    return any(isinstance(module, _BatchNorm) for module in network.modules())


def recalibrated(network: Recognizer, lines: Sequence[InkImage], at_once: int | None = None) -> Recognizer:
    """Return a copy whose batch norms have the statistics of these lines."""
    lines = [line for line in lines if line.any()]
    # In evaluation mode there is no dropout, and under torchrun no batch norm waits for the other ranks.
    network = deepcopy(network).eval()
    norms = [module for module in network.modules() if lines and isinstance(module, _BatchNorm)]
    sums = [PRIOR_LINES * torch.stack([*map(norm.get_buffer, MOMENTS)]) for norm in norms]
    hooks = [norm.register_forward_pre_hook(partial(_measure, own)) for norm, own in zip(norms, sums, strict=True)]
    read_in_small_batches(network, lines, at_once)
    for norm, own, hook in zip(norms, sums, hooks, strict=True):
        hook.remove()
        _use(norm, own / (PRIOR_LINES + len(lines)))
    return network


@torch.no_grad()
def restated(network: Recognizer, lines: Sequence[InkImage], at_once: int | None = None) -> Recognizer:
    """Return a copy that reads the same, but whose batch norms have the statistics of these lines.

    Frozen statistics go stale as the weights move, and a later run that does not freeze them would start from nonsense.
    """
    lines, network = [line for line in lines if line.any()], deepcopy(network).eval()
    norms = [module for module in network.modules() if lines and isinstance(module, _BatchNorm)]
    sums = [torch.zeros(2, norm.num_features, device=network.device) for norm in norms]
    hooks = [norm.register_forward_pre_hook(partial(_add, own)) for norm, own in zip(norms, sums, strict=True)]
    read_in_small_batches(network, lines, at_once)
    for norm, own, hook in zip(norms, sums, hooks, strict=True):
        hook.remove()
        (old_mean, old_variance), moments = map(norm.get_buffer, MOMENTS), own / len(lines)
        gain = norm.weight * (old_variance + norm.eps).rsqrt()
        norm.bias.add_(gain * (moments[0] - old_mean))
        norm.weight.copy_(gain * (moments[1] + norm.eps).sqrt())
        _use(norm, moments)
    return network


def read_in_small_batches(network: Recognizer, lines: Sequence[InkImage], at_once: int | None = None) -> list[str]:
    """Padding is measured too, and a GPU's usual batch would pad short lines to the length of the longest."""
    most = min(cpu_batch_lines(network), at_once or len(lines))
    readings = in_batches(partial(network.decode, search=None), lines, network.device, cpu_lines=most, gpu_lines=most)
    return [reading.text for reading in readings]


def _add(sums: Tensor, _: _BatchNorm, inputs: tuple[Tensor]) -> None:
    sums.add_(torch.stack(torch.batch_norm_update_stats(inputs[0], None, None, 0)), alpha=len(inputs[0]))


def _measure(sums: Tensor, norm: _BatchNorm, inputs: tuple[Tensor]) -> None:
    moments = torch.stack(torch.batch_norm_update_stats(inputs[0], None, None, 0))
    sums.add_(moments, alpha=len(inputs[0]))
    _use(norm, moments)  # so that the layers after it are measured on what they will be given


def _use(norm: _BatchNorm, moments: Tensor) -> None:
    for name, moment in zip(MOMENTS, moments, strict=True):
        norm.get_buffer(name).copy_(moment)
