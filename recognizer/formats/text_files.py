"""Text files and labels from outside, and their limits."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from recognizer.formats.splits.naming import ChoiceNeeded
from synthgen.common.code_pages import UnclearEncoding, code_page
from synthgen.common.errors import UserError
from synthgen.common.files import decode_text, unicode_encoding
from synthgen.labels import clean_label

MAX_BYTES = 500_000_000  # about five million rows
MAX_LINE_CHARACTERS = 2000
MAX_PAGE_CHARACTERS = 1_000_000  # of one text, which may cover a whole PDF file
ENOUGH_EVIDENCE = 200_000  # bytes of text from which a code page is told

csv.field_size_limit(MAX_BYTES)  # the default is shorter than the text of a long letter


class TextFiles:
    """The text files of one dataset. One short label seldom shows its code page, but all of them together do."""

    def __init__(self, files: Sequence[Path], encoding: str | None) -> None:
        self._files, self._encoding = files, encoding

    def read(self, file: Path) -> str:
        content = _content(file)
        return decode_text(content, file, None if unicode_encoding(content) else self._encoding or self._code_page)

    def peek(self, file: Path) -> str:
        try:
            return decode_text(_content(file), file, self._encoding or "latin-1")
        except UserError:
            return ""

    @cached_property
    def _code_page(self) -> str:
        sample, names = b"", []
        for file in self._files:
            with suppress(UserError):  # its reader names it
                if len(sample) < ENOUGH_EVIDENCE and not unicode_encoding(content := _content(file)):
                    sample += content + b"\n"
                    names.append(file)
        try:
            return code_page(sample, names[0] if names else "A file")
        except UnclearEncoding as error:
            raise ChoiceNeeded(f"{error.cause} Pass --encoding with the right one, or save it in UTF-8.") from error


def read_ground_truth(file: Path) -> str:
    return decode_text(_content(file), file)


def _content(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{file} is past the limit of {MAX_BYTES // 10**6} MB for a table or text. Split it.")
        return file.read_bytes()
    except OSError as error:
        raise UserError(f"{file} cannot be opened: {error.strerror}. Check the path and its permissions.") from error


def label(text: str) -> str:
    """Clean a transcription. That of a paragraph keeps its line breaks."""
    return "\n".join(filter(None, map(clean_label, text.splitlines())))
