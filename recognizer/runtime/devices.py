"""Choosing the device, and its fastest safe arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from recognizer.runtime import ranks
from synthgen.common.errors import UserError


def choose_device(name: str) -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that exists. Under torchrun, each rank has its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (name == kind or number.isdecimal())):
        raise UserError(f"There is no device called {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and ranks.local_count() > 1:
        if number:
            raise UserError(f"Every process would use {name}. Pass --device cuda, and set CUDA_VISIBLE_DEVICES.")
        if 0 < torch.cuda.device_count() < ranks.local_count():
            raise UserError(
                f"torchrun started {ranks.local_count()} processes here, and PyTorch sees "
                f"{torch.cuda.device_count()} CUDA devices. Lower --nproc-per-node."
            )
    if name == "cuda" and ranks.count() > 1:
        name = f"cuda:{ranks.local_rank()}"
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise UserError(
            f"The device {name} is not available: PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Check the driver and that PyTorch was built for CUDA, or pass --device cpu."
        )
    return torch.device(name)


@contextmanager
def memory_advice(device: torch.device, advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # PyTorch has a class for the failure of a GPU's allocator, and none for a CPU's.
        if not isinstance(error, torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise UserError(f"The device {device} ran out of memory. {advice}") from None


def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real instructions count."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # The processor may have them while torch has been told to keep to AVX2.
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.backends.cpu.get_cpu_capability() == "AVX512"


def run_recurrent(layer: nn.GRU | nn.LSTM, inputs: Tensor) -> Tensor:
    """Return the layer's outputs. Any autocast would make cuDNN use float16, whose gradients can overflow or vanish."""
    if not inputs.is_cuda:
        return layer(inputs)[0]
    # cuDNN wants the weights in one block, which copying a network undoes. In training, moving them spoils CUDA graphs.
    if not layer.training:
        layer.flatten_parameters()
    with torch.autocast("cuda", enabled=False):
        return layer(inputs.float())[0]
