"""Knowing a model's text in .txt files that have been copied out of their collection."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from recognizer.formats.text_files import label, read_ground_truth
from recognizer.transcripts.stored_page import checksum
from synthgen.common.errors import UserError

MARKER = ".machine-lines"  # in each folder of .txt files, so that it is copied with any part of the tree
SPREADSHEET = "readings"
SHORTEST_EVIDENCE = 8  # letters; a person may well type a shorter line just as the model read it


def marker_entries(lines: Iterable[str]) -> str:
    return "".join(f"{checksum(_plain(line)):08x}\n" for line in lines)


def note_machine_lines(folder: Path, lines: Iterable[str]) -> None:
    if entries := marker_entries(lines):
        with (folder / MARKER).open("a") as marker:
            marker.write(entries)


class CopiedReadings:
    """Without the store, nothing tells which lines of a copy were checked. So one line of a model's condemns it."""

    def __init__(self) -> None:
        self._marked, self._listed = cache(_marked), cache(_listed)

    def holds(self, file: Path) -> bool:
        if file.suffix != ".txt" or file.name.endswith(".gt.txt"):
            return False
        known = [lines for lines in (self._marked(file.parent), *map(self._listed, file.parents)) if lines]
        with suppress(UserError):  # the format's reader names it
            lines = [_plain(line) for line in label(read_ground_truth(file)).splitlines()] if known else []
            read = [line for line in lines if any(checksum(line) in checksums for checksums in known)]
            return bool(read) and (read == lines or max(map(len, read)) >= SHORTEST_EVIDENCE)
        return False


def _plain(line: str) -> str:
    """What is left after a spreadsheet has been saved in any code page, unless that is too little to go by."""
    plain = re.sub("[^0-9A-Za-z]", "", line)
    return plain if 2 * len(plain) >= len(line) else "".join(line.split())


def _marked(folder: Path) -> set[int]:
    try:
        return {int(entry, 16) for entry in re.findall(rb"[0-9a-f]{8}", (folder / MARKER).read_bytes())}
    except OSError:
        return set()


def _listed(folder: Path) -> set[int]:
    """Return the lines of the pages that the folder's spreadsheets do not give as checked throughout."""
    lines: set[int] = set()
    for sheet in folder.glob(f"{SPREADSHEET}*.csv"):
        try:
            text = sheet.read_bytes().decode("utf-8-sig", "ignore").replace("\0", "")
            delimiter = max(",;\t", key=text.partition("\n")[0].count)
            rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter, restval=""))
        except (OSError, csv.Error):
            continue  # some other program's
        for row in rows:
            is_checked = row.get("checked", "") == row.get("lines", "0")
            if row.keys() >= {"scan", "confidence", "text", "model"} and not is_checked:
                lines |= {checksum(_plain(line)) for line in row["text"].splitlines()}
    return lines
