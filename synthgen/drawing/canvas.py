"""Places written lines on a canvas, and reports where each line and word ended up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.common.types import Floats, Ints
from synthgen.drawing.chance import fork, kernel, normal, uniform
from synthgen.drawing.paper import Paper
from synthgen.drawing.writer import Writer

MOST_PIXELS = 150_000_000  # a rare sample that would have more is written smaller
_LEAST_LINE_HEIGHT = 3.0  # x-heights, so that "was" is not drawn at three times the size of "jolly"
_X_HEIGHTS_PER_LINE = 4.0  # on a paragraph or page, `height` pixels span this many
_MARGINS = {"word": 0.4, "line": 0.4, "paragraph": 2.0, "page": 9.0}  # the widest, in x-heights
_UNDERLINE_POINTS = 6
_SAFE_PIXELS = 1.5  # for smoothed edges and blur


@dataclass(frozen=True)
class Layout:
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


def lay_out(paths: Sequence[Floats], unit: str, height: int, writer: Writer, right_aligned: bool, key: int) -> Layout:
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
    return Layout(paths, height, math.ceil((right - left) * x_height + 2 * _SAFE_PIXELS), x_height, reach * x_height)


@kernel
def rule_marks(path: Floats, words: int, width: int, x_height: float, darkness: float, key: int) -> Floats:
    """Return pen marks for a straight rule just under a line."""
    level = path[len(path) - 2 * words :, 1].mean() + x_height * (0.35 * uniform(key, 0) - 0.05)
    marks = np.empty((width // 8 + 2, 4), np.float32)  # short segments are quicker to draw
    for i in range(len(marks)):
        marks[i, 0], marks[i, 1] = 8 * i, level + 0.003 * normal(key, 1) * (8 * i - width / 2)
        marks[i, 2], marks[i, 3] = max(0.5, 0.035 * x_height), darkness
    return marks


@kernel
def stray_marks(path: Floats, words: int, writer: Writer, paper: Paper, x_height: float, key: int) -> Floats:
    """Return pen marks that are no part of a line's label: underlines, and stray dots about its words."""
    ends = path[len(path) - 2 * words :]
    marks = np.zeros((words, 2, _UNDERLINE_POINTS + 1, 4), np.float32)
    radius = max(writer.pen_radius * x_height, 0.5)
    for word in range(words):
        left, right, draw = ends[2 * word], ends[2 * word + 1], fork(key, word)
        if uniform(draw, 0) < paper.underlining and right[0] - left[0] > x_height:
            for i in range(_UNDERLINE_POINTS):
                along = i / (_UNDERLINE_POINTS - 1)
                below = 0.25 + 0.3 * uniform(draw, 1) + 0.15 * normal(draw, 2) * (along - 0.5)
                below += 0.04 * normal(draw, 3 + i)
                mark = marks[word, 0, i]
                mark[0] = left[0] + (right[0] - left[0]) * along
                mark[1] = left[1] + (right[1] - left[1]) * along + below * x_height
                mark[2], mark[3] = radius, 0.9
        if uniform(draw, 20) < paper.specks:
            for i in range(2):
                mark = marks[word, 1, i]
                mark[0] = left[0] + (right[0] - left[0]) * uniform(draw, 21) + radius * normal(draw, 22 + i)
                mark[1] = left[1] + x_height * (1.5 - 4 * uniform(draw, 24)) + radius * normal(draw, 25 + i)
                mark[2], mark[3] = radius * (0.4 + uniform(draw, 27)), 0.3 + 0.7 * uniform(draw, 28)
    return marks.reshape(-1, 4)


def neighbour_shifts(layout: Layout, words: int, reach: float, key: int) -> list[tuple[float, float]]:
    """Return where to repeat a cut line so that only ascenders and descenders of the repeats reach into it."""
    baseline = layout.paths[0][-2 * words :, 1].tolist()
    clear = (0.8 - 0.6 * reach) * layout.x_height  # between the edge and the repeats' small letters
    above, below = -max(baseline) - clear, layout.height - min(baseline) + layout.x_height + clear
    return [((uniform(key, side) - 0.5) * 0.4 * layout.width, shift) for side, shift in enumerate((above, below))]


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
