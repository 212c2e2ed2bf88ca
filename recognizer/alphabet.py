"""The characters that a model can write."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {symbol: position for position, symbol in enumerate(self.symbols)}
