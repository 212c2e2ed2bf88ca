"""Reading order: columns and facing pages one after the other, and within each from the top down."""

from collections.abc import Sequence

import numpy as np

from recognizer.layout.tracks import Doubles, Track, page_slope

OVERHANG = 2.0  # x-heights by which the end of a line may reach into the next column
SAME_ROW = 1.5  # x-heights
FEWEST_ROWS = 3  # side by side, for columns that other lines span; fewer are a date beside an address


def in_blocks(tracks: Sequence[Track]) -> list[list[Track]]:
    """Group the lines into blocks, with both the blocks and their lines in reading order."""
    if not tracks:
        return []
    slope = page_slope(tracks)
    levels = np.array([track.level(slope) for track in tracks])
    insets = np.array([min(OVERHANG * track.size, track.length / 3) for track in tracks])
    lefts = np.array([track.left for track in tracks]) + slope * levels + insets
    rights = np.array([track.right for track in tracks]) + slope * levels - insets
    row = SAME_ROW * float(np.median([track.size for track in tracks]))
    blocks, waiting = [], [np.argsort(levels, kind="stable")]
    while waiting:
        members = waiting.pop()
        if parts := _divide(lefts[members], rights[members], levels[members], row):
            waiting += [members[part] for part in reversed(parts) if part.size]
        else:
            blocks.append(_downward([tracks[index] for index in members], levels[members], row))
    return blocks


def _divide(lefts: Doubles, rights: Doubles, levels: Doubles, row: float) -> list[np.ndarray]:
    """Find the tallest pair of columns among lines sorted by level: return what is above, left, right and below."""
    everything = np.arange(len(levels))
    best, parts = 0, []
    for x in np.sort(rights):
        crossing = np.flatnonzero((lefts <= x) & (rights > x))
        for first, last in zip(np.r_[0, crossing + 1], np.r_[crossing, len(levels)], strict=True):
            if last - first < 2 * (best + 1):
                continue
            run = everything[first:last]
            left, right = run[rights[run] <= x], run[lefts[run] > x]
            rows = min(_alongside(levels[left], levels[right], row), _alongside(levels[right], levels[left], row))
            if rows > best and (rows >= FEWEST_ROWS or not crossing.size):
                best, parts = rows, [everything[:first], left, right, everything[last:]]
    return parts


def _alongside(levels: Doubles, others: Doubles, row: float) -> int:
    return int(((levels > others[0] - 2 * row) & (levels < others[-1] + 2 * row)).sum()) if others.size else 0


def _downward(tracks: Sequence[Track], levels: Doubles, row: float) -> list[Track]:
    """Where two lines share columns, their heights there decide: a curved line's mean level can mislead."""
    is_under = np.array([[_is_under(track, other) for other in tracks] for track in tracks])
    waiting, ordered = list(range(len(tracks))), []
    while waiting:
        free = np.array(waiting)[~is_under[np.ix_(waiting, waiting)].any(axis=1)].tolist() or waiting
        first = min((i for i in free if levels[i] < levels[free[0]] + row), key=lambda i: tracks[i].left)
        waiting.remove(first)
        ordered.append(tracks[first])
    return ordered


def _is_under(track: Track, other: Track) -> bool:
    left, right = max(track.left, other.left), min(track.right, other.right)
    return left < right and bool(track.at((left + right) / 2) > other.at((left + right) / 2))
