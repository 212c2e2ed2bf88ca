"""A collection as ground truth: only what a person has typed or checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import MODELS, is_collection, open_collection
from recognizer.formats.image_lookup import absolute
from recognizer.formats.text_files import MAX_LINE_CHARACTERS
from recognizer.images.loading import Scan
from recognizer.layout.cutting import cut
from recognizer.records import Record
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import ScanFinder, known_paths
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.errors import UserError
from synthgen.common.files import digest, find_files
from synthgen.common.types import GreyImage

Skip = Callable[[str, object], None]

PAGES_KEPT = 64  # in memory, as cut lines
UNCORRECTED = "machine readings that have not been corrected"
UNCHECKED_LINES = "machine-read lines that nobody has checked; check them in `recognizer review`"


@dataclass(frozen=True, eq=False)
class _CheckedScan:
    scan: Scan
    lines: tuple[PageLine, ...]
    digest: str

    def cut(self) -> GreyImage:
        return self.scan.load()


@lru_cache(PAGES_KEPT)
def _cuts(page: _CheckedScan) -> list[GreyImage]:
    image = page.cut()
    return [cut(image, np.array(line.polygon, float), np.array(line.baseline, float)) for line in page.lines]


@dataclass(frozen=True)
class _CheckedCut:
    page: _CheckedScan
    index: int

    def cut(self) -> GreyImage:
        return _cuts(self.page)[self.index].copy()

    @property
    def digest(self) -> str:
        return digest(self.page.digest, self.page.lines[self.index].polygon)


def collection_of(path: Path) -> Path | None:
    """Return the `read --out` folder that is or holds `path`."""
    path = absolute(path)
    return next((folder for folder in (path, *path.parents) if is_collection(folder)), None)


def own_files(folder: Path) -> set[Path]:
    """Return the files that the collection has written, none of which is ground truth by itself."""
    with open_collection(folder, read_only=True) as database:
        take_edits(database)
        names = {name for page in database.headings() for name in (page.file, page.picture) if name}
    taught = find_files([folder / MODELS], [""]) if (folder / MODELS).is_dir() else []
    return {*(folder / name for name in names), *folder.glob("readings*.csv"), *taught}


def scans(folder: Path) -> set[Path]:
    with open_collection(folder, read_only=True) as database:
        return {path for page in database.headings() for path in known_paths(page.scan, folder)}


def read(
    path: Path, skip: Skip, for_scoring: bool = False, split_of: Callable[[Path], str | None] = lambda file: None
) -> list[Record]:
    """Return the checked lines of a collection, or of the folder or file in it that `path` names."""
    records = []
    for folder, scan, page in _corrected_pages(path, skip):
        records += [
            replace(record, split=split_of(folder / page.file))
            for record in page_records(page, scan, skip, for_scoring)
        ]
    return records


def checked_pages(path: Path, skip: Skip) -> list[tuple[Scan, Page]]:
    """Return the pages that are ground truth for the layout: a person has mended their lines, or checked them all."""
    pages = []
    for _, scan, page in _corrected_pages(path, skip):
        if not (page.is_mended or all(line.is_done for line in page.lines)):
            skip("pages with lines that nobody has checked", page.name)
        elif not all(line.polygon for line in page.lines):
            skip("pages with text that has no place on the scan; draw its lines in `recognizer review`", page.name)
        else:
            pages.append((scan, page))
    return pages


def page_records(page: Page, scan: Scan, skip: Skip, for_scoring: bool = False) -> list[Record]:
    """Return a record for each checked line. Text that has no place goes in one record of the whole page."""
    name = PurePosixPath(page.file or page.stem).as_posix().removesuffix(PurePosixPath(page.file).suffix)
    checked = [line for line in page.written_lines if line.is_done]
    placed = tuple(line for line in checked if line.polygon and len(line.text) <= MAX_LINE_CHARACTERS)
    image = _CheckedScan(scan, placed, page.scan.pixels or f"{page.scan.content}/{page.scan.number}")
    whole = image if scan.is_pdf or scan.count > 1 else Path(str(scan.source))
    for line in page.written_lines:
        if not line.is_done:
            skip(UNCHECKED_LINES, f"{name}/{line.id}")
    if page.is_line and len(page.lines) == len(checked) == 1 and len(checked[0].text) <= MAX_LINE_CHARACTERS:
        return [Record(name, checked[0].text, whole)]
    records = [
        Record(f"{name}/{line.id}", line.text, _CheckedCut(image, n), page=name) for n, line in enumerate(placed)
    ]
    if len(placed) == len(checked):
        return records
    text = "\n".join(line.text for line in page.written_lines)
    if len(checked) == len(page.written_lines):
        return [Record(name, text, whole, page=name, is_page=True)]
    if for_scoring:
        skip("typed text that has no place on its page; give it one in `recognizer review`", name)
        return records
    others = [line.text for line in page.written_lines if line in placed or not line.is_done]
    return [*records, Record(name, text, whole, page=name, is_page=True, unchecked=others)]


def _corrected_pages(path: Path, skip: Skip) -> Iterator[tuple[Path, Scan, Page]]:
    folder = collection_of(path)
    assert folder is not None
    with open_collection(folder, read_only=True) as database:
        for fault in take_edits(database):
            skip("unreadable transcriptions", fault)
        for scan, page in with_scans(database, skip, absolute(path)):
            yield folder, scan, page


def with_scans(database: Database, skip: Skip, within: Path | None = None) -> Iterator[tuple[Scan, Page]]:
    """Yield the pages that somebody has worked on."""
    finder, begun = ScanFinder(database.folder), {page.id for page in database.headings("begun")}
    for page in database.headings():
        if within and not (database.folder / page.file).is_relative_to(within):
            continue
        if page.id not in begun:
            skip(UNCORRECTED, page.file)
            continue
        try:
            yield finder.find(page.scan), database.page(page.id)
        except UserError:
            skip("corrections whose scan has moved or changed; read the scans into this folder again", page.name)
