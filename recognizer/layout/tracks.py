"""From the network's maps to the middle of each line. Lengths are in x-heights unless they are named as pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.layout.geometry import REGIONS
from recognizer.layout.maps import CELL, END, FIRST_REGION, LEVEL, ROW_TOP, SIZE, START
from synthgen.common.errors import UserError
from synthgen.common.types import Floats

Doubles = NDArray[np.float64]

TABLE = REGIONS.index("table")
MOST_LINES = 5000  # on a page, as in PAGE and ALTO files
FAINTEST_RIDGE = 0.3  # probability
SURE = 0.75  # a ridge is broken where it dips below this, and the pieces are joined again unless the line has ended
EVEN = 0.5
LEAST_EVIDENCE = 0.5  # for a line: its length times the probability that it has in excess of EVEN
LEAST_CELL_EVIDENCE = 0.05  # in a table, where a line may be one figure or a ditto mark
LEAST_PROBABILITIES = (0.45, 0.45, 0.0, 0.8)  # along a line, by region: doubtful other lines are seals and flourishes
SHORTEST_PIECE = 0.3
TIP = 1.5  # the length of a piece in which the network's mark for an end is looked for
TAIL = 3.0  # the length over which the height of a piece's end is taken
MOST_OVERLAP = 3.0
STEP, STEP_PER_GAP = 1.3, 0.05  # how far two pieces of one line may differ in height
OPEN_STEP = 0.7  # more, where the network sees no end in either
# Two pieces are one line if, at their gap, the mean probability that one ends and the other starts is below this.
GAPS, ENDINGS = (0.0, 3.0, 12.0, 30.0), (0.55, 0.45, 0.3, 0.0)
SHADOW = 1.2  # a lesser line this near to another is that line's capitals or underline


@dataclass(frozen=True, eq=False)
class Track:
    """The middle of a line, or of a piece of one, in pixels and from left to right."""

    points: Doubles  # (2 + maps, count): x, y, and the value of each map there

    @property
    def xs(self) -> Doubles:
        return self.points[0]

    @property
    def ys(self) -> Doubles:
        return self.points[1]

    @property
    def maps(self) -> Doubles:
        return self.points[2:]

    @cached_property
    def left(self) -> float:
        return float(self.points[0, 0])

    @cached_property
    def right(self) -> float:
        return float(self.points[0, -1])

    @cached_property
    def ends(self) -> list[list[float]]:
        """x and y of the left end, and of the right."""
        return self.points[:2, [0, -1]].T.tolist()

    @property
    def length(self) -> float:
        return self.right - self.left

    @cached_property
    def _means(self) -> Doubles:
        return self.points @ self.maps[LEVEL] / self.maps[LEVEL].sum()

    @cached_property
    def size(self) -> float:
        """The x-height in pixels."""
        return float(self._means[2 + SIZE])

    @property
    def row_top(self) -> float:
        """The probability that it is level with the top of a table's row."""
        return float(self._means[2 + ROW_TOP])

    @property
    def regions(self) -> Doubles:
        """The probability of each region."""
        odds = np.exp(self._means[2 + FIRST_REGION :])
        return odds / odds.sum()

    @property
    def evidence(self) -> float:
        return float(np.maximum(self.maps[LEVEL] - EVEN, 0).sum() * CELL / self.size)

    def at(self, xs: Doubles | float) -> Doubles:
        return np.asarray(np.interp(xs, self.xs, self.ys))

    def level(self, slope: float) -> float:
        """Return the row at which a line of this slope through its middle meets column 0."""
        return float(self._means[1] - slope * self._means[0])


def trace(maps: Floats) -> list[Track]:
    """Return the level lines of the maps that `activated` gives."""
    pieces = _ridges(maps)
    lines = [line for line in _joined(pieces) if _is_line(line)] if pieces else []
    _refuse_beyond(MOST_LINES, len(lines))
    near = neighbours(lines, SHADOW)
    return [line for line, others in zip(lines, near, strict=True) if not any(_shadows(line, o) for o in others)]


def page_slope(tracks: Sequence[Track]) -> float:
    slopes = [(track.ys[-1] - track.ys[0]) / track.length for track in tracks]
    return float(np.quantile(slopes, 0.5, weights=[track.length**2 for track in tracks], method="inverted_cdf"))


def neighbours(tracks: Sequence[Track], reach: float) -> list[list[Track]]:
    """Return, for each track, the others whose boxes come within `reach` x-heights of its own."""
    if not tracks:
        return []
    boxes = np.array([(track.left, track.ys.min(), -track.right, -track.ys.max()) for track in tracks])
    sizes = np.array([track.size for track in tracks])
    near = []
    for track, box in zip(tracks, boxes, strict=True):
        gaps = (boxes + box[[2, 3, 0, 1]]).max(axis=1)
        within = np.flatnonzero(gaps < reach * np.maximum(sizes, track.size)).tolist()
        near.append([tracks[other] for other in within if tracks[other] is not track])
    return near


def _is_line(track: Track) -> bool:
    regions = track.regions
    is_sure = track.maps[LEVEL].mean() >= regions @ LEAST_PROBABILITIES
    return bool(is_sure) and track.evidence >= (LEAST_CELL_EVIDENCE if regions[TABLE] > EVEN else LEAST_EVIDENCE)


def _refuse_beyond(most: int, count: int) -> None:
    if count > most:
        raise UserError(f"The page is past the limit of {MOST_LINES:,} lines or cells. Cut it into parts.")


