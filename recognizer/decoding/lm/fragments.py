"""What a model keeps of its user's transcriptions: counts of runs of characters that are short or common."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.lm.ngram import DIGITS, code_points

# By length, from 1: how often a run must occur to be kept. What occurs once is what makes a line a person's own.
FEWEST_OCCURRENCES = (1, 2, 2, 2, 2, 3, 3)
# A run inside one word is kept however rare, up to a length that needs this much text to hide it. Such runs cannot be
# chained from one word to the next.
HIDING_CHARACTERS = {3: 2000, 4: 10_000}
_ALIKE = str.maketrans(dict.fromkeys(DIGITS, "0") | {"\n": " "})


class Fragments(NamedTuple):
    """For each character of a text, the longest kept run that ends with it. They are sorted, so order is lost."""

    text: NDArray[np.uint8] = np.zeros(0, np.uint8)  # UTF-8, with a newline after each
    counts: NDArray[np.uint32] = np.zeros(0, np.uint32)

    @classmethod
    def packed(cls, counts: Counter[str]) -> Self:
        runs = sorted(counts)
        text = "".join(f"{run}\n" for run in runs).encode()
        return cls(np.frombuffer(text, np.uint8), np.array([counts[run] for run in runs], np.uint32))

    def unpacked(self) -> Counter[str]:
        """Raises ValueError if the two arrays do not belong together."""
        return Counter(dict(zip(self.text.tobytes().decode().split("\n")[:-1], self.counts.tolist(), strict=True)))


def common_runs(lines: Sequence[str]) -> Counter[str]:
    """Count the fragments of distinct lines. Every digit is 0 in them."""
    text = _running(lines)
    codes = np.unique(code_points(text), return_inverse=True)[1]
    runs, lengths = codes, np.ones(len(text), np.int64)
    is_letter, is_in_word = code_points(text) != ord(" "), np.ones(len(text), bool)
    for length, fewest in enumerate(FEWEST_OCCURRENCES[1:], start=2):
        pairs = runs[:-1] * len(text) + codes[length - 1 :]
        _, runs, occurrences = np.unique(pairs, return_inverse=True, return_counts=True)
        is_in_word = is_in_word[:-1] & (is_letter[length - 2 : -1] | (length == 2))
        is_hidden = len(text) >= HIDING_CHARACTERS.get(max(length, 3), math.inf)
        lengths[length - 1 :][(occurrences[runs] >= fewest) | (is_in_word & is_hidden)] = length
    return Counter(text[end - length : end] for end, length in enumerate(lengths.tolist(), start=1))


def not_in(earlier: Counter[str], lines: Sequence[str]) -> Counter[str]:
    """Return the earlier counts less what these lines hold, so that lines given again do not count twice."""
    text = _running(lines)
    runs = (
        text[start : start + length] for length in set(map(len, earlier)) for start in range(len(text) - length + 1)
    )
    return earlier - Counter(filter(earlier.__contains__, runs))


def _running(lines: Sequence[str]) -> str:
    return "".join(f" {line}" for line in dict.fromkeys(lines)).translate(_ALIKE) + " "
