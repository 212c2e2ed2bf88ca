"""PyLaia's text tables: an image's id, then its text, as in `0001 t h e <space> c a t`."""

from itertools import islice
from pathlib import Path

from recognizer.formats.file_set import Source
from recognizer.formats.text_files import read_ground_truth
from recognizer.records import Dataset, Record
from synthgen.common.errors import UserError

_TOKENS = {"<space>": " ", "<newline>": "\n"}
_ROWS_TRIED = 20

Rows = list[tuple[str, str]]


def detect(source: Source) -> bool:
    return any(_rows(source, file) for file in source.with_suffix(".txt"))


def read(source: Source) -> Dataset:
    tables = {file: rows for file in source.with_suffix(".txt") if (rows := _rows(source, file))}
    # Datasets often hold each table twice, as symbols for training and as plain text for scoring.
    spelt = {file: rows for file, rows in tables.items() if _is_spelt(rows)}
    records: list[Record] = []
    for file, rows in (spelt or tables).items():
        for name, text in rows:
            text = "".join(_TOKENS.get(token, token) for token in text.split()) if spelt else text
            records += source.listed_line(file, name, text)
    source.skip_unlabelled_images()
    return Dataset(records)


def _rows(source: Source, file: Path) -> Rows:
    """The file's rows, or none if it is something else, such as a list of symbols or of ids."""
    try:
        lines = [line.split(maxsplit=1) for line in read_ground_truth(file).split("\n")]
    except UserError:
        return []
    rows = [(parts[0], "".join(parts[1:])) for parts in lines if parts]
    is_symbol_list = bool(rows) and rows[0][0].startswith("<") and all(text.strip().isdigit() for _, text in rows)
    labelled = islice((name for name, text in rows if text), _ROWS_TRIED)
    return rows if not is_symbol_list and any(source.images.candidates(file, name) for name in labelled) else []


def _is_spelt(rows: Rows) -> bool:
    tokens = [token for _, text in rows for token in text.split()]
    # Not all of them: a symbol can be a letter with a combining mark, or a name such as <unk>.
    return "<space>" in tokens or sum(len(token) == 1 for token in tokens) > 0.8 * len(tokens)
