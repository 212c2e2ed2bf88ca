"""Where a known text lies along a line, by its likeliest CTC path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.greedy import BLANK, LogProbs
from recognizer.runtime.jit import kernel


def character_frames(log_probs: LogProbs, columns: Sequence[int]) -> NDArray[np.float64] | None:
    """Return the middle of each character, in frames, or None if the text does not fit."""
    path, states = _best_path(log_probs, np.array(columns, np.int64)), 1 + 2 * np.arange(len(columns))
    return (np.searchsorted(path, states) + np.searchsorted(path, states, side="right")) / 2 if len(path) else None


@kernel
def _best_path(log_probs: LogProbs, columns: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return each frame's state (Viterbi), or nothing if there is no path. Odd states are characters."""
    states = 2 * len(columns) + 1
    scores = np.full(states, -np.inf)
    scores[0] = 0.0
    jumps = np.zeros((len(log_probs), states), np.int8)
    for frame in range(len(log_probs)):
        for state in range(states - 1, -1, -1):
            may_skip = state % 2 == 1 and state > 1 and columns[state // 2] != columns[state // 2 - 1]
            for jump in range(1, min(state, 1 + may_skip) + 1):
                if scores[state - jump] > scores[state]:
                    scores[state], jumps[frame, state] = scores[state - jump], jump
            scores[state] += log_probs[frame, columns[state // 2] if state % 2 else BLANK]
    state = states - 2 if len(columns) and scores[-2] > scores[-1] else states - 1
    path = np.zeros(len(log_probs) if scores[state] > -np.inf else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        state -= int(jumps[frame, state])  # in plain Python, the state would become 8 bits too
    return path
