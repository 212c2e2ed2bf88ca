"""Greedy CTC decoding. Column 0 of the log-probabilities is the blank and column i + 1 is `symbols[i]`."""

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Hypothesis, Word

LogProbs = NDArray[np.float32]  # (frames, 1 + len(symbols)), natural logarithms, without padding frames
BLANK = 0


def greedy(log_probs: LogProbs, symbols: str) -> Hypothesis:
    """Take the likeliest symbol of each frame, merge repeats and drop blanks."""
    path = log_probs.argmax(axis=1)
    best = log_probs[np.arange(len(path)), path]
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    is_symbol = path[starts] != BLANK
    columns = path[starts][is_symbol]
    text = spell(columns, symbols)
    confidence = float(np.exp(min(float(best.sum()), 0.0) / max(len(text), 1)))
    if not text:
        return Hypothesis(text, confidence)
    # A word is judged by the best frame of each symbol: doubt about where a symbol ends is not doubt about the text.
    peaks = np.maximum.reduceat(best, starts)[is_symbol]
    is_space = columns == (symbols.index(" ") + 1 if " " in symbols else BLANK)
    word_of = is_space.cumsum()
    scores = np.bincount(word_of, peaks)[np.bincount(word_of, ~is_space) > 0]
    return Hypothesis(text, confidence, tuple(map(Word, text.split(" "), np.exp(np.minimum(scores, 0)).tolist())))


def spell(columns: NDArray[np.integer], symbols: str) -> str:
    """Return the text of a label sequence, with single spaces between words and none at the ends, as in labels."""
    text = "".join([symbols[column - 1] for column in columns.tolist()])
    return " ".join(filter(None, text.split(" ")))
