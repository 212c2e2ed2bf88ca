"""Estimate and prune an interpolated, modified Kneser-Ney model of characters.

An n-gram is one integer, its labels being the digits, so a single sort counts the text and nothing needs compiling.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.lm.ngram import DIGITS, UNKNOWN, Ngrams, code_points, label_characters, pack_links

ORDER = 7
RAREST_CHARACTER = 2e-5  # share of the text; rarer ones have too few contexts to learn from, and use their plain form
CHANCE_COUNT = 0.75  # by how much an n-gram's count overstates how often it will come up in new text
DISCOUNT_GROWTH = 0.6  # exponent beyond a count of 3: a phrase that one book repeats is less common in other text
LENGTH_PENALTY = 0.5  # on an n-gram's gain for each character, because long ones carry over less to other text


@dataclass
class Level:
    """The distinct n-grams of one length, in ascending order."""

    labels: NDArray[np.uint16]  # the last character
    counts: NDArray[np.float32]
    prefixes: NDArray[np.int32]  # index in the level below, without the last character
    suffixes: NDArray[np.int32]  # the same, without the first character
    kept: NDArray[np.bool_]
    withheld: NDArray[np.float64] | None = None  # for each context, its occurrences before characters not told of


@dataclass
class Estimate:
    """The probabilities of one level."""

    probabilities: NDArray[np.float64]  # P(last character | the others), for pruned n-grams too
    backoffs: NDArray[np.float64]  # for each context, the weight of the level below
    gains: NDArray[np.float32]  # log-likelihood that new text would lose without each n-gram


def estimate_ngrams(text: str, max_ngrams: int, order: int = ORDER, fewest: Sequence[int] = ()) -> Ngrams:
    """Model running text with about `max_ngrams` n-grams at most. Alphabets of over 500 characters lower the order.

    `fewest` says, by length from 1, how often an n-gram must occur to be kept.
    """
    vocabulary, labels = _label_text(text + " ")
    base, order = _digits(vocabulary, order)
    # Read as a ring, the text has no ends: every prefix of an n-gram is also the suffix of another.
    ring = np.pad(labels, (0, order - 1), mode="wrap")
    keys = np.zeros(len(labels), np.int64)
    for offset in range(order):
        keys *= base
        keys += ring[offset : offset + len(labels)]
    levels = _count(*np.unique(keys, return_counts=True), base, order)
    for level, least in zip(levels[1:], fewest[1:], strict=False):
        level.kept = level.counts >= least
    return _estimate(vocabulary, levels, max_ngrams)


def estimate_from_fragments(fragments: Counter[str], max_ngrams: int) -> Ngrams:
    """Model a text of which only fragments are known (see `Fragments`). All that they leave out counts as pruned."""
    runs = sorted(fragments) or [" "]
    counts = np.array([fragments[run] or 1 for run in runs])
    vocabulary, _ = _label_text("".join(run[-1] * count for run, count in zip(runs, counts.tolist(), strict=True)))
    base, order = _digits(vocabulary, ORDER)
    codes, places = np.unique(
        code_points("".join(run[-order:].rjust(order, "\n") for run in runs)), return_inverse=True
    )
    labels = label_characters(vocabulary, "".join(map(chr, codes)))[0][places].reshape(-1, order)
    keys, places = np.unique(labels @ base ** np.arange(order)[::-1], return_inverse=True)
    levels = _count(keys, np.bincount(places, counts), base, order)
    is_known = levels[0].labels != UNKNOWN
    for shorter, level in pairwise(levels):
        is_known = level.kept = is_known[level.prefixes] & is_known[level.suffixes] & (level.counts > 0)
        told = np.bincount(level.prefixes, level.counts * level.kept, len(shorter.counts))
        level.withheld = np.maximum(shorter.counts - told, 0) * shorter.kept
    return _estimate(vocabulary, levels, max_ngrams)


def _digits(vocabulary: NDArray[np.uint32], order: int) -> tuple[int, int]:
    """Return the base in which an n-gram is written, and the highest order up to `order` that fits an integer."""
    base = len(vocabulary) + 1
    return base, min(order, int(63 / math.log2(base + 1)))


def _estimate(vocabulary: NDArray[np.uint32], levels: list[Level], max_ngrams: int) -> Ngrams:
    estimates = _smooth(levels)
    if sum(level.kept.sum() for level in levels[1:]) > max_ngrams:
        _prune(levels, estimates, max_ngrams)
        estimates = _smooth(levels)
    return _link(vocabulary, levels, estimates)


def _label_text(text: str) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    codes = code_points(text)
    occurrences = np.bincount(codes)
    present = np.flatnonzero(occurrences)
    counts: Counter[int] = Counter()
    for code in present.tolist():
        counts[ord("0") if chr(code) in DIGITS else code] += occurrences[code]
    vocabulary = np.array(sorted(c for c, n in counts.items() if n >= RAREST_CHARACTER * len(text)), np.uint32)
    label_of_code = np.zeros(len(occurrences), np.uint16)
    label_of_code[present] = label_characters(vocabulary, "".join(map(chr, present)))[0]
    return vocabulary, label_of_code[codes]


def _count(keys: NDArray[np.int64], occurrences: NDArray, base: int, order: int) -> list[Level]:
    counts, levels = occurrences.astype(np.float32), []
    for length in range(order, 0, -1):
        prefix_keys, suffix_keys = keys // base, keys % base ** (length - 1)
        # With counts, np.unique sorts, which is several times quicker here than its hashing.
        shorter = (
            np.unique(np.append(prefix_keys, suffix_keys), return_counts=True)[0] if length != 2 else np.arange(base)
        )
        prefixes, suffixes = (np.searchsorted(shorter, part).astype(np.int32) for part in (prefix_keys, suffix_keys))
        levels.append(Level((keys % base).astype(np.uint16), counts, prefixes, suffixes, np.ones(len(keys), bool)))
        keys, counts = shorter, np.bincount(suffixes, counts, len(shorter)).astype(np.float32)
    return levels[::-1]


def _discounts(counts: NDArray[np.floating], more_singletons: float) -> NDArray[np.float64]:
    """Return what to take from each count: Chen and Goodman's three discounts, held in range for tiny texts."""
    n = np.bincount(np.minimum(counts, 5).astype(np.uint8), minlength=6) + 1.0
    n[1] += more_singletons
    k = np.arange(1, 4)
    discounts = np.clip(k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k], 0.3 * k, 0.95 * k)
    return np.interp(counts, [0, *k], [0, *discounts]) * np.maximum(counts / 3, 1) ** DISCOUNT_GROWTH


