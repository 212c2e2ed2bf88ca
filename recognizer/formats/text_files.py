"""Text files and labels from outside, and their limits."""

import csv
from pathlib import Path

from synthgen.common.errors import UserError
from synthgen.common.files import read_text
from synthgen.labels import clean_label

MAX_BYTES = 500_000_000  # about five million rows
MAX_LINE_CHARACTERS = 2000
MAX_PAGE_CHARACTERS = 1_000_000  # of one text, which may cover a whole PDF file

csv.field_size_limit(MAX_BYTES)  # the default is shorter than the text of a long letter


def read_ground_truth(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{file} is past the limit of {MAX_BYTES // 10**6} MB for a table or text. Split it.")
        return read_text(file)
    except OSError as error:
        raise UserError(f"{file} cannot be opened: {error.strerror}. Check the path and its permissions.") from error


def label(text: str) -> str:
    """Clean a transcription. That of a paragraph keeps its line breaks."""
    return "\n".join(filter(None, map(clean_label, text.splitlines())))
