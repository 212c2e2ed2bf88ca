"""The files in a collection's folder: one for each page, in a tree that mirrors the scans.

Only a file that is as it was written, or whose changes have been taken into the store, is ever replaced.
"""

import errno
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from itertools import chain, count, groupby
from pathlib import Path, PurePosixPath

from recognizer.formats.corrections.copies import MARKER, note_machine_lines
from recognizer.formats.corrections.edited_files import format_of, take_edits
from recognizer.formats.corrections.migration import is_inside
from recognizer.formats.writers import OUTPUT_FORMATS, Leaf, pictures, rendered
from recognizer.images.loading import Scan
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import ScanFinder, content_of
from recognizer.transcripts.stored_page import Page, checksum
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write

VERSIONS_KEPT = 2  # of a line on average, at each end of a file's history


class Views:
    def __init__(self, database: Database, new_places: Iterable[str] = (), finder: ScanFinder | None = None) -> None:
        self._database, self._folder, self._new_places = database, database.folder, set(new_places)
        self._finder = finder or ScanFinder(database.folder)
        self._name = format_of(database)
        self.format = OUTPUT_FORMATS[self._name]

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(PurePosixPath(place).with_suffix("").as_posix().casefold() for place in self._new_places)

    @cached_property
    def _taken(self) -> dict[str, tuple[str, str]]:
        """The scan that each name is in use for."""
        return {page.file.casefold(): scan_of(page) for page in self._database.headings() if page.file}

    def named(self, page: Page) -> Page:
        """a.png gets a.txt, or a.png.txt where another input has an equal or earlier right to that name."""
        place = page.scan.place
        stems = [page.stem, place] if self._stems[page.stem.casefold()] <= 1 else [place]
        for stem in chain(stems, (f"{place}-{number}" for number in count(2))):
            name = f"{stem}{'' if self.format.holds_document else page_suffix(page)}{self.format.suffix}"
            user = self._taken.get(name.casefold())
            try:
                is_free = user is None and not self._path(name).exists()
            except OSError as error:
                raise _too_long(page) from error
            if is_free or (self.format.holds_document and user == scan_of(page)):
                break
        self._taken[name.casefold()] = scan_of(page)
        return replace(page, file=name, file_content="", file_revision=-1, picture="")

    def withdraw(self, page: Page) -> Page:
        """Delete the page's file, and return the page without one."""
        if page.file and content_of(self._path(page.file)) == page.file_content:
            self._path(page.file).unlink(missing_ok=True)
        if page.picture:
            self._path(page.picture).unlink(missing_ok=True)
        folder = self._path(page.file).parent
        if page.file and folder != self._folder and [path.name for path in folder.glob("*")] in ([], [MARKER]):
            shutil.rmtree(folder, ignore_errors=True)
        self._taken.pop(page.file.casefold(), None)
        earlier = page.file or page.file_before
        return replace(page, file="", file_before=earlier, picture="", file_content="", file_revision=-1)

    def write(self, page: Page) -> None:
        """Bring one page's file up to date. A file of several pages waits for `refresh`."""
        if not self.format.holds_document and not self._database.in_memory:
            self._write([page.id])

    def refresh(self) -> list[str]:
        """Write every file that is missing or behind the store, and return what went wrong."""
        faults = []
        key = scan_of if self.format.holds_document else lambda page: page.id
        for _, group in groupby(self._database.headings(), key):
            pages = list(group)
            if any(page.file_revision != page.revision or not self._path(page.file).is_file() for page in pages):
                try:
                    self._write([page.id for page in pages])
                except UserError as error:
                    faults.append(str(error))
        return faults

    def _write(self, ids: Sequence[int]) -> None:
        database = self._database
        with database.writing():
            take_edits(database, database.headings(f"id = {ids[0]:d}")[0])
            pages = [database.page(page_id) for page_id in ids]
            if self._is_foreign(pages[0]) and self.format.is_editable:
                return  # what is wrong with it has been said
            if self._is_foreign(pages[0]) or len({page.file for page in pages}) > 1 or not pages[0].file:
                pages = [self.withdraw(page) for page in pages]
                pages = [self.named(page) for page in pages]
                for page in pages:
                    database.save_heading(page)
        with database.writing():
            pages = [database.page(page_id) for page_id in ids]
            if self._is_foreign(pages[0]):
                return
            try:
                leaves = [self._leaf(page) for page in pages]
                content = rendered(self._name, leaves)
                _write_file(self._path(pages[0].file), content)
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG:
                    raise _too_long(pages[0]) from error
                if not isinstance(error, PermissionError):
                    raise
                raise UserError(
                    f"{self._path(pages[0].file)} cannot be replaced. Close it in any other program."
                ) from error
            for leaf in leaves:
                self._note_written(leaf.page, sha256(content).hexdigest())

    def _note_written(self, page: Page, digest: str) -> None:
        if self._name == "text":
            noted = page.shown if page.file_content else ()
            new = [line.text for line in page.written_lines if not line.is_done and checksum(line.text) not in noted]
            note_machine_lines(self._path(page.file).parent, new)
        if page.checksums != page.shown:
            # Each keystroke makes a version. An editor is likeliest to hold one of the first or of the last.
            before, room = tuple(dict.fromkeys([*page.shown_before, *page.shown])), VERSIONS_KEPT * len(page.lines)
            kept = before if len(before) <= 2 * room else before[:room] + before[-room:]
            page = replace(page, shown=page.checksums, shown_before=tuple(dict.fromkeys([*kept, *page.shown])))
        self._database.save_heading(replace(page, file_content=digest, file_revision=page.revision))

    def _is_foreign(self, page: Page) -> bool:
        """Whether the file holds changes that the store does not."""
        return bool(page.file) and content_of(self._path(page.file)) not in ("", page.file_content)

    def _leaf(self, page: Page) -> Leaf:
        if self._name in ("text", "jsonl"):
            return Leaf(page, page.scan.absolute)
        scan = self._finder.find(page.scan)
        page = sized(page, scan)
        if not needs_picture(page, scan, self._name):
            return Leaf(page, Path(str(scan.source)).name, scan)
        if not page.picture:
            stem = page.file.removesuffix(self.format.suffix) + page_suffix(page) * self.format.holds_document
            names = (f"{stem}{'.upright' * tries}{pictures.copy_suffix(scan)}" for tries in count())
            page = replace(page, picture=next(name for name in names if not self._path(name).exists()))
        if not self._path(page.picture).exists():
            _write_file(self._path(page.picture), pictures.encoded(scan, pictures.copy_suffix(scan)))
        return Leaf(page, PurePosixPath(page.picture).name, scan)

    def _path(self, name: str) -> Path:
        if not is_inside(name):
            raise UserError(f"The store in {self._folder} names a file outside it. Restore it from a backup.")
        return self._folder / name


def scan_of(page: Page) -> tuple[str, str]:
    """Return what the pages of one PDF or TIFF file have in common."""
    return page.scan.place, page.scan.content


def page_suffix(page: Page) -> str:
    return f".p{page.scan.number:04}" if page.scan.pages > 1 else ""


def sized(page: Page, scan: Scan) -> Page:
    """Release 0.1 did not note the size of a page that it wrote as plain text."""
    return page if page.size[0] else replace(page, size=scan.load().shape[::-1])


def needs_picture(page: Page, scan: Scan, format: str) -> bool:
    """Whether coordinates in this format would describe other pixels than the scan's file holds."""
    if not OUTPUT_FORMATS[format].names_image:
        return False
    from recognizer.formats.writers.filling import can_fill  # the XML parsers, which plain text does without

    return not (pictures.is_own_picture(scan, page) or (can_fill(page, format) and bool(page.given_content)))


def _too_long(page: Page) -> UserError:
    return UserError(f"The name of {page.name} is too long to add to. Shorten it.")


def _write_file(path: Path, content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
