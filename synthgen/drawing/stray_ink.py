"""Ink that is no part of a label: ruling, underlines, strokes through words, specks and neighbouring lines."""

import math

import numpy as np

from synthgen.common.types import Floats
from synthgen.drawing.chance import fork, kernel, normal, uniform
from synthgen.drawing.paper import Paper
from synthgen.drawing.writer import Writer

_RULE_STEP = 8.0  # pixels; short segments are quicker to draw
_THINNEST_RULE, _THICKEST_RULE = 0.02, 0.08  # radius, in x-heights
_RULE_TILT = 0.003  # deviation, in rows for each column
_STROKE_POINTS = 6  # of an underline, or of a stroke through a word
_NEAREST_NEIGHBOUR = 2.6  # x-heights from baseline to baseline


def rule_marks(
    baselines: list[float], shape: tuple[int, int], paper: Paper, x_height: float, spacing: float, key: int
) -> Floats:
    """Return pen marks for the rules under the given rows and beyond them, or for squares, and for a margin line."""
    height, width = shape
    radius = max(0.45, x_height * (_THINNEST_RULE + (_THICKEST_RULE - _THINNEST_RULE) * uniform(key, 0) ** 2))
    drop = x_height * (0.6 * uniform(key, 1) - 0.2)
    if side := paper.squares * x_height:
        rows = np.arange((baselines[0] + drop) % side, height, side).tolist()
        columns = np.arange(uniform(key, 2) * side, width, side).tolist()
    else:
        rows = [row + drop for row in (baselines[0] - spacing, *baselines, baselines[-1] + spacing)]
        columns = [width * uniform(key, 3) ** 3] if uniform(key, 2) < paper.margin_line else []
    period = max(paper.dotting * x_height, 4 * radius) if paper.dotting else 0.0
    style = (radius, paper.ruling, period, 0.6 * uniform(key, 4) ** 3)
    tilt, bow = _RULE_TILT * normal(key, 5), paper.curvature * x_height * (1 if uniform(key, 6) < 0.5 else -1)
    level = [_rule(row, width, tilt, bow, *style) for row in rows]
    upright = [_rule(column, height, -tilt, 0.0, *style)[:, [1, 0, 2, 3]] for column in columns]
    return np.ascontiguousarray(np.concatenate([np.zeros((1, 4), np.float32), *level, *upright]))


@kernel
def _rule(
    level: float, length: int, tilt: float, bow: float, radius: float, darkness: float, period: float, dash: float
) -> Floats:
    """Return one level rule. With a period it is dotted, and `dash` is the share of the period that a dot covers."""
    step = period if period else _RULE_STEP
    marks = np.zeros((int(length / step) + 1, 3, 4), np.float32)
    for i in range(len(marks)):
        for end in range(2):
            x = step * (i + end * (dash if period else 1.0))
            y = level + tilt * (x - length / 2) + bow * (math.sin(math.pi * x / length) - 0.6)
            marks[i, end, 0], marks[i, end, 1], marks[i, end, 2], marks[i, end, 3] = x, y, radius, darkness
    return marks.reshape(-1, 4)


@kernel
def stray_marks(path: Floats, words: int, writer: Writer, paper: Paper, x_height: float, key: int) -> Floats:
    """Return pen marks under, through and about the words of a line."""
    ends = path[len(path) - 2 * words :]
    marks = np.zeros((words, 3, _STROKE_POINTS + 1, 4), np.float32)
    radius = max(writer.pen_radius * x_height, 0.5)
    for word in range(words):
        left, right, draw = ends[2 * word], ends[2 * word + 1], fork(key, word)
        is_long = right[0] - left[0] > x_height
        if is_long and uniform(draw, 0) < paper.underlining:
            _stroke_along(marks[word, 0], left, right, 0.25 + 0.3 * uniform(draw, 1), radius, x_height, draw)
        if is_long and uniform(draw, 10) < paper.striking:
            _stroke_along(marks[word, 1], left, right, -0.3 - 0.4 * uniform(draw, 11), radius, x_height, draw + 1)
        if uniform(draw, 20) < paper.specks:
            for i in range(2):
                mark = marks[word, 2, i]
                mark[0] = left[0] + (right[0] - left[0]) * uniform(draw, 21) + radius * normal(draw, 22 + i)
                mark[1] = left[1] + x_height * (1.5 - 4 * uniform(draw, 24)) + radius * normal(draw, 25 + i)
                mark[2], mark[3] = radius * (0.4 + uniform(draw, 27)), 0.3 + 0.7 * uniform(draw, 28)
    return marks.reshape(-1, 4)


@kernel
def _stroke_along(
    marks: Floats, left: Floats, right: Floats, depth: float, radius: float, x_height: float, key: int
) -> None:
    """Fill in a freehand stroke from one end of a word to the other, `depth` x-heights under its baseline."""
    for i in range(_STROKE_POINTS):
        along = i / (_STROKE_POINTS - 1)
        below = depth + 0.15 * normal(key, 2) * (along - 0.5) + 0.04 * normal(key, 3 + i)
        marks[i, 0] = left[0] + (right[0] - left[0]) * along
        marks[i, 1] = left[1] + (right[1] - left[1]) * along + below * x_height
        marks[i, 2], marks[i, 3] = radius, 0.9


def add_neighbours(canvas: Floats, baseline: Floats, reach: float, x_height: float, key: int) -> None:
    """Repeat a cut line above and below itself. From a `reach` of about 1.3 the repeats' small letters show."""
    (height, width), line = canvas.shape, canvas.copy()
    clear = (0.8 - 0.6 * reach) * x_height  # between the edge and the repeats' small letters
    above, below = float(baseline.max()) + clear, height - float(baseline.min()) + x_height + clear
    up, down = (min(round(max(shift, _NEAREST_NEIGHBOUR * x_height)), height) for shift in (above, below))
    for side, (part, target) in enumerate(((line[up:], canvas[: height - up]), (line[: height - down], canvas[down:]))):
        np.maximum(target, np.roll(part, int(uniform(key, side) * width), axis=1), out=target)
