"""Triton kernels for GPUs. Each has a plain twin in PyTorch's own operations, which checks it and can replace it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

TOLERANCE = 1e-2  # wide enough for a twin that multiplies in TF32


def agrees(name: str, kernel: Callable[..., Tensor], twin: Callable[..., Tensor], sample: Sequence[Any]) -> bool:
    """Tell whether a kernel runs here, and gives its twin's values and gradients on a sample. If not, say why.

    Triton compiles on the user's machine, for their GPU, and needs a C compiler. No test of ours has seen that pair.
    """
    sources = [value for value in sample if isinstance(value, Tensor) and value.requires_grad]

    def results(function: Callable[..., Tensor]) -> list[Tensor]:
        output = function(*sample)
        return [output, *(torch.autograd.grad(output.sin().sum(), sources) if sources else ())]

    expected = results(twin)
    try:
        torch.testing.assert_close(results(kernel), expected, atol=TOLERANCE, rtol=TOLERANCE)
    except Exception as error:  # Triton's compiler, the C compiler and the driver each have their own
        logger.warning("The GPU kernel for %s failed its check, so a slower way is used. %s", name, error)
        return False
    return True
