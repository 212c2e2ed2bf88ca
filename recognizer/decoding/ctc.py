"""Greedy CTC decoding. Column 0 of the log-probabilities is the blank and column i + 1 is `symbols[i]`."""

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Hypothesis

LogProbs = NDArray[np.float32]  # (frames, 1 + len(symbols)), natural logarithms, without padding frames
BLANK = 0


def greedy(log_probs: LogProbs, symbols: str) -> Hypothesis:
    """Take the likeliest symbol of each frame, merge repeats and drop blanks."""
    path = log_probs.argmax(axis=1)
    is_new = np.diff(path, prepend=BLANK) != 0
    text = spell(path[is_new & (path != BLANK)], symbols)
    doubt = -float(log_probs.max(axis=1).sum())
    return Hypothesis(text, float(np.exp(-max(doubt, 0.0) / max(len(text), 1))))


def spell(columns: NDArray[np.integer], symbols: str) -> str:
    """Return the text of a label sequence, with single spaces between words and none at the ends, as in labels."""
    text = "".join([symbols[column - 1] for column in columns.tolist()])
    return " ".join(filter(None, text.split(" ")))
