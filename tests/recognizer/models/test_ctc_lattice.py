import pytest
import torch
import torch.nn.functional as F

from recognizer.models import ctc_lattice
from recognizer.models.kernels import agrees


@pytest.mark.parametrize("sweep", ["plain_sweep", "fused_sweep"])
def test_losses_and_gradients_are_those_of_pytorchs_ctc(sweep, request, monkeypatch):
    device = request.getfixturevalue("triton_device") if sweep == "fused_sweep" else "cpu"
    monkeypatch.setattr(ctc_lattice, "_sweep", getattr(ctc_lattice, sweep))
    logits = torch.randn(5, 9, 4, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    labels = torch.tensor([[1, 2, 2, 3], [3, 3, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0], [1, 2, 1, 0]], device=device)
    frames, log_probs = torch.tensor([9, 3, 4, 1, 7], device=device), (3 * logits).log_softmax(2)
    found, occupancy = ctc_lattice.losses_and_occupancy(log_probs, frames, labels)
    expected = F.ctc_loss(log_probs.transpose(0, 1), labels, frames, labels.count_nonzero(1), reduction="none")
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(losses.sum(), logits, retain_graph=True) for losses in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert occupancy[1, :3].argmax(1).tolist() == [1, 2, 3]  # the only way to write a double letter in three frames


@pytest.mark.parametrize("kernel", [lambda x: x + 1, lambda x: x.detach() + 0 * x, lambda x: x.missing])
def test_a_kernel_with_wrong_values_or_gradients_or_an_error_is_not_used(kernel, caplog):
    sample = [torch.ones(3, requires_grad=True)]
    assert agrees("a test", torch.clone, torch.clone, sample)
    assert not agrees("a test", kernel, torch.clone, sample)
    assert "kernel for a test failed its check" in caplog.text
