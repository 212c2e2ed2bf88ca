"""Training pictures for the line finder: synthgen's lines, arranged as on pages that are hard to take apart.

The ranges in this file and in clutter.py are the recipe. Lengths are in x-heights unless they are named as pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.random import Generator as Random

from recognizer.layout.maps import CELL, LEVEL, SIDEWAYS, SIZE, X_HEIGHT, darkness
from recognizer.training.layout import clutter
from synthgen import Generator
from synthgen.common.types import Floats, GreyImage

DRAWN_X_HEIGHT = 12  # pixels, in the pool
CORE = 0.9  # thickness of the band that marks a line's middle
USUAL_SIZES, ALL_SIZES = (4.3, 8.5), (2.0, 18.0)  # pixels; the second is met while a page's scale is still unknown


@dataclass(frozen=True)
class DrawnLine:
    layers: GreyImage  # (height, width, 2): the ink, and the band along its middle
    middle: float  # row
    words: list[tuple[int, int]]  # first and last column


Hand = Sequence[DrawnLine]
T = TypeVar("T")


def pool_generator(seed: int) -> Generator:
    """Paragraphs in black on white whose lines do not touch, so that each can be lifted out."""
    flaws = ("shading", "ruling", "show_through", "noise", "threshold")
    return Generator(
        unit="paragraph",
        paragraph_lines=(7, 7),
        height=4 * DRAWN_X_HEIGHT,
        seed=seed,
        pen=0.8,
        old_letters=0.45,
        writer={"line_spacing": 9, "word_gap": (0.5, 1.5, 4), "drift": (0.02, 0.12, 0.4)},
        paper={"tone": 1, "contrast": 1, **dict.fromkeys(flaws, 0)},
    )


def draw_hand(generator: Generator, index: int) -> Hand:
    sample = generator[index]
    return [_lift(sample.image, line) for line in sample.metadata["lines"]]


def _lift(image: GreyImage, line: dict[str, Any]) -> DrawnLine:
    left, top, right, bottom = line["box"]
    xs, ys = np.transpose(line["baseline"])
    middle = np.interp(np.arange(left, right), xs, ys) + 0.5 - DRAWN_X_HEIGHT / 2 - top
    distance = np.abs(np.arange(bottom - top)[:, None] - middle)
    band = 255 * np.clip(CORE * DRAWN_X_HEIGHT / 2 + 0.5 - distance, 0, 1)
    layers = np.dstack([255 - image[top:bottom, left:right], band.astype(np.uint8)])
    words = sorted((word["box"][0] - left, word["box"][2] - left) for word in line["words"])
    return DrawnLine(layers, float(middle.mean()), words)


class Sheet:
    """A window on a page, with the truth about what has been written there."""

    def __init__(self, shape: tuple[int, int], rng: Random) -> None:
        self.rng = rng
        self.height, self.width = shape
        self.ink, self.core, self.size = np.zeros((3, *shape), np.float32)

    def write_column(self, hand: Hand, size: float, left: float, right: float, slope: float) -> None:
        """Fill the pixels from `left` to `right` with lines whose x-height is `size` pixels."""
        rng = self.rng
        pitch = size * (rng.triangular(2.2, 3.6, 6) if rng.random() < 0.8 else rng.uniform(5, 10))
        stretch = np.exp(rng.triangular(-0.35, 0.05, 0.55))
        untidy, short_share, fading = rng.random() ** 2, rng.choice([0.05, 0.2, 0.7], p=[0.5, 0.4, 0.1]), rng.random()
        columns = np.arange(self.width, dtype=np.float32) - self.width / 2
        course = slope * columns + self._wave(size, 1.6 * rng.random() ** 2)
        reach = np.abs(course).max() + size
        y = -reach + rng.uniform(0, pitch) if rng.random() < 0.8 else rng.uniform(0, 0.7 * self.height)
        last = self.height + reach if rng.random() < 0.8 else y + rng.uniform(0, self.height)
        while y < last:
            start = left - slope * (y - self.height / 2) + size * untidy * rng.uniform(0, 2.5)
            end = right - slope * (y - self.height / 2)
            scale, gap = np.exp(0.06 * rng.normal()), 1.0
            path = y + course + untidy * (0.02 * rng.normal() * columns + self._wave(size, 0.4))
            if rng.random() < short_share:  # an indent, a paragraph's end, a date or a signature
                first, second = np.sort(rng.uniform(max(start, 0), max(min(end, self.width), start, 0), 2))
                start, end = [(first, end), (start, second), (first, second)][rng.integers(3)]
                if rng.random() < 0.3:
                    scale, gap = rng.uniform(0.6, 1.8), 1.5
                    y, path = y + pitch / 2, path + pitch / 2 + 0.05 * rng.normal() * (columns + self.width / 2 - start)
            strength = 1 - 0.6 * fading * rng.random() ** 2
            self.write(hand, size * scale, stretch, start, end, path, strength)
            if pitch > 3.6 * size and rng.random() < 0.025:  # words added between the lines
                start = rng.uniform(max(left, 0), max(min(right, self.width), left, 0))
                end = min(start + size * rng.uniform(4, 16), right)
                self.write(hand, 0.7 * size, stretch, start, end, path + 0.52 * pitch, strength)
            y += pitch * gap * (1 + 0.15 * untidy * rng.uniform(-1, 1) + (rng.random() < 0.04))

    def write(
        self, hand: Hand, size: float, stretch: float, start: float, end: float, path: np.ndarray, strength: float
    ) -> None:
        """Write the whole words that fit between two columns, with their middle on the rows of `path`."""
        rng = self.rng
        down = size / DRAWN_X_HEIGHT
        along = down * stretch
        line = _one_of(hand, rng)
        fitting = [i for i, (left, _) in enumerate(line.words) if (line.words[-1][1] - left) * along >= end - start]
        words = line.words[rng.choice(fitting) if fitting else 0 :]
        words = [word for word in words if (word[1] - words[0][0]) * along <= end - start]
        if not words:
            return
        layers = line.layers[:, words[0][0] : words[-1][1]]
        if len(words) > 2 and rng.random() < 0.15:  # a wide gap does not end a line
            left, right = np.subtract(words[rng.integers(1, len(words) - 1)], words[0][0])
            if (right - left) * stretch < 7 * DRAWN_X_HEIGHT:
                layers = layers.copy()
                layers[:, left:right, 0] = 0
        length = layers.shape[1] * along
        if end < self.width and (start < 0 or length > 0.75 * (end - start)):
            # Writers fill the line to the margin, which is what makes a gutter narrow.
            if start < 0:
                start = end - length - size * rng.exponential(1.5)
            elif rng.random() < 0.6:
                length = end - start
        shape = max(round(length), 1), max(round(len(layers) * down), 1)
        self._paste(
            cv2.resize(layers, shape, interpolation=cv2.INTER_AREA),
            round(start),
            path - line.middle * down,
            size,
            strength,
        )

    def _paste(self, layers: GreyImage, start: int, tops: np.ndarray, size: float, strength: float) -> None:
        left, right = max(start, 0), min(start + layers.shape[1], self.width)
        if left >= right:
            return
        tops = tops[left:right].astype(np.float32)
        top, bottom = max(int(tops.min()), 0), min(int(tops.max()) + len(layers) + 1, self.height)
        if top >= bottom:
            return
        ys = np.arange(top, bottom, dtype=np.float32)[:, None] - tops
        xs = np.tile(np.arange(left - start, right - start, dtype=np.float32), (len(ys), 1))
        ink, core = (layer * np.float32(1 / 255) for layer in cv2.split(cv2.remap(layers, xs, ys, cv2.INTER_LINEAR)))
        window = np.s_[top:bottom, left:right]
        np.maximum(self.ink[window], ink * np.float32(strength), out=self.ink[window])
        np.maximum(self.core[window], core, out=self.core[window])
        self.size[window][core > 0] = np.log(size / X_HEIGHT)

    def _wave(self, size: float, amplitude: float) -> Floats:
        turns = np.arange(self.width) / (size * self.rng.uniform(35, 110)) + self.rng.random()
        return (size * amplitude * np.sin(2 * np.pi * turns)).astype(np.float32)


def compose(hands: Sequence[Hand], shape: tuple[int, int], rng: Random) -> tuple[Floats, Floats]:
    """Return the network's input (height, width) and the maps it should give (3, height / CELL, width / CELL)."""
    turns = rng.choice(4, p=[0.8, 0.05, 0.1, 0.05])
    shape = shape[::-1] if turns % 2 else shape
    size = float(np.exp(rng.uniform(*np.log(USUAL_SIZES if rng.random() < 0.72 else ALL_SIZES))))
    slope = rng.normal() * (0.03 if rng.random() < 0.75 else 0.14)
    front, margins = _written(hands, shape, size, slope, rng) if rng.random() < 0.93 else (Sheet(shape, rng), [])
    upright = Sheet(shape[::-1], rng)
    if margins and rng.random() < 0.12:  # a note up the margin
        start, end = np.sort(rng.uniform(-0.3, 1.3, 2)) * upright.width
        path = np.full(upright.width, margins[0], np.float32)
        upright.write(_one_of(hands, rng), size, 1, start, end, path, 1)
    ink = np.maximum(front.ink, np.rot90(upright.ink))
    back = None
    if rng.random() < 0.4:
        back = _written(hands, shape, size, 0.04 * rng.normal() - slope, rng)[0].ink[:, ::-1]
    image = clutter.scan(ink, back, size, slope, margins, rng)
    maps = np.empty((3, *shape), np.float32)
    maps[[SIDEWAYS, LEVEL] if turns % 2 else [LEVEL, SIDEWAYS]] = front.core, np.rot90(upright.core)
    maps[SIZE] = np.where(front.core > 0, front.size, np.log(size / X_HEIGHT))
    # On a whole page, darker marks out of sight may set the scale of the ink.
    gain = np.float32(np.exp(rng.triangular(-0.9, 0, 0.35)))
    small = [cv2.resize(layer, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) for layer in maps]
    return np.rot90(darkness(image) * gain, turns), np.rot90(small, turns, axes=(1, 2))


