"""Character and word error rates: totals over a set, with bootstrap intervals."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

CONFIDENCE = 0.95
RESAMPLES = 2000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Tally:
    """Edits needed and reference length, one entry for each group of lines."""

    errors: tuple[int, ...]
    lengths: tuple[int, ...]

    @property
    def rate(self) -> float:
        return float(_percent(np.array(self.errors), np.array(self.lengths)))

    @cached_property
    def interval(self) -> Interval | None:
        """Whole groups are resampled, because one writer's lines are not independent. One group gives no interval."""
        if len(self.errors) < 2:
            return None
        from scipy.stats import bootstrap  # slow to import, and validation during training needs no interval

        low, high = bootstrap(
            (self.errors, self.lengths),
            _percent,
            paired=True,
            n_resamples=RESAMPLES,
            batch=100,
            confidence_level=CONFIDENCE,
            method="percentile",
            rng=np.random.default_rng(0),
        ).confidence_interval
        return float(low), float(high)


@dataclass(frozen=True)
class Score:
    """Rates are in percent, and pass 100 when a reading is much longer than its reference."""

    characters: Tally
    words: Tally
    lines: int

    @property
    def cer(self) -> float:
        return self.characters.rate

    @property
    def wer(self) -> float:
        return self.words.rate

    @property
    def cer_interval(self) -> Interval | None:
        return self.characters.interval

    @property
    def wer_interval(self) -> Interval | None:
        return self.words.interval

    @property
    def groups(self) -> int:
        return len(self.characters.errors)


def score(references: Sequence[str], hypotheses: Sequence[str], groups: Sequence[Hashable] | None = None) -> Score:
    """Score readings against references. A line break, or the tabs between two cells, count as one space.

    Args:
        references: The true texts.
        hypotheses: What was read, in the same order.
        groups: Each line's writer or page, by which the intervals are resampled. By default each line stands alone.

    Returns:
        `cer` and `wer` in percent, with `cer_interval` and `wer_interval`.

    Example:
        score(["a line"], ["a lime"]).cer
    """
    keys = range(len(references)) if groups is None else groups
    return Score(
        characters=_tally(list(map(run_on, references)), list(map(run_on, hypotheses)), keys),
        words=_tally([text.split() for text in references], [text.split() for text in hypotheses], keys),
        lines=sum(text.count("\n") + 1 for text in references),
    )


def run_on(text: str) -> str:
    return re.sub(r"\s*\t\s*|\n", " ", text.strip())


def _tally(
    references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]], groups: Sequence[Hashable]
) -> Tally:
    errors: dict[Hashable, int] = defaultdict(int)
    lengths: dict[Hashable, int] = defaultdict(int)
    for reference, hypothesis, group in zip(references, hypotheses, groups, strict=True):
        errors[group] += Levenshtein.distance(reference, hypothesis)
        lengths[group] += len(reference)
    return Tally(tuple(errors.values()), tuple(lengths.values()))


def _percent(errors: NDArray[np.int64], lengths: NDArray[np.int64], axis: int = -1) -> NDArray[np.float64]:
    return 100 * errors.sum(axis) / np.maximum(lengths.sum(axis), 1)
