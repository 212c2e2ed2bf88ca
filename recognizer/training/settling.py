"""Batch norms learn their statistics from distorted lines, but read clean ones. So they are measured again."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import count

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from recognizer.models.base import Recognizer
from recognizer.predictor import decode_lines
from recognizer.preparation import InkImage

PRIOR_BATCHES = 4  # what the statistics from training count for, so that a handful of lines cannot upset them


def has_batch_norms(network: Recognizer) -> bool:
    return any(isinstance(module, _BatchNorm) for module in network.modules())


def settled(network: Recognizer, lines: Sequence[InkImage]) -> Recognizer:
    """Return a copy whose batch norms have the statistics of these lines."""
    # In evaluation mode there is no dropout, and under torchrun no batch norm waits for the other ranks.
    network = deepcopy(network).eval()
    norms = [module for module in network.modules() if isinstance(module, _BatchNorm)]
    hooks = [norm.register_forward_pre_hook(partial(_measure, count(PRIOR_BATCHES + 1))) for norm in norms]
    decode_lines(network, lines, None)
    for hook in hooks:
        hook.remove()
    return network


def _measure(batches: "count[int]", norm: _BatchNorm, inputs: tuple[Tensor]) -> None:
    assert norm.running_mean is not None and norm.running_var is not None
    mean, variance = torch.batch_norm_update_stats(inputs[0], None, None, 0)
    weight = 1 / next(batches)
    norm.running_mean.lerp_(mean, weight)
    norm.running_var.lerp_(variance, weight)
