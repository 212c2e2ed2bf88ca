"""Right-to-left and mixed lines under CTC, whose frames always run from left to right.

A network learns each label as it is seen. Its frames are put into reading order before they are decoded, so that
language models, searches and readings all know logical order alone.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Hypothesis, Word
from recognizer.decoding.greedy import BLANK, LogProbs
from synthgen.common.bidi import MIRRORED, has_leftward_letters, logical_order, rearranged, visual_order


def logical_frames(log_probs: LogProbs, symbols: str) -> LogProbs:
    """Return a line's frames in the order in which its likeliest characters are read."""
    if not writes_leftward(symbols):
        return log_probs
    path = log_probs.argmax(axis=1)
    starts = np.flatnonzero((np.diff(path, prepend=-1) != 0) & (path != BLANK))
    ends = np.flatnonzero((np.diff(path, append=-1) != 0) & (path != BLANK)) + 1
    seen = "".join(symbols[column - 1] for column in path[starts].tolist())
    if not has_leftward_letters(seen):
        return log_probs
    pieces, mirror = np.split(log_probs, (ends[:-1] + starts[1:]) // 2), _mirrored_columns(symbols)
    return np.concatenate(
        [pieces[i][::-1, mirror] if is_leftward else pieces[i] for i, is_leftward in logical_order(seen)]
    )


def logical_reading(reading: Hypothesis) -> Hypothesis:
    """Put a line that was written out as it is seen into reading order. Its words keep their confidences."""
    if not has_leftward_letters(reading.text):
        return reading
    order = logical_order(reading.text)
    confidences = [word.confidence for word in reading.words for _ in f"{word.text} "]
    texts = rearranged(reading.text, order).split()
    own = (confidences[source] for source, _ in order if reading.text[source] != " ")
    words = tuple(Word(text, min(islice(own, len(text)))) for text in texts)
    return Hypothesis(" ".join(texts), reading.confidence, words)


def words_as_seen(words: Sequence[str]) -> dict[int, str]:
    """Return the number and the look of each word of a line, from left to right."""
    line = " ".join(words)
    order, numbers = visual_order(line), [number for number, word in enumerate(words) for _ in f"{word} "]
    seen: dict[int, str] = {}
    for (source, _), sign in zip(order, rearranged(line, order), strict=True):
        if sign != " ":
            seen[numbers[source]] = seen.get(numbers[source], "") + sign
    return seen


@lru_cache(maxsize=8)
def writes_leftward(symbols: str) -> bool:
    return has_leftward_letters(symbols)


@lru_cache(maxsize=8)
def _mirrored_columns(symbols: str) -> NDArray[np.int64]:
    partners = (MIRRORED[sign] if sign in MIRRORED and MIRRORED[sign] in symbols else sign for sign in symbols)
    return np.array([BLANK, *(1 + symbols.index(sign) for sign in partners)])
