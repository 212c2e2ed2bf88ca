"""Finding a word in a collection, also where the model has misread it."""

import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from recognizer.collection.spotting import MISSING, locate, spot
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import open_collection
from recognizer.transcripts import frames
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import known_paths
from recognizer.transcripts.positions import Box, text_box
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.errors import UserError

log = logging.getLogger(__name__)

LONGEST_QUERY = 200  # characters
LINES_AT_ONCE = 1000  # between which a writer gets its turn
THREADS = 4
NATS_PER_LETTER = 3.0  # the cost at which a score has fallen to 1 / e
HOPELESS = 0.6  # share of the cost of a query none of whose letters is there
TYPED_WEIGHT = 3  # of a difference from a person's text, which is seldom a misreading
UNCHECKED_COST = 0.1  # nats; enough to put checked text first
WHOLE_WORD, PART_OF_WORD = 0.75, 0.3  # shares of a word that a hit must cover to show all of it, or any
AS_GOOD = 7.0  # nats within which a second place in a line is a hit too


@dataclass(frozen=True)
class Hit:
    query: str
    score: float  # from 0 to 1; only checked text gets 1
    source: Path  # the scan
    page: Page
    line: PageLine
    span: tuple[int, int]  # the characters of the line's text that stand where the query was found
    box: Box | None

    def summary(self) -> dict[str, object]:
        return {
            "query": self.query,
            "source": str(self.source),
            "page": self.page.scan.number,
            "text": self.line.text,
            "score": round(self.score, 4),
            "box": self.box,
            "match": self.line.text[slice(*self.span)],
            "checked": self.line.is_done,
        }


def search_collection(folder: Path, queries: Sequence[str], limit: int = 10) -> list[list[Hit]]:
    """Find words or phrases, whatever their case and accents.

    Args:
        folder: A folder written by `recognizer read --out`.
        queries: What to look for.
        limit: The most hits for each query.

    Returns:
        The hits of each query, best first.

    Example:
        for hit in search_collection(Path("texts"), ["harbour"])[0]:
            print(hit.source, hit.line.text, hit.box)
    """
    with open_collection(folder) as database:
        for fault in take_edits(database):
            log.warning(fault)
        return search(database, queries, limit)


def search(database: Database, queries: Sequence[str], limit: int) -> list[list[Hit]]:
    spellings = list(map(_spelling, queries))
    keys, costs = _costs(database, spellings)
    pages: dict[int, Page | None] = {}
    results = []
    for query, spelling, found in zip(queries, spellings, costs, strict=True):
        hits: list[Hit] = []
        for index in found.argsort(kind="stable")[:limit]:
            row = database.sql.execute("SELECT page, id FROM lines WHERE key = ?", (keys[index],)).fetchone()
            if row and row[0] not in pages:
                pages[row[0]] = database.find(row[0])
            if row and (page := pages[row[0]]):
                lines = (line for line in page.lines if line.id == row[1])
                hits += (hit for line in lines for hit in _hits(database, query, spelling, page, line))
        results.append(sorted(hits, key=lambda hit: -hit.score)[:limit])
    return results


def _costs(database: Database, spellings: Sequence[Sequence[int]]) -> tuple[list[int], np.ndarray]:
    """Return the key of every line, and each query's cost in it. Lines are scored while the next ones are fetched."""

    def scored(packed: Sequence[bytes], are_checked: Sequence[int]) -> np.ndarray:
        return _weighted(np.array([spot(packed, spelling)[0] for spelling in spellings]), np.array(are_checked))

    keys: list[int] = []
    batches: list[Future[np.ndarray]] = []
    with ThreadPoolExecutor(THREADS) as pool:
        while rows := database.sql.execute(
            "SELECT line, coalesce(typed, network), kind = 'checked' FROM frames WHERE line > ? ORDER BY line LIMIT ?",
            (keys[-1] if keys else 0, LINES_AT_ONCE),
        ).fetchall():
            new_keys, packed, are_checked = zip(*rows, strict=True)
            keys += new_keys
            batches.append(pool.submit(scored, packed, are_checked))
            wait(batches[:-THREADS])  # bounds the memory
    return keys, np.hstack([np.zeros((len(spellings), 0)), *(batch.result() for batch in batches)])


def _spelling(query: str) -> list[int]:
    if len(query) > LONGEST_QUERY:
        raise UserError(f"A query may have at most {LONGEST_QUERY} characters. Search for a part of it.")
    if not (spelling := frames.spelt(query)):
        raise UserError(f"The query {query!r} has no letter or digit. Punctuation is not searched.")
    return spelling


def _weighted(costs: np.ndarray, are_checked: np.ndarray) -> np.ndarray:
    return np.where(are_checked, TYPED_WEIGHT * costs, costs + UNCHECKED_COST)


def _hits(database: Database, query: str, spelling: Sequence[int], page: Page, line: PageLine) -> Iterator[Hit]:
    """Yield the best place in the line, and any other that is about as good."""
    is_typed = not (line.is_machines and line.frames and line.text == line.reading)
    entries = np.frombuffer(frames.pack_text(line.text) if is_typed else line.frames, frames.ENTRY)
    paths = known_paths(page.scan, database.folder)
    source = next(filter(Path.exists, paths), paths[0])
    dearest, stretches = HOPELESS * MISSING * len(spelling), [(0, len(entries))]
    while stretches:
        first, last = stretches.pop()
        cost, start, stop = locate(entries[first:last], spelling)
        if (cost := float(_weighted(np.array(cost), np.array(line.is_done)))) > dearest or stop <= start:
            continue
        dearest = min(dearest, cost + AS_GOOD)
        stretches += [(first, first + start), (first + stop, last)]
        score = math.exp(-cost / NATS_PER_LETTER / len(spelling))
        span = _characters(entries, first + start, first + stop, line.text)
        yield Hit(query, score, source, page, line, span, text_box(page, line, *span))


def _characters(entries: np.ndarray, start: int, stop: int, text: str) -> tuple[int, int]:
    """Return the characters of the text that a stretch of its entries covers, as whole words if it nearly does."""
    codes, is_frame = entries >> frames.COST_BITS, entries % (1 << frames.COST_BITS) == 0
    # The network's own best letters are the ruler: a word of the reading is as long as those that lie in it.
    best = codes[is_frame]
    is_letter = np.zeros(len(entries), bool)
    is_letter[is_frame] = (best > frames.GAP) & (best != frames.WORD) & (best != np.r_[0, best[:-1]])
    edges = np.r_[0, np.flatnonzero(codes == frames.WORD), len(entries)]
    letters, words = np.r_[0, is_letter.cumsum()], text.split()
    offsets = accumulate((len(word) + 1 for word in words), initial=0)
    covered = []
    for word, offset, (left, right) in zip(words, offsets, pairwise(edges), strict=False):
        total = max(letters[right] - letters[left], 1)
        shares = (letters[np.clip([start, stop], left, right)] - letters[left]) / total
        share = shares[1] - shares[0]
        own = [offset + place for place, sign in enumerate(word) if frames.code(sign) != frames.GAP]
        if start < right and stop > left and own:
            is_whole = share > WHOLE_WORD or not share
            first, last = (0, len(own)) if is_whole else np.rint(shares * len(own)).astype(int)
            covered.append((share, own[min(first, len(own) - 1)], own[max(last, min(first + 1, len(own))) - 1] + 1))
    if not covered:
        return 0, len(text)
    spans = [span for span in covered if span[0] > PART_OF_WORD] or [max(covered)]
    return spans[0][1], spans[-1][2]
