"""Writing a collection, with its corrections, in any format: to a folder, a ZIP file or one document."""

import json
import logging
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import count, groupby
from pathlib import Path, PurePosixPath

from recognizer.collection.view_files import needs_picture, page_suffix, scan_of, sized
from recognizer.formats.corrections.copies import MARKER, marker_entries
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import is_inside, open_collection
from recognizer.formats.writers import OUTPUT_FORMATS, Leaf, markup, pictures, rendered
from recognizer.transcripts.database import Database, printable
from recognizer.transcripts.identity import ScanFinder, content_of
from recognizer.transcripts.stored_page import Page
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, is_clutter

log = logging.getLogger(__name__)

MANIFEST = ".exported.jsonl"  # the name and digest of each file that an export has written
ZIP_COMMENT = b"recognizer export"
FOR_EDITORS = ("page", "alto")  # which come with their images

File = tuple[str, bytes]


def export_collection(folder: Path, format: str, out: Path, only_checked: bool = False) -> list[str]:
    """Write a collection in any format, with its corrections.

    Args:
        folder: A folder written by `recognizer read --out`.
        format: text, jsonl, page, alto, pdf, hocr or tei.
        out: A folder or a .zip file. PDF and TEI can also go into one .pdf or .xml file.
        only_checked: Leave out the pages that have a line which nobody has checked.

    Returns:
        What was wrong with each page that had to be left out.

    Example:
        export_collection(Path("texts"), "pdf", Path("searchable"))
    """
    if format not in OUTPUT_FORMATS:
        raise UserError(f"There is no format called {format!r}. Choose one of {', '.join(OUTPUT_FORMATS)}.")
    if out.resolve().is_relative_to(folder.resolve()) and out.suffix.lower() != ".zip":
        raise UserError(f"{out} lies in the collection. Give --out a place outside it.")
    with open_collection(folder) as database:
        faults = take_edits(database)
        pages = database.headings("done = lines AND lines" if only_checked else "1")
        if not pages:
            raise UserError(f"{folder} has no {'fully checked ' * only_checked}pages to export.")
        _Exporter(database, format, faults.append).write(pages, out)
    return faults


class _Exporter:
    def __init__(self, database: Database, format: str, fail: Callable[[str], None]) -> None:
        self._database, self._name, self._fail = database, format, fail
        self._format, self._finder = OUTPUT_FORMATS[format], ScanFinder(database.folder)

    def write(self, pages: Sequence[Page], out: Path) -> None:
        suffix = "" if out.is_dir() else out.suffix.lower()
        if suffix == ".zip":
            _write_zip(out, self._files(pages, is_flat=self._name in FOR_EDITORS))
        elif suffix and self._format.holds_document and self._format.suffix.endswith(suffix):
            if out.exists():
                raise UserError(f"{out} exists, and is left as it is. Delete it, or give --out another name.")
            leaves = [leaf for page in pages for leaf, _ in self._leaf(page, page.stem, False)]
            if leaves:
                with atomic_write(out) as temporary:
                    temporary.write_bytes(rendered(self._name, leaves))
        else:
            _write_folder(out, self._files(pages, is_flat=False), self._fail)

    def _files(self, pages: Sequence[Page], is_flat: bool) -> Iterator[File]:
        """A flat export has all images side by side, and their XML in page/ or alto/, as Transkribus has them."""
        is_document = self._format.holds_document
        scans = [list(group) for _, group in groupby(pages, scan_of)]
        markers: dict[PurePosixPath, str] = {}
        for stem, of_scan in zip(_stems(scans, is_flat), progress(scans, "Exporting", leave=False), strict=True):
            for group in [of_scan] if is_document else [[page] for page in of_scan]:
                leaves = []
                for page in group:
                    for leaf, images in self._leaf(page, stem, True):
                        leaves.append(leaf)
                        yield from images
                if not leaves:
                    continue
                name = f"{self._name}/" * is_flat + stem + page_suffix(group[0]) * (not is_document)
                try:
                    yield name + self._format.suffix, rendered(self._name, leaves)
                except UserError as error:
                    self._fail(str(error))
                if self._name == "text":
                    marker = PurePosixPath(name).with_name(MARKER)
                    unchecked = (line.text for line in leaves[0].page.written_lines if not line.is_done)
                    markers[marker] = markers.get(marker, "") + marker_entries(unchecked)
        yield from ((str(name), entries.encode()) for name, entries in markers.items() if entries)

    def _leaf(self, heading: Page, stem: str, with_images: bool) -> list[tuple[Leaf, list[File]]]:
        """Return the page with the images that go beside it, or nothing if its scan is lost."""
        page = self._database.page(heading.id)
        if self._name in ("text", "jsonl"):
            return [(Leaf(page, page.scan.absolute), [])]
        try:
            scan = self._finder.find(page.scan)
            page, file = sized(page, scan), Path(str(scan.source))
            if with_images and needs_picture(page, scan, self._name):
                suffix = pictures.copy_suffix(scan)
                image = stem + page_suffix(page) + suffix, pictures.encoded(scan, suffix)
            elif with_images and self._name in FOR_EDITORS:
                image = stem + file.suffix, file.read_bytes()
            else:
                return [(Leaf(page, file.name, scan), [])]
        except UserError as error:
            self._fail(f"{page.name} is left out. {error}")
            return []
        return [(Leaf(page, PurePosixPath(image[0]).name, scan), [image])]


