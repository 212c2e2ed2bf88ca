"""What goes into a model and what comes out: a scan cut into lines, and the text of those lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recognizer.decoding import Hypothesis
from recognizer.layout.geometry import Line
from synthgen.common.types import GreyImage

Corners = tuple[tuple[int, int], ...]  # x, y in the pixels of the scan


@dataclass(frozen=True, eq=False)
class SegmentedScan:
    """The pictures that a model reads from one scan. Where the scan is read whole, its one place is None."""

    size: tuple[int, int]  # width, height
    images: Sequence[GreyImage]
    places: Sequence[Line | None]
    number: int = 1  # of the page in its file


@dataclass(frozen=True)
class TextLine(Hypothesis):
    """A line with its place on the page. A scan that was read whole gives no place."""

    polygon: Corners = ()
    baseline: Corners = ()
    block: int = 0  # the column or heading that holds it, counted in reading order
    is_given: bool = False  # its text came with its outline, and was not read

    @classmethod
    def at(cls, place: Line, reading: Hypothesis) -> "TextLine":
        polygon, baseline = (
            tuple(map(tuple, points.round().astype(int).tolist())) for points in (place.polygon, place.baseline)
        )
        return cls(reading.text, reading.confidence, reading.words, polygon, baseline, place.block)


class _Text:
    lines: tuple[TextLine, ...]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def confidence(self) -> float:
        """From 0 to 1: the mean over the lines, by their length."""
        lengths = [max(len(line.text), 1) for line in self.lines]
        return float(np.dot([line.confidence for line in self.lines], lengths) / sum(lengths)) if lengths else 1.0


@dataclass(frozen=True)
class PageReading(_Text):
    number: int
    size: tuple[int, int]  # width, height
    lines: tuple[TextLine, ...]

    def without_empty_lines(self) -> "PageReading":
        """Drop the marks that the line finder took for writing, and in which the model reads nothing."""
        return replace(self, lines=tuple(line for line in self.lines if line.text or not line.polygon))


@dataclass(frozen=True)
class Reading(_Text):
    """The text of one file or picture. Only TIFF and PDF files have more than one page."""

    pages: tuple[PageReading, ...]

    @property
    def lines(self) -> tuple[TextLine, ...]:  # type: ignore[override]
        return tuple(line for page in self.pages for line in page.lines)
