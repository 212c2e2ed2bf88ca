"""Opening a collection, also one that release 0.1 kept as a ledger of JSON lines beside its files."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import PositiveInt, TypeAdapter

from recognizer.formats.text_files import read_ground_truth
from recognizer.results import Corners
from recognizer.transcripts.database import DATABASE, Database
from recognizer.transcripts.identity import content_of
from recognizer.transcripts.stored_page import GivenXml, Page, PageLine, ScanLink, checksum
from synthgen.common.errors import UserError
from synthgen.labels import clean_label

LEDGER = ".readings.jsonl"
MARKS = (DATABASE, LEDGER)
MODELS = "models"  # the folder in a collection for what `review` has taught


@dataclass(frozen=True)
class _LedgerEntry:
    """One page's reading as it was written. Paths are relative to the ledger's folder."""

    file: str
    content: str  # the digest of that file
    source: str  # the scan
    source_content: str
    given_content: str  # of the PAGE or ALTO file that gave the lines, if any
    place: str
    page: PositiveInt
    model: str
    lines: Sequence[tuple[str, float | None]]  # text and confidence; None where a person's text came with the line

    def __post_init__(self) -> None:
        if not is_inside(self.file) or "\0" in self.source:
            raise ValueError("The reading lies outside the folder")


def is_inside(name: str) -> bool:
    """Files are replaced and deleted by such names, and the folder may have come from somebody else."""
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return not (path.root or Path(name).drive or ".." in path.parts or "\0" in name)


def is_collection(folder: Path) -> bool:
    return any((folder / mark).is_file() for mark in MARKS)


def open_collection(folder: Path, read_only: bool = False, create: bool = False) -> Database:
    """Open the store of a `read --out` folder. `read_only` gives a copy in memory, and leaves the folder as it is."""
    if not create and not is_collection(folder):
        raise UserError(f"{folder} is not a collection. Make one with: recognizer read SCANS --out {folder}")
    database = Database(folder, in_memory=read_only or not os.access(folder, os.W_OK))
    if not database.version:
        with database.writing():
            if not database.version:  # another process may have been first
                database.create()
                _migrate(database)
    if (folder / LEDGER).exists() and not database.in_memory:
        # Were the store lost, this would pass every later reading off as a correction.
        with suppress(FileNotFoundError):
            (folder / LEDGER).replace(folder / f"{LEDGER}.migrated")
    return database


def _migrate(database: Database) -> None:
    if not (ledger := database.folder / LEDGER).exists():
        return
    versions: dict[str, list[_LedgerEntry]] = defaultdict(list)
    settings: dict[str, Any] = {}
    sheets, entries = [], TypeAdapter(_LedgerEntry)
    for row in ledger.read_text("utf-8", errors="replace").split("\n"):
        try:
            fields = json.loads(row)
        except (ValueError, RecursionError):
            continue  # a full disk cut it short, and so its file was never written
        match fields:
            case {"sheet": str(content)}:
                sheets.append(content)
            case {"settings": dict(settings)}:
                pass
            case _:
                try:
                    entry = entries.validate_python(fields)
                except ValueError as error:
                    raise UserError(
                        f"{ledger} is damaged, so readings cannot be told from corrections. "
                        "Copy the pages that you have corrected beside their scans, and read into a new folder."
                    ) from error
                versions[entry.file].append(entry)
    kept = [history for name, history in versions.items() if (database.folder / name).exists()]
    if all(history[-1].model.startswith("shipped ") for history in kept):
        settings.pop("model", None)  # the default model takes the place of the one that was the default then
    database.set_note("format", settings.pop("format", "text"))
    database.set_note("settings", settings)
    database.set_note("sheets", sheets)
    for history in kept:
        page = database.save(_page(database.folder, history, database.note("format")))
        database.save_heading(replace(page, file_revision=page.revision))


def _page(folder: Path, history: Sequence[_LedgerEntry], format: str) -> Page:
    """Return the page as it was written. What has since been changed in its file is taken in like any other edit."""
    entry, file = history[-1], folder / history[-1].file
    is_paged = file.stem.endswith(f".p{entry.page:04}")
    scan = (folder / entry.source).resolve()
    link = ScanLink(entry.place, entry.page, 2 if is_paged else 1, entry.source, str(scan), entry.source_content)
    if content_of(scan) == entry.source_content:
        link = replace(link, length=scan.stat().st_size)
    lines = [
        PageLine(f"l{number}", clean_label(text), "checked" if confidence is None else "read", confidence or 0.0)
        for number, (text, confidence) in enumerate(entry.lines, 1)
    ]
    page = Page(link, lines=tuple(lines), model=entry.model, given_content=entry.given_content)
    earlier = {clean_label(text) for old in history[:-1] for text, _ in old.lines}
    page = replace(
        page,
        file=entry.file,
        file_content=entry.content,
        shown=page.checksums,
        shown_before=tuple(map(checksum, earlier)),
        given_texts=tuple(checksum(line.text) for line in lines if line.is_done),
    )
    with suppress(UserError, ValueError, LookupError, TypeError):  # such a file is named when its edits are taken
        if format == "jsonl":
            return _with_json_places(page, file)
        if format in ("page", "alto"):
            return _with_xml_places(page, file, format, scan, earlier)
    return page


def _with_json_places(page: Page, file: Path) -> Page:
    places = json.loads(read_ground_truth(file))["lines"]
    lines = [
        replace(line, block=int(place["block"]), polygon=_points(place["polygon"]), baseline=_points(place["baseline"]))
        for line, place in zip(page.lines, places, strict=True)
    ]
    return replace(page, lines=tuple(lines), size=tuple(map(int, places[0]["page_size"])))  # type: ignore[arg-type]


def _points(pairs: Sequence[Sequence[float]]) -> Corners:
    return tuple((int(x), int(y)) for x, y in pairs)


def _with_xml_places(page: Page, file: Path, format: str, scan: Path, earlier: set[str]) -> Page:
    from recognizer.formats.xml.given import GivenLines, given_outlines, page_line

    if page.given_content:  # its coordinates may be at another scale
        found = GivenLines(file, format, scan, 0, 0, 0).page(page.scan)
    else:
        parsed = given_outlines(file, str(file))
        size = int(parsed.size[0]), int(parsed.size[1])  # type: ignore[index]
        given = GivenXml(format, file.read_bytes())
        lines = (page_line(line, given.to_xml, size) for line in sorted(parsed.lines, key=lambda line: line.order))
        found = Page(page.scan, size, tuple(lines), given=given)
    written = {line.text: line for line in page.lines}
    lines = (
        replace(line, state=own.state, confidence=own.confidence)
        if (own := written.get(line.text))
        else replace(line, state="read")
        if line.text in earlier
        else line.typed(line.text)
        for line in found.lines
    )
    page = replace(page, size=found.size, lines=tuple(lines), given=found.given)
    picture = Path(page.file).with_suffix(".png").as_posix() if page.scan.pages > 1 or scan.suffix == ".pdf" else ""
    is_edited = [line.text for line in page.written_lines] != [text for text in written if text]
    is_edited = is_edited and content_of(file) != page.file_content
    return replace(page, picture=picture, is_file_edited=is_edited, file_content=content_of(file), shown=page.checksums)
