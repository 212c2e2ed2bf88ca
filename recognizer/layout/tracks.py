"""From the network's maps to the middle of each line. Lengths are in x-heights unless they are named as pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen.common.types import Floats

Doubles = NDArray[np.float64]

FAINTEST_RIDGE = 0.3  # probability
SURE = 0.75  # a ridge is broken where it dips below this, and the pieces are joined again unless a gutter parts them
LEAST_EVIDENCE = 0.7  # for a line: its length times the probability that it has in excess of EVEN
EVEN = 0.5
SHORTEST_PIECE = 0.8
END = 3.0  # the length over which the height of a piece's end is taken
MOST_OVERLAP = 3.0
STEP, STEP_PER_GAP = 1.3, 0.05  # how far two pieces of one line may differ in height
NEARBY = 22.0  # above and below a gap, where other lines tell a gutter from a space
OPEN_GAP, COVERED_GAP = 7.0, 30.0  # the widest within a line, where no other line spans it and where some do
BESIDE = 13.0  # left and right of a gap, where the lines of its columns are counted
GUTTER_LINES = 3  # on each side
GUTTER_CROSSINGS = 0.25  # share of those lines that may cross it
PAGE_LINES = 8  # on each side of a gutter that is trusted above the network
OUTER_PART = 0.4  # of a column's width; a heading over both columns does not reach it on either side
SHADOW = 1.4  # a lesser line this near to another is that line's capitals or underline


@dataclass(frozen=True, eq=False)
class Track:
    """The middle of a line, or of a piece of one, in pixels and from left to right."""

    xs: Doubles
    ys: Doubles
    probabilities: Doubles
    sizes: Doubles

    @property
    def left(self) -> float:
        return float(self.xs[0])

    @property
    def right(self) -> float:
        return float(self.xs[-1])

    @property
    def length(self) -> float:
        return self.right - self.left

    @cached_property
    def size(self) -> float:
        """The x-height in pixels."""
        return float(np.average(self.sizes, weights=self.probabilities))

    @cached_property
    def rows(self) -> tuple[float, float]:
        return float(self.ys.min()), float(self.ys.max())

    def part(self, chosen: NDArray[np.bool_]) -> "Track":
        return Track(self.xs[chosen], self.ys[chosen], self.probabilities[chosen], self.sizes[chosen])

    def at(self, xs: Doubles | float) -> Doubles:
        return np.asarray(np.interp(xs, self.xs, self.ys))

    def level(self, slope: float, left: float = -np.inf, right: float = np.inf) -> float:
        """Return the row at which a line of this slope through the part between two columns meets column 0."""
        part = (self.xs >= left) & (self.xs <= right)
        return float((self.ys - slope * self.xs)[part].mean())


def trace(probability: Floats, sizes: Floats, cell: int) -> list[Track]:
    """Return the lines of maps that have one value for every `cell` pixels."""
    pieces = _ridges(probability, sizes, cell)
    if not pieces:
        return []
    lines = [line for line in _joined(pieces) if _evidence(line, cell) >= LEAST_EVIDENCE]
    lines = [line for line in lines if not any(_shadows(line, other) for other in lines)]
    return _parted(lines) if len(lines) >= 2 * PAGE_LINES else lines


def page_slope(tracks: Sequence[Track]) -> float:
    slopes = [(track.ys[-1] - track.ys[0]) / track.length for track in tracks]
    return float(np.quantile(slopes, 0.5, weights=[track.length**2 for track in tracks], method="inverted_cdf"))


def _ridges(probability: Floats, sizes: Floats, cell: int) -> list[Track]:
    """Follow the crest of each band. Unlike the bands, the crests of two touching lines stay apart."""
    smooth = cv2.GaussianBlur(probability, (7, 3), 1.5, sigmaY=0.8)
    peak = cv2.dilate(probability, np.ones((3, 1), np.uint8))
    crest = (smooth >= cv2.dilate(smooth, np.ones((5, 1), np.uint8))) & (peak > FAINTEST_RIDGE)
    _, labels = cv2.connectedComponents(cv2.dilate(crest.view(np.uint8), np.ones((2, 1), np.uint8)))
    rows, columns = np.nonzero(crest)
    width = crest.shape[1]
    keys, point, counts = np.unique(labels[rows, columns] * width + columns, return_inverse=True, return_counts=True)
    above, below = smooth[np.maximum(rows - 1, 0), columns], smooth[np.minimum(rows + 1, len(crest) - 1), columns]
    between = (below - above) / (2 * (2 * smooth[rows, columns] - above - below) + 1e-3)  # the top of a parabola
    values = (columns + 0.5) * cell, (rows + between + 0.5) * cell, peak[rows, columns], sizes[rows, columns]
    points = np.array([np.bincount(point, value) / counts for value in values])
    ridges = np.split(points, np.flatnonzero(np.diff(keys // width)) + 1, axis=1)
    pieces = [Track(*piece) for ridge in ridges for piece in np.split(ridge, _dips(ridge[2]), axis=1) if piece.size]
    return [
        piece for piece in pieces if piece.length >= SHORTEST_PIECE * piece.size and piece.probabilities.max() > EVEN
    ]


def _dips(probabilities: Doubles) -> list[int]:
    """Return the lowest point of each doubtful stretch between two sure ones."""
    sure = np.flatnonzero(probabilities >= SURE)
    return [sure[i] + int(probabilities[sure[i] : sure[i + 1]].argmin()) for i in np.flatnonzero(np.diff(sure) > 1)]


def _joined(pieces: Sequence[Track]) -> list[Track]:
    slope = page_slope(pieces)
    size = float(np.average([piece.size for piece in pieces], weights=[piece.length for piece in pieces]))
    # Turned level and in x-heights, so that a gutter is upright.
    starts = np.array([piece.level(slope, right=piece.left + END * size) for piece in pieces]) / size
    ends = np.array([piece.level(slope, left=piece.right - END * size) for piece in pieces]) / size
    lefts = np.array([piece.left for piece in pieces]) / size + slope * starts
    rights = np.array([piece.right for piece in pieces]) / size + slope * ends
    gaps, steps = lefts - rights[:, None], np.abs(starts - ends[:, None])
    is_onward = (lefts > lefts[:, None]) & (rights > rights[:, None])
    fits = is_onward & (gaps > -MOST_OVERLAP) & (gaps < COVERED_GAP) & (steps < STEP + STEP_PER_GAP * gaps.clip(0, 14))
    following: dict[int, int] = {}
    ended, begun = set(), set()
    for first, second in np.argwhere(fits)[np.argsort((np.abs(gaps) + 4 * steps)[fits], kind="stable")].tolist():
        if first in ended or second in begun:
            continue
        ended.add(first)
        begun.add(second)
        near = np.abs((starts + ends) / 2 - ends[first]) < NEARBY
        if _is_space(rights[first], lefts[second], lefts[near], rights[near]):
            following[first] = second
    lines = []
    for index in sorted(set(range(len(pieces))) - set(following.values())):
        chain = [pieces[index]]
        while index in following:
            index = following[index]
            chain.append(pieces[index])
        points = np.hstack([[piece.xs, piece.ys, piece.probabilities, piece.sizes] for piece in chain])
        lines.append(Track(*points[:, np.unique(points[0], return_index=True)[1]]))
    return lines


def _is_space(start: float, end: float, lefts: Doubles, rights: Doubles) -> bool:
    """Tell a space from a gutter or a margin, by the extents of the pieces around it."""
    places = np.linspace(start, end, 9)[:, None]
    crossing = ((lefts < places - 1) & (rights > places + 1)).sum(axis=1).min()
    sides = [_depth(lefts, rights, start - BESIDE, start), _depth(lefts, rights, end, end + BESIDE)]
    if min(sides) >= GUTTER_LINES and crossing <= GUTTER_CROSSINGS * min(sides):
        return False
    return bool(end - start < OPEN_GAP or crossing > GUTTER_CROSSINGS * max(sides))


def _depth(lefts: Doubles, rights: Doubles, start: float, end: float) -> int:
    """Return the most pieces that lie above one another anywhere between two columns."""
    places = np.linspace(start, end, 7)[:, None]
    return int(((lefts <= places) & (rights >= places)).sum(axis=1).max())


def _parted(lines: list[Track]) -> list[Track]:
    """Cut the few lines that run on across a gutter which the rest of the page keeps clear."""
    slope = page_slope(lines)
    columns = [line.xs + slope * line.level(slope) for line in lines]
    lefts, rights = np.array([xs[[0, -1]] for xs in columns]).T
    places = np.arange(lefts.min(), rights.max())
    crossing = ((lefts < places[:, None]) & (rights > places[:, None])).sum(axis=1)
    sides = np.minimum(np.maximum.accumulate(crossing), np.maximum.accumulate(crossing[::-1])[::-1]) - crossing
    is_gutter = (sides >= PAGE_LINES) & (crossing <= 2 * GUTTER_CROSSINGS * sides)
    if not is_gutter.any():
        return lines
    clearest = places[is_gutter & (crossing == crossing[is_gutter].min())]
    gutter = clearest[len(clearest) // 2]
    outer_left, outer_right = places[[0, -1]] + OUTER_PART * (gutter - places[[0, -1]])
    parted = []
    for line, xs in zip(lines, columns, strict=True):
        reach = MOST_OVERLAP * line.size
        if xs[0] < gutter < xs[-1] - reach and (xs[0] < outer_left or xs[-1] > outer_right):
            # A line may end a little beyond the gutter, but what starts a little before it is another line's end.
            halves = (xs < gutter - line.size / 2) & (xs[0] < gutter - reach), xs > gutter + line.size / 2
            parted += [line.part(half) for half in halves if half.sum() > 1]
        else:
            parted.append(line)
    return parted


def _evidence(line: Track, cell: int) -> float:
    return float(np.maximum(line.probabilities - EVEN, 0).sum() * cell / line.size)


def _shadows(line: Track, other: Track) -> bool:
    if other.length <= line.length or other.left > line.right or other.right < line.left:
        return False
    is_beside = (line.xs >= other.left - other.size) & (line.xs <= other.right + other.size)
    return bool(np.mean(is_beside & (np.abs(other.at(line.xs) - line.ys) < SHADOW * other.size)) > 0.6)