def _ridges(maps: Floats) -> list[Track]:
    """Follow the crest of each band. Unlike the bands, the crests of two touching lines stay apart."""
    smooth = cv2.GaussianBlur(maps[LEVEL], (7, 3), 1.5, sigmaY=0.8)
    peak = cv2.dilate(maps[LEVEL], np.ones((3, 1), np.uint8))
    crest = (smooth >= cv2.dilate(smooth, np.ones((5, 1), np.uint8))) & (peak > FAINTEST_RIDGE)
    count, labels = cv2.connectedComponents(cv2.dilate(crest.view(np.uint8), np.ones((2, 1), np.uint8)))
    _refuse_beyond(4 * MOST_LINES, count)
    rows, columns = np.nonzero(crest)
    if not rows.size:
        return []
    width = crest.shape[1]
    keys, point, counts = np.unique(labels[rows, columns] * width + columns, return_inverse=True, return_counts=True)
    above, below = smooth[np.maximum(rows - 1, 0), columns], smooth[np.minimum(rows + 1, len(crest) - 1), columns]
    between = (below - above) / (2 * (2 * smooth[rows, columns] - above - below) + 1e-3)  # the top of a parabola
    values = maps[:, rows, columns]
    values[LEVEL] = peak[rows, columns]
    layers = (columns + 0.5) * CELL, (rows + between + 0.5) * CELL, *values
    points = np.array([np.bincount(point, layer) / counts for layer in layers])
    ridges = np.split(points, np.flatnonzero(np.diff(keys // width)) + 1, axis=1)
    sure = [ridge for ridge in ridges if ridge[2 + LEVEL].max() > EVEN]
    pieces = [Track(piece) for ridge in sure for piece in np.split(ridge, _breaks(ridge[2:]), axis=1) if piece.size]
    return [piece for piece in pieces if piece.length >= SHORTEST_PIECE * piece.size and piece.evidence > 0]


def _breaks(maps: Doubles) -> list[int]:
    """Return where a ridge may hold two lines: where its band is doubtful, or an end is followed by a start."""
    reach = max(round(TIP * float(maps[SIZE].mean()) / CELL), 1)
    window = np.ones((1, reach), np.uint8)
    ended = cv2.dilate(maps[END, None], window, anchor=(reach - 1, 0))[0]
    starting = cv2.dilate(maps[START, None], window, anchor=(0, 0))[0]
    ending = (np.roll(ended, 1) + starting) / 2  # of a break just before each point
    ending[:reach] = ending[-reach:] = 0
    is_doubtful = (maps[LEVEL] < SURE) | (ending > ENDINGS[1])
    sure = np.flatnonzero(~is_doubtful)
    doubt = 2 * ending - maps[LEVEL] - (maps[START] + maps[END]) / 4  # highest in the gap between the two marks
    return [sure[i] + int(doubt[sure[i] : sure[i + 1]].argmax()) for i in np.flatnonzero(np.diff(sure) > 1)]


def _joined(pieces: Sequence[Track]) -> list[Track]:
    slope = page_slope(pieces)
    size = float(np.average([piece.size for piece in pieces], weights=[piece.length for piece in pieces]))
    tip, tail = (max(round(length * size / CELL), 1) for length in (TIP, TAIL))
    levels = [(piece.ys - slope * piece.xs) / size for piece in pieces]
    firsts, lasts = np.array([(level[:tail].mean(), level[-tail:].mean()) for level in levels]).T
    lefts, rights = np.array([(piece.left, piece.right) for piece in pieces]).T / size
    starts, ends = np.array([(piece.maps[START, :tip].max(), piece.maps[END, -tip:].max()) for piece in pieces]).T
    links = []
    for first in range(len(pieces)):
        gaps, steps = lefts - rights[first], np.abs(firsts - lasts[first])
        is_onward = (lefts > lefts[first]) & (rights > rights[first]) & (gaps > -MOST_OVERLAP) & (gaps < GAPS[-1])
        slack = STEP_PER_GAP * gaps.clip(0, 14) + OPEN_STEP * (ends[first] + starts < ENDINGS[2])
        fitting = np.flatnonzero(is_onward & (steps < STEP + slack)).tolist()
        links += [(abs(gaps[second]) + 4 * steps[second], first, second) for second in fitting]
    following: dict[int, int] = {}
    ended, begun = set(), set()
    for _, first, second in sorted(links):
        if first not in ended and second not in begun:
            ended.add(first)
            begun.add(second)
            if (ends[first] + starts[second]) / 2 < np.interp(lefts[second] - rights[first], GAPS, ENDINGS):
                following[first] = second
    lines = []
    for index in sorted(set(range(len(pieces))) - set(following.values())):
        chain = [pieces[index]]
        while index in following:
            index = following[index]
            chain.append(pieces[index])
        onward = [piece.points[:, piece.xs > before.right] for before, piece in pairwise(chain)]
        lines.append(Track(np.hstack([chain[0].points, *onward])) if onward else chain[0])
    return lines


def _shadows(line: Track, other: Track) -> bool:
    if other.length <= line.length or other.left > line.right or other.right < line.left:
        return False
    is_beside = (line.xs >= other.left - other.size) & (line.xs <= other.right + other.size)
    return bool(np.mean(is_beside & (np.abs(other.at(line.xs) - line.ys) < SHADOW * other.size)) > 0.6)
