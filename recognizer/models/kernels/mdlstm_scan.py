"""The MDLSTM's scan as one kernel forward and one backward. `mdlstm/layer.py` has the equations.

A program takes one direction of one image, a diagonal at a time. Only the recurrent products are in the kernels: those
with the inputs, and the weights' gradients, are large matrix products that PyTorch does well. Everything is float32.
"""

# mypy: allow-untyped-defs, disable-error-code="call-arg"
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

SMALLEST_BLOCK = 16  # on each side of `tl.dot`
WIDEST_BLOCK = 32  # units


class FusedRecurrence(torch.autograd.Function):
    """Turns what the inputs give the gates, (4, batch, height, width, 5 * units), into the hidden states."""

    @staticmethod
    def forward(ctx: Any, given: Tensor, recurrent: Tensor, sizes: Tensor, gradient_limit: float) -> Tensor:
        """`recurrent` is (4, 2 * units, 5 * units), with the left neighbour's weights first."""
        given, recurrent, sizes = given.contiguous(), recurrent.contiguous(), sizes.int().contiguous()
        gates, hidden = torch.empty_like(given), given.new_zeros(*given.shape[:4], given.shape[4] // 5)
        cell = torch.empty_like(hidden)
        _launch(_scan, hidden, given, recurrent, sizes, gates, hidden, cell)
        ctx.save_for_backward(recurrent, sizes, gates, hidden, cell)
        ctx.gradient_limit = gradient_limit
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor, Tensor, None, None]:
        recurrent, sizes, gates, hidden, cell = ctx.saved_tensors
        d_gates, d_cell = torch.zeros_like(gates), torch.empty_like(cell)
        given = recurrent.mT.contiguous(), sizes, gates, cell, d_hidden.contiguous()
        _launch(_scan_back, hidden, *given, d_gates, d_cell, ctx.gradient_limit)
        d_recurrent = []
        for (right, down), own, d_own in zip(product((1, -1), repeat=2), hidden, d_gates, strict=True):
            neighbours = torch.cat([F.pad(own, (0, 0, right, -right)), F.pad(own, (0, 0, 0, 0, down, -down))], 3)
            d_recurrent.append(neighbours.flatten(0, 2).T @ d_own.flatten(0, 2))
        return d_gates, torch.stack(d_recurrent), None, None


def _launch(kernel: Any, hidden: Tensor, *arguments: Any) -> None:
    directions, batch, height, width, units = hidden.shape
    block = min(max(triton.next_power_of_2(units), SMALLEST_BLOCK), WIDEST_BLOCK)
    with torch.cuda.device_of(hidden):
        # One stage: loading ahead must never reach across the barrier between two diagonals.
        kernel[(directions, batch)](
            *arguments, height, width, UNITS=units, ROWS=SMALLEST_BLOCK, BLOCK=block, num_stages=1
        )


