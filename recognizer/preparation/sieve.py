"""A tiny network that tells a line's own strokes from ruling, other lines and show-through.

It decides only where the line lies, and at what size and slant. The recognizer still sees all the ink.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from recognizer.preparation.darkness import InkImage, stroke_edges
from synthgen.common.types import Floats

WEIGHTS = Path(__file__).with_name("sieve.safetensors")
ROWS, CELLS_PER_HEIGHT = 32, 2  # of the grid on which it works
FEATURES, CHANNELS = 6, 12
REACHES = (1, 3, 8, 2)  # rows above and below that each layer looks at
VIEWS = 6  # a cell itself, four neighbours, and the mean of its row
TALL_EDGE = 12  # a letter's edges run on for this fraction of the height, and a dot's do not
SURE_WRITING = 0.5  # a cell with this share of writing is kept whole
CLEAN_LINE = 0.8  # and so is a line with this share
STRAY_INK = 0.01  # share of the ink, above and below, that may be specks in the margins
THICKEST_LONE_RULE = 10  # pixels; it keeps its margins, for close up its dots would look like letters
LEAST_WRITING = 0.3  # with no cell above this share, the network has found no writing
_DARKEST = (np.arange(256) > 160).astype(np.uint8) * 255
_PLACES = np.abs(np.linspace(-1, 1, ROWS, dtype=np.float32))[:, None, None] ** np.array([1, 4], np.float32)


def writing_in(ink: InkImage) -> InkImage | None:
    """Return the ink, faded where it is not the line's own, or None if none of it looks like writing."""
    rows = _inked_rows(ink)
    cells = describe(ink[rows])
    shares = 0.5 + 0.5 * np.tanh(0.5 * logits(cells, _weights()))
    strokes = cells[..., 1]
    if np.count_nonzero(strokes.any(axis=0)) == 1:  # one sign, with nothing to tell it from
        return ink
    if shares[strokes > 0].max(initial=0) < LEAST_WRITING:
        return None
    if np.vdot(shares, strokes) > CLEAN_LINE * strokes.sum():
        return ink
    kept = cv2.convertScaleAbs(np.square(shares / SURE_WRITING), alpha=255)
    writing = np.zeros_like(ink)
    writing[rows] = cv2.multiply(ink[rows], cv2.resize(kept, ink[rows].shape[::-1]), scale=1 / 255)
    return writing


def _inked_rows(ink: InkImage) -> slice:
    """Leave out wide margins, within which the writing would be too small for the grid."""
    total = cv2.reduce(ink, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).cumsum()
    top, bottom = total.searchsorted([STRAY_INK * total[-1], (1 - STRAY_INK) * total[-1]]).tolist()
    margin = (bottom - top) // 2 if bottom - top > THICKEST_LONE_RULE else len(ink)
    return slice(max(top - margin, 0), bottom + margin)


def describe(ink: InkImage) -> Floats:
    """Return (rows, columns, features), much the same at any resolution. Feature 1 counts the strokes."""
    height, edges = len(ink), stroke_edges(ink)
    tall = cv2.erode(cv2.dilate(edges, np.ones((1, 3), np.uint8)), np.ones((max(2, height // TALL_EDGE), 1), np.uint8))
    maps = ink[:, 1:], edges, cv2.min(tall, edges), cv2.LUT(ink[:, 1:], _DARKEST)
    scales = np.array([8, height / 2, height / 2, 8], np.float32)
    densities = np.log1p(cell_means(maps) * scales)
    return np.concatenate([densities, np.broadcast_to(_PLACES, (*densities.shape[:2], 2))], axis=-1)


def cell_means(maps: Sequence[InkImage]) -> Floats:
    """Return (rows, columns, maps): the mean of each of several images, from 0 to 1, in each cell of the grid."""
    height, width = maps[0].shape
    count = min(max(round(CELLS_PER_HEIGHT * width / height), 1), width)
    borders = np.arange(count + 1) * width // count
    corners = cv2.merge([cv2.integral(each).take(borders, axis=1) for each in maps]).reshape(height + 1, count + 1, -1)
    rows = corners[1:] - corners[:-1]
    means = (rows[:, 1:] - rows[:, :-1]).astype(np.float32) * np.float32(count / (255 * width))
    return cv2.resize(means, (count, ROWS), interpolation=cv2.INTER_AREA)


def logits(cells: Any, weights: Mapping[str, Any]) -> Any:
    """Score the cells of (..., rows, columns, features). It is written for NumPy's arrays and torch's tensors alike."""
    *_, rows, columns, _ = cells.shape
    hidden = cells.reshape(-1, FEATURES) @ weights["input"]
    for layer, reach in enumerate(REACHES):
        mixes = weights[f"mix{layer}"].reshape(VIEWS, CHANNELS, CHANNELS)
        views = (hidden @ mixes[:-1]).reshape(VIEWS - 1, -1, rows, columns, CHANNELS)
        above, below, before, after = (views[view] for view in range(1, VIEWS - 1))
        row_sums = (hidden[:columns, 0] * 0 + 1) @ hidden.reshape(-1, rows, columns, CHANNELS)  # quicker than `sum`
        total = views[0] + (row_sums @ mixes[-1] / columns + weights[f"bias{layer}"])[:, :, None]
        # Beyond the grid's edge, the outermost cells are repeated.
        total[:, reach:] += above[:, :-reach]
        total[:, :reach] += above[:, :1]
        total[:, :-reach] += below[:, reach:]
        total[:, -reach:] += below[:, -1:]
        total[:, :, 1:] += before[:, :, :-1]
        total[:, :, :1] += before[:, :, :1]
        total[:, :, :-1] += after[:, :, 1:]
        total[:, :, -1:] += after[:, :, -1:]
        hidden = hidden + total.reshape(-1, CHANNELS).clip(min=0)
    return (hidden @ weights["output"]).reshape(cells.shape[:-1])


@cache
def _weights() -> dict[str, Floats]:
    return safetensors.numpy.load_file(WEIGHTS)
