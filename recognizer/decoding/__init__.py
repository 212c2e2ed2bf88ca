"""From a network's per-frame probabilities to text: greedy decoding, beam search and language models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """What stands between two spaces. `confidence` is in [0, 1]; lower means more likely wrong."""

    text: str
    confidence: float
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom, in the pixels of the scan


@dataclass(frozen=True)
class Hypothesis:
    """One reading of a line. `confidence` is in [0, 1]; lower means more of its characters are likely wrong."""

    text: str
    confidence: float
    words: tuple[Word, ...] = ()


BLANK_LINE = Hypothesis("", 1.0)  # what is read where there is no ink
