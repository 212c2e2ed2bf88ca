"""Tables of images and texts: CSV, TSV and JSON lines, among them the metadata file of an image folder."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recognizer.formats.file_set import SPLIT_NAMES, Source
from recognizer.formats.text_files import read_ground_truth
from recognizer.images.loading import IMAGE_SUFFIXES
from recognizer.records import Dataset, Record
from synthgen.common.errors import UserError

SUFFIXES = (".csv", ".tsv", ".jsonl")
# The headings of each column, the most telling first. Case, spaces and punctuation are ignored.
HEADINGS = {
    "image": ("filename", "imagepath", "imagefile", "imagename", "image", "filepath", "file", "path", "img", "id"),
    "text": ("text", "transcription", "transcript", "groundtruth", "gt", "label", "sentence", "caption"),
    "split": ("split", "set", "subset"),
    "writer": ("writer", "writerid", "scribe", "hand"),
    "page": ("page", "pageid"),
}
_DELIMITERS = "\t,;|"
_ROWS_ABOVE_HEADER = 20
_ROWS_TRIED = 20

Row = dict[str, Any]


def detect(source: Source) -> bool:
    return any(_is_table(source, file) for file in source.with_suffix(*SUFFIXES, ".txt"))


def resembles(source: Source) -> bool:
    return bool(source.with_suffix(*SUFFIXES))


def has_splits(source: Source) -> bool:
    """Tell whether a table's name or columns give splits. A catalogue of scans need not be readable for that."""
    tables = [file for file in _tables(source) if file.suffix.lower() == ".jsonl" or _is_table(source, file)]
    return any(source.split_of_table(file) or _has_split_column(file) for file in tables)


def _tables(source: Source) -> list[Path]:
    return source.with_suffix(*SUFFIXES) + [file for file in source.with_suffix(".txt") if _is_table(source, file)]


def _has_split_column(file: Path) -> bool:
    try:
        text = read_ground_truth(file)
    except UserError:
        return False
    if file.suffix.lower() == ".jsonl":
        keys = "|".join(HEADINGS["split"])
        return bool(re.search(rf'"({keys})"\s*:', text, re.IGNORECASE))
    header = _header(text)
    return bool(header and "split" in header[2])


def read(source: Source) -> Dataset:
    records: list[Record] = []
    files = _tables(source)
    for file in files:
        try:
            rows = _json_rows(file) if file.suffix.lower() == ".jsonl" else _delimited_rows(source, file)
        except UserError as error:
            if len(files) == 1:
                raise
            source.skip("unreadable tables", error)
            continue
        for row in rows:
            records += _line(source, file, row)
    source.skip_unlabelled_images()
    return Dataset(records)


def _line(source: Source, file: Path, row: Row) -> list[Record]:
    cells = {column: "" if row.get(column) is None else str(row[column]).strip() for column in HEADINGS}
    if not cells["image"]:
        if cells["text"]:
            source.skip("transcriptions without an image", f"{cells['text']!r:.40} in {source.name(file)}")
        return []
    split = SPLIT_NAMES.get(cells["split"].lower())
    if cells["split"] and not split:
        raise UserError(f"{file} puts {cells['image']} in the split {cells['split']!r}. Write train, valid or test.")
    metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
    origin = {"writer": cells["writer"] or None, "page": cells["page"] or None}
    return source.listed_line(file, cells["image"], cells["text"], split, metadata=metadata, **origin)


def _columns(headings: Sequence[str]) -> dict[str, int] | None:
    """Where each known column is, or None if this is not a header."""
    plain = list(map(_plain, headings))
    found = {column: [plain.index(name) for name in names if name in plain] for column, names in HEADINGS.items()}
    return (
        {column: places[0] for column, places in found.items() if places} if found["image"] and found["text"] else None
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _json_rows(file: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(read_ground_truth(file).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise UserError(f"Line {number} of {file} is not JSON. Write one whole object a line.") from error
        if not isinstance(row, dict) or not (columns := _columns(list(row))):
            raise UserError(f'Line {number} of {file} lacks "file_name" or "text". Give every object both.')
        values = list(row.values())
        if any(isinstance(values[columns[column]], list | dict) for column in ("image", "text")):
            raise UserError(f"Line {number} of {file} has a list or an object for its image or text. Write a string.")
        rows.append({column: values[place] for column, place in columns.items()} | {"metadata": row.get("metadata")})
    return rows


def _is_table(source: Source, file: Path) -> bool:
    try:
        text = read_ground_truth(file)
    except UserError:
        return False
    # Spreadsheets save tab-separated text as .txt, but without a header that is a PyLaia table.
    return bool(_header(text) or (file.suffix.lower() != ".txt" and _headless_delimiter(source, file, text)))


def _header(text: str) -> tuple[str, int, dict[str, int]] | None:
    """The delimiter, the number of the header's line and its columns."""
    for number, line in enumerate(text.split("\n", _ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            if columns := _columns(line.split(delimiter)):
                return delimiter, number, columns
    return None


def _delimited_rows(source: Source, file: Path) -> list[Row]:
    text = read_ground_truth(file)
    if header := _header(text):
        delimiter, number, columns = header
        headings, *rows = _split(file, text, number, delimiter)
        width = len(headings)
        rows = [row for row in rows if row != headings]  # tables that were joined repeat their header
    elif delimiter := _headless_delimiter(source, file, text):
        columns, width, rows = {"image": 0, "text": 1}, 2, _split(file, text, 0, delimiter)
    else:
        raise UserError(f"{file} has no columns of images and texts. Head them file_name and text.")
    for row in rows:
        if any(cell.strip() for cell in row[width:]):
            raise UserError(
                f"The row of {row[columns['image']]} in {file} has more than {width} cells. "
                f"Put a text that holds {delimiter!r} in double quotes, and name every column in a header row."
            )
    return [{column: row[place] for column, place in columns.items() if place < len(row)} for row in rows]


def _headless_delimiter(source: Source, file: Path, text: str) -> str:
    for line in text.split("\n", _ROWS_TRIED)[:_ROWS_TRIED]:
        for delimiter in _DELIMITERS:
            name, found, _ = line.partition(delimiter)
            name = name.strip('" ')
            if found and _plain(name) in HEADINGS["image"]:
                return ""  # a header after all, but no column of it is known to hold the text
            if found and (name.lower().endswith(tuple(IMAGE_SUFFIXES)) or source.images.candidates(file, name)):
                return delimiter
    return ""


def _split(file: Path, text: str, start: int, delimiter: str) -> list[list[str]]:
    lines = text.split("\n")[start:]
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        if delimiter != "\t":
            raise UserError(
                f"Line {start + reader.line_num} of {file} has a stray or unclosed quotation mark. "
                'Put the whole text in double quotes and double each " inside it.'
            ) from error
        rows = None
    if delimiter == "\t" and (rows is None or not _is_quoted(lines, rows)):
        return [line.split("\t") for line in lines]
    return rows or []


def _is_quoted(lines: list[str], rows: list[list[str]]) -> bool:
    """Tell a spreadsheet's TSV, whose quotation marks are syntax, from a script's, where they are part of the text."""
    raw = [cell for line in lines for cell in line.split("\t")]
    if any('"' in cell and not cell.startswith('"') for cell in raw) and len(rows) >= len(lines) - 1:
        return False  # a spreadsheet quotes every cell that holds a quotation mark
    # An opening mark on one row and a closing mark on a later one would swallow the rows between.
    return not any("\n" in cell and "\t" in cell.partition("\n")[2] for row in rows for cell in row)
