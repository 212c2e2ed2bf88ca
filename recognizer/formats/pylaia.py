"""PyLaia's text tables, and lists like them: an image's name, then its text, as in `0001 t h e <space> c a t`."""

import re
from pathlib import Path

from recognizer.formats.file_set import Source
from recognizer.images.loading import IMAGE_SUFFIXES
from synthgen.common.errors import UserError

_TOKENS = {"<space>": " ", "<newline>": "\n"}
_ROWS_TRIED = 20
_NAME_WITH_SPACES = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?:\s+(.*)|$)", re.IGNORECASE)

Rows = list[tuple[str, str]]


def read(source: Source) -> None:
    for file in source.label_files(".txt"):
        if file in source.used or not _is_table(source, file):
            continue
        rows = _rows(source, file, source.text(file))
        if sum("\t" in text.strip() for _, text in rows) > len(rows) / 2:
            fault = UserError(f"{file} has more than two columns. Name them in a header row, as file_name and text.")
            source.faults.append(fault)
            source.skip("unreadable tables", fault)
            continue
        is_spelt = _is_spelt(rows)
        for name, text in rows:
            text = "".join(_TOKENS.get(token, token) for token in text.split()) if is_spelt else text
            if image := source.listed_image(file, name):
                source.line(image, text, file)


def _is_table(source: Source, file: Path) -> bool:
    """Tell it from a list of symbols or of ids, and from a letter with a line that starts as an image's name does."""
    if source.images.near(file, file.stem):  # a reading of that image
        return False
    start = "\n".join(source.peek(file).strip().split("\n", _ROWS_TRIED)[:_ROWS_TRIED])
    rows = _rows(source, file, start)
    if rows and rows[0][0].startswith("<") and all(text.strip().isdigit() for _, text in rows):
        return False
    found = sum(bool(text and source.images.candidates(file, name)) for name, text in rows)
    return found > 0 and (found >= len(rows) / 2 or all(re.search(r"[\d/]", name) for name, _ in rows))


def _rows(source: Source, file: Path, text: str) -> Rows:
    lines = [line for line in text.split("\n") if line.strip()]
    has_tabs = sum("\t" in line for line in lines) > len(lines) / 2
    rows = []
    for line in lines:
        name, *rest = line.split("\t", 1) if has_tabs else line.split(maxsplit=1)
        spaced = not has_tabs and _NAME_WITH_SPACES.match(line.strip())
        if spaced and source.images.candidates(file, spaced[1]):
            name, rest = spaced[1], [spaced[2] or ""]
        rows.append((name.strip(), "".join(rest)))
    return rows


def _is_spelt(rows: Rows) -> bool:
    tokens = [token for _, text in rows for token in text.split()]
    # Not all of them: a symbol can be a letter with a combining mark, or a name such as <unk>.
    return "<space>" in tokens or sum(len(token) == 1 for token in tokens) > 0.8 * len(tokens)
