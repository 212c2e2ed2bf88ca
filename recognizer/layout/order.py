"""Regions and reading order: the main text and its tables, column by column, then the notes, then all else.

Lengths are in x-heights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import groupby

import numpy as np

from recognizer.layout.cells import Cell, Extents, find_tables
from recognizer.layout.geometry import REGIONS, Region
from recognizer.layout.tracks import Doubles, Track, neighbours, page_slope

OVERHANG = 2.0  # by which the end of a line may reach into the next column
SAME_ROW = 1.5
FEWEST_ROWS = 3  # side by side, for columns that other lines span; fewer are a date beside an address
NARROWEST_COLUMN = 0.2  # of the width of the column to its right
MOST_GUTTERS = 64  # tried in one block; bounds the time for a page of specks
NEARBY = 7.0  # above and below a line: the text that it may belong to, or the rest of its note
SURE_MARGIN, SURE_OTHER = 0.4, 0.7  # probabilities; a letter's date, taken for a printed head, would come last
FULL_LINE = 0.5  # of the longer one's length, that two lines of one text share
MAIN, MARGIN, OTHER = (REGIONS.index(name) for name in ("main", "margin", "other"))


@dataclass(frozen=True, eq=False)
class Block:
    region: Region
    tracks: Sequence[Track]
    cells: Sequence[Cell] = ()  # in a table, the row and column of each track


def in_blocks(tracks: Sequence[Track]) -> list[Block]:
    """Group the lines into blocks, with both the blocks and their lines in reading order."""
    if not tracks:
        return []
    extents = Extents.of(tracks, page_slope(tracks))
    tables = find_tables(tracks, extents)
    regions = _regions(tracks, extents, [line for table in tables for line in table])
    # A table takes its place in the order as one line, as wide as itself.
    stand_ins = {next(iter(table)): table for table in tables}
    lefts, rights = extents.inset(OVERHANG)
    for first, table in stand_ins.items():
        lefts[first], rights[first] = lefts[list(table)].min(), rights[list(table)].max()
    blocks = []
    for column in _columns(
        np.union1d(np.flatnonzero(regions == MAIN), [*stand_ins]).astype(int), lefts, rights, extents
    ):
        for key, run in groupby(_downward(column, tracks, extents), lambda line: line if line in stand_ins else None):
            if key is None:
                blocks.append(Block("main", [tracks[line] for line in run]))
            else:
                blocks.append(Block("table", [tracks[line] for line in stand_ins[key]], [*stand_ins[key].values()]))
    for region in (MARGIN, OTHER):
        for group in _groups(np.flatnonzero(regions == region), extents):
            blocks.append(Block(REGIONS[region], [tracks[line] for line in _downward(group, tracks, extents)]))
    return blocks


def in_notes(tracks: Sequence[Track]) -> list[Block]:
    """Group lines that run across the page's own direction. They are notes, wherever they lie."""
    if not tracks:
        return []
    extents = Extents.of(tracks, page_slope(tracks))
    groups = _groups(np.arange(len(tracks)), extents)
    return [Block("margin", [tracks[line] for line in _downward(group, tracks, extents)]) for group in groups]


def _regions(tracks: Sequence[Track], extents: Extents, in_tables: list[int]) -> np.ndarray:
    """Take the network's word for each line, but keep in the text what lies amid it. A table's lines get -1."""
    votes = np.array([track.regions for track in tracks])
    is_aside = votes[:, MARGIN] + votes[:, OTHER] > np.where(
        votes[:, MARGIN] > votes[:, OTHER], SURE_MARGIN, SURE_OTHER
    )
    regions = np.where(is_aside, np.where(votes[:, MARGIN] > votes[:, OTHER], MARGIN, OTHER), MAIN)
    regions[in_tables] = -1
    text, widths = np.flatnonzero(regions <= MAIN), extents.rights - extents.lefts
    if not text.size:
        return np.full(len(tracks), MAIN)
    for line in np.flatnonzero(regions > MAIN):
        shared = np.minimum(extents.rights[text], extents.rights[line]) - np.maximum(
            extents.lefts[text], extents.lefts[line]
        )
        steps = (extents.levels[text] - extents.levels[line])[shared > widths[line] / 2]
        if ((steps > 0) & (steps < NEARBY)).any() and ((steps < 0) & (steps > -NEARBY)).any():
            regions[line] = MAIN
        # A tight crop puts the first line where a running head would be.
        is_alike = (regions[text] == MAIN) & (shared > FULL_LINE * np.maximum(widths[text], widths[line]))
        if (is_alike & (np.abs(extents.levels[text] - extents.levels[line]) < 1.5 * NEARBY)).any():
            regions[line] = MAIN
    return regions


