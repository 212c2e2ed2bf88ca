"""Between the order in which text is read and stored (logical) and that in which it stands on paper (visual).

This is the Unicode bidirectional algorithm (UAX #9) for text without directional control characters, which labels never
hold. python-bidi, which the tests compare it with, returns only the text, and not where each character went.

A line's own direction is that of most of its letters, and not that of its first: a line cut from an Arabic paragraph
may well begin with a Latin name.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

MIRRORED = dict(zip("()[]{}<>«»", ")(][}{><»«", strict=True))  # how each is drawn in right-to-left text
_LEFTWARD_CLASSES = ("R", "AL")
# One letter for each class, so that the rules can be regular expressions. All others are neutral: "_".
_LETTERS = {"L": "L", "R": "R", "AL": "A", "EN": "E", "AN": "N", "ES": "+", "ET": "%", "CS": ",", "NSM": "M"}
_LEVELS = {"L": {"L": 0, "R": 1, "E": 2, "N": 2}, "R": {"R": 1, "L": 2, "E": 2, "N": 2}}  # by the line's direction
_NUMBERS_AS_LEFTWARD = str.maketrans("EN", "RR")
_MISPLACED_MARK = re.compile(r"(?<!\S)[.,،:;!?؟%)\]]\S|\S[(\[](?!\S)")
_INVERSION_ROUNDS = 3


class Placed(NamedTuple):
    """A character at its place in one order."""

    source: int  # its index in the other order
    is_leftward: bool  # whether it belongs to a run that is read from right to left


def has_leftward_letters(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(sign) in _LEFTWARD_CLASSES for sign in set(text))


def reads_leftward(text: str) -> bool:
    """Tell whether a line as a whole runs from right to left. The answer is the same for both its orders."""
    classes = list(map(unicodedata.bidirectional, text))
    return sum(map(classes.count, _LEFTWARD_CLASSES)) >= max(classes.count("L"), 1)


def visual_order(line: str) -> list[Placed]:
    """Return the characters of a line in logical order as they stand from left to right."""
    levels = _levels(line) if has_leftward_letters(line) else [0] * len(line)
    order = list(range(len(line)))
    for level in range(max(levels, default=0), 0, -1):  # rule L2: reverse each stretch at this level or deeper
        stretches = groupby(order, key=lambda index: levels[index] >= level)
        order = [index for is_deep, stretch in stretches for index in list(stretch)[:: -1 if is_deep else 1]]
    return [Placed(index, levels[index] % 2 == 1) for index in order]


def logical_order(seen: str) -> list[Placed]:
    """Return the characters of a line in visual order as they are read.

    The algorithm has no inverse, so this looks for a text that it would lay out as seen. Two can look the same: a
    number between an Arabic and a Latin word may belong to either. Punctuation decides, if it can.
    """

    def fault(order: list[Placed]) -> tuple[bool, int]:
        text = rearranged(seen, order)
        return to_visual(text) != seen, len(_MISPLACED_MARK.findall(text))

    places, guesses = range(len(seen)), []
    for is_reversed in False, True:
        order = [Placed(place, is_reversed) for place in places[:: -1 if is_reversed else 1]]
        for _ in range(_INVERSION_ROUNDS):
            by_index = sorted(zip(visual_order(rearranged(seen, order)), places, strict=True))
            guesses.append(order := [Placed(place, placed.is_leftward) for placed, place in by_index])
            if not any(faults := fault(order)):
                return order
            if not faults[0]:
                break
    return min(guesses, key=fault)


def to_visual(text: str) -> str:
    """Return each line as it is seen from left to right, with brackets facing the way that they are drawn."""
    if not has_leftward_letters(text):
        return text
    return "\n".join(rearranged(line, visual_order(line)) for line in text.split("\n"))


def to_logical(seen: str) -> str:
    """Undo `to_visual`."""
    if not has_leftward_letters(seen):
        return seen
    return "\n".join(rearranged(line, logical_order(line)) for line in seen.split("\n"))


def rearranged(line: str, order: Sequence[Placed]) -> str:
    return "".join(MIRRORED.get(line[source], line[source]) if leftward else line[source] for source, leftward in order)


def _levels(line: str) -> list[int]:
    """Return each character's depth of embedding, which is odd where the text runs from right to left."""
    base = "R" if reads_leftward(line) else "L"
    counts = [unicodedata.bidirectional(sign) != "BN" for sign in line]  # X9: a joiner goes with the character before
    signs = "".join(sign for sign, is_counted in zip(line, counts, strict=True) if is_counted)
    classes = base + "".join(_LETTERS.get(unicodedata.bidirectional(sign), "_") for sign in signs) + base
    classes = _resolve_brackets(f" {signs} ", _resolve_numbers(classes))
    sides = classes.translate(_NUMBERS_AS_LEFTWARD)

    def between(gap: re.Match[str]) -> str:  # N1 and N2
        return (sides[gap.end()] if sides[gap.start() - 1] == sides[gap.end()] else base) * len(gap[0])

    classes = re.sub("_+", between, classes)
    return [_LEVELS[base][classes[place]] for place in accumulate(counts)]


def _resolve_numbers(classes: str) -> str:
    """Apply rules W1 to W7, after which only L, R, E, N and neutrals remain."""
    classes = re.sub("(.)M+", lambda marked: marked[1] * len(marked[0]), classes)
    classes = re.sub("A[^LRA]*", lambda arabic: arabic[0].replace("E", "N").replace("A", "R"), classes)
    classes = re.sub("(?<=N),(?=N)", "N", re.sub("(?<=E)[+,](?=E)", "E", classes))
    classes = re.sub("%+(?=E)|(?<=E)%+", lambda units: "E" * len(units[0]), classes)
    return re.sub("L[^LR]*", lambda latin: latin[0].replace("E", "L"), re.sub("[+%,]", "_", classes))


def _resolve_brackets(signs: str, classes: str) -> str:
    """Apply rule N0, which gives both brackets of a pair one direction. `classes` starts with that of the line."""
    pairs, opened = [], []
    for place, sign in enumerate(signs):
        if sign in "([{":
            opened.append(place)
        elif sign in ")]}" and (partners := [start for start in opened if MIRRORED[signs[start]] == sign]):
            pairs.append((partners[-1], place))
            del opened[opened.index(partners[-1]) :]
    for start, end in sorted(pairs):
        sides = classes.translate(_NUMBERS_AS_LEFTWARD)
        if inside := sides[start:end].strip("_"):
            side = classes[0] if classes[0] in inside else sides[:start].rstrip("_")[-1]
            classes = side.join([classes[:start], classes[start + 1 : end], classes[end + 1 :]])
    return classes
