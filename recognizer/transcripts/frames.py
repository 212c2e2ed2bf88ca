"""A line's frame probabilities, in the compact form that search scores a query against.

Capitals and accents are folded into plain letters, and spaces and punctuation into one gap. Each frame is a run of
16-bit entries, likeliest first: a letter's code in the upper ten bits, and in the lower six its cost against the
frame's best. Only the first has the cost 0. An entry with the code WORD stands between the words of the reading.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.greedy import LogProbs

BLANK_CODE, GAP, WORD, CODES = 0, 1, 1023, 1024
COST_BITS = 6
UNITS_PER_NAT = 4
DEAREST = 52  # units; a less likely letter is not kept
ENTRIES_PER_LINE = 880  # bounds the size of the store
ENTRIES_PER_FRAME = 3, 12  # the least that a long line gets on average, and the most that is of use
ENTRY = np.dtype("<u2")
_PLAIN = str.maketrans("øłđðħıς", "olddhiσ")  # letters that Unicode does not take apart


@cache
def code(character: str) -> int | None:
    """Return a character's code, or None for an accent that stands by itself."""
    plain = unicodedata.normalize("NFKD", character)[0].lower()[0].translate(_PLAIN)
    if unicodedata.combining(plain):
        return None
    if unicodedata.category(plain)[0] not in "LNM":
        return GAP
    # The letters of any one script get different codes.
    return ord(plain) if plain.isascii() else 128 + ord(plain) % (WORD - 128)


def spelt(text: str) -> list[int]:
    """Return the codes of a text, with one gap between words and none at the ends."""
    codes = [GAP]
    for letter in map(code, text):
        if letter is not None and (letter != GAP or codes[-1] != GAP):
            codes.append(letter)
    return codes[1:-1] if codes[-1] == GAP else codes[1:]


def pack(log_probs: LogProbs, symbols: str, word_breaks: Sequence[float]) -> bytes:
    """Pack a network's output. `word_breaks` are the places between words, as shares of the line's length."""
    codes, folding = _folding(symbols)
    nats = -np.log(np.exp(log_probs) @ folding + 1e-30)
    order = nats.argsort(axis=1)
    nats = np.take_along_axis(nats, order, axis=1)
    costs = np.rint((nats - nats[:, :1]) * UNITS_PER_NAT).clip(1, DEAREST + 1).astype(np.uint16)
    costs[:, 0] = 0
    counts = np.bincount(costs.ravel()).cumsum()
    room = np.clip(ENTRIES_PER_LINE, *np.multiply(ENTRIES_PER_FRAME, len(costs)))
    is_kept = costs <= min(DEAREST, np.searchsorted(counts, room, side="right") - 1)
    # Of a run of sure blanks two are enough: one to part doubled letters, and one for a letter that was missed.
    is_idle = (codes[order[:, 0]] == BLANK_CODE) & (is_kept.sum(axis=1) == 1)
    is_kept[2:][is_idle[2:] & is_idle[1:-1] & is_idle[:-2]] = False
    entries = (codes[order] << COST_BITS | costs)[is_kept]
    starts = np.r_[0, is_kept.sum(axis=1).cumsum()]
    breaks = starts[np.rint(np.multiply(word_breaks, len(costs))).astype(int)]
    return np.insert(entries, breaks, WORD << COST_BITS).astype(ENTRY).tobytes()


def pack_text(text: str) -> bytes:
    """Pack the frames of a network that is sure of this text."""
    codes: list[int] = []
    for word in text.split():
        for letter in map(code, word):
            codes += () if letter is None else (letter, BLANK_CODE)
        codes += GAP, WORD
    return (np.array(codes[:-2], ENTRY) << COST_BITS).tobytes()


@lru_cache(8)
def _folding(symbols: str) -> tuple[NDArray[np.uint16], NDArray[np.float32]]:
    """Return the codes in use, and the matrix that sums the network's columns into them."""
    of_column = np.array([BLANK_CODE, *(code(symbol) or BLANK_CODE for symbol in symbols)], np.uint16)
    codes = np.unique(of_column)
    return codes, (of_column[:, None] == codes).astype(np.float32)
