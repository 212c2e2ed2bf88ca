"""Pages whose lines and regions are known."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from recognizer.formats.choices import current_choices
from recognizer.formats.corrections import checked_lines
from recognizer.formats.detection import read_pages
from recognizer.formats.file_set import report_skipped
from recognizer.formats.xml.ground_truth import AnnotatedPage
from recognizer.images.loading import Scan
from recognizer.layout.geometry import Points, Region, region_named
from recognizer.transcripts.stored_page import Page
from synthgen.common.errors import UserError
from synthgen.common.files import digest, user_path
from synthgen.common.types import GreyImage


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
    is_checked: bool = True  # whether its text is a person's


@dataclass(frozen=True, eq=False)
class RegionOutline:
    region: Region | None
    polygon: Points
    has_lines: bool


@dataclass(frozen=True, eq=False)
class TruePage:
    name: str
    pixels: Callable[[], GreyImage]
    lines: Sequence[TrueLine]  # in reading order
    zones: Sequence[RegionOutline] = ()
    split: str | None = None
    image_digest: str = field(default="", repr=False)

    def cut(self) -> GreyImage:
        return self.pixels()

    @property
    def digest(self) -> str:
        lines = [(np.round(line.baseline).tolist(), line.region, line.row, line.opens_row) for line in self.lines]
        return digest(self.image_digest, lines, [(zone.region, zone.polygon.tolist()) for zone in self.zones])


def true_pages(path: str | Path) -> list[TruePage]:
    """Read PAGE or ALTO files, or the pages of a collection that a person has checked or mended."""
    if not checked_lines.collection_of(user_path(path)):
        return _checked_by_people(path, [_from_xml(page) for page in read_pages(path)])
    skipped: dict[str, list[str]] = defaultdict(list)
    pages = checked_lines.checked_pages(user_path(path), lambda reason, name: skipped[reason].append(str(name)))
    report_skipped(path, skipped)
    if not (pages := [(scan, page) for scan, page in pages if page.lines]):
        raise UserError(f"{path} has no page whose lines a person has checked. Check some in `recognizer review`.")
    return [_from_collection(scan, page) for scan, page in pages]


def _checked_by_people(path: str | Path, pages: list[TruePage]) -> list[TruePage]:
    """Where all the text is a machine's, the lines are too."""
    unchecked = [page for page in pages if not any(line.is_checked for line in page.lines)]
    if len(unchecked) == len(pages):
        raise UserError(f"{path} holds only a machine's readings. Correct some, or pass --accept-machine-text.")
    if unchecked:
        report_skipped(path, {"pages that only a machine has read": [page.name for page in unchecked]})
    return [page for page in pages if page not in unchecked]


def _from_xml(annotated: AnnotatedPage) -> TruePage:
    page, choices = annotated.page, current_choices()
    lines = [
        TrueLine(
            line.text if choices.keep_struck_text else line.unstruck,
            np.asarray(line.polygon),
            line.foot,
            line.block,
            region_named(line.region),
            line.row,
            line.column,
            opens_row=bool(re.fullmatch(r"first.?line", line.kind.lower())),
            is_checked=not line.is_machine or choices.accept_machine_text,
        )
        for line in page.lines
    ]
    zones = [RegionOutline(region_named(zone.kind), zone.polygon, zone.lines > 0) for zone in page.zones]
    return TruePage(annotated.name, page.pixels, lines, zones, annotated.split, digest(page.image.read_bytes()))


def _from_collection(scan: Scan, page: Page) -> TruePage:
    lines = [
        TrueLine(
            line.text,
            np.array(line.polygon, float),
            np.array(line.baseline, float),
            line.block,
            line.region,
            line.row,
            line.column,
            is_checked=line.is_done,
        )
        for line in page.lines
    ]
    return TruePage(page.name, scan.load, lines, image_digest=f"{page.scan.content}/{page.scan.number}")