def _stems(scans: Sequence[Sequence[Page]], is_flat: bool) -> Iterator[str]:
    """Yield a name of its own for each scan's files. Editors know an image by its name without its folder."""
    firsts = [pages[0] for pages in scans]
    uses, taken = Counter(page.stem.casefold() for page in firsts), set()
    for page in firsts:
        stem = _portable(page.stem if uses[page.stem.casefold()] == 1 else page.scan.place)
        stem = stem.replace("/", "_") if is_flat or not is_inside(stem) else stem
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        taken.add((name := next(name for name in names if name.casefold() not in taken)).casefold())
        yield name


def _portable(name: str) -> str:
    """Spell a byte that is not UTF-8 as _e9. A backslash would stand for a folder in a ZIP file, and on Windows."""
    return markup.legal(printable(name.replace("\\", "_")).replace("\\udc", "_"))


def _write_zip(out: Path, files: Iterator[File]) -> None:
    if out.exists():
        comment = b""
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(out) as old:
            comment = old.comment
        if comment != ZIP_COMMENT:
            raise UserError(f"{out} is not an earlier export, and is left as it is. Give --out another name.")
    with atomic_write(out) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.comment = ZIP_COMMENT
        for name, content in files:
            is_packed = name.lower().endswith((".jpg", ".jpeg", ".png", ".pdf"))
            archive.writestr(name, content, zipfile.ZIP_STORED if is_packed else zipfile.ZIP_DEFLATED)
        if not archive.namelist():
            raise UserError(
                f"{out} is not written, since no page's scan was found. Read the scans again where they are."
            )


def _write_folder(out: Path, files: Iterator[File], fail: Callable[[str], None]) -> None:
    """An earlier export is brought up to date, but for the files that somebody has changed since."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out a new or empty folder, or a name that ends in .zip.")
    manifest = out / MANIFEST
    if not manifest.exists() and (other := next((path for path in out.glob("*") if not is_clutter(path.name)), None)):
        raise UserError(
            f"{out} holds other files, such as {other.name}, and is left as it is. Give --out a new or empty folder."
        )
    out.mkdir(parents=True, exist_ok=True)
    with manifest.open("a+", encoding="utf-8") as rows:
        rows.seek(0)
        written = set(rows.read().split("\n"))
        for name, content in files:
            present, digest = content_of(out / name), sha256(content).hexdigest()
            if present not in ("", digest) and json.dumps([name, present]) not in written:
                fail(f"{out / name} has been changed since it was exported, and is left as it is.")
            elif present != digest:
                print(f"\n{json.dumps([name, digest])}", end="", file=rows, flush=True)
                with atomic_write(out / name) as temporary:
                    temporary.write_bytes(content)
