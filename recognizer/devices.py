"""Choosing the device, and its fastest safe arithmetic."""

import torch

from synthgen.errors import UserError


def choose_device(name: str) -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that exists."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (name == kind or number.isdecimal())):
        raise UserError(f"There is no device called {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise UserError(
            f"The device {name} is not available: PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Check the driver and that PyTorch was built for CUDA, or pass --device cpu."
        )
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
