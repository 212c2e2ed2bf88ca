"""The characters that a model can write."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from synthgen.labels import LATIN_ALPHABET


@dataclass(frozen=True)
class Alphabet:
    """Characters in the order of a network's output rows."""

    symbols: str = LATIN_ALPHABET

    def grown(self, characters: Iterable[str]) -> "Alphabet":
        """Add the missing characters at the end, so that every known one keeps its row."""
        return Alphabet(self.symbols + "".join(sorted(set(characters) - set(self.symbols))))

    def encode(self, text: str) -> list[int]:
        return [self._positions[character] for character in text]

    def padded(self, texts: Sequence[str], length: int) -> NDArray[np.int64]:
        """Return (texts, length): each character's position plus one, and then zeros."""
        labels = np.zeros((len(texts), length), np.int64)
        for row, text in zip(labels, texts, strict=True):
            row[: len(text)] = [position + 1 for position in self.encode(text)]
        return labels

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {symbol: position for position, symbol in enumerate(self.symbols)}
