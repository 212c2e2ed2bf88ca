"""Transcribers' habits of setting punctuation apart, as French does: `Quoi ?`. No picture shows them reliably."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recognizer.decoding import Hypothesis

OPENING, CLOSING = '("«“', '?!;:)"»”'
HABITS = ("?!", ";:", "()", '"', "«»", "“”")  # marks that people space alike, so each is evidence for the other
FEWEST_LINES = 2
LEAST_AGREEMENT = 0.75


def marks_set_apart(transcriptions: Sequence[str]) -> str:
    """Return the marks that most of these lines separate from their words."""
    found = ""
    for marks in HABITS:
        agreements = [_stand_apart(line, marks) for line in transcriptions if _has_choice(line, marks)]
        if len(agreements) >= FEWEST_LINES and sum(agreements) >= LEAST_AGREEMENT * len(agreements):
            found += marks
    return found


def set_apart(text: str, marks: str) -> str:
    """Put a space on the inner side of each of the marks, except within `?!`, `",`, `[?]` and `10:30`."""
    opening, closing = ("".join(mark for mark in side if mark in marks) for side in (OPENING, CLOSING))
    gaps = [f"(?<=[{opening}])"] * bool(opening) + [rf"(?<![(\[])(?=[{closing}])"] * bool(closing)
    inside_word = r"(?<=\S)(?=[^\s.,])(?!(?<=[?!])[?!]|(?<=\d):\d)"
    return re.sub(f"{inside_word}(?:{'|'.join(gaps)})", " ", text) if gaps else text


def respaced(reading: Hypothesis, marks: str) -> Hypothesis:
    if not marks:
        return reading
    words = (replace(word, text=part) for word in reading.words for part in set_apart(word.text, marks).split(" "))
    return replace(reading, text=set_apart(reading.text, marks), words=tuple(words))


def _stand_apart(line: str, marks: str) -> bool:
    """The outer side counts too, since German quotation marks face the other way: `»so«`."""
    return set_apart(line, marks) == line and not re.search(rf"[^\W\d][{marks}]|[{marks}][^\W\d]", line)


def _has_choice(line: str, marks: str) -> bool:
    joined = line.replace(" ", "")
    return set_apart(joined, marks) != joined
