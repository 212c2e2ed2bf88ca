"""One table of all the pages in a collection."""

import csv
import logging
from itertools import count
from pathlib import Path

from recognizer.formats.corrections.copies import SPREADSHEET
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import content_of
from recognizer.transcripts.stored_page import Page
from synthgen.common.files import atomic_write

log = logging.getLogger(__name__)

HEADER = ("scan", "page", "confidence", "corrected", "text", "file", "model", "lines", "checked")
SHEETS_KNOWN = 20  # by their digests
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_spreadsheet(database: Database) -> None:
    """Write readings.csv or, if a person has changed that, the first of readings-2.csv, ... that nobody has."""
    names = (f"{SPREADSHEET}-{number}.csv" if number > 1 else f"{SPREADSHEET}.csv" for number in count(1))
    sheets, paths = database.note("sheets", []), (database.folder / name for name in names)
    path = next(path for path in paths if not path.exists() or (content_of(path) in sheets and _is_free(path)))
    if path.stem != SPREADSHEET:
        log.info("%s.csv has been changed or is open, and is kept. The new spreadsheet is %s.", SPREADSHEET, path.name)
    with atomic_write(path) as temporary:
        # Without the byte order mark, Excel takes UTF-8 for the system's code page.
        with temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            table = csv.writer(file)
            table.writerow(HEADER)
            table.writerows(map(_row, database.pages(in_full=False)))
        database.set_note("sheets", list(dict.fromkeys([content_of(temporary), *sheets]))[:SHEETS_KNOWN])


def _is_free(path: Path) -> bool:
    """On Windows, a file that is open in Excel cannot be replaced."""
    try:
        path.open("r+b").close()
    except PermissionError:
        return False
    return True


def _row(page: Page) -> list[str]:
    # A model is not credited with text that came from elsewhere.
    is_own = not (page.given_content or page.is_file_edited)
    is_read = is_own or any(line.is_machines and line.text == line.reading for line in page.lines)
    cells = (
        *(page.scan.place, page.scan.number, f"{page.confidence:.3f}", "yes" if page.is_corrected else "no"),
        *(page.text, page.file, page.model * is_read, len(page.lines), sum(line.is_done for line in page.lines)),
    )
    return [f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell for cell in map(str, cells)]