def _groups(lines: np.ndarray, extents: Extents) -> list[np.ndarray]:
    """Put each line with the nearest one above it, if there is one."""
    lines = lines[np.argsort(extents.levels[lines], kind="stable")]
    lefts, rights, levels = extents.lefts[lines], extents.rights[lines], extents.levels[lines]
    groups = np.arange(len(lines))
    for i in range(1, len(lines)):
        is_near = (lefts[:i] < rights[i] + OVERHANG) & (rights[:i] > lefts[i] - OVERHANG)
        if (above := np.flatnonzero(is_near & (levels[i] - levels[:i] < NEARBY))).size:
            groups[i] = groups[above[-1]]
    return [lines[groups == group] for group in np.unique(groups)]


def _columns(lines: np.ndarray, lefts: Doubles, rights: Doubles, extents: Extents) -> list[np.ndarray]:
    columns, waiting = [], [lines[np.argsort(extents.levels[lines], kind="stable")]]
    while waiting:
        members = waiting.pop()
        if parts := _divide(lefts[members], rights[members], extents.levels[members]):
            waiting += [members[part] for part in reversed(parts) if part.size]
        else:
            columns.append(members)
    return columns


def _divide(lefts: Doubles, rights: Doubles, levels: Doubles) -> list[np.ndarray]:
    """Find the tallest pair of columns among lines sorted by level: return what is above, left, right and below."""
    everything = np.arange(len(levels))
    best, parts = 0, []
    # A gutter can only begin at the last line end before some line's start.
    ends = np.sort(rights)
    places = np.unique(np.searchsorted(ends, lefts))
    gutters = ends[places[places > 0] - 1]
    for x in gutters[:: len(gutters) // MOST_GUTTERS + 1]:
        crossing = np.flatnonzero((lefts <= x) & (rights > x))
        for first, last in zip([0, *(crossing + 1).tolist()], [*crossing.tolist(), len(levels)], strict=True):
            if last - first < 2 * (best + 1):
                continue
            run = everything[first:last]
            left, right = run[rights[run] <= x], run[lefts[run] > x]
            rows = min(_alongside(levels[left], levels[right]), _alongside(levels[right], levels[left]))
            is_tall = rows > best and (rows >= FEWEST_ROWS or not crossing.size)
            if is_tall and not _are_beginnings(lefts, rights, left, right):
                best, parts = rows, [everything[:first], left, right, everything[last:]]
    return parts


def _are_beginnings(lefts: Doubles, rights: Doubles, left: np.ndarray, right: np.ndarray) -> bool:
    """A narrow strip hard against the text is its first words or its numbering, cut off by a rule or a thread."""
    is_narrow = rights[left].max() - lefts[left].min() < NARROWEST_COLUMN * (rights[right].max() - lefts[right].min())
    return bool(is_narrow and lefts[right].min() - rights[left].max() < 3 * OVERHANG)


def _alongside(levels: Doubles, others: Doubles) -> int:
    return int(((levels > others[0] - 2 * SAME_ROW) & (levels < others[-1] + 2 * SAME_ROW)).sum()) if others.size else 0


def _downward(lines: np.ndarray, tracks: Sequence[Track], extents: Extents) -> list[int]:
    """Where two lines share columns, their heights there decide: a curved line's mean level can mislead."""
    numbers = {tracks[line]: line for line in lines.tolist()}
    below = {
        line: [numbers[other] for other in others if _is_under(other, track)]
        for (track, line), others in zip(numbers.items(), neighbours([*numbers], NEARBY), strict=True)
    }
    above = np.bincount([other for others in below.values() for other in others], minlength=len(tracks))
    free, ordered = [(extents.levels[line], line) for line in below if not above[line]], []
    heapify(free)
    while free:
        row = [heappop(free)]
        while free and free[0][0] < row[0][0] + SAME_ROW:
            row.append(heappop(free))
        first = min(row, key=lambda entry: tracks[entry[1]].left)[1]
        ordered.append(first)
        above[below[first]] -= 1
        for line in [line for _, line in row if line != first] + [line for line in below[first] if not above[line]]:
            heappush(free, (extents.levels[line], line))
    return ordered + [line for line in below if above[line]]  # lines that cross may each lie under another


def _is_under(track: Track, other: Track) -> bool:
    left, right = max(track.left, other.left), min(track.right, other.right)
    return left < right and bool(track.at((left + right) / 2) > other.at((left + right) / 2))
