"""Pages whose lines and regions are known."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recognizer.layout.geometry import Points, Region
from synthgen.common.types import GreyImage

# Region types are free text. These cover PAGE's own, SegmOnto's and the usual ones of Transkribus; the first counts.
REGION_NAMES: dict[Region, str] = {
    "margin": r"margin|gloss|(foot|end)note",
    "other": r"number|stamp|seal|header|footer|running|quire|catch|signature-mark|digitization|^other$",
    "table": r"tab(le|ular)|cell|^col[_ -]?\d",
    "main": r"main|paragraph|heading|title|body",
}


@dataclass(frozen=True, eq=False)
class TrueLine:
    text: str
    polygon: Points
    baseline: Points  # in the direction of the writing
    block: int = 0
    region: Region | None = None  # None where the file does not say
    row: int | None = None
    column: int | None = None
    opens_row: bool = False  # marked as the first line of an entry, in a table without numbered rows


@dataclass(frozen=True, eq=False)
class Zone:
    """The outline of a region."""

    region: Region | None
    polygon: Points
    has_lines: bool


@dataclass(frozen=True, eq=False)
class TruePage:
    name: str
    pixels: Callable[[], GreyImage]
    lines: Sequence[TrueLine]  # in reading order
    zones: Sequence[Zone] = ()
    digest: str = ""  # changes with the pixels, the lines or the regions


def region_named(name: str) -> Region | None:
    return next((region for region, pattern in REGION_NAMES.items() if re.search(pattern, name.lower())), None)
