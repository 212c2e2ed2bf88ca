"""CTC's forward-backward algorithm on padded tensors. PyTorch's own needs the lengths on the host, and waits for it.

A label of n characters has 2n + 1 states: a blank before each character, the character, and a last blank.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from recognizer.decoding.greedy import BLANK
from recognizer.models.kernels import agrees

NEVER = -1e30  # a logarithm of zero that can be subtracted from itself


def ctc_loss(log_probs: Tensor, frames: Tensor, labels: Tensor) -> Tensor:
    """Return the summed loss of (lines, frames, 1 + symbols). `labels` is (lines, length), padded with blanks."""
    if log_probs.is_cpu or not kernel_works(log_probs.device):
        return F.ctc_loss(log_probs.transpose(0, 1), labels, frames, labels.count_nonzero(1), BLANK, reduction="sum")
    return losses_and_occupancy(log_probs, frames, labels)[0].sum()


def losses_and_occupancy(log_probs: Tensor, frames: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return each line's loss, and the probability that each frame is in each state: (lines, frames, states)."""
    lines, longest, _ = log_probs.shape
    tokens = F.pad(torch.stack([torch.zeros_like(labels), labels], 2).flatten(1), (0, 1))
    states, last = torch.arange(tokens.shape[1], device=tokens.device), 2 * labels.count_nonzero(1)[:, None]
    is_padding = (torch.arange(longest, device=tokens.device) >= frames[:, None])[..., None]
    emissions = log_probs.gather(2, tokens[:, None].expand(-1, longest, -1))
    # A line's padding is certain to be blank, so every line ends at the last frame.
    emissions = torch.where(is_padding, (tokens[:, None] != BLANK) * NEVER, emissions)
    emissions = emissions.masked_fill((states > last)[:, None], NEVER)

    with torch.no_grad():
        # The backward recursion is the forward one of the reversed line, so one sweep does both.
        both = torch.cat([tokens, tokens.flip(1)])
        skips = (both == F.pad(both, (2, 0))[:, :-2]) * NEVER
        start = torch.cat([(states != 0).expand(lines, -1), (states != last).flip(1)]) * NEVER
        sums = _sweep(torch.cat([emissions, emissions.flip(1, 2)]), skips, start)
        forward, backward = sums[:lines], sums[lines:].flip(1, 2)
        occupancy = (forward + backward - emissions).softmax(2)
        losses = -backward[:, 0, :2].logsumexp(1)
    # The loss's gradient is minus the occupancy, and this adds a zero that has it.
    return losses - (occupancy * (emissions - emissions.detach())).sum((1, 2)), occupancy


def plain_sweep(emissions: Tensor, skips: Tensor, start: Tensor) -> Tensor:
    """Return the log-probability of all paths to each (line, frame, state). `skips` prices a jump over a blank."""
    sums = [start]
    for emission in emissions.unbind(1):
        before = F.pad(sums[-1], (2, 0), value=NEVER)
        sums.append(emission + sums[-1].logaddexp(before[:, 1:-1]).logaddexp(before[:, :-2] + skips))
    return torch.stack(sums[1:], 1)


def fused_sweep(emissions: Tensor, skips: Tensor, start: Tensor) -> Tensor:
    from recognizer.models.kernels import ctc_sweep

    return ctc_sweep.fused_sweep(emissions, skips, start)


@cache
def kernel_works(device: torch.device) -> bool:
    emissions = torch.arange(2 * 40 * 301, device=device).sin().view(2, 40, 301)
    return agrees("CTC", fused_sweep, plain_sweep, (emissions, emissions[:, 0], emissions[:, 1]))


def _sweep(emissions: Tensor, skips: Tensor, start: Tensor) -> Tensor:
    is_fused = not emissions.is_cpu and kernel_works(emissions.device)
    return (fused_sweep if is_fused else plain_sweep)(emissions, skips, start)
