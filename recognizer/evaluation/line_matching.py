"""Matching the lines that were found with those that ground truth gives.

A found line and a given line match if at least 75% of each one's baseline lies within 0.4 line distances of the
other's. The line distance is the page's median from a given line to the nearest other. Matches are one to one. Recall
counts the given lines of three or more words. Every found line without a match counts against precision, unless most
of it lies on a given line of fewer words. So a page number that nobody transcribed is an error.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from recognizer.evaluation.page_truth import TrueLine
from recognizer.layout.geometry import Points, along

COVER = 0.75
TOLERANCE = 0.4
FEWEST_WORDS = 3
SHORTEST_UNREAD = 4  # thicknesses of a line that counts, on a page that has lines but no text
SAMPLES = 64  # points along a line
NEIGHBOURS = 16  # among which a line's nearest is looked for


@dataclass(frozen=True)
class LineCounts:
    matched: int = 0
    missed: int = 0
    false: int = 0
    out_of_order: int = 0

    def __add__(self, other: "LineCounts") -> "LineCounts":
        return LineCounts(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))

    @property
    def recall(self) -> float:
        return self.matched / (self.matched + self.missed) if self.missed else 1.0

    @property
    def precision(self) -> float:
        return self.matched / (self.matched + self.false) if self.false else 1.0

    @property
    def f1(self) -> float:
        return 1 - self.errors / max(2 * self.matched + self.errors, 1)

    @property
    def errors(self) -> int:
        return self.missed + self.false

    def __str__(self) -> str:
        return f"recall {self.recall:.3f}, precision {self.precision:.3f} ({self.missed} missed, {self.false} false)"


class LineMatching:
    """One page's found baselines against its given lines, both in reading order."""

    def __init__(self, found: Sequence[Points], given: Sequence[TrueLine]) -> None:
        baselines = [line.baseline for line in given]
        ours, theirs = (
            np.reshape([along(path, SAMPLES) for path in paths], (-1, SAMPLES, 2)) for paths in (found, baselines)
        )
        lengths = np.linalg.norm(theirs[:, -1] - theirs[:, 0], axis=1) + 1
        thicknesses = [cv2.contourArea(line.polygon.astype(np.float32)) for line in given] / lengths
        tolerance = TOLERANCE * (_line_distance(theirs, baselines) if len(given) > 1 else thicknesses.sum())
        self._is_counted = np.array([len(line.text.split()) >= FEWEST_WORDS for line in given], bool)
        if not any(line.text for line in given):
            self._is_counted = lengths >= SHORTEST_UNREAD * thicknesses
        # (found, given): the share of the found line that lies on the given one, and the reverse.
        self.found_on_given = _shares(ours, baselines, tolerance)
        self.given_on_found = _shares(theirs, found, tolerance).T
        self.gaps = _box_gaps(ours, theirs)

    @cached_property
    def pairs(self) -> dict[int, int]:
        """The given line of each found line that has one."""
        cover = np.minimum(self.found_on_given, self.given_on_found)
        rows, columns = linear_sum_assignment(np.where(cover >= COVER, 1 + cover, 0), maximize=True)
        return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if cover[row, column] >= COVER}

    @property
    def missed(self) -> list[int]:
        return sorted(set(np.flatnonzero(self._is_counted).tolist()) - set(self.pairs.values()))

    @property
    def false(self) -> list[int]:
        is_excused = (self.found_on_given[:, ~self._is_counted] > 0.5).any(axis=1)
        return [line for line in np.flatnonzero(~is_excused).tolist() if line not in self.pairs]

    @property
    def counts(self) -> LineCounts:
        order = [given for given in self.pairs.values() if self._is_counted[given]]
        return LineCounts(len(order), len(self.missed), len(self.false), int((np.diff(order) < 0).sum()))


def _distances(points: np.ndarray, path: Points) -> np.ndarray:
    """Return how far each of (lines, SAMPLES, 2) points is from a path."""
    path = along(path, SAMPLES) if len(path) > SAMPLES else np.vstack([path, path[-1:]])
    offsets, steps = points[:, :, None] - path[:-1], np.diff(path, axis=0)
    shares = (np.einsum("lpsx,sx->lps", offsets, steps) / ((steps**2).sum(axis=1) + 1e-9)).clip(0, 1)
    offsets -= shares[..., None] * steps
    return np.sqrt(np.einsum("lpsx,lpsx->lps", offsets, offsets).min(axis=2))


def _box_gaps(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return (lines, others): no two of their points are nearer than this."""
    low, high = lines.min(axis=1)[:, None], lines.max(axis=1)[:, None]
    return np.linalg.norm(np.maximum(low - others.max(axis=1), others.min(axis=1) - high).clip(0), axis=2)


def _shares(lines: np.ndarray, paths: Sequence[Points], tolerance: float) -> np.ndarray:
    shares = np.zeros((len(lines), len(paths)))
    for number, path in enumerate(paths):
        near = np.flatnonzero(_box_gaps(lines, path[None])[:, 0] <= tolerance)
        shares[near, number] = (_distances(lines[near], path) <= tolerance).mean(axis=1)
    return shares


def _line_distance(lines: np.ndarray, paths: Sequence[Points]) -> float:
    gaps = _box_gaps(lines, lines) + np.diag([np.inf] * len(lines))
    is_near = gaps <= np.sort(gaps, axis=1)[:, min(NEIGHBOURS, len(lines) - 2), None]
    nearest = np.full(len(lines), np.inf)
    for near, path in zip(is_near.T, paths, strict=True):
        nearest[near] = np.minimum(nearest[near], np.median(_distances(lines[near], path), axis=1))
    return float(np.median(nearest))
