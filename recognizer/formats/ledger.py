"""The record that `read --out` keeps of its readings, by which a person's corrections are told from them."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import file_digest
from pathlib import Path, PureWindowsPath

from pydantic import PositiveInt, TypeAdapter

from recognizer.formats.image_lookup import absolute
from recognizer.formats.text_files import read_ground_truth
from recognizer.formats.xml.parsing import line_text, parse_xml
from synthgen.common.errors import UserError
from synthgen.labels import clean_label

LEDGER = ".readings.jsonl"
LEAST_CONFIDENCE_UNCHANGED = 0.8  # a less confident line is seldom right, so one that stands was seldom checked
MOST_LAST_LINES_UNCHANGED = 0.1  # share of a page that counts as finished; one line is always allowed


@dataclass(frozen=True)
class Entry:
    """One page's reading as it was written. Paths are relative to the ledger's folder."""

    file: str
    content: str  # the digest of that file
    source: str  # the scan
    source_content: str
    given_content: str  # of the PAGE or ALTO file that gave the lines, if any
    place: str  # of the input, among those that were named with it
    page: PositiveInt
    model: str
    run: str  # the digest of all settings
    confidence: float
    lines: Sequence[tuple[str, float | None]]  # text and confidence; None where a person's text came with the line

    def __post_init__(self) -> None:
        # This file may be replaced or deleted, and the folder may have come from somebody else.
        path = PureWindowsPath(self.file)  # which knows both kinds of slash
        if path.root or Path(self.file).drive or ".." in path.parts or "\0" in self.file + self.source:
            raise ValueError("The reading lies outside the folder")

    def is_corrected(self, lines: Sequence[str]) -> bool:
        """Whether the words have changed. Saving in another encoding or with other line ends corrects nothing."""
        return " ".join(lines).split() != clean_label(" ".join(text for text, _ in self.lines)).split()

    def standing(self, lines: Sequence[str]) -> set[str]:
        """Return those of the written lines that are still there, wherever the lines now break."""
        now = f" {' '.join(lines)} "
        return {label for text, _ in self.lines if f" {(label := clean_label(text))} " in now}

    def unchecked(self, lines: Sequence[str]) -> list[str]:
        """Return the machine's lines that still stand and may not have been checked: doubtful, or not yet reached."""
        return [
            text
            for text, confidence, is_reached in self._unchanged(lines)
            if confidence < LEAST_CONFIDENCE_UNCHANGED or not is_reached
        ]

    def is_finished(self, lines: Sequence[str]) -> bool:
        """Whether the changes go on to about the end of the page."""
        unreached = sum(not is_reached for *_, is_reached in self._unchanged(lines))
        return unreached <= max(MOST_LAST_LINES_UNCHANGED * len(self.lines), 1)

    def _unchanged(self, lines: Sequence[str]) -> list[tuple[str, float, bool]]:
        """Return the machine's lines that stand, their confidence, and whether a later line has been changed."""
        standing = self.standing(lines)
        written = [(clean_label(text), confidence) for text, confidence in self.lines if text]
        last = max((number for number, (text, _) in enumerate(written) if text not in standing), default=-1)
        return [
            (text, confidence, number < last)
            for number, (text, confidence) in enumerate(written)
            if confidence is not None and text in standing
        ]


_ENTRY = TypeAdapter(Entry)


class Ledger:
    """Rows are only ever appended, and the last one about a file counts."""

    def __init__(self, folder: Path) -> None:
        self.folder = absolute(folder)
        self.entries: dict[str, Entry] = {}
        self.settings: dict[str, object] | None = None  # of the last run
        self._replaced: dict[str, list[Entry]] = defaultdict(list)  # by file
        self.sheets: set[str] = set()  # digests of the spreadsheets that were written
        if (folder / LEDGER).exists():
            with (folder / LEDGER).open(encoding="utf-8", errors="replace") as rows:
                for row in rows:
                    self._take(row)

    def _take(self, row: str) -> None:
        try:
            fields = json.loads(row)
        except (ValueError, RecursionError):
            return  # a full disk cut it short, and so its file was never written
        match fields:
            case {"sheet": str(content)}:
                self.sheets.add(content)
            case {"settings": dict(settings)}:
                self.settings = settings
            case _:
                try:
                    entry = _ENTRY.validate_python(fields)
                except ValueError as error:
                    raise UserError(
                        f"{self.folder / LEDGER} is damaged, so readings cannot be told from corrections. "
                        "Copy the pages that you have corrected beside their scans, and read into a new folder."
                    ) from error
                if replaced := self.entries.get(entry.file):
                    self._replaced[entry.file].append(replaced)
                self.entries[entry.file] = entry

    def add(self, entry: Entry) -> None:
        self._append(asdict(entry))

    def add_sheet(self, content: str) -> None:
        self._append({"sheet": content})

    def add_settings(self, settings: Mapping[str, object]) -> None:
        self._append({"settings": settings})

    def _append(self, fields: dict[str, object]) -> None:
        row = json.dumps(fields)
        with (self.folder / LEDGER).open("a", encoding="utf-8") as rows:
            rows.write(f"\n{row}")
        self._take(row)

    def name(self, path: Path) -> str:
        """Relative, so that the folder can move together with the scans. Windows has no such path between drives."""
        path = path.resolve()
        folder = self.folder.resolve()
        return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()

    def scan(self, entry: Entry) -> Path:
        return (self.folder / entry.source).resolve()

    def as_edited(self, entry: Entry, lines: Sequence[str]) -> Entry:
        """Return the entry with the reading that the lines come from: an open editor may save a replaced one again."""
        older = [old for old in self._replaced[entry.file] if old.source_content == entry.source_content]
        basis = max([entry, *older], key=lambda version: sum(map(len, version.standing(lines))))
        return replace(entry, lines=basis.lines, confidence=basis.confidence, model=basis.model)

    def is_untouched(self, entry: Entry) -> bool:
        return content_of(self.folder / entry.file) == entry.content


def content_of(path: Path) -> str:
    """Return a file's digest, or nothing if it cannot be opened."""
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def lines_in(file: Path) -> list[str]:
    """Return the lines that a reading's file holds now."""
    if file.suffix == ".xml":
        lines = list(map(line_text, parse_xml(file, str(file)).iter("TextLine")))
    elif file.suffix == ".jsonl":
        try:
            lines = json.loads(read_ground_truth(file))["text"].splitlines()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(f'{file} is no longer one JSON object with a "text". Mend it or delete it.') from error
    else:
        lines = read_ground_truth(file).splitlines()
    return list(filter(None, map(clean_label, lines)))
