"""Bringing a page's text, as a person has saved it in a file, back onto the page's lines.

Only a line whose text has changed counts as typed. Text whose line is in doubt is kept, but is given no place.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from recognizer.transcripts.positions import box_of, carried
from recognizer.transcripts.stored_page import Page, PageLine, checksum
from synthgen.labels import clean_label

log = logging.getLogger(__name__)

SAME_OUTLINE = 0.85  # overlap; with less, text may cover only a part of the line
LEAST_LIKENESS = 50  # percent, for a changed line to be known by its text
MOVED_LIKENESS = 85  # and by that alone, wherever it stands
SHORTEST_CROSSING = 4  # characters; fewer may be at the end of one line and the start of the next by chance
LEAST_LENGTH_SHARE = 0.6  # the shorter of two lines against the longer; less is a sign of joined or split lines


@dataclass(frozen=True)
class _Piece:
    """A line of a file, or a cell of one."""

    text: str
    row: int
    column: int | None


def shown_texts(page: Page) -> list[str]:
    """Return the text of each line or table cell of the page's plain text."""
    return [" ".join(line.text for line in cell) for row in page.cells for cell in row if cell]


def with_text(page: Page, text: str) -> Page:
    """Return the page as this plain text has it."""
    cells, old = [cell for row in page.cells for cell in row if cell], shown_texts(page)
    pieces = _rebroken(_pieces(text, any(line.row is not None for line in page.lines)), old)
    if page.is_line and len(old) == 1 and pieces:
        pieces = [_Piece(" ".join(piece.text for piece in pieces), 0, None)]
    new = [piece.text for piece in pieces]
    if " ".join(new) == " ".join(old):
        return page
    if page.is_line and not old and len(page.lines) == 1:
        return page.with_lines([page.retyped(page.lines[0], " ".join(new))])
    stale = stale_checksums(page, new)
    pairs = match(old, new)
    crossed = {number + side for number in pairs for side in _crossings(old, new, number, pairs[number])}
    pairs = {number: line for number, line in pairs.items() if number not in crossed or new[number] == old[line]}

    dropped = {place: line.reading for place, line in enumerate(page.lines) if line.state == "dropped"}
    merged: list[tuple[float, PageLine]] = []  # with its place in the new order
    for number, piece in enumerate(pieces):
        is_stale = checksum(piece.text) in stale
        if number in pairs:
            cell = cells[pairs[number]]
            merged += [(number, line) for line in (cell if is_stale else _retyped(page, cell, piece.text))]
        elif not is_stale and (
            back := process.extractOne(piece.text, dropped, score_cutoff=MOVED_LIKENESS, scorer=fuzz.ratio)
        ):
            del dropped[back[2]]
            merged.append((number, page.retyped(page.lines[back[2]], piece.text)))
        elif not is_stale:
            row = [cells[pairs[other]][0] for other in pairs if pieces[other].row == piece.row]
            beside = row[0] if row else merged[-1][1] if merged else None
            # A second copy of a model's line has not been typed either.
            line = _unplaced(piece, beside, bool(row))
            merged.append(
                (number, replace(line, state="draft") if piece.text in old else page.retyped(line, piece.text))
            )
    numbers = {line.id: number for number, line in merged}
    last = -1.0
    for line in page.lines:
        last = numbers.get(line.id, last)
        if line.id not in numbers and (line.polygon or stale or page.is_line):
            is_gone = line.text and not _is_news(line, stale)
            merged.append((last + 0.5, line.typed("") if is_gone else line))
    return page.with_lines(line for _, line in sorted(merged, key=lambda entry: entry[0]))


def stale_checksums(page: Page, texts: Sequence[str]) -> set[int]:
    """An editor that was left open saves an earlier version again. Return the lines that it may have brought back."""
    before, saved = set(page.shown_before), set(map(checksum, texts))
    if page.file_revision != page.revision:
        return before | set(page.shown)
    has_news = (set(page.shown) - before) & saved
    return set() if has_news else before


def _is_news(line: PageLine, stale: set[int]) -> bool:
    return bool(stale) and checksum(line.text) not in stale


