"""One table of all the pages in a folder of readings."""

import csv
import io
import logging
from itertools import count
from pathlib import Path

from recognizer.formats.ledger import Entry, Ledger, content_of, lines_in
from recognizer.formats.text_files import read_ground_truth
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, natural_key

log = logging.getLogger(__name__)

SPREADSHEET = "readings"
HEADER = ("scan", "page", "confidence", "corrected", "text", "file", "model")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_spreadsheet(ledger: Ledger) -> None:
    """Write readings.csv or, if a person has changed that, the first of readings-2.csv, ... that nobody has."""
    paths = (
        ledger.folder / (f"{SPREADSHEET}-{number}.csv" if number > 1 else f"{SPREADSHEET}.csv") for number in count(1)
    )
    path = next(path for path in paths if not path.exists() or (content_of(path) in ledger.sheets and _is_free(path)))
    if path.stem != SPREADSHEET:
        log.info("%s.csv has been changed or is open, and is kept. The new spreadsheet is %s.", SPREADSHEET, path.name)
    entries = [entry for entry in ledger.entries.values() if (ledger.folder / entry.file).exists()]
    entries.sort(key=lambda entry: (natural_key(entry.place), entry.page))
    with atomic_write(path) as temporary:
        # Without the byte order mark, Excel takes UTF-8 for the system's code page.
        with temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            table = csv.writer(file)
            table.writerow(HEADER)
            table.writerows(_row(ledger, entry) for entry in entries)
        ledger.add_sheet(content_of(temporary))


def uncorrected_texts(folder: Path) -> dict[Path, list[str]]:
    """Return the words that the folder's spreadsheets give as a model's, by file. Excel may have saved them again."""
    texts = {}
    for sheet in sorted(folder.glob(f"{SPREADSHEET}*.csv"), key=lambda path: natural_key(path.stem)):
        try:
            text = read_ground_truth(sheet)
            delimiter = ";" if ";" in text.partition("\n")[0] else ","
            rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter, restval=""))
        except (UserError, csv.Error):
            continue  # some other program's
        for row in rows:
            if row.keys() >= set(HEADER) and row["corrected"] == "no":
                texts[folder / _unguarded(row["file"])] = _unguarded(row["text"]).split()
    return texts


def _guarded(cell: str) -> str:
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell == _guarded(cell[1:]) else cell


def _is_free(path: Path) -> bool:
    """On Windows, a file that is open in Excel cannot be replaced."""
    try:
        path.open("r+b").close()
    except PermissionError:
        return False
    return True


def _row(ledger: Ledger, entry: Entry) -> list[str]:
    lines, is_corrected = [text for text, _ in entry.lines], False
    if not ledger.is_untouched(entry):
        try:
            lines = lines_in(ledger.folder / entry.file)
            entry = ledger.as_edited(entry, lines)
            is_corrected = entry.is_corrected(lines)
        except UserError as error:
            log.warning("%s The spreadsheet shows the model's reading of it.", error)
    cells = entry.place, str(entry.page), f"{entry.confidence:.3f}", "yes" if is_corrected else "no", "\n".join(lines)
    return list(map(_guarded, (*cells, entry.file, entry.model)))
