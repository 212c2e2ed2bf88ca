"""Cuts a line into runs of one face, script and direction, in the order in which they stand on the paper."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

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
    level: int  # of the Unicode bidirectional algorithm: odd is right to left


def visual_runs(text: str, fonts: Sequence[Font]) -> list[Run]:
    """Return the runs of `text` from left to right. A later font draws only what the earlier ones lack."""
    latin = not _BEYOND_LATIN.search(text)
    first = fonts[0].faces[0]
    if latin and first.characters.issuperset(text):
        return [Run(0, len(text), first, LATIN, 0)]
    scripts, levels = ([LATIN] * len(text), [0] * len(text)) if latin else (_scripts(text), _levels(text))
    faces = _choose_faces(text, scripts, [face for font in fonts for face in font.faces])
    runs: list[Run] = []
    for kind, members in groupby(zip(faces, scripts, levels, strict=True)):
        start = runs[-1].end if runs else 0
        runs.append(Run(start, start + len(list(members)), *kind))
    for level in range(max(levels), 0, -1):  # rule L2: reverse each stretch at this level or deeper
        stretches = groupby(runs, key=lambda run: run.level >= level)
        runs = [run for deep, stretch in stretches for run in list(stretch)[:: -1 if deep else 1]]
    return runs


def _scripts(text: str) -> list[str]:
    from fontTools.unicodedata import script

    own = [script(character) for character in text]
    first = next((name for name in own if name not in _SHARED_SCRIPTS), LATIN)
    return list(accumulate(own, lambda last, name: last if name in _SHARED_SCRIPTS else name, initial=first))[1:]


def _levels(text: str) -> list[int]:
    from bidi import get_display

    # python-bidi shows the levels only in this listing, one for each byte of UTF-8.
    levels = re.findall(r"Level\(\s*(\d+)", str(get_display(text, debug=True)))
    offsets = accumulate((len(character.encode()) for character in text[:-1]), initial=0)
    return [int(levels[offset]) for offset in offsets]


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