def with_readings(page: Page, read: Page, keeps_text: bool) -> Page:
    """Take new readings of the page's own lines. They replace a model's text, unless the page `keeps_text`."""
    readings, lines = {(line.id, line.polygon): line for line in read.lines}, []
    for line in page.lines:
        new = readings.get((line.id, line.polygon), line)
        if line.is_machines and new.is_machines and not keeps_text:
            line = replace(line, text=new.text, confidence=new.confidence)
        lines.append(replace(line, words=new.words, frames=new.frames))
    return page.with_lines(lines)


def on_found_lines(old: Page, found: Page) -> Page:
    """Give the text of a page whose lines have no places the lines that have now been found. No text changes."""
    texts = old.written_lines
    pairs = match([line.text for line in found.lines], [line.text for line in texts])
    lines = [
        _with_text_of(line, found.lines[pairs[number]]) if number in pairs else replace(line, id="")
        for number, line in enumerate(texts)
    ]
    for number, line in enumerate(found.lines):
        if number not in pairs.values():  # beside the text that may be its own
            before = [other.id for other in lines].index(found.lines[number - 1].id) if number else -1
            lines.insert(before + 1, line.typed(""))
    return found.with_lines(lines)


def on_given_lines(old: Page, given: Page) -> Page:
    """Carry what people have done in the collection over to the lines that an XML file now gives the page."""
    lines = list(given.lines)
    for own in old.lines:
        if own.is_machines or checksum(own.text) in old.given_texts:
            continue
        if own.polygon:
            shares = [_overlap(own, line) for line in lines]
        else:
            shares = [fuzz.ratio(own.text, line.text) / 100 for line in lines]
        if shares and max(shares) >= LEAST_LIKENESS / 100:
            theirs = lines[number := int(np.argmax(shares))]
            is_news = not theirs.is_machines and checksum(theirs.text) not in old.given_texts
            is_doubted = is_news and theirs.text != own.text
            if is_doubted and own.text:
                message = "%s: a line was typed as %r here, and as %r in its XML. Choose in `recognizer review`."
                log.warning(message, old.name, own.text, theirs.text)
            if own.text or not is_news:
                is_sure = not is_doubted and (max(shares) >= SAME_OUTLINE or not own.text)
                lines[number] = _with_text_of(own if is_sure else replace(own, state="draft"), theirs)
        elif own.text:
            lines.append(replace(own, id=""))
    return given.with_lines(lines)


def _with_text_of(source: PageLine, line: PageLine) -> PageLine:
    return replace(line, text=source.text, state=source.state, confidence=source.confidence)


def _overlap(one: PageLine, other: PageLine) -> float:
    """Return the intersection over the union of two lines' boxes."""
    if not other.polygon:
        return 0.0
    boxes = np.reshape([box_of(one.polygon), box_of(other.polygon)], (2, 2, 2))
    shared = (boxes[:, 1].min(axis=0) - boxes[:, 0].max(axis=0)).clip(0).prod()
    return shared / max(np.diff(boxes, axis=1).prod(axis=2).sum() - shared, 1)


