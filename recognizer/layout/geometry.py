"""What the line finder returns."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # (count, 2): x, y in pixels
Region = Literal["main", "margin", "table", "other"]  # other: page numbers, stamps and printed heads
REGIONS: tuple[Region, ...] = get_args(Region)
# Region types are free text. These cover PAGE's own, SegmOnto's and the usual ones of Transkribus; the first counts.
REGION_NAMES: dict[Region, str] = {
    "margin": r"margin|gloss|(foot|end)note",
    "other": r"number|stamp|seal|header|footer|running|quire|catch|signature-mark|digitization|^other$",
    "table": r"tab(le|ular)|cell|^col[_ -]?\d",
    "main": r"main|paragraph|heading|title|body",
}


@dataclass(frozen=True, eq=False)
class Line:
    """In the pixels of the image given. The baseline runs towards the writing's right, however the page lies."""

    polygon: Points
    baseline: Points
    block: int = 0  # the column, heading, note or whole table that holds it, counted in reading order
    region: Region = "main"
    row: int | None = None  # in a table, counted from 0 within the block. A cell may have several lines
    column: int | None = None


@dataclass(frozen=True)
class FoundLines:
    lines: list[Line]  # in reading order
    sideways: bool
    is_page: bool  # False for a picture of one line or word, which is best read as it is
    has_unread_ink: bool = False  # there is ink, but no line
    is_faint: bool = False  # so faint that it may be the writing on the back of the sheet
    sideways_blocks: tuple[int, ...] = ()  # notes across the page's direction, taken to run upward


def along(path: Points, count: int) -> Points:
    """Return evenly spaced points from one end of a path to the other."""
    distances = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    stops = np.linspace(0, distances[-1], count)
    return np.column_stack([np.interp(stops, distances, path[:, axis]) for axis in (0, 1)])


def region_named(name: str) -> Region | None:
    return next((region for region, pattern in REGION_NAMES.items() if re.search(pattern, name.lower())), None)
