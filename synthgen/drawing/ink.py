"""Puts ink on a canvas, where 0 is bare and 1 is covered. Paths are rows of (x, y, pressure, word) in pixels."""

import math

import numpy as np

from synthgen.common.types import Floats, Ints
from synthgen.drawing.chance import kernel, wave
from synthgen.drawing.writer import Writer

_PRESSURE_SAMPLES = 9.0  # pressure changes about once a stroke and a half
_THINNEST_RADIUS = 0.42  # pixels; a thinner line could fall between them
_LIFT_TAPER = 0.75  # pressure of a pen that leaves the paper at speed
_RESTING_BLOT = 1.35  # and of one that lingers, as on a dot


@kernel
def pen_marks(path: Floats, writer: Writer, x_height: float, key: int) -> Floats:
    """Return rows of (x, y, radius, darkness) for a pen path. Darkness is 0 in the air."""
    marks = np.zeros((len(path), 4), np.float32)
    nib_x, nib_y = math.cos(writer.nib_angle), -math.sin(writer.nib_angle)
    for i in range(1, len(path) - 1):
        if path[i, 2] > 0:
            dx, dy = path[i + 1, 0] - path[i - 1, 0], path[i + 1, 1] - path[i - 1, 1]
            speed = math.sqrt(dx * dx + dy * dy) + 0.1 * x_height
            force = path[i, 2] * (1 + writer.pressure * wave(key, i / _PRESSURE_SAMPLES))
            force *= 1 + writer.swell * dy / speed
            if path[i + 1, 2] == 0 and speed > 0.25 * x_height:
                force *= _LIFT_TAPER
            elif (path[i - 1, 2] == 0 or path[i + 1, 2] == 0) and speed < 0.18 * x_height:
                force *= _RESTING_BLOT
            breadth = 1 + writer.nib * (2 * abs(dx * nib_y - dy * nib_x) / speed - 1)
            radius = writer.pen_radius * x_height * breadth * (0.35 + 0.65 * force)
            marks[i, 0], marks[i, 1] = path[i, 0], path[i, 1]
            marks[i, 2], marks[i, 3] = max(radius, _THINNEST_RADIUS), min(0.35 + 0.6 * force, 1.0)
    return marks


def subdivide(marks: Floats) -> Floats:
    """Double the marks by Chaikin's corner cutting, which rounds the polygon that they form."""
    before, after = marks[:-1, None], marks[1:, None]
    halves = before + (after - before) * np.array([[0.25], [0.75]], np.float32)
    # Beside the air, both halves stay at the end of the stroke.
    halves = np.where(after[..., 3:] == 0, before, np.where(before[..., 3:] == 0, after, halves))
    halves[after[:, 0, 3] == 0, 1] = halves[before[:, 0, 3] == 0, 0] = 0
    return halves.reshape(-1, 4)


@kernel
def draw_marks(canvas: Floats, marks: Floats) -> None:
    """Connect successive marks by round-ended segments, smooth at the edges and clipped to the canvas."""
    height, width = canvas.shape
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for i in range(len(marks) - 1):
        if marks[i, 3] == 0 or marks[i + 1, 3] == 0:
            continue
        x, y = marks[i, 0], marks[i, 1]
        dx, dy = marks[i + 1, 0] - marks[i, 0], marks[i + 1, 1] - marks[i, 1]
        edge, growth = marks[i, 2] + half, marks[i + 1, 2] - marks[i, 2]
        darkness = (marks[i, 3] + marks[i + 1, 3]) * half
        reach = edge + max(growth, zero)
        left, right = max(int(x + min(dx, zero) - reach + half), 0), min(int(x + max(dx, zero) + reach + half), width)
        top, bottom = max(int(y + min(dy, zero) - reach + half), 0), min(int(y + max(dy, zero) + reach + half), height)
        inverse = one / (dx * dx + dy * dy + np.float32(1e-6))
        for row in range(top, bottom):
            py = np.float32(row) + half - y
            for column in range(left, right):
                px = np.float32(column) + half - x
                t = min(max((px * dx + py * dy) * inverse, zero), one)
                ex, ey = px - t * dx, py - t * dy
                cover = min(edge + t * growth - math.sqrt(ex * ex + ey * ey), one) * darkness
                at = np.uint64(row), np.uint64(column)  # unsigned, to spare the check for negative indices
                canvas[at] = max(canvas[at], cover)


@kernel
def outline_path(points: Floats, starts: Ints, words: Ints) -> Floats:
    """Return contours as one path that closes each of them, with no pressure on the way to the next."""
    path = np.empty((len(points) + len(words), 4), np.float32)
    count = 0
    for contour in range(len(words)):
        first, last = starts[contour], starts[contour + 1]
        for i in range(first, last + 1):
            point = i if i < last else first
            path[count, 0], path[count, 1] = points[point, 0], points[point, 1]
            path[count, 2], path[count, 3] = i > first, words[contour]
            count += 1
    return path


@kernel
def fill_outlines(canvas: Floats, path: Floats) -> None:
    """Fill the contours, which lie inside a bare canvas: each edge adds its signed area to the pixels on its right."""
    height, width = canvas.shape
    for i in range(1, len(path)):
        x0, y0, x1, y1 = path[i - 1, 0], path[i - 1, 1], path[i, 0], path[i, 1]
        if path[i, 2] == 0 or y0 == y1:
            continue
        # Pieces of edge under a pixel wide, so that each can put its area on just two pixels a row.
        pieces = 1 + int(abs(x1 - x0))
        slope = (x1 - x0) / (y1 - y0)
        for piece in range(pieces):
            begin, end = y0 + (y1 - y0) * piece / pieces, y0 + (y1 - y0) * (piece + 1) / pieces
            low, high = min(begin, end), max(begin, end)
            for row in range(max(int(low), 0), min(int(high) + 1, height)):
                upper, lower = max(low, row), min(high, row + 1)
                area = lower - upper if y1 > y0 else upper - lower
                x = min(max(x0 + ((upper + lower) / 2 - y0) * slope, 0.0), width - 1.001)
                column = int(x)
                canvas[row, column] += area * (column + 1 - x)
                canvas[row, column + 1] += area * (x - column)
    for row in range(height):
        winding = np.float32(0)
        for column in range(width):
            winding += canvas[row, column]
            canvas[row, column] = min(abs(winding), np.float32(1))