def match(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Return the number of the old line for each new line that surely is one of them, changed or not."""
    if not old or not new:
        return {}
    likeness = process.cdist([text.lower() for text in new], [text.lower() for text in old], scorer=fuzz.ratio)
    lengths = np.array([len(text) for text in new])[:, None], np.array([len(text) for text in old])
    is_as_long = np.minimum(*lengths) >= LEAST_LENGTH_SHARE * np.maximum(*lengths) - 3
    gains = np.where((likeness >= LEAST_LIKENESS) & is_as_long, likeness.astype(float) ** 2, 0)
    totals = np.zeros((len(new) + 1, len(old) + 1))
    for row, row_gains in enumerate(gains):
        totals[row + 1, 1:] = np.maximum.accumulate(np.maximum(totals[row, 1:], totals[row, :-1] + row_gains))
    pairs, row, column = {}, len(new), len(old)
    while row and column:
        if totals[row, column] == totals[row - 1, column]:
            row -= 1
        elif totals[row, column] == totals[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs[row] = column
    known = [(-1, -1), *sorted(pairs.items()), (len(new), len(old))]
    # A line that has been moved is still the same line.
    for row, column in sorted(
        np.argwhere(likeness >= MOVED_LIKENESS).tolist(), key=lambda pair: -likeness[tuple(pair)]
    ):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    # Between known lines, as many new lines as old ones have taken their places one for one.
    for (row, column), (next_row, next_column) in pairwise(known):
        rows = [number for number in range(row + 1, next_row) if number not in pairs]
        columns = [number for number in range(column + 1, next_column) if number not in pairs.values()]
        between = list(zip(rows, columns, strict=False))
        if len(rows) == len(columns) and (len(between) == 1 or all(is_as_long[pair] for pair in between)):
            pairs |= {row: column for row, column in between if new[row] not in old and old[column] not in new}
    return pairs


def _crossings(old: Sequence[str], new: Sequence[str], number: int, line: int) -> Iterator[int]:
    """Where a new line has taken words from the old line before or after its own, yield 0, and -1 or 1."""
    distance = Levenshtein.distance(new[number], old[line])
    for side in (-1, 1):
        if not distance or not 0 <= line + side < len(old) or old[line + side] in new:
            continue
        words = old[line + side].split()[::side]
        for taken in (" ".join(words[:count][::side]) for count in range(1, len(words) + 1)):
            gain = distance - Levenshtein.distance(new[number], " ".join([old[line], taken][::side]))
            if gain >= max(SHORTEST_CROSSING, 0.75 * len(taken)):
                yield from (0, side)


def _pieces(text: str, has_table: bool) -> list[_Piece]:
    rows = [row.split("\t") if has_table else [row] for row in text.splitlines()]
    return [
        _Piece(label, number, column if len(row) > 1 else None)
        for number, row in enumerate(rows)
        for column, cell in enumerate(row)
        if (label := clean_label(cell))
    ]


def _rebroken(pieces: list[_Piece], old: Sequence[str]) -> list[_Piece]:
    """Put back the line ends round old lines that an editor has only wrapped or joined."""
    whole = {piece.text for piece in pieces}
    flow = "\n".join(piece.text for piece in pieces)
    found, start = [], 0
    for text in old:
        pattern = re.compile(r"(?<!\S)" + r"\s".join(map(re.escape, text.split())) + r"(?!\S)")
        if text not in whole and " " in text and (place := pattern.search(flow, start)):
            found.append(place.span())
            start = place.end()
    characters = list(flow)
    for start, stop in found:
        first, last = flow.rfind("\n", 0, start) + 1, (flow + "\n").find("\n", stop)
        # Words added at one end of a line belong to it, unless they are as long as another line.
        if "\n" in flow[start:stop] or stop - start < LEAST_LENGTH_SHARE * (last - first):
            characters[start:stop] = flow[start:stop].replace("\n", " ")
            for edge in {start - 1, stop} - {-1, len(flow)}:
                characters[edge] = "\n"
    rebroken, start = [], 0
    for text in "".join(characters).split("\n") if flow else ():
        rebroken.append(replace(pieces[flow.count("\n", 0, start)], text=text))
        start += len(text) + 1
    return rebroken


def _retyped(page: Page, cell: Sequence[PageLine], text: str) -> list[PageLine]:
    old = " ".join(line.text for line in cell)
    if text == old:
        return list(cell)
    if len(cell) == 1:
        return [page.retyped(cell[0], text)]
    # Where the lines of a table's cell break is a guess, so they wait to be checked.
    words = text.split()
    middles = np.cumsum([len(word) + 1 for word in words]) - [len(word) / 2 + 1 for word in words]
    owners = np.searchsorted(np.cumsum([len(line.text) + 1 for line in cell[:-1]]), carried(middles, text, old))
    shares = [" ".join(np.compress(owners == number, words)) for number in range(len(cell))]
    return [
        line if share == line.text else replace(line, text=share, state="draft")
        for line, share in zip(cell, shares, strict=True)
    ]


def _unplaced(piece: _Piece, beside: PageLine | None, shares_row: bool) -> PageLine:
    line = PageLine("", piece.text, "checked")
    if beside is None:
        return line
    if shares_row and beside.row is not None:
        return replace(line, block=beside.block, region="table", row=beside.row, column=piece.column or 0)
    return replace(line, block=beside.block, region="main" if beside.region == "table" else beside.region)
