"""Where a reading departs from its reference."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class Piece(NamedTuple):
    """A stretch of the reference, and what was read in its place."""

    reference: str
    reading: str

    @property
    def wrong(self) -> bool:
        return self.reference != self.reading


def align(reference: str, reading: str) -> list[Piece]:
    """Cut both texts into stretches that agree and differ in turn, so that "d" read as "ol" is one piece."""
    pieces: list[Piece] = []
    for edit in Levenshtein.opcodes(reference, reading):
        piece = Piece(reference[edit.src_start : edit.src_end], reading[edit.dest_start : edit.dest_end])
        if piece.wrong and pieces and pieces[-1].wrong:
            before = pieces.pop()
            piece = Piece(before.reference + piece.reference, before.reading + piece.reading)
        pieces.append(piece)
    return pieces


def confusions(references: Iterable[str], readings: Iterable[str]) -> Counter[Piece]:
    pairs = zip(references, readings, strict=True)
    return Counter(piece for pair in pairs for piece in align(*pair) if piece.wrong)
