"""Tables: which lines form one, and the row and column of each. Lengths are in x-heights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recognizer.layout.tracks import TABLE, Doubles, Track

Cell = tuple[int, int]  # row, column

SAME_LEVEL = 1.4
SWITCH = 2.0  # votes of whole rows that it takes to begin or to end a table, going down the page
OVERHANG = 1.0  # by which a cell may reach into the next column
VALLEY = 0.3  # between two columns, at most this share of the lesser one's lines cross
FEWEST_ROWS = 2  # that have several cells
LEAST_SHARE = 0.15  # of a column's lines that the network gives to a table; a column with less stands beside it


@dataclass(frozen=True)
class Extents:
    """Where lines lie once the page is turned level."""

    lefts: Doubles
    rights: Doubles
    levels: Doubles

    @classmethod
    def of(cls, tracks: Sequence[Track], slope: float) -> "Extents":
        size = float(np.average([track.size for track in tracks], weights=[track.length for track in tracks]))
        lefts, rights, levels = np.array([(track.left, track.right, track.level(slope)) for track in tracks]).T / size
        return cls(lefts + slope * levels, rights + slope * levels, levels)

    def inset(self, length: float) -> tuple[Doubles, Doubles]:
        insets = np.minimum(length, (self.rights - self.lefts) / 3)
        return self.lefts + insets, self.rights - insets


def find_tables(tracks: Sequence[Track], extents: Extents) -> list[dict[int, Cell]]:
    """Return, for each table, the cell of each of its lines, in reading order."""
    votes = np.array([track.regions[TABLE] for track in tracks])
    if (votes > 0.5).sum() < 2 * FEWEST_ROWS:
        return []
    everything = np.arange(len(tracks))
    columns = _columns(everything, extents)
    likely = np.flatnonzero(np.bincount(columns, votes) > LEAST_SHARE * np.bincount(columns))
    if not likely.size:
        return []
    levels = _levels(everything[(likely[0] <= columns) & (columns <= likely[-1])], extents)
    # A line counts by its length, up to a point: the short cells are what makes a table.
    weights = np.minimum(extents.rights - extents.lefts, 10)
    is_table = _steadied([float(np.average(2 * votes[level] - 1, weights=weights[level])) for level in levels])
    tables = []
    for run in np.split(np.arange(len(levels)), np.flatnonzero(np.diff(is_table)) + 1):
        if run.size and is_table[run[0]]:
            cells = _cells(np.concatenate([levels[level] for level in run]), tracks, extents)
            rows = np.bincount([row for row, _ in set(cells.values())])
            if (rows > 1).sum() >= FEWEST_ROWS:
                tables.append(cells)
    return tables


def _steadied(votes: Sequence[float]) -> np.ndarray:
    """Return the choices between text (0) and table (1) that best follow the votes and seldom change."""
    leads = [0.0]  # of the best sequence that ends in a table over the best that ends in text
    for vote in votes:
        leads.append(vote + min(max(leads[-1], -SWITCH / 2), SWITCH / 2))
    choices = [leads[-1] > 0]
    for lead in leads[-2:0:-1]:
        choices.append(lead > 0 if abs(lead) > SWITCH / 2 else choices[-1])
    return np.array(choices[::-1], int)


def _levels(lines: np.ndarray, extents: Extents) -> list[np.ndarray]:
    """Group lines that stand side by side, from the top down, by parting them at the widest steps."""
    levels, waiting = [], [lines[np.argsort(extents.levels[lines], kind="stable")]] if lines.size else []
    while waiting:
        members = waiting.pop()
        heights = extents.levels[members]
        if heights[-1] - heights[0] < 1.5 * SAME_LEVEL and np.diff(heights).max(initial=0) < SAME_LEVEL:
            levels.append(members)
        else:
            cut = int(np.diff(heights).argmax()) + 1
            waiting += [members[cut:], members[:cut]]
    return levels


def _columns(lines: np.ndarray, extents: Extents) -> np.ndarray:
    """Number the lines' columns from the left. Columns part where few lines cross."""
    lefts, rights = (ends[lines] for ends in extents.inset(OVERHANG))
    places = np.r_[lefts, rights]
    order = np.argsort(places, kind="stable")
    depths = np.cumsum(np.where(order < len(lines), 1, -1))
    borders, peak, valley = [], 0, 0
    for index, depth in enumerate(depths.tolist()):
        if depths[valley] <= VALLEY * min(peak, depth):
            borders.append(places[order[valley : valley + 2]].mean())
            peak = 0
        if depth >= peak:
            peak, valley = depth, index
        elif depth < depths[valley]:
            valley = index
    edges = np.r_[-np.inf, borders, np.inf]
    shares = np.minimum(rights[:, None], edges[1:]) - np.maximum(lefts[:, None], edges[:-1])
    return np.unique(shares.argmax(axis=1), return_inverse=True)[1]


def _cells(lines: np.ndarray, tracks: Sequence[Track], extents: Extents) -> dict[int, Cell]:
    columns = dict(zip(lines.tolist(), _columns(lines, extents).tolist(), strict=True))
    cells, row = {}, -1
    for level in _levels(lines, extents):
        row += bool(row < 0 or np.mean([tracks[line].row_top for line in level]) > 0.5)
        for line in sorted(level.tolist(), key=lambda line: extents.lefts[line]):
            cells[line] = row, columns[line]
    return dict(sorted(cells.items(), key=lambda entry: entry[1]))
