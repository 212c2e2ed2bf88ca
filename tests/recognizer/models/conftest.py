import pytest
import torch


@pytest.fixture
def triton_device(monkeypatch):
    """A GPU if there is one, and else the CPU, with Triton's interpreter."""
    pytest.importorskip("triton", reason="Triton is built only for Linux")
    if torch.cuda.is_available():
        return "cuda"
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # read when a kernel's module is first imported
    return "cpu"
