"""What goes into a model and what comes out: a scan cut into lines, and the text of those lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import LogProbs
from recognizer.layout.geometry import Line, Region
from synthgen.common.types import GreyImage

Corners = tuple[tuple[int, int], ...]  # x, y in the pixels of the scan


@dataclass(frozen=True, eq=False)
class SegmentedScan:
    """The pictures that a model reads from one scan. Where the scan is read whole, its one place is None."""

    size: tuple[int, int]  # width, height
    images: Sequence[GreyImage]
    places: Sequence[Line | None]
    number: int = 1  # of the page in its file
    has_unread_ink: bool = False  # the page has ink, but no line was found


@dataclass(frozen=True)
class TextLine(Hypothesis):
    """A line with its place on the page. A scan that was read whole gives no place."""

    polygon: Corners = ()
    baseline: Corners = ()
    block: int = 0  # the column or heading that holds it, counted in reading order
    is_given: bool = False  # its text came with its outline, and was not read
    region: Region = "main"
    row: int | None = None  # in a table, counted from 0 within the block
    column: int | None = None
    frames: LogProbs | None = field(default=None, compare=False, repr=False)  # on request, from a CTC model

    @classmethod
    def at(cls, place: Line, reading: Hypothesis) -> "TextLine":
        polygon, baseline = (
            tuple(map(tuple, points.round().astype(int).tolist())) for points in (place.polygon, place.baseline)
        )
        line = cls(reading.text, reading.confidence, reading.words, polygon, baseline, place.block)
        return replace(line, region=place.region, row=place.row, column=place.column)


class InBlock(Protocol):
    @property
    def block(self) -> int: ...
    @property
    def row(self) -> int | None: ...
    @property
    def column(self) -> int | None: ...


def text_rows(lines: Sequence[InBlock]) -> list[list[list[int]]]:
    """Return the numbers of the lines in each cell of each row of plain text. Outside a table, a row is one line.

    A table's empty cells are kept, up to the last full one in the row, so that each column stays under its heading.
    """
    rows: list[list[list[int]]] = []
    last = None
    for number, line in enumerate(lines):
        row = None if line.row is None else (line.block, line.row)
        if row is None or row != last:
            rows.append([])
        cells, column, last = rows[-1], 0 if row is None else line.column or 0, row
        cells += [[] for _ in range(column + 1 - len(cells))]
        cells[column].append(number)
    return rows


def _mean_confidence(lines: Sequence[TextLine], has_unread_ink: bool) -> float:
    if not lines:
        return 0.0 if has_unread_ink else 1.0
    lengths = [max(len(line.text), 1) for line in lines]
    return float(np.dot([line.confidence for line in lines], lengths) / sum(lengths))


@dataclass(frozen=True)
class PageReading:
    """The lines of one page, in reading order."""

    number: int
    size: tuple[int, int]  # width, height
    lines: tuple[TextLine, ...]
    language: str | None = None  # the code of the language that it was decoded in, if any
    has_unread_ink: bool = False  # the page has ink, but no line was found

    @property
    def text(self) -> str:
        """A line of text for each line of writing. A row of a table is one line, with tabs between its cells."""
        return "\n".join(
            "\t".join(" ".join(filter(None, (self.lines[number].text for number in cell))) for cell in row)
            for row in text_rows(self.lines)
        )

    @property
    def confidence(self) -> float:
        """From 0 to 1: the mean over the lines, by their length."""
        return _mean_confidence(self.lines, self.has_unread_ink)

    def without_empty_lines(self) -> "PageReading":
        """Drop the marks that the line finder took for writing, and in which the model reads nothing."""
        return replace(self, lines=tuple(line for line in self.lines if line.text or not line.polygon))


@dataclass(frozen=True)
class Reading:
    """The text of one file or picture. Only TIFF and PDF files have more than one page."""

    pages: tuple[PageReading, ...]

    @property
    def lines(self) -> tuple[TextLine, ...]:
        return tuple(line for page in self.pages for line in page.lines)

    @property
    def text(self) -> str:
        return "\n".join(page.text for page in self.pages if page.lines)

    @property
    def confidence(self) -> float:
        """From 0 to 1: the mean over the lines, by their length."""
        return _mean_confidence(self.lines, any(page.has_unread_ink for page in self.pages))
