"""The compiled loops of the n-gram model and the beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.greedy import BLANK
from recognizer.decoding.lm.ngram import PROBABILITIES, PROBABILITY_BITS, Tables
from recognizer.runtime.jit import kernel

PROBABILITY_MASK = 2**PROBABILITY_BITS - 1
KEY_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ENDING_SHIFT = np.uint64(10)  # a character leaves a 64-bit hash after six more, as it leaves a 7-gram's context
NEGLIGIBLE = 1e-100  # share of the mass; dropping such states keeps the cost of a long line linear


class Rules(NamedTuple):
    """The search's settings, as factors rather than logarithms."""

    space: int  # its column
    weight: float
    bonus_factor: float
    floor: float  # probability that every symbol has on top of what the n-grams give it
    beam_cutoff: float


# One reading of the frames so far. Masses are probabilities times the language model's factors, rescaled each frame.
READING = np.dtype(
    [
        ("mass", np.float64),
        ("blank_mass", np.float64),  # the part of `mass` from paths that end in a blank
        ("factor", np.float64),  # the language model's, for the last character
        ("language", np.float64),  # log P(text)
        ("key", np.uint64),  # hash of the text
        ("parent_key", np.uint64),  # hash of the text without its last character
        ("ending", np.uint64),  # hash of its last few characters
        ("column", np.int64),  # of the last character
        ("node", np.int64),  # where the text ends in the tree of all texts
        ("general_state", np.int64),
        ("personal_state", np.int64),
        ("words_state", np.int64),
    ]
)
Index = int | np.int64  # np.int64(0) in place of 0 keeps numba from compiling a second copy for the literal
Readings = NDArray[np.void]
Frames = NDArray[np.float64]  # (frames, columns) probabilities, 0 for symbols that are not to be tried


@kernel
def step(tables: Tables, state: Index, column: int) -> tuple[float, Index]:
    """Return the probability of a column in a state, and the state that follows."""
    label, probability = tables.labels[column], tables.shares[column]
    while state != 0:
        low, high = np.int64(tables.first_arc[state]), np.int64(tables.first_arc[state + 1])
        while high - low > 1:
            middle = (low + high) >> 1
            if tables.arc_labels[middle] > label:
                high = middle
            else:
                low = middle
        if tables.arc_labels[low] == label:
            break
        probability *= PROBABILITIES[tables.backoff_links[state] & PROBABILITY_MASK]
        state = np.int64(tables.backoff_links[state]) >> PROBABILITY_BITS
    link = tables.arc_links[low] if state != 0 else tables.arc_links[label]
    return probability * PROBABILITIES[link & PROBABILITY_MASK], np.int64(link) >> PROBABILITY_BITS


@kernel
def follow(tables: Tables, state: Index, columns: NDArray[np.int64], probabilities: NDArray[np.float64]) -> None:
    """Fill in the probability of each column after those before it."""
    for index in range(len(columns)):
        probabilities[index], state = step(tables, state, columns[index])


