"""Reads the built-in letter forms of letters.txt."""

import re
from dataclasses import replace
from importlib.resources import files

import numpy as np

from synthgen.drawing.forms import ANY, CURSIVE, GARLAND, HASTY, KURRENT, PRINT, Form, Stroke

_MANNERS = {"a": ANY, "p": PRINT, "c": CURSIVE, "g": GARLAND, "h": HASTY, "k": KURRENT}
_NAME = re.compile(r"(\^?)(.)([a-z]*)(\$?)")
_SHARPEST_CURVE = np.radians(140)  # a sharper turn is a corner, marked or not
_POINTS_PER_CURVE = 12


def letters_source() -> str:
    return files(__package__).joinpath("letters.txt").read_text(encoding="utf-8")


def parse_letters(source: str) -> list[Form]:
    forms = []
    for line in source.splitlines():
        if line and not line.startswith("#"):
            name, manner, weight, path = line.split(maxsplit=3)
            name = chr(int(name[2:], 16)) if name.startswith("U+") else name
            ((first, character, followers, last),) = _NAME.findall(name)
            body, *afterwards = path.split(" + ")
            strokes = [_spline(stroke) for stroke in body.split(" / ")]
            marks = [_spline(stroke) for stroke in afterwards]
            form = Form(character, strokes, marks, True, _MANNERS[manner], float(weight))
            forms.append(replace(form, followers=followers, starts_word=bool(first), ends_word=bool(last)))
    return forms


def _spline(stroke: str) -> Stroke:
    """Pass a Hermite curve through points such as "0,10 0,0! 4,10"."""
    names = stroke.split()
    points = np.array([complex(*map(float, name.rstrip("!").split(","))) / 10 for name in names])
    chords = np.diff(points)
    leaving, arriving = chords.copy(), chords.copy()
    for i in range(1, len(chords)):
        before, after = chords[i - 1], chords[i]
        turn = abs(np.angle(after / before))
        if not names[i].endswith("!") and turn < _SHARPEST_CURVE:
            tangent = (before + after) / abs(before + after) / np.cos(turn / 4) ** 2  # exact for a circle
            arriving[i - 1] = tangent * min(abs(before), 2 * abs(after))
            leaving[i] = tangent * min(abs(after), 2 * abs(before))
    t = np.linspace(0, 1, _POINTS_PER_CURVE, endpoint=False)[:, None]
    curves = points[:-1] + chords * t * t * (3 - 2 * t) + leaving * t * (1 - t) ** 2 - arriving * t * t * (1 - t)
    path = np.append(curves.T.ravel(), points[-1])
    return np.stack([path.real, path.imag], axis=1)
