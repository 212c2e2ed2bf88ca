"""The words that a page is made of: the generator writes them in black on white, and each is lifted out."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage
from synthgen.config import GeneratorConfig
from synthgen.generator import Generator

# Traits of the paper that would come with each word. The finished page gets its own.
FLAWS = (
    "shading",
    "ruling",
    "show_through",
    "noise",
    "threshold",
    "specks",
    "underlining",
    "striking",
    "patchiness",
    "slack",
)
CLEAR_SPACING = 9  # x-heights between lines, at which none touches the next
CLEAR_GAP = 2.5  # x-heights between words
FAINTEST = 24  # grey levels of ink that still join a stroke
# For each purpose: the lines to write, and the settings that differ from the page's.
PURPOSES: dict[str, tuple[int, dict[str, Any]]] = {
    "text": (28, {}),
    "notes": (6, {}),
    "figures": (24, {"text": {"numbers": 1, "dates": 0.3, "money": 0.2, "mean_length": 10}, "keep_lines": False}),
    "print": (3, {"pen": 0, "text": {"capitals": 0.5}, "writer": {"slant": 0, "drift": 0}}),
}


@dataclass(frozen=True)
class WrittenWord:
    """Lengths are in x-heights."""

    text: str
    ink: GreyImage  # 0 is paper
    origin: tuple[int, int]  # the column and row of `ink` at which its baseline starts
    length: float


class Hand:
    """One writer's words, taken in turn."""

    def __init__(self, words: Sequence[WrittenWord]) -> None:
        self.words, self._next = words, 0

    def take(self, room: float, gap: float, most: int = 1000) -> list[WrittenWord]:
        """Return the next words that fit into `room` x-heights. Words too long to fit alone are passed over."""
        for _ in self.words:
            if self._peek().length <= room:
                break
            self._next += 1
        taken: list[WrittenWord] = []
        while len(taken) < most and (word := self._peek()).length <= room:
            taken.append(word)
            room -= word.length + gap
            self._next += 1
        return taken

    def _peek(self) -> WrittenWord:
        return self.words[self._next % len(self.words)]


def word_generators(config: GeneratorConfig) -> dict[str, Generator]:
    """Return a generator of clean paragraphs for each purpose."""
    generators = {}
    for number, (purpose, (lines, changes)) in enumerate(PURPOSES.items()):
        settings: dict[str, Any] = config.model_dump() | {"unit": "paragraph", "paragraph_lines": (lines, lines)}
        settings["seed"] = (len(PURPOSES) * config.seed + number) % 2**63
        settings["writer"] |= {"line_spacing": CLEAR_SPACING, "word_gap": CLEAR_GAP}
        settings["paper"] |= {"tone": 1, "contrast": 1, **dict.fromkeys(FLAWS, 0)}
        generators[purpose] = Generator(settings, **changes)
    return generators


class Hands:
    """The writers of one page. Each writes only when first needed."""

    def __init__(self, generators: dict[str, Generator], index: int) -> None:
        self._generators, self._index = generators, index

    @cached_property
    def text(self) -> Hand:
        return self._hand("text")

    @cached_property
    def notes(self) -> Hand:
        return self._hand("notes")

    @cached_property
    def figures(self) -> Hand:
        return self._hand("figures", lambda text: any(map(str.isdigit, text)))

    @cached_property
    def print(self) -> Hand:
        return self._hand("print")

    def _hand(self, purpose: str, suits: Callable[[str], bool] = bool) -> Hand:
        sample = self._generators[purpose][self._index]
        if any(unicodedata.bidirectional(character) in ("R", "AL") for character in sample.text):
            raise UserError("Pages with regions are written from left to right only. Leave out --layout for this text.")
        size = sample.metadata["x_height"]
        words = [word for line in sample.metadata["lines"] for word in _lifted(sample.image, line, size)]
        return Hand([word for word in words if suits(word.text)] or words)


def _lifted(image: GreyImage, line: dict[str, Any], size: float) -> list[WrittenWord]:
    """Slanted words reach into one another's boxes, so each stroke goes to the word that it lies nearest to."""
    left, top, right, bottom = line["box"]
    ink = 255 - image[top:bottom, left:right]
    if not ink.size:
        return []
    _, strokes, _, centres = cv2.connectedComponentsWithStats((ink > FAINTEST).view(np.uint8))
    ends = np.reshape(line["baseline"], (-1, 2, 2)) - (left, top)
    owners = np.searchsorted((ends[:-1, 1, 0] + ends[1:, 0, 0]) / 2, centres[:, 0])
    owners[0] = -1  # the paper
    words = []
    for number, (word, (start, end)) in enumerate(zip(line["words"], ends.tolist(), strict=True)):
        x, y, last_x, last_y = np.subtract(word["box"], (left, top, left, top)).tolist()
        box = np.s_[y:last_y, x:last_x]
        own = ink[box] * (owners == number)[strokes[box]]
        if own.any():
            origin = start[0] - x, (start[1] + end[1]) // 2 - y
            words.append(WrittenWord(word["text"], own, origin, max((end[0] - start[0]) / size, 0.5)))
    return words
