"""Cuts a line into runs of one face, script and direction, in the order in which they stand on the paper."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from synthgen.common.bidi import visual_order
from synthgen.common.errors import UserError
from synthgen.fonts.faces import Face
from synthgen.fonts.library import Font

LATIN = "Latn"
ALPHABETS = (LATIN, "Grek", "Cyrl")  # their letters are complete without their neighbours
_SHARED_SCRIPTS = ("Zyyy", "Zinh", "Zzzz")  # punctuation, digits and accents take the script around them
_BEYOND_LATIN = re.compile("[^\x00-\u036f\u1e00-\u1eff\u2010-\u2027\u2030-\u205e\u20a0-\u27ff]")


class Run(NamedTuple):
    start: int
    end: int
    face: Face
    script: str
    is_leftward: bool


def visual_runs(text: str, fonts: Sequence[Font]) -> list[Run]:
    """Return the runs of `text` from left to right. A later font draws only what the earlier ones lack."""
    latin = not _BEYOND_LATIN.search(text)
    first = fonts[0].faces[0]
    if latin and first.characters.issuperset(text):
        return [Run(0, len(text), first, LATIN, False)]
    scripts = [LATIN] * len(text) if latin else _scripts(text)
    faces = _choose_faces(text, scripts, [face for font in fonts for face in font.faces])
    runs: list[Run] = []
    for index, is_leftward in visual_order(text):
        run = Run(index, index + 1, faces[index], scripts[index], is_leftward)
        if runs and _continues(runs[-1], run):
            last = runs.pop()
            run = run._replace(start=min(last.start, run.start), end=max(last.end, run.end))
        runs.append(run)
    return runs


def _continues(left: Run, right: Run) -> bool:
    touch = right.end == left.start if left.is_leftward else left.end == right.start
    return touch and (left.face, left.script, left.is_leftward) == (right.face, right.script, right.is_leftward)


def _scripts(text: str) -> list[str]:
    from fontTools.unicodedata import script

    own = [script(character) for character in text]
    first = next((name for name in own if name not in _SHARED_SCRIPTS), LATIN)
    return list(accumulate(own, lambda last, name: last if name in _SHARED_SCRIPTS else name, initial=first))[1:]


def _choose_faces(text: str, scripts: Sequence[str], faces: Sequence[Face]) -> list[Face]:
    chosen: list[Face] = []
    for piece in _pieces(text, scripts):
        whole = _first_face(piece, faces)
        for part in [piece] if whole else _clusters(piece):
            face = whole or _first_face(part, faces)
            chosen += [face] * len(part) if face else [_face_for(character, faces) for character in part]
    return chosen


def _pieces(text: str, scripts: Sequence[str]) -> Iterator[str]:
    """Yield what one face should draw: a letter with its accents, or a word in a script whose letters interact."""
    pairs = zip(text, scripts, strict=True)
    for script, members in groupby(pairs, key=lambda pair: pair[1] if pair[0].isalpha() or _attaches(pair[0]) else ""):
        piece = "".join(character for character, _ in members)
        yield from _clusters(piece) if script in ("", *ALPHABETS) else [piece]


def _clusters(text: str) -> list[str]:
    clusters: list[str] = []
    for character in text:
        clusters.append(clusters.pop() + character if clusters and _attaches(character) else character)
    return clusters


def _attaches(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf")


def _first_face(text: str, faces: Sequence[Face]) -> Face | None:
    return next((face for face in faces if face.characters.issuperset(text)), None)


def _face_for(character: str, faces: Sequence[Face]) -> Face:
    if face := _first_face(character, faces):
        return face
    raise UserError(f"No font draws {character!r} (U+{ord(character):04X}). Add one that does with --fonts.")
