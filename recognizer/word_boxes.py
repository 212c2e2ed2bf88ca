"""Where each word of a reading lies on its page.

The network tells between which two letters a word ends, and the ink tells where exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Word
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.paths import character_frames
from recognizer.decoding.reading_order import words_as_seen
from recognizer.preparation.line import InkImage

Numbers = NDArray[np.float64]

INK_LEVEL = 64  # of 255; fainter pixels are the paper's grain or a stroke's blur
END_REACH = 1.0  # line heights beyond the first and last letters, past which ink is not theirs
GAP_WIDTH = 5  # columns over which ink is averaged in looking for a gap


def boxed(
    words: Sequence[Word],
    ink: InkImage,
    log_probs: LogProbs | None,
    symbols: str,
    to_page: Callable[[Numbers, Numbers], Numbers],
    size: tuple[int, int],
) -> tuple[Word, ...]:
    """Return the words with the boxes of their ink. `to_page` maps columns and rows of `ink` to points (x, y)."""
    if not words:
        return ()
    height, width = ink.shape
    seen = words_as_seen([word.text for word in words])
    spans = word_spans(list(seen.values()), log_probs, symbols) * width
    is_ink = ink > INK_LEVEL
    density = np.convolve(is_ink.sum(axis=0), np.ones(GAP_WIDTH), "same")
    gaps = [_gap(density, end, start) for end, start in zip(spans[:-1, 1], spans[1:, 0], strict=True)]
    reach = END_REACH * height if log_probs is not None else width
    edges = np.clip([spans[0, 0] - reach, *gaps, spans[-1, 1] + reach], 0, width).astype(int)

    # A word's box is decided by the top and bottom pixels of its columns, however the line was slanted or turned.
    has_ink = is_ink.max(axis=0)
    tops = np.where(has_ink, is_ink.argmax(axis=0), height / 3)
    bottoms = np.where(has_ink, height - 1 - is_ink[::-1].argmax(axis=0), 2 * height / 3)
    points = to_page(np.tile(np.arange(width, dtype=float), 2), np.r_[tops - 0.5, bottoms + 0.5]).reshape(2, width, 2)
    points = points.clip(0, np.subtract(size, 1))
    found = list(words)
    for number, start, stop in zip(seen, edges[:-1].clip(max=width - 1), edges[1:], strict=True):
        own = slice(start, max(stop, start + 1))
        outline = (points[:, own][:, has_ink[own]] if has_ink[own].any() else points[:, own]).reshape(-1, 2)
        (left, top), (right, bottom) = outline.min(axis=0).astype(int).tolist(), outline.max(axis=0).tolist()
        found[number] = replace(words[number], box=(left, top, int(right) + 1, int(bottom) + 1))
    return tuple(found)


def word_spans(words: Sequence[str], log_probs: LogProbs | None, symbols: str) -> Numbers:
    """Return (words, 2): the middles of each word's first and last letters, as shares of the line's length."""
    # Without the spaces, which a reading may have gained or lost since it was decoded.
    text, lengths = "".join(words), np.array([len(word) for word in words])
    lasts = lengths.cumsum() - 1
    firsts = lasts - lengths + 1
    if log_probs is not None and set(text) <= set(symbols):
        silent = log_probs.copy()
        if " " in symbols:
            silent[:, 0] = np.maximum(silent[:, 0], silent[:, symbols.index(" ") + 1])
        if (frames := character_frames(silent, [symbols.index(letter) + 1 for letter in text])) is not None:
            return np.column_stack([frames[firsts], frames[lasts]]) / len(log_probs)
    # Evenly spaced letters are a letter or so off, so the gap is looked for a little further.
    slack = np.minimum(1, (lengths - 1) / 2)
    evenly = np.column_stack([firsts + slack, lasts - slack]) + np.arange(len(words))[:, None] + 0.5
    return evenly / (len(text) + len(words) - 1)


def _gap(density: Numbers, start: float, stop: float) -> float:
    """Return the middle of the widest of the emptiest stretches between two columns."""
    first = min(int(start), len(density) - 1)
    between = density[first : max(int(stop), first) + 1]
    changes = np.flatnonzero(np.diff(np.r_[False, between == between.min(), False])).reshape(-1, 2)
    return first + float(changes[np.diff(changes).argmax()].mean())
