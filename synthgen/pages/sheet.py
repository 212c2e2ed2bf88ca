"""A sheet of paper, and the truth about what has been written on it. Lengths are in x-heights of the page's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator as Random

from synthgen.pages.hands import Hand, WrittenWord

READING_ORDER = {"main": 0, "table": 0, "margin": 1, "other": 2}
ABOVE, BELOW, BESIDE = 5, 4, 4  # room around a line's baseline, in its own x-heights
RULE_WIDTH = 0.12


@dataclass(frozen=True)
class Manner:
    """How a run of lines is written."""

    hand: Hand
    size: float = 1.0
    stretch: float = 1.0
    gap: float = 1.4  # between words, in the line's own x-heights
    strength: float = 1.0
    wave: float = 0.0  # how far words stray above and below a straight line
    angle: float = 0.0  # radians, clockwise

    @classmethod
    def sample(cls, hand: Hand, rng: Random) -> "Manner":
        stretch, gap = np.exp(rng.triangular(-0.5, -0.1, 0.35)), rng.triangular(0.5, 1.3, 3.2)
        return cls(hand, 1.0, float(stretch), gap, wave=0.8 * rng.random() ** 3)

    def scaled(self, ratio: float) -> "Manner":
        return replace(self, size=self.size * ratio)

    def take(self, room: float, most: int = 1000) -> list[WrittenWord]:
        return self.hand.take(room / (self.size * self.stretch), self.gap, most)

    def length(self, words: Sequence[WrittenWord]) -> float:
        return (sum(word.length + self.gap for word in words) - self.gap) * self.size * self.stretch


@dataclass(frozen=True)
class Place:
    """Where a line belongs in the page's structure."""

    region: str
    block: int
    row: int | None = None
    column: int | None = None


class Sheet:
    def __init__(self, width: float, height: float, x_height: float, rng: Random) -> None:
        self.width, self.height, self.x_height, self.rng = width, height, x_height, rng
        self.ink = np.zeros((round(height * x_height), round(width * x_height)), np.uint8)
        self.folds: list[float] = []  # columns of pixels along which the paper may be folded or end
        self._lines: list[dict[str, Any]] = []
        self._blocks = 0

    @property
    def lines(self) -> list[dict[str, Any]]:
        """In reading order, with blocks counted in that order."""
        lines = sorted(self._lines, key=lambda line: (READING_ORDER[line["region"]], line["block"]))
        blocks = list(dict.fromkeys(line["block"] for line in lines))
        return [line | {"block": blocks.index(line["block"])} for line in lines]

    def new_block(self, region: str) -> Place:
        self._blocks += 1
        return Place(region, self._blocks)

    def write(
        self, words: Sequence[WrittenWord], manner: Manner, x: float, y: float, place: Place | None, spare: float = 0.0
    ) -> None:
        """Write a line whose baseline starts at (x, y), with `spare` more room in one of its gaps.

        A line without a place belongs to another page: it has no label, and may run off the sheet. Any other line
        that would do so is not written.
        """
        if not words:
            return
        strip, starts, boxes = self._strip(words, manner, spare / (manner.size * manner.stretch))
        cos, sin = np.cos(manner.angle), np.sin(manner.angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * (manner.size * manner.stretch, manner.size)
        shift = np.multiply((x, y), self.x_height) - turn @ np.multiply((BESIDE, ABOVE), self.x_height)
        lengths = np.array([[word.length * self.x_height, 0] for word in words])
        baseline = np.stack([starts, starts + lengths], axis=1).reshape(-1, 2) @ turn.T + shift
        corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ turn.T + shift
        size = self.ink.shape[::-1]
        if place and (baseline.min() < 0 or (baseline >= size).any()):
            return
        placed = np.hstack([corners.min(axis=1).clip(0, size), np.ceil(corners.max(axis=1)).clip(0, size)]).astype(int)
        box = [*placed[:, :2].min(axis=0).tolist(), *placed[:, 2:].max(axis=0).tolist()]
        window = self.ink[box[1] : box[3], box[0] : box[2]]
        if not window.size:
            return
        if manner.size < 0.75:
            strip = cv2.blur(strip, (2, 2))  # or shrinking would break thin strokes
        ink = cv2.warpAffine(strip, np.column_stack([turn, shift - box[:2]]), window.shape[::-1])
        np.maximum(window, cv2.convertScaleAbs(ink, alpha=manner.strength), out=window)
        if place:
            self._lines.append(
                {
                    "text": " ".join(word.text for word in words),
                    "box": box,
                    "baseline": baseline.round().astype(int).tolist(),
                    "words": [{"text": w.text, "box": b} for w, b in zip(words, placed.tolist(), strict=True)],
                    "x_height": round(float(manner.size * self.x_height), 1),
                    **{name: value for name, value in vars(place).items() if value is not None},
                }
            )

    def rule(self, start: tuple[float, float], end: tuple[float, float], strength: float, weight: float = 1) -> None:
        ends = (np.array([start, end]) * self.x_height).clip(0, np.subtract(self.ink.shape[::-1], 1))
        thickness = max(round(weight * RULE_WIDTH * self.x_height), 1)
        left, top = (ends.min(axis=0).astype(int) - thickness - 1).clip(0)
        right, bottom = ends.max(axis=0).astype(int) + thickness + 2
        window = self.ink[top:bottom, left:right]
        marks, points = np.zeros_like(window), (16 * (ends - (left, top))).astype(np.int32)
        cv2.polylines(marks, [points], False, round(255 * strength), thickness, cv2.LINE_AA, shift=4)
        np.maximum(window, marks, out=window)

    def fold(self, x: float) -> None:
        """Shade a book's gutter."""
        rng = self.rng
        distance = np.abs(np.arange(self.ink.shape[1]) / self.x_height - x) / 2 ** rng.uniform(-2.5, 1.2)
        shade = 255 * rng.triangular(0, 0.4, 0.9) * np.maximum(1 - distance, 0) ** 2
        np.maximum(self.ink, shade.astype(np.uint8), out=self.ink)
        self.folds.append(x * self.x_height)

    def _strip(
        self, words: Sequence[WrittenWord], manner: Manner, spare: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the words side by side at their own size, where each one's baseline starts, and their boxes."""
        rng, pixels = self.rng, self.x_height
        gaps = manner.gap * rng.uniform(0.7, 1.3, len(words) - 1)
        if gaps.size:
            gaps *= manner.gap / gaps.mean()
            gaps[rng.integers(len(gaps))] += spare
        xs = np.r_[0, np.cumsum([word.length for word in words[:-1]] + gaps)]
        ys = manner.wave * np.sin(2 * np.pi * (xs / rng.uniform(40, 110) + rng.random()))
        starts = (pixels * np.column_stack([BESIDE + xs, ABOVE + ys - ys[0]])).round().astype(int)
        shape = round((ABOVE + BELOW) * pixels), round((xs[-1] + words[-1].length + 2 * BESIDE) * pixels)
        strip, boxes = np.zeros(shape, np.uint8), []
        for word, start in zip(words, starts, strict=True):
            x, y = (start - word.origin).tolist()
            left, top = max(x, 0), max(y, 0)
            window = strip[top : y + word.ink.shape[0], left : x + word.ink.shape[1]]
            np.maximum(window, word.ink[top - y :, left - x :][: window.shape[0], : window.shape[1]], out=window)
            boxes.append((left, top, left + window.shape[1], top + window.shape[0]))
        return strip, starts, np.array(boxes)
