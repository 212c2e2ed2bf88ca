"""The pen's moves between and through letters, and the hand that lags behind it. Rows are (x, y, pressure, word)."""

import math

import numpy as np

from synthgen.common.types import Floats
from synthgen.drawing.chance import kernel
from synthgen.drawing.forms import DOWN, SKIMMING, STEP_LENGTH
from synthgen.drawing.writer import Writer

HELD = 4  # samples for which the lifted pen rests, which is as far as inertia reaches
MOST_JOIN_SAMPLES = 12


@kernel
def follow(aim: Floats, writer: Writer) -> Floats:
    """Return the path that the hand takes: inertia rounds it, and a lag between the axes opens or shuts loops."""
    taps = 2 * HELD + 1
    sideways, upward = np.empty(taps, np.float32), np.empty(taps, np.float32)
    for tap in range(taps):
        spread = 2 * max(writer.inertia, 0.35) ** 2
        sideways[tap] = math.exp(-((tap - HELD + writer.lag) ** 2) / spread)
        upward[tap] = math.exp(-((tap - HELD) ** 2) / spread)
    x_total, y_total = sideways.sum(), upward.sum()
    path = aim.copy()
    for i in range(len(aim)):
        x = y = np.float32(0)
        for tap in range(taps):
            j = min(max(i + tap - HELD, 0), len(aim) - 1)
            x += sideways[tap] * aim[j, 0]
            y += upward[tap] * aim[j, 1]
        path[i, 0], path[i, 1] = x / x_total, y / y_total
    return path


@kernel
def _put(path: Floats, i: int, x: float, y: float, pressure: float, word: int) -> None:
    path[i, 0], path[i, 1], path[i, 2], path[i, 3] = x, y, pressure, word


@kernel
def hold(path: Floats, count: int, x: float, y: float, word: int) -> int:
    for i in range(HELD):
        _put(path, count + i, x, y, 0.0, word)
    return count + HELD


@kernel
def copy_strokes(path: Floats, count: int, letter: Floats, x: float, y: float, drag: float, word: int) -> int:
    for i in range(len(letter)):
        pressure = 1.0 if letter[i, 2] == DOWN else drag if letter[i, 2] == SKIMMING else 0.0
        _put(path, count + i, letter[i, 0] + x, letter[i, 1] + y, pressure, word)
    return count + len(letter)


@kernel
def travel(path: Floats, count: int, target: complex, heading: complex, sag: float, pressure: float, word: int) -> int:
    """Carry the pen to `target`, from where it will set off along `heading`."""
    origin = complex(path[count - 1, 0], path[count - 1, 1])
    leaving = origin - complex(path[count - 3, 0], path[count - 3, 1])
    chord = target - origin
    distance = abs(chord)
    # Where a stroke ends or starts against the direction of writing, the pen retraces it. A descender loops instead.
    if origin.imag > -0.3 and leaving.real < -abs(leaving.imag):
        leaving = -leaving
    if heading.real + 0.8 * heading.imag < 0:
        heading = -heading
    leaving = leaving / (abs(leaving) + 1e-6) + (0.9 if origin.imag > -0.3 else 0.0)
    leaving *= min(distance, 1.2) / (abs(leaving) + 1e-6)
    heading *= min(distance, 1.5) / (abs(heading) + 1e-6)
    leaving, heading = chord + sag * (leaving - chord), chord + sag * (heading - chord)
    steps = min(2 + int(distance / STEP_LENGTH), MOST_JOIN_SAMPLES)
    for step in range(steps):
        t = (step + 1) / (steps + 1)
        if pressure == 0:
            t = t * t * (3 - 2 * t)  # leaving and landing are slow
        point = origin + chord * t * t * (3 - 2 * t) + leaving * t * (1 - t) ** 2 - heading * t * t * (1 - t)
        _put(path, count + step, point.real, point.imag, pressure, word)
    return count + steps
