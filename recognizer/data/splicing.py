"""New lines in a real hand, put together from pieces of transcribed ones, so that their text cannot be memorised."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from recognizer.preparation.line import InkImage
from synthgen.settings import Settings

OFF_CENTRE = 3.0  # rows of ink that a cut would cross rather than go through the very middle of a character


class SplicingConfig(Settings):
    share: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Share of the stored lines that are replaced by lines spliced from pieces of them.",
    )
    copied: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Share of the stored lines that are replaced by synthetic text, spliced in the same hand.",
    )
    start: float = Field(default=0.15, ge=0, lt=1, description="Share of the run after which splicing begins.")
    longest_piece: PositiveInt = Field(
        default=7, description="Most characters that are copied in one piece into a spliced line."
    )
    max_lines: PositiveInt = Field(default=2000, description="A run on more stored lines than this does not splice.")

    @property
    def cuts_lines(self) -> bool:
        return bool(self.share or self.copied)


class CutLine(NamedTuple):
    ink: InkImage
    text: str
    edges: Sequence[int]  # from `character_edges`
    group: str = ""  # its writer or page


def joined(pieces: Sequence[InkImage], margin: int) -> InkImage:
    return np.pad(np.hstack(pieces), ((0, 0), (max(margin, 1),) * 2))


def character_edges(line: InkImage, middles: NDArray[np.float64]) -> list[int]:
    """Return the columns at which to cut the line into characters, where there is least ink between their middles."""
    ink = line.sum(axis=0) / 255
    edges = []
    for left, right in pairwise(middles):
        between = np.arange(int(left), min(int(right) + 1, len(ink)))
        prices = ink[between] + OFF_CENTRE * ((2 * between - left - right) / (right - left)) ** 2
        edges.append(int(between[prices.argmin()]))
    inked = np.flatnonzero(ink)
    return [min([int(inked[0]), *edges]), *edges, max([int(inked[-1]) + 1, *edges])]


class Splicer:
    """Copies a few characters, then carries on from another place where the last of them was written.

    So every pair of neighbours is one that the writer has really joined, whatever the language.
    """

    def __init__(self, lines: Sequence[CutLine], config: SplicingConfig) -> None:
        self.config = config
        self._lines = lines
        self._after: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for number, line in enumerate(lines):
            for place, previous in enumerate(" " + line.text[:-1]):
                self._after[previous].append((number, place))

    def splice(self, length: int, margin: int, rng: np.random.Generator) -> tuple[InkImage, str]:
        """Return a line of about `length` characters, with `margin` columns of paper at each end."""
        pieces, spelt = [], " "
        while (len(spelt) <= length or spelt[-1] == " ") and (places := self._after.get(spelt[-1])):
            number, start = places[rng.integers(len(places))]
            line, text, edges, _ = self._lines[number]
            stop = min(start + 1 + int(rng.integers(self.config.longest_piece)), len(text))
            pieces.append(line[:, edges[start] : edges[stop]])
            spelt += text[start:stop]
        return joined(pieces, margin), spelt[1:]
