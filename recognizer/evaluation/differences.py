"""Where a reading departs from its reference."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

LONGEST_CONFUSION = 4  # characters; a longer difference is a missed word or line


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
    return Counter(
        piece for pair in pairs for piece in align(*pair) if piece.wrong and max(map(len, piece)) <= LONGEST_CONFUSION
    )


def share_out(reference: str, readings: Sequence[str]) -> list[str]:
    """Cut a page's text where the fewest edits put the ends of the lines that were read. Nothing is left over."""
    places = []  # in the reference, of each character read
    for edit in Levenshtein.opcodes(reference, " ".join(readings)):
        places += [min(edit.src_start + step, edit.src_end) for step in range(edit.dest_end - edit.dest_start)]
    cuts = [places[end - 1] for end in accumulate(len(reading) + 1 for reading in readings[:-1])]
    return [reference[start:stop].strip() for start, stop in pairwise([0, *cuts, len(reference)])]