def _written(
    hands: Sequence[Hand], shape: tuple[int, int], size: float, slope: float, rng: Random
) -> tuple[Sheet, list[float]]:
    """Return one column or two, and the middles of the margins or the gutter, in pixels."""
    sheet, width, hand = Sheet(shape, rng), shape[1], _one_of(hands, rng)
    outside = size * rng.uniform(1, 8)
    if rng.random() < 0.25:
        middle, half = width * rng.uniform(0.25, 0.75), size * rng.triangular(0.7, 1.5, 6)
        sheet.write_column(hand, size, -outside, middle - half, slope)
        hand = hand if rng.random() < 0.8 else _one_of(hands, rng)
        sheet.write_column(hand, size, middle + half, width + outside, slope + 0.015 * rng.normal())
        return sheet, [middle]
    left = width * rng.uniform(0, 0.35) if rng.random() < 0.5 else -outside
    right = width * rng.uniform(0.65, 1) if rng.random() < 0.5 else width + outside
    sheet.write_column(hand, size, left, right, slope)
    margins = [left - size * rng.uniform(1.5, 6), right + size * rng.uniform(1.5, 6)]
    return sheet, [x for x in margins if 0 < x < width]


def _one_of(choices: Sequence[T], rng: Random) -> T:
    return choices[int(rng.integers(len(choices)))]
