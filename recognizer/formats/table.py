"""Tables of images and texts: CSV, TSV and JSON lines, among them the metadata file of an image folder."""

import csv
import io
import json
import re
from pathlib import Path

from recognizer.formats.columns import HEADINGS, Columns, Row, columns_of, label_headings, named_cells, plain, split_of
from recognizer.formats.file_set import Source
from recognizer.formats.splits.naming import ChoiceNeeded
from recognizer.images.loading import IMAGE_SUFFIXES
from synthgen.common.errors import UserError

SUFFIXES = (".csv", ".tsv", ".jsonl")
_DELIMITERS = "\t,;|"
_ROWS_ABOVE_HEADER = 20
_ROWS_TRIED = 20
_SPLIT_KEY = re.compile(r'"({})"\s*:'.format("|".join(HEADINGS["split"])), re.IGNORECASE)


def read(source: Source) -> None:
    chosen = set(source.label_files(*SUFFIXES, ".txt"))
    for file in source.with_suffix(*SUFFIXES, ".txt"):
        if file not in chosen and not _has_split_column(source, file):
            continue
        # Spreadsheets save tab-separated text as .txt, but without a header that is a PyLaia table.
        if file in source.used or (file.suffix.lower() == ".txt" and not _header(source.peek(file))):
            continue
        try:
            rows = _json_rows(source, file) if file.suffix.lower() == ".jsonl" else _delimited_rows(source, file)
        except ChoiceNeeded:
            raise
        except UserError as error:
            if _has_split_column(source, file):  # other files may label the lines that it holds out
                raise
            source.faults.append(error)
            source.skip("unreadable tables", error)
            continue
        source.used.add(file)
        if not any("text" in row for row in rows):  # it may give only the splits of other files' labels
            source.faults.append(UserError(f"{file} has no rows of images and texts. {label_headings()}"))
        for row in rows:
            # A table that --labels-from passes over still holds lines out.
            _add(source, file, row if file in chosen else {key: row[key] for key in row.keys() - {"text"}})


def _has_split_column(source: Source, file: Path) -> bool:
    text = source.peek(file)
    if file.suffix.lower() == ".jsonl":
        return bool(_SPLIT_KEY.search(text))
    header = _header(text)
    return bool(header and header[2]["split"])


def _add(source: Source, file: Path, row: Row) -> None:
    if not row["image"]:
        if row.get("text"):
            source.skip("transcriptions without an image", f"{row['text']!r:.40} in {source.name(file)}")
    elif (image := source.listed_image(file, row["image"], split_of(file, row))) and "text" in row:
        metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
        writer, page = row.get("writer") or None, row.get("page") or None
        source.line(image, row["text"], file, metadata=metadata, writer=writer, page=page)


def _json_rows(source: Source, file: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(source.text(file).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, parse_float=str)  # or the label 1.50 would lose its zero
        except (ValueError, RecursionError) as error:
            raise UserError(f"Line {number} of {file} is not JSON. Write one whole object a line.") from error
        if not isinstance(row, dict) or not (columns := columns_of(list(row))):
            raise UserError(f'Line {number} of {file} lacks "file_name" or "text". Give every object both.')
        values = list(row.values())
        if any(isinstance(values[place], list | dict) for place in columns["image"][:1] + columns["text"]):
            raise UserError(f"Line {number} of {file} has a list or an object for its image or text. Write a string.")
        metadata = json.loads(line)["metadata"] if "metadata" in row else None
        rows.append(named_cells(file, list(row), columns, values) | {"metadata": metadata})
    return rows


def _header(text: str) -> tuple[str, int, Columns] | None:
    """The delimiter, the number of the header's line and its columns."""
    for number, line in enumerate(text.split("\n", _ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line.replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
            if columns := columns_of(cells):
                return delimiter, number, columns
    return None


def _delimited_rows(source: Source, file: Path) -> list[Row]:
    start = source.peek(file) or source.text(file)  # which says why it cannot be read
    if not _header(start) and not _headless_delimiter(source, file, start):
        raise UserError(f"{file} has no columns of images and texts. {label_headings()}")
    text = source.text(file)
    if header := _header(text):
        delimiter, number, columns = header
        headings, *rows = _split(file, text, number, delimiter)
        rows = [row for row in rows if row != headings]  # tables that were joined repeat their header
    else:
        delimiter, headings, columns = _headless_delimiter(source, file, start), ["", ""], {"image": [0], "text": [1]}
        rows = _split(file, text, 0, delimiter)
    for row in rows:
        if any(cell.strip() for cell in row[len(headings) :]):
            raise UserError(
                f"The row of {row[columns['image'][0]]} in {file} has more than {len(headings)} cells. "
                f"Put a text that holds {delimiter!r} in double quotes, and name every column in a header row."
            )
    return [named_cells(file, headings, columns, row) for row in rows]


def _headless_delimiter(source: Source, file: Path, text: str) -> str:
    for line in text.split("\n", _ROWS_TRIED)[:_ROWS_TRIED]:
        for delimiter in _DELIMITERS:
            name, found, _ = line.partition(delimiter)
            name = name.strip('" ')
            headings = line.split(delimiter)[: 1 if name else 2]  # pandas gives its row numbers no heading
            if found and any(plain(cell) in HEADINGS["image"] for cell in headings):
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
