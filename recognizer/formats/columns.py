"""Which column of a table holds what, and what its cells mean."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recognizer.formats.choices import NO_SPLIT, current_choices
from recognizer.formats.splits.naming import DOUBTFUL, ChoiceNeeded, meaning
from recognizer.formats.text_files import label

# The headings of each column, the most telling first. Case, spaces and punctuation are ignored.
HEADINGS = {
    "image": ("filename", "imagepath", "imagefile", "imagename", "image", "filepath", "file", "path", "img", "id"),
    "text": ("text", "transcription", "transcript", "groundtruth", "gt", "label", "sentence", "caption"),
    "split": ("split", "set", "subset"),
    "writer": ("writer", "writerid", "scribe", "hand"),
    "page": ("page", "pageid"),
}
_SURE, _TEXT = "(corrected|correct|final|true|manual|gt|groundtruth)", "(text|transcription|transcript|label)"
_CORRECTED_TEXT = re.compile(f"{_SURE}{_TEXT}|{_TEXT}{_SURE}|corrected|correction|truth")

Columns = dict[str, list[int]]  # the places of all that may be each column
Row = dict[str, Any]


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def columns_of(headings: Sequence[str]) -> Columns | None:
    """Return None if this is not the header of images with their texts or their splits."""
    names, chosen = list(map(plain, headings)), current_choices().column
    known = HEADINGS | ({"text": (plain(chosen),)} if chosen else {})
    found = {
        column: [place for name in wanted for place, each in enumerate(names) if each == name]
        for column, wanted in known.items()
    }
    if not chosen:
        found["text"] += [place for place, name in enumerate(names) if _CORRECTED_TEXT.fullmatch(name)]
    return found if found["image"] and (found["text"] or found["split"]) else None


def named_cells(file: Path, headings: Sequence[str], columns: Columns, cells: Sequence[Any]) -> Row:
    """Return a row's cell for each column that the table has. Columns that may each be the label must agree."""

    def cell(place: int) -> str:
        return "" if place >= len(cells) or cells[place] is None else str(cells[place]).strip()

    if len({label(cell(place)) for place in columns["text"]}) > 1:
        names = [headings[place].strip() for place in columns["text"]]
        way_out = "Choose one with --column" if len(set(names)) > 1 else "Rename one"
        raise ChoiceNeeded(f"{file} has different texts in the columns {' and '.join(map(repr, names))}. {way_out}.")
    return {column: cell(places[0]) for column, places in columns.items() if places}


def split_of(file: Path, row: Mapping[str, Any]) -> str | None:
    if not (cell := row.get("split")):
        return None
    split = meaning(cell, siblings=("train", "valid"))  # in this column, "va" is no place
    if split == DOUBTFUL or (split is None and current_choices().split_names.get(cell) != NO_SPLIT):
        raise ChoiceNeeded(
            f"{file} puts {row['image']} in the split {cell!r}. Write train, valid or test, "
            f'or say which it means, as in --split-name "{cell}=test".'
        )
    return split


def label_headings() -> str:
    """The way out for a table without a column of labels."""
    chosen = current_choices().column
    return f"No column is headed {chosen!r}." if chosen else "Head them file_name and text, or pass --column."