def _smooth(levels: list[Level]) -> list[Estimate]:
    # A level serves what the longer n-grams leave to it: one occurrence of each that is kept, as in Kneser-Ney, and
    # all occurrences of each that is pruned. Without the second part, pruning ruins a Kneser-Ney model.
    served: list[NDArray] = [levels[-1].counts]
    for longer, level in zip(levels[:0:-1], levels[-2::-1], strict=True):
        served.insert(0, np.bincount(longer.suffixes, np.where(longer.kept, 1, served[0]), len(level.labels)))

    estimates = []
    shorter = np.array([1 / len(levels[0].labels)])
    for level, counts in zip(levels, served, strict=True):
        withheld = np.zeros(len(shorter)) if level.withheld is None else level.withheld
        told = counts if level.withheld is None else counts * level.kept
        totals = np.maximum(np.bincount(level.prefixes, told, len(shorter)) + withheld, 1)
        own = level.kept * (counts - _discounts(told, withheld.sum())) / totals[level.prefixes]
        backoffs: NDArray = 1 - np.bincount(level.prefixes, own, len(shorter))
        weights, fallback = backoffs[level.prefixes], shorter[level.suffixes]
        shorter = own + weights * fallback
        gains = (level.counts - CHANCE_COUNT) * np.log(shorter / ((weights + own) * fallback))
        estimates.append(Estimate(shorter, backoffs, gains.astype(np.float32)))
    return estimates


def _prune(levels: list[Level], estimates: list[Estimate], max_ngrams: int) -> None:
    # The search reaches an n-gram through its prefix, so a prefix is worth as much as its best continuation.
    gains = [estimate.gains * LENGTH_PENALTY**length for length, estimate in enumerate(estimates)]
    for length in range(len(levels) - 1, 1, -1):
        np.maximum.at(gains[length - 1], levels[length].prefixes, gains[length])
    threshold = np.partition(np.concatenate(gains[1:]), -max_ngrams - 1)[-max_ngrams - 1]
    for level, gain in zip(levels[1:], gains[1:], strict=True):
        level.kept &= gain > threshold


def _link(vocabulary: NDArray[np.uint32], levels: list[Level], estimates: list[Estimate]) -> Ngrams:
    arc_counts = [np.array([len(levels[0].labels)])]
    backoff_links = [np.zeros(1, np.uint32)]
    arc_labels, arc_links = [], []
    states = np.zeros(1, np.int64)  # for each n-gram of the level below, its longest suffix that is a state
    for index, (level, estimate) in enumerate(zip(levels, estimates, strict=True)):
        states = states[level.suffixes]
        if index + 1 < len(levels):
            longer = levels[index + 1]
            contexts, continuations = np.unique(longer.prefixes[longer.kept], return_counts=True)
            backoff_links.append(pack_links(states[contexts], estimates[index + 1].backoffs[contexts]))
            states[contexts] = sum(map(len, arc_counts)) + np.arange(len(contexts))
            arc_counts.append(continuations)
        arc_labels.append(level.labels[level.kept])
        arc_links.append(pack_links(states[level.kept], estimate.probabilities[level.kept]))
    first_arc = np.cumsum(np.concatenate([[0], *arc_counts]), dtype=np.uint32)
    return Ngrams(vocabulary, first_arc, np.hstack(backoff_links), np.hstack(arc_labels), np.hstack(arc_links))
