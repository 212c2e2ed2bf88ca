"""Places written lines on a canvas, and reports where each line and word ended up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.common.types import Floats, Ints
from synthgen.drawing.chance import kernel, normal, uniform
from synthgen.drawing.writer import Writer

MOST_PIXELS = 150_000_000  # a rare sample that would have more is written smaller
_LEAST_LINE_HEIGHT = 3.0  # x-heights, so that "was" is not drawn at three times the size of "jolly"
_X_HEIGHTS_PER_LINE = 4.0  # on a paragraph or page, `height` pixels span this many
_MARGINS = {"word": 0.4, "line": 0.4, "paragraph": 2.0, "page": 9.0}  # the widest, in x-heights
_SAFE_PIXELS = 1.5  # for smoothed edges and blur


@dataclass(frozen=True)
class Arrangement:
    """Paths in pixels, one a line. Each ends with two rows a word that mark its baseline."""

    paths: Sequence[Floats]
    height: int
    width: int
    x_height: float
    stroke_reach: float  # how far ink may spread from a path

    def geometry(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        """Return each line's text, box, baseline and words. A box is [left, top, right, bottom] in pixels."""
        lines = []
        for text, path in zip(texts, self.paths, strict=True):
            words = text.split(" ")
            boxes, baseline = _locate(path, len(words), self.stroke_reach, self.width, self.height)
            *word_boxes, line_box = boxes.tolist()
            placed = [{"text": word, "box": box} for word, box in zip(words, word_boxes, strict=True)]
            lines.append({"text": text, "box": line_box, "baseline": sorted(baseline.tolist()), "words": placed})
        return lines


def lay_out(
    paths: Sequence[Floats], unit: str, height: int, writer: Writer, slack: float, right_aligned: bool, key: int
) -> Arrangement:
    """Stack lines given in x-heights with y up, add margins, and move them in place to pixels with y down."""
    reach = 2 * writer.pen_radius  # a broad nib under full pressure
    shifts, bounds = [], []
    for row, path in enumerate(paths):
        left, bottom, right, top = _bounds(path)
        dx = 0.4 * normal(key, 8 + 2 * row) - (right if right_aligned else left)
        dy = 0.15 * normal(key, 9 + 2 * row) - row * writer.line_spacing
        shifts.append((dx, dy))
        bounds.append((left + dx, bottom + dy, right + dx, top + dy))
    lefts, bottoms, rights, tops = zip(*bounds, strict=True)
    margins = [reach + _MARGINS[unit] * uniform(key, side) ** 2 for side in range(4)]
    for side in (1, 3):
        margins[side] += slack * uniform(key, 4 + side)
    left, bottom = min(lefts) - margins[0], min(bottoms) - margins[1]
    right, top = max(rights) + margins[2], max(tops) + margins[3]
    if unit in ("word", "line"):
        top += max(_LEAST_LINE_HEIGHT - (top - bottom), 0) / 2
        x_height = (height - 2 * _SAFE_PIXELS) / max(top - bottom, _LEAST_LINE_HEIGHT)
        x_height = min(x_height, MOST_PIXELS / (height * (right - left)))
    else:
        x_height = min(height / _X_HEIGHTS_PER_LINE, math.sqrt(MOST_PIXELS / ((top - bottom) * (right - left))))
        height = math.ceil((top - bottom) * x_height + 2 * _SAFE_PIXELS)
    for path, (dx, dy) in zip(paths, shifts, strict=True):
        _to_pixels(path, dx - left, dy - top, x_height)
    return Arrangement(
        paths, height, math.ceil((right - left) * x_height + 2 * _SAFE_PIXELS), x_height, reach * x_height
    )


@kernel
def with_baseline(path: Floats, words: int) -> Floats:
    """Append each word's two ends on the baseline, in the air, so that every later bend moves them too."""
    marked = np.zeros((len(path) + 2 * words, 4), np.float32)
    ends, seen = marked[len(path) :], np.zeros(words, np.bool_)
    for i in range(len(path)):
        for column in range(4):
            marked[i, column] = path[i, column]
        word = int(path[i, 3])
        if path[i, 2] > 0:
            first, last = 2 * word, 2 * word + 1
            ends[first, 0] = min(ends[first, 0], path[i, 0]) if seen[word] else path[i, 0]
            ends[last, 0] = max(ends[last, 0], path[i, 0]) if seen[word] else path[i, 0]
            ends[first, 3] = ends[last, 3] = word
            seen[word] = True
    return marked


@kernel
def _bounds(path: Floats) -> tuple[float, float, float, float]:
    left = bottom = 1e9
    right = top = -1e9
    for i in range(len(path)):
        if path[i, 2] > 0:
            left, right = min(left, path[i, 0]), max(right, path[i, 0])
            bottom, top = min(bottom, path[i, 1]), max(top, path[i, 1])
    return left, bottom, right, top


@kernel
def _to_pixels(path: Floats, dx: float, dy: float, x_height: float) -> None:
    for i in range(len(path)):
        path[i, 0] = _SAFE_PIXELS + (path[i, 0] + dx) * x_height
        path[i, 1] = _SAFE_PIXELS - (path[i, 1] + dy) * x_height


@kernel
def _locate(path: Floats, words: int, reach: float, width: int, height: int) -> tuple[Ints, Ints]:
    """Return a box for each word and then one for the line, and the baseline's points."""
    boxes, baseline = np.zeros((words + 1, 4), np.int32), np.empty((2 * words, 2), np.int32)
    for axis, size in enumerate((width, height)):
        for box in range(words + 1):
            boxes[box, axis] = size
        for i in range(len(path)):
            if path[i, 2] > 0:
                for box in (int(path[i, 3]), words):
                    boxes[box, axis] = min(boxes[box, axis], max(int(path[i, axis] - reach - 0.5), 0))
                    boxes[box, axis + 2] = max(boxes[box, axis + 2], min(int(path[i, axis] + reach + 1.5), size))
        for i in range(2 * words):
            baseline[i, axis] = min(max(int(path[len(path) - 2 * words + i, axis]), 0), size - 1)
    return boxes, baseline
