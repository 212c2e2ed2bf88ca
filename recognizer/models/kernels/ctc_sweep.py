"""CTC's forward recursion as one kernel: a program for each line, which walks along its frames."""

# mypy: allow-untyped-defs, disable-error-code="call-arg"
import torch
import triton
import triton.language as tl
from torch import Tensor


def fused_sweep(emissions: Tensor, skips: Tensor, start: Tensor) -> Tensor:
    """Do what `ctc_lattice.plain_sweep` does."""
    lines, frames, states = emissions.shape
    sums = emissions.new_empty(lines, 1 + frames, states)
    sums[:, 0] = start
    with torch.cuda.device_of(sums):
        block = triton.next_power_of_2(states)
        _sweep[(lines,)](emissions.contiguous(), skips.contiguous(), sums, frames, states, BLOCK=block)
    return sums[:, 1:]


@triton.jit(do_not_specialize=["frames", "states"])
def _sweep(emissions, skips, sums, frames, states, BLOCK: tl.constexpr):
    line, state = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    exists = state < states
    skip = tl.load(skips + line * states + state, exists, 0.0)
    frame = 0
    while frame < frames:
        before = sums + (line * (1 + frames) + frame) * states + state
        stay = tl.load(before, exists, 0.0)
        step = tl.load(before - 1, exists & (state >= 1), float("-inf"))
        jump = tl.load(before - 2, exists & (state >= 2), float("-inf")) + skip
        most = tl.maximum(stay, tl.maximum(step, jump))
        total = most + tl.log(tl.exp(stay - most) + tl.exp(step - most) + tl.exp(jump - most))
        emission = tl.load(emissions + (line * frames + frame) * states + state, exists, 0.0)
        tl.store(before + states, total + emission, exists)
        tl.debug_barrier()  # the next frame reads what other threads have just written
        frame += 1
