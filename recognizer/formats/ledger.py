"""The record that `read --out` keeps of its readings, by which a person's corrections are told from them."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import file_digest
from pathlib import Path

from recognizer.formats.xml import line_text, parse_xml
from synthgen.errors import UserError
from synthgen.files import read_text
from synthgen.labels import clean_label

LEDGER = ".readings.jsonl"
LEAST_CONFIDENCE_UNCHANGED = 0.8  # a less confident line is seldom right, so one that stands was seldom checked


@dataclass(frozen=True)
class Entry:
    """One page's reading as it was written. Paths are relative to the ledger's folder."""

    file: str
    content: str  # the digest of that file
    source: str  # the scan
    source_content: str
    given_content: str  # of the PAGE or ALTO file that gave the lines, if any
    place: str  # of the input, among those that were named with it
    page: int
    model: str
    run: str  # the digest of all settings
    confidence: float
    lines: Sequence[tuple[str, float | None]]  # text and confidence; None where a person's text came with the line

    def is_corrected(self, lines: Sequence[str]) -> bool:
        """Whether the words have changed. Saving in another encoding or with other line ends corrects nothing."""
        return " ".join(lines).split() != clean_label(" ".join(text for text, _ in self.lines)).split()

    def standing(self, lines: Sequence[str]) -> set[str]:
        """Return those of the written lines that are still there, wherever the lines now break."""
        now = f" {' '.join(lines)} "
        return {label for text, _ in self.lines if f" {(label := clean_label(text))} " in now}

    def unchecked(self, lines: Sequence[str]) -> list[str]:
        """Return the machine's lines that still stand and may not have been checked: doubtful, or not yet reached."""
        standing = self.standing(lines)
        written = [(clean_label(text), confidence) for text, confidence in self.lines if text]
        changed = [number for number, (text, _) in enumerate(written) if text not in standing]
        return [
            text
            for number, (text, confidence) in enumerate(written)
            if confidence is not None
            and number not in changed
            and (confidence < LEAST_CONFIDENCE_UNCHANGED or number > max(changed, default=-1))
        ]


class Ledger:
    """Rows are only ever appended, and the last one about a file counts."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))  # noqa: PTH100 (keeps links)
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
        except ValueError:
            return  # a full disk cut it short, and so its file was never written
        if "sheet" in fields:
            self.sheets.add(fields["sheet"])
        elif "settings" in fields:
            self.settings = fields["settings"]
        else:
            if replaced := self.entries.get(fields["file"]):
                self._replaced[replaced.file].append(replaced)
            self.entries[fields["file"]] = Entry(**fields)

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
            lines = json.loads(read_text(file))["text"].splitlines()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(f'{file} is no longer one JSON object with a "text". Mend it or delete it.') from error
    else:
        lines = read_text(file).splitlines()
    return list(filter(None, map(clean_label, lines)))
