"""Letter forms: strokes turned into one timed path of the pen, through ink and air."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synthgen.common.types import Floats

Stroke = NDArray[np.float64]  # (points, 2) in x-heights, y up

# The pen's contact with the paper at a sample.
DOWN, SKIMMING, LIFTED = 1.0, 0.0, -1.0  # a hasty writer leaves ink where the pen only skims

# One sample of time takes the pen this far, or turns it this much: hands slow down in curves.
STEP_LENGTH = 0.28
_STEP_RADIANS = 1.0
_AIR_STEPS = np.array([0.04, 0.25, 0.5, 0.75, 0.96])[:, None]  # leaving and landing are slow
_OVERHANG = 0.35  # how far ascenders and descenders may reach over a neighbour

MOST_FOLLOWERS = 2
FORM = np.dtype(
    [
        ("start", "i4"),  # samples start:body_end are written in one go,
        ("body_end", "i4"),
        ("end", "i4"),  # and body_end:end, dots and bars, afterwards
        ("character", "i4"),
        ("left", "f4"),
        ("right", "f4"),
        ("joins_before", "i4"),
        ("joins_after", "i4"),
        ("manner", "i4"),
        ("weight", "f4"),
        ("needs_context", "i4"),
        ("followers", "i4", (MOST_FOLLOWERS,)),  # the other characters of a ligature, then zeros
        ("starts_word", "i4"),
        ("ends_word", "i4"),
    ]
)
ANY, PRINT, CURSIVE, GARLAND, HASTY, KURRENT = range(6)


@dataclass(frozen=True)
class Form:
    """One way to write a character."""

    character: str
    body: Sequence[Stroke]
    afterwards: Sequence[Stroke]
    ordered: bool  # whether the strokes are known to be in writing order
    manner: int = ANY
    weight: float = 1.0
    bearings: tuple[float, float] = (-np.inf, np.inf)  # a script font's connecting strokes reach beyond these
    followers: str = ""  # letters that are written with the character, as one shape
    starts_word: bool = False  # whether it is used only there
    ends_word: bool = False

    @property
    def needs_context(self) -> bool:
        return bool(self.followers or self.starts_word or self.ends_word)


def pack(forms: Sequence[Form]) -> tuple[NDArray[np.void], Floats]:
    """Return a table of the forms, and their samples as rows of (x, y, contact)."""
    table = np.zeros(len(forms), FORM)
    paths = [np.zeros((0, 3))]
    start = 0
    for row, form in enumerate(forms):
        body = _path(form.body, SKIMMING if form.ordered else LIFTED)
        path = np.concatenate([body, *(_apart(_timed(stroke)) for stroke in form.afterwards)])
        left, right = _extent(path[path[:, 2] == DOWN], form)
        joins = _joins(form, body, left, right)
        ends = (start, start + len(body), start + len(path))
        followers = [ord(letter) for letter in form.followers.ljust(MOST_FOLLOWERS, "\0")]
        context = (form.needs_context, followers, form.starts_word, form.ends_word)
        table[row] = (*ends, ord(form.character), left, right, *joins, form.manner, form.weight, *context)
        paths.append(path)
        start += len(path)
    return table, np.concatenate(paths).astype(np.float32)


def _timed(stroke: Stroke) -> Stroke:
    """Resample a stroke at equal steps of time, as rows of (x, y, contact)."""
    points = stroke[:, 0] + 1j * stroke[:, 1]
    steps = points[1:] - points[:-1]
    time = np.zeros(len(points))
    time[1:] = np.abs(steps) / STEP_LENGTH + 1e-6
    turns = np.abs(np.angle(steps[1:] * steps[:-1].conj())) / (2 * _STEP_RADIANS)
    time[1:-1] += turns
    time[2:] += turns
    time = time.cumsum()
    count = max(2, round(time[-1]))
    timed = np.interp(np.arange(count + 1) * (time[-1] / count), time, points)
    samples = np.full((count + 1, 3), DOWN)
    samples[:, 0], samples[:, 1] = timed.real, timed.imag
    return samples


def _path(strokes: Sequence[Stroke], air_contact: float) -> Stroke:
    pieces = [_timed(strokes[0])]
    for stroke in map(_timed, strokes[1:]):
        air = pieces[-1][-1] * (1 - _AIR_STEPS) + stroke[0] * _AIR_STEPS
        air[:, 2] = air_contact
        pieces += [air, stroke]
    return np.concatenate(pieces)


def _apart(stroke: Stroke) -> Stroke:
    """Hold the lifted pen still at both ends, so that inertia carries nothing from one mark into the next."""
    held = stroke[np.arange(-3, len(stroke) + 3).clip(0, len(stroke) - 1)]
    held[:3, 2] = held[-3:, 2] = LIFTED
    return held


def _extent(ink: Stroke, form: Form) -> tuple[float, float]:
    x, y = ink[:, 0], ink[:, 1]
    band = x[(y > 0) & (y < 1.05)] if form.character.isalpha() else x
    if not len(band):
        band = x
    overhang = _OVERHANG if form.character.islower() else _OVERHANG / 3
    left = min(band.min(), x[y > -0.3].min(initial=np.inf) + overhang)
    right = max(band.max(), x[y > -0.3].max(initial=-np.inf) - overhang)
    left = min(max(left, form.bearings[0]), right)
    return left, max(min(right, form.bearings[1]), left)


def _joins(form: Form, body: Stroke, left: float, right: float) -> tuple[bool, bool]:
    """Tell whether a join can arrive at the path's start and leave from its end without crossing out the letter."""
    small = form.character.islower()
    if form.ordered and small:
        return True, True
    (first_x, first_y, _), (last_x, last_y, _) = body[0], body[-1]
    middle = (left + right) / 2
    before = small and first_y > -0.2 and (first_x < middle or 0.7 < first_y < 1.2)
    return before, form.character.isalpha() and last_x > middle and -0.3 < last_y < 1.2
