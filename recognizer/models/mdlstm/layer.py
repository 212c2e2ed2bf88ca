"""A two-dimensional LSTM layer, scanned from each of the four corners.

A cell sees its input and the two neighbours that the scan has passed, here called left and above:

    candidate, admit, forget, mix, emit = weights @ (input, hidden_left, hidden_above) + bias
    cell   = σ(admit) tanh(candidate) + σ(forget) ((1 - σ(mix)) cell_left + σ(mix) cell_above)
    hidden = σ(emit) tanh(cell)

One forget gate is shared between both neighbours: with a gate each, the state grows with the number of paths.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from recognizer.data.batch import to_device
from recognizer.models.kernels import agrees

T = TypeVar("T")
Sizes = Tensor  # (batch, 2): each image's rows and columns, on the maps' device

DIRECTIONS = 4  # starting top left, bottom left, top right and bottom right
GATES = 5
# Every cell feeds two others, so a gradient can grow exponentially across a page. This keeps it finite.
GRADIENT_LIMIT = 1e4
SMALLEST_THREADED_SCAN = 500_000  # places times gates; below it, starting threads costs more than they save


class MDLSTM(nn.Module):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.inputs, self.units = inputs, units
        spreads = torch.tensor([inputs**-0.5] * inputs + [0.5 * (2 * units) ** -0.5] * 2 * units)
        # A matrix for each direction, so that Muon orthogonalises each by itself.
        self.weights = nn.ParameterList(
            torch.randn(inputs + 2 * units, GATES * units) * spreads[:, None] for _ in range(DIRECTIONS)
        )
        self.bias = nn.Parameter(torch.zeros(DIRECTIONS, GATES * units))

    def forward(self, maps: Tensor, sizes: Tensor | Sequence[tuple[int, int]] | None = None) -> Tensor:
        """Turn (batch, inputs, height, width) into (batch, 4, units, height, width).

        `sizes` holds each image's true (height, width). Padding lies below and to the right, and comes out as zeros.
        """
        batch, inputs, height, width = maps.shape
        true_sizes = np.array(sizes.tolist() if isinstance(sizes, Tensor) else sizes or [(height, width)] * batch)
        if inputs != self.inputs:
            raise ValueError(f"The layer takes {self.inputs} inputs, and the maps have {inputs}.")
        if true_sizes.shape != (batch, 2) or (true_sizes < 0).any() or (true_sizes > (height, width)).any():
            raise ValueError(f"Give a (height, width) within ({height}, {width}) for each of the {batch} images.")
        return self.scan(maps.permute(0, 2, 3, 1), to_device(true_sizes.astype(np.int64), maps.device)).permute(
            1, 0, 4, 2, 3
        )

    def scan(self, maps: Tensor, sizes: Sizes, context: Tensor | None = None) -> Tensor:
        """Turn (batch, height, width, inputs) into (4, batch, height, width, units), in the weights' precision.

        `context`, of shape (4, batch, 5 * units), is added to the gates everywhere in an image.
        """
        weights = torch.stack(list(self.weights))
        bias = self.bias[:, None].expand(-1, len(maps), -1) if context is None else self.bias[:, None] + context
        maps = maps.to(weights.dtype)
        # Rounding to bfloat16 at each of a page's thousands of steps would swamp the cells.
        with torch.autocast(maps.device.type, enabled=False):
            if maps.dtype != torch.float32:
                return diagonal_scan(maps, weights, bias, sizes)
            if maps.is_cpu:
                return _CpuScan.apply(maps, weights, bias, sizes.contiguous().numpy(), torch.is_grad_enabled())
            return (triton_scan if kernel_works(maps.device, self.units) else diagonal_scan)(maps, weights, bias, sizes)


def triton_scan(maps: Tensor, weights: Tensor, bias: Tensor, sizes: Sizes) -> Tensor:
    from recognizer.models.kernels.mdlstm_scan import FusedRecurrence

    batch, height, width, channels = maps.shape
    inputs = maps.masked_fill(~inside(sizes, height, width)[..., None], 0).reshape(1, -1, channels)
    given = (inputs @ weights[:, :channels]).unflatten(1, (batch, height, width)) + bias[:, :, None, None]
    return FusedRecurrence.apply(given, weights[:, channels:], sizes, GRADIENT_LIMIT)


@cache
def kernel_works(device: torch.device, units: int) -> bool:
    """Each number of units is compiled apart, and so is checked apart."""
    with torch.inference_mode(False), torch.enable_grad():
        generator, sizes = torch.Generator().manual_seed(0), torch.tensor([[18, 20], [3, 7]], device=device)
        shapes = (2, 18, 20, 3), (DIRECTIONS, 3 + 2 * units, GATES * units), (DIRECTIONS, 2, GATES * units)
        sample = [(torch.randn(shape, generator=generator) / (2 * units + 3) ** 0.5).to(device) for shape in shapes]
        return agrees("the MDLSTM", triton_scan, diagonal_scan, [*(part.requires_grad_() for part in sample), sizes])


class _CpuScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weights: Tensor, bias: Tensor, sizes: NDArray[np.int64], is_learning: bool
    ) -> Tensor:
        from recognizer.models.mdlstm.cpu_scan import LANES, scan  # compiled; other architectures do without

        maps, bias = maps.contiguous(), bias.contiguous()
        batch, height, width, _ = maps.shape
        units = weights.shape[2] // GATES
        rows = int(sizes.prod(1).sum()) + LANES if is_learning else 0
        # NumPy asks for large pages, which makes fresh memory several times cheaper than PyTorch's.
        hidden = np.zeros((DIRECTIONS, batch * height * width, units), np.float32)
        cell = np.empty_like(hidden)
        kept = [np.empty((rows, GATES * units), np.float32) for _ in range(DIRECTIONS)]
        inputs, matrices, offsets = (tensor.detach().numpy() for tensor in (maps.flatten(0, 2), weights, bias))
        _in_each_direction(
            lambda d: scan(inputs, matrices[d], offsets[d], sizes, height, width, d, hidden[d], cell[d], kept[d]),
            hidden,
        )
        output = torch.from_numpy(hidden.reshape(DIRECTIONS, batch, height, width, units))
        ctx.save_for_backward(maps, weights, output, *map(torch.from_numpy, [cell, *kept]))
        ctx.sizes = sizes
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None, None]:
        from recognizer.models.mdlstm.cpu_scan import scan_back

        maps, matrices, hidden, cell, *kept = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        _, height, width, channels = maps.shape
        inputs, hidden = maps.reshape(-1, channels), hidden.reshape(cell.shape)
        d_inputs = np.zeros((DIRECTIONS, len(inputs), channels * ctx.needs_input_grad[0]), np.float32)

        def back(d: int) -> tuple[np.ndarray, np.ndarray]:
            forward = inputs, matrices[d], ctx.sizes, height, width, d, hidden[d], cell[d], kept[d]
            return scan_back(*forward, d_output[d].contiguous().flatten(0, 2).numpy(), GRADIENT_LIMIT, d_inputs[d])

        d_weights, d_bias = map(np.stack, zip(*_in_each_direction(back, hidden), strict=True))
        d_maps = torch.from_numpy(d_inputs.sum(0).reshape(maps.shape)) if ctx.needs_input_grad[0] else None
        return d_maps, torch.from_numpy(d_weights), torch.from_numpy(d_bias), None, None


def _in_each_direction(function: Callable[[int], T], hidden: np.ndarray) -> list[T]:
    """Directions share nothing that they write, so the number of threads never changes a result."""
    if torch.get_num_threads() == 1 or hidden[0].size * GATES < SMALLEST_THREADED_SCAN:
        return [function(direction) for direction in range(DIRECTIONS)]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, range(DIRECTIONS)))


def inside(sizes: Sizes, height: int, width: int) -> Tensor:
    """Return (batch, height, width): true within each image and false in its padding."""
    device, (rows, columns) = sizes.device, sizes[:, :, None, None].unbind(1)
    return (torch.arange(height, device=device)[:, None] < rows) & (torch.arange(width, device=device) < columns)


def diagonal_scan(maps: Tensor, weights: Tensor, bias: Tensor, sizes: Sizes) -> Tensor:
    """The same scan in PyTorch's own operations, a whole diagonal of every image and direction at a time."""
    batch, height, width, channels = maps.shape
    units = weights.shape[2] // GATES
    is_inside = inside(sizes, height, width)[..., None]
    # States are held at zero in the padding, so a scan that starts there reaches the image as if from its edge.
    marked = torch.cat([maps.masked_fill(~is_inside, 0), is_inside.to(maps.dtype)], 3)
    turned = _turn(marked.expand(DIRECTIONS, *marked.shape))
    is_tall = height > width  # diagonals are indexed along the shorter side, which keeps memory linear in the area
    diagonals = _skew(turned.transpose(2, 3) if is_tall else turned)
    hidden = cell = maps.new_zeros(DIRECTIONS, batch, min(height, width), units)
    outputs = []
    for diagonal in diagonals.unbind(3):
        beside, before = (hidden, cell), tuple(F.pad(state, (0, 0, 1, -1)) for state in (hidden, cell))
        (hidden_left, cell_left), (hidden_above, cell_above) = (before, beside) if is_tall else (beside, before)
        joined = torch.cat([diagonal[..., :channels], hidden_left, hidden_above], 3)
        gates = torch.bmm(joined.flatten(1, 2), weights).unflatten(1, (batch, -1)) + bias[:, :, None]
        admit, forget, mix, emit = gates[..., units:].sigmoid().chunk(4, 3)
        cell = torch.addcmul(admit * gates[..., :units].tanh(), forget, cell_left.lerp(cell_above, mix))
        cell = cell * diagonal[..., channels:]
        hidden = emit * cell.tanh()
        if hidden.requires_grad:
            hidden.register_hook(_limit)
        outputs.append(hidden)
    straight = _unskew(torch.stack(outputs, 3))
    return _turn(straight.transpose(2, 3) if is_tall else straight)


def _limit(gradient: Tensor | None) -> Tensor | None:
    return None if gradient is None else gradient.clamp(-GRADIENT_LIMIT, GRADIENT_LIMIT)


def _turn(maps: Tensor) -> Tensor:
    """Mirror each direction's maps so that its corner comes to the top left, or goes back from there."""
    first, second, third, fourth = maps.unbind()
    return torch.stack([first, second.flip(1), third.flip(2), fourth.flip(1, 2)])


def _skew(maps: Tensor) -> Tensor:
    """Shift row r of (4, batch, rows, columns, channels) by r, so that diagonals become columns."""
    rows = maps.shape[2]
    return F.pad(maps, (0, 0, 0, rows)).flatten(2, 3)[:, :, :-rows].unflatten(2, (rows, -1))


def _unskew(maps: Tensor) -> Tensor:
    rows = maps.shape[2]
    return F.pad(maps.flatten(2, 3), (0, 0, 0, rows)).unflatten(2, (rows, -1))[:, :, :, :-rows]