@triton.jit(do_not_specialize=["height", "width"])
def _scan(
    given, recurrent, sizes, gates, hidden, cell, height, width,
    UNITS: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    rows, columns, corner, down, right = _geometry(sizes, height, width)
    weights = recurrent + tl.program_id(0) * 10 * UNITS * UNITS
    diagonal = 0
    while diagonal < rows + columns - 1:
        first = tl.maximum(diagonal - columns + 1, 0)
        while first < tl.minimum(diagonal + 1, rows):
            row = first + tl.arange(0, ROWS)[:, None]
            place = corner + row * down + (diagonal - row) * right
            exists = (row <= diagonal) & (row < rows)
            left, above = (place - right, exists & (row < diagonal)), (place - down, exists & (row > 0))
            for start in range(0, UNITS, BLOCK):
                unit = start + tl.arange(0, BLOCK)[None, :]
                own, at = exists & (unit < UNITS), place * 5 * UNITS + unit
                candidate = _tanh(_sum(given + at, own, hidden, left, above, weights, unit, 0, UNITS, BLOCK))
                admit = _sigmoid(_sum(given + at, own, hidden, left, above, weights, unit, 1, UNITS, BLOCK))
                forget = _sigmoid(_sum(given + at, own, hidden, left, above, weights, unit, 2, UNITS, BLOCK))
                mix = _sigmoid(_sum(given + at, own, hidden, left, above, weights, unit, 3, UNITS, BLOCK))
                emit = _sigmoid(_sum(given + at, own, hidden, left, above, weights, unit, 4, UNITS, BLOCK))
                cell_left, cell_above = _fetch(cell, left, unit, UNITS), _fetch(cell, above, unit, UNITS)
                state = admit * candidate + forget * (cell_left + mix * (cell_above - cell_left))
                tl.store(cell + place * UNITS + unit, state, own)
                tl.store(hidden + place * UNITS + unit, emit * _tanh(state), own)
                _store_gates(gates + at, own, candidate, admit, forget, mix, emit, UNITS)
            first += ROWS
        tl.debug_barrier()  # the next diagonal reads what other threads have just written
        diagonal += 1


@triton.jit(do_not_specialize=["height", "width"])
def _scan_back(
    transposed, sizes, gates, cell, d_hidden, d_gates, d_cell, limit, height, width,
    UNITS: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Each cell fetches what it is owed from the two cells that it fed, so no two threads add to one place."""
    rows, columns, corner, down, right = _geometry(sizes, height, width)
    weights = transposed + tl.program_id(0) * 10 * UNITS * UNITS
    diagonal = rows + columns - 2
    while diagonal >= 0:
        first = tl.maximum(diagonal - columns + 1, 0)
        while first < tl.minimum(diagonal + 1, rows):
            row = first + tl.arange(0, ROWS)[:, None]
            place = corner + row * down + (diagonal - row) * right
            exists = (row <= diagonal) & (row < rows)
            here = (place, exists)
            left, above = (place - right, exists & (row < diagonal)), (place - down, exists & (row > 0))
            beside = (place + right, exists & (diagonal - row < columns - 1))
            below = (place + down, exists & (row < rows - 1))
            for start in range(0, UNITS, BLOCK):
                unit = start + tl.arange(0, BLOCK)[None, :]
                own = exists & (unit < UNITS)
                d_output = _fetch(d_hidden, here, unit, UNITS)
                d_output = _product(d_output, d_gates, beside, weights, unit, UNITS, 5 * UNITS, 2 * UNITS, BLOCK)
                d_output = _product(d_output, d_gates, below, weights + UNITS, unit, UNITS, 5 * UNITS, 2 * UNITS, BLOCK)
                d_output = tl.minimum(tl.maximum(d_output, -limit), limit)

                candidate, admit = _gate(gates, here, unit, 0, UNITS), _gate(gates, here, unit, 1, UNITS)
                forget, mix = _gate(gates, here, unit, 2, UNITS), _gate(gates, here, unit, 3, UNITS)
                emit, squashed = _gate(gates, here, unit, 4, UNITS), _tanh(_fetch(cell, here, unit, UNITS))
                cell_left, cell_above = _fetch(cell, left, unit, UNITS), _fetch(cell, above, unit, UNITS)
                d_state = d_output * emit * (1 - squashed * squashed)
                d_state += _fetch(d_cell, beside, unit, UNITS) * (1 - _gate(gates, beside, unit, 3, UNITS))
                d_state += _fetch(d_cell, below, unit, UNITS) * _gate(gates, below, unit, 3, UNITS)
                d_kept = d_state * forget  # the gradient of the mix of its neighbours' cells
                tl.store(d_cell + place * UNITS + unit, d_kept, own)
                _store_gates(
                    d_gates + place * 5 * UNITS + unit,
                    own,
                    d_state * admit * (1 - candidate * candidate),
                    d_state * admit * (1 - admit) * candidate,
                    d_kept * (1 - forget) * (cell_left + mix * (cell_above - cell_left)),
                    d_kept * mix * (1 - mix) * (cell_above - cell_left),
                    d_output * squashed * emit * (1 - emit),
                    UNITS,
                )
            first += ROWS
        tl.debug_barrier()
        diagonal -= 1


@triton.jit
def _geometry(sizes, height, width):
    """Return this program's image size, the place of its starting corner, and its steps along a column and a row."""
    direction, image = tl.program_id(0), tl.program_id(1)
    rows, columns = tl.load(sizes + 2 * image), tl.load(sizes + 2 * image + 1)
    upward, leftward = direction % 2, direction // 2
    top = (direction * tl.num_programs(1) + image).to(tl.int64) * height
    corner = (top + upward * (rows - 1)) * width + leftward * (columns - 1)
    return rows, columns, corner, (1 - 2 * upward) * width, 1 - 2 * leftward


@triton.jit
def _sum(given, own, hidden, left, above, weights, unit, GATE: tl.constexpr, UNITS: tl.constexpr, BLOCK: tl.constexpr):
    """Return what one gate gets from the input and from both neighbours."""
    total = tl.load(given + GATE * UNITS, own, 0.0)
    total = _product(total, hidden, left, weights + GATE * UNITS, unit, UNITS, UNITS, 5 * UNITS, BLOCK)
    return _product(total, hidden, above, weights + (5 * UNITS + GATE) * UNITS, unit, UNITS, UNITS, 5 * UNITS, BLOCK)


@triton.jit
def _product(
    total, maps, places, weights, unit,
    UNITS: tl.constexpr, DEPTH: tl.constexpr, STRIDE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Add the vectors of DEPTH numbers at these places, times the weights' columns `unit`."""
    for start in range(0, DEPTH, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        columns = tl.load(weights + inner[:, None] * STRIDE + unit, (inner[:, None] < DEPTH) & (unit < UNITS), 0.0)
        total = tl.dot(_fetch(maps, places, inner[None, :], DEPTH), columns, total, input_precision="ieee")
    return total


@triton.jit
def _fetch(maps, places, unit, UNITS: tl.constexpr):
    """`places` is a column of places and whether each exists. One that does not gives zeros."""
    return tl.load(maps + places[0] * UNITS + unit, places[1] & (unit < UNITS), 0.0)


@triton.jit
def _gate(gates, places, unit, GATE: tl.constexpr, UNITS: tl.constexpr):
    return tl.load(gates + (places[0] * 5 + GATE) * UNITS + unit, places[1] & (unit < UNITS), 0.0)


@triton.jit
def _store_gates(at, own, candidate, admit, forget, mix, emit, UNITS: tl.constexpr):
    tl.store(at, candidate, own)
    tl.store(at + UNITS, admit, own)
    tl.store(at + 2 * UNITS, forget, own)
    tl.store(at + 3 * UNITS, mix, own)
    tl.store(at + 4 * UNITS, emit, own)


@triton.jit
def _sigmoid(x):
    return 1 / (1 + tl.exp(-x))


@triton.jit
def _tanh(x):
    return 2 * _sigmoid(2 * x) - 1