def follow_all(parts: Sequence[Tables], columns: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the probability of each column after those before it, summed over the parts of a mix."""
    probabilities = np.empty((len(parts), len(columns)))
    for tables, row in zip(parts, probabilities, strict=True):
        follow(tables, 0, columns, row)
    return probabilities.sum(axis=0)


@kernel
def _insert(beam: Readings, size: np.int64, reading: np.void) -> np.int64:
    """Put a reading into a beam sorted by mass, whose last slot is spare, and return the beam's new size.

    Of two readings that end alike only the better stays. They have the same future, so the other would just fill the
    beam with copies of an old doubt.
    """
    place = size
    for index in range(size):
        if beam[index]["ending"] == reading["ending"]:
            if beam[index]["mass"] >= reading["mass"]:
                return size
            place = np.int64(index)
    if place == size and size + 1 < len(beam):
        size += 1
    while place > 0 and beam[place - 1]["mass"] < reading["mass"]:
        beam[place] = beam[place - 1]
        place -= 1
    beam[place] = reading
    return size


@kernel
def _mass_open_to(reading: np.void, column: int, space: int) -> float:
    """Return the mass of the paths on which `column` adds a character. A second space never does."""
    if column != reading["column"]:
        return reading["mass"]
    return 0.0 if column == space else reading["blank_mass"]


@kernel
def _carry(
    beam: Readings, size: Index, frame: NDArray[np.float64], space: int, after: Readings, draft: Readings
) -> np.int64:
    """Fill `after` with the texts that are in the beam already, one frame later, and return their number."""
    count, new = np.int64(0), draft[0]
    for index in range(size):
        old = beam[index]
        column = old["column"]
        inked = old["mass"] if column == space else old["mass"] - old["blank_mass"]
        if frame[column] > 0:
            for other in range(size):
                if beam[other]["key"] == old["parent_key"]:
                    inked += _mass_open_to(beam[other], column, space) * old["factor"]
        draft[0] = old
        new["blank_mass"] = old["mass"] * frame[BLANK]
        new["mass"] = new["blank_mass"] + inked * frame[column]
        if new["mass"] > 0:
            count = _insert(after, count, new)
    return count


@kernel
def _holds(beam: Readings, size: Index, key: np.uint64) -> bool:
    found = False
    for index in range(size):
        found |= beam[index]["key"] == key
    return found


@kernel
def search(
    frames: Frames,
    general: Tables,
    personal: Tables,
    words: Tables,
    rules: Rules,
    beams: Readings,
    tree: NDArray[np.int64],
) -> float:
    """Run a CTC prefix beam search from `beams[0, 0]`, leave the best reading there and return its score.

    `beams` is (3, beam + 1). Each row of `tree` receives a parent row and a column; row 0 is the empty text.
    """
    beam, after, draft = beams[0], beams[1], beams[2]
    size, nodes, new, score = np.int64(1), 1, draft[0], 0.0
    for time in range(len(frames)):
        frame = frames[time]
        count = _carry(beam, size, frame, rules.space, after, draft)
        for column in range(BLANK + 1, len(frame)):
            if frame[column] == 0:
                continue
            for index in range(size):
                old = beam[index]
                least = after[0]["mass"] * rules.beam_cutoff if count else 0.0
                if count == len(after) - 1 and after[count - 1]["mass"] > least:
                    least = after[count - 1]["mass"]
                # No factor exceeds the bonus and the beam is sorted, so most extensions need no look-up.
                if old["mass"] * frame[column] * rules.bonus_factor <= least:
                    break
                mass = _mass_open_to(old, column, rules.space) * frame[column]
                key = (old["key"] + np.uint64(column)) * KEY_MULTIPLIER
                if mass == 0 or _holds(beam, size, key):
                    continue
                general_part, new["general_state"] = step(general, old["general_state"], column)
                personal_part, new["personal_state"] = step(personal, old["personal_state"], column)
                words_part, new["words_state"] = step(words, old["words_state"], column)
                language = np.log(general_part + personal_part + words_part + rules.floor)
                new["language"] = old["language"] + language
                new["factor"] = np.exp(rules.weight * language) * rules.bonus_factor
                new["mass"], new["blank_mass"] = mass * new["factor"], 0.0
                new["key"], new["parent_key"], new["column"] = key, old["key"], column
                new["ending"] = old["ending"] << ENDING_SHIFT ^ np.uint64(column)
                new["node"] = ~old["node"]  # only the readings that outlive this frame get a row of the tree
                count = _insert(after, count, new)

        size, best = np.int64(0), after[0]["mass"]
        score += np.log(best)
        while size < count and after[size]["mass"] >= best * rules.beam_cutoff:
            beam[size] = after[size]
            reading = beam[size]
            reading["mass"] /= best
            reading["blank_mass"] /= best
            if reading["node"] < 0:
                tree[nodes, 0], tree[nodes, 1] = ~reading["node"], reading["column"]
                reading["node"] = nodes
                nodes += 1
            size += 1
    return score


@kernel
def reach(frames: Frames, columns: NDArray[np.int64], space: int, log_masses: NDArray[np.float64]) -> None:
    """Fill in, at each space of a text, the log-probability that the line starts with the text up to that space.

    `columns` starts and ends with a space. As in the search, a second space adds nothing to the text.
    """
    inked, blank = np.zeros(len(columns)), np.zeros(len(columns))
    blank[0], low, high, scale = 1.0, 0, 0, 0.0
    log_masses[:], log_masses[0] = -np.inf, 0.0
    for time in range(len(frames)):
        frame, total = frames[time], 0.0
        high = min(high + 1, len(columns) - 1)
        for index in range(high, low - 1, -1):
            column, entering = columns[index], 0.0
            if index > low:
                entering = blank[index - 1] + (inked[index - 1] if columns[index - 1] != column else 0.0)
            if column == space and entering * frame[column] > 0:
                log_masses[index] = np.logaddexp(log_masses[index], np.log(entering * frame[column]) + scale)
            both = inked[index] + blank[index]
            inked[index] = (entering + (both if column == space else inked[index])) * frame[column]
            blank[index] = both * frame[BLANK]
            total += inked[index] + blank[index]
        for index in range(low, high + 1):
            inked[index] /= total
            blank[index] /= total
        scale += np.log(total)
        while inked[low] + blank[low] < NEGLIGIBLE:
            low += 1
        while inked[high] + blank[high] == 0:
            high -= 1
