"""Bends a written line. Moving points, not pixels, is quick, blurs nothing and can clip nothing."""

import numpy as np

from synthgen.common.types import Floats
from synthgen.drawing.chance import fork, kernel, normal, wave
from synthgen.drawing.writer import Writer

# Wavelengths, in x-heights.
_ELASTIC_CELL = 0.9
_DRIFT_LENGTH = 9.0
_UNSTEADY_LENGTH = 4.0


@kernel
def distort(path: Floats, writer: Writer, key: int) -> None:
    """Apply elastic distortion and the writer's width, slant and baseline to rows of (x, y, pressure, word)."""
    left = path[:, 0].min()
    columns, rows = int((path[:, 0].max() - left) / _ELASTIC_CELL) + 2, 6
    field = np.empty((columns, rows, 2), np.float32)
    line = np.empty((columns, 3), np.float32)
    for column in range(columns):
        x = column * _ELASTIC_CELL
        line[column, 0] = 1 + writer.unsteadiness * wave(fork(key, 0), x / _UNSTEADY_LENGTH)
        line[column, 1] = writer.slant + writer.unsteadiness * wave(fork(key, 1), x / _UNSTEADY_LENGTH)
        line[column, 2] = writer.drift * wave(fork(key, 2), x / _DRIFT_LENGTH)
        for row in range(rows):
            field[column, row, 0] = writer.elastic * normal(key + 1, column * rows + row)
            field[column, row, 1] = writer.elastic * normal(key + 2, column * rows + row)
    for i in range(len(path)):
        x, y = path[i, 0] - left, path[i, 1]
        across, up = x / _ELASTIC_CELL, min(max(y / _ELASTIC_CELL + 2, 0.0), rows - 1.001)
        column, row = min(int(across), columns - 2), int(up)
        across, up = across - column, up - row
        for a in range(2):
            for b in range(2):
                weight = (across if a else 1 - across) * (up if b else 1 - up)
                x += weight * field[column + a, row + b, 0]
                y += weight * field[column + a, row + b, 1]
        y *= line[column, 0] * (1 - across) + line[column + 1, 0] * across
        slant = line[column, 1] * (1 - across) + line[column + 1, 1] * across
        baseline = line[column, 2] * (1 - across) + line[column + 1, 2] * across
        baseline += 0.5 * writer.drift * normal(key + 3, int(path[i, 3]))  # each word is placed afresh
        path[i, 0] = x * writer.width + slant * y
        path[i, 1] = y + baseline + writer.skew * x
