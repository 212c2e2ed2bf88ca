"""A character n-gram model, held as flat tables that are searched exactly as they are stored."""

import sys
import unicodedata
from random import Random
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

UNKNOWN = 0  # the label of characters outside the vocabulary; vocabulary[i] has label i + 1
DIGITS = "0123456789"
PLAIN_FORMS = dict(zip("‘’‚“”„–—łŁøØđĐı" + DIGITS, "'''\"\"\"--lLoOdDi" + "0" * len(DIGITS), strict=True))
STAND_IN_ODDS = 0.01  # of a character that the text lacks against its plain form: é against e

# A link packs a state number above a one-byte probability. The byte's steps are finest near 1, where most
# characters of real text fall.
PROBABILITY_BITS = 8
LARGEST_COST = 20.0  # nats
PROBABILITIES = np.exp(-LARGEST_COST * np.linspace(0, 1, 2**PROBABILITY_BITS) ** 2)


class Ngrams(NamedTuple):
    """A back-off automaton. A state is a context; state 0 is the empty one, and has an arc for every label."""

    vocabulary: NDArray[np.uint32]  # (labels - 1,) code points, ascending
    first_arc: NDArray[np.uint32]  # (states + 1,)
    backoff_links: NDArray[np.uint32]  # (states,) the next shorter context and the back-off weight
    arc_labels: NDArray[np.uint16]  # (arcs,) ascending within a state
    arc_links: NDArray[np.uint32]  # (arcs,) the next state and P(label | state)

    def checked(self) -> Self:
        """Raise ValueError unless every link stays inside the tables: the compiled search trusts them."""
        states = len(self.backoff_links)
        is_sound = (
            [(table.dtype, table.ndim) for table in self] == [(np.dtype(f"u{size}"), 1) for size in (4, 4, 4, 2, 4)]
            and len(self.first_arc) == states + 1 > 1
            and self.first_arc[1] == len(self.vocabulary) + 1
            and self.first_arc[-1] == len(self.arc_labels) == len(self.arc_links)
            and (self.first_arc[1:] > self.first_arc[:-1]).all()
            and (self.backoff_links[1:] >> PROBABILITY_BITS < np.arange(1, states, dtype=np.uint32)).all()
            and self.arc_links.max() >> PROBABILITY_BITS < states
            and self.arc_labels.max() <= len(self.vocabulary)
            and self.vocabulary.max() <= sys.maxunicode
        )
        if not is_sound:
            raise ValueError("The n-gram tables do not fit together")
        return self

    def typical_lines(self, length: int = 400) -> list[str]:
        """Return text drawn from the model, always the same, for telling its language."""
        random, state, characters = Random(0), 0, " " + "".join(map(chr, self.vocabulary))
        text = ""
        for _ in range(length):
            arcs = slice(*self.first_arc[state : state + 2])
            links = self.arc_links[arcs].tolist()
            arc = random.choices(range(len(links)), [PROBABILITIES[link % len(PROBABILITIES)] for link in links])[0]
            text, state = text + characters[self.arc_labels[arcs][arc]], links[arc] >> PROBABILITY_BITS
        return [text]


class Tables(NamedTuple):
    """An n-gram model's tables (see `Ngrams`), tied to the columns of one network's output."""

    first_arc: NDArray[np.uint32]
    backoff_links: NDArray[np.uint32]
    arc_labels: NDArray[np.uint16]
    arc_links: NDArray[np.uint32]
    labels: NDArray[np.uint16]  # (columns,)
    shares: NDArray[np.float64]  # (columns,) the part of its label's probability that each column gets


def tie(ngrams: Ngrams, symbols: str, share: float) -> Tables:
    """Return the tables for a network with these symbols. Their probabilities add up to `share`."""
    labels, shares = label_characters(ngrams.vocabulary, symbols)
    blank_first = (1, 0)
    return Tables(*ngrams[1:], np.pad(labels, blank_first), np.pad(shares * share, blank_first))


def pack_links(states: NDArray[np.integer], probabilities: NDArray[np.floating]) -> NDArray[np.uint32]:
    costs = np.clip(-np.log(probabilities), 0, LARGEST_COST)
    codes = np.rint(np.sqrt(costs / LARGEST_COST) * (len(PROBABILITIES) - 1))
    return states.astype(np.uint32) << PROBABILITY_BITS | codes.astype(np.uint32)


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def plain_form(character: str) -> str:
    """Return the character without its accent or typographic shape. Every digit becomes 0."""
    return PLAIN_FORMS.get(character) or unicodedata.normalize("NFD", character)[0]


def label_characters(vocabulary: NDArray[np.uint32], characters: str) -> tuple[NDArray[np.uint16], NDArray[np.float64]]:
    """Return each character's label, and its share of that label's probability among `characters`.

    A character outside the vocabulary stands in for its plain form, so "café" is spelt with the model's knowledge of
    "cafe". The digits share one label evenly: the model knows where numbers occur but prefers none of them.
    """
    known = {chr(code): label for label, code in enumerate(vocabulary.tolist(), start=1)}
    labels = np.array([known.get(c) or known.get(plain_form(c), UNKNOWN) for c in characters], np.uint16)
    odds = np.array([1.0 if c in known or c in DIGITS else STAND_IN_ODDS for c in characters])
    return labels, odds / np.bincount(labels, odds)[labels]
