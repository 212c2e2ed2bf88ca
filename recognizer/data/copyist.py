"""Any text in a real hand, put together from pieces of its lines. French letters can so teach English cursive."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, product

import numpy as np

from recognizer.data.splicing import CutLine, SplicingConfig, joined
from recognizer.preparation.darkness import InkImage

LEAST_TEXT = 300  # characters; a hand with fewer would borrow most of its letters from others


class _Hand:
    """Cut lines as one text, in which a newline sets each apart from the next."""

    def __init__(self, lines: Sequence[CutLine]) -> None:
        self._lines = lines
        texts = [f"{line.text}\n" for line in lines]
        self._text, self._starts = "".join(texts), [0, *accumulate(map(len, texts))]
        self.characters = set(self._text) - {"\n"}

    def longest_piece(self, text: str, start: int, most: int, chance: float) -> tuple[InkImage, int] | None:
        """Return the ink of some characters from `start` on, and their number. `chance` chooses among the places.

        Places with the same letters on either side come first, because their strokes then meet.
        """
        if text[start] not in self.characters:
            return None
        for stop in range(min(start + most, len(text) - 1), start, -1):
            for before, after in product((text[start - 1], ""), (text[stop], "")):
                if (ink := self.ink(before, text[start:stop], after, chance)) is not None:
                    return ink, stop - start
        return None

    def ink(self, before: str, text: str, after: str, chance: float) -> InkImage | None:
        """Return the ink of `text` from a place where it has these neighbours."""
        whole = before + text + after
        found = self._text.find(whole, int(chance * len(self._text)))
        if found < 0 and (found := self._text.find(whole)) < 0:
            return None
        number = bisect_right(self._starts, found) - 1
        line, start = self._lines[number], found + len(before) - self._starts[number]
        return line.ink[:, line.edges[start] : line.edges[start + len(text)]]


class Copyist:
    def __init__(self, lines: Sequence[CutLine], groups: Sequence[str], config: SplicingConfig) -> None:
        """`groups` has the writer or page of every stored line, cut or not."""
        self.config, self._groups = config, groups
        members = defaultdict(list)
        for line in lines:
            members[line.group].append(line)
        self._hands = {
            group: _Hand(own) for group, own in members.items() if sum(len(line.text) for line in own) >= LEAST_TEXT
        }
        self._everyone = _Hand(lines)

    def copy(self, text: str, index: int, margin: int, rng: np.random.Generator) -> tuple[InkImage, str] | None:
        """Write a text in the hand of stored line `index`. Words that nobody can write are left out of the label."""
        hand = self._hands.get(self._groups[index])
        words = [word for word in text.split() if self._everyone.characters.issuperset(word)]
        if not (hand and words):
            return None
        padded, pieces, place = f" {' '.join(words)} ", [], 1
        while place < len(padded) - 1:
            chance = rng.random()
            own = hand.longest_piece(padded, place, self.config.longest_piece, chance)
            ink, length = own or (self._everyone.ink("", padded[place], "", chance), 1)
            if ink is None:
                return None
            pieces.append(ink)
            place += length
        return joined(pieces, margin), padded[1:-1]
