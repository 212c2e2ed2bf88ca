"""Keyword spotting: how likely a line is to hold a query, summed over all CTC paths through any stretch of it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognizer.transcripts.frames import BLANK_CODE, CODES, COST_BITS, ENTRY, GAP, UNITS_PER_NAT, WORD
from synthgen.common.code import compiled

Ints = NDArray[np.int64]
Numbers = NDArray[np.float64]

# Costs are in nats. These were chosen on Victorian letters that the model had not learnt from.
TEMPERATURE = 1.35  # on a strange hand, a network is too sure of itself
MISSING = 13.0  # for a letter that a frame does not list
NO_GAP = 6.0  # for each end of the query that is not the end of a word
BLANK_COST = 0.5  # such a network also passes over letters in silence
_COST_MASK = (1 << COST_BITS) - 1


def spot(lines: Sequence[bytes], query: Sequence[int], anywhere: bool = True) -> tuple[Numbers, Ints]:
    """Return the query's cost in each line, and the entry at which its likeliest place there ends.

    Unless it may lie `anywhere`, it must begin the line.
    """
    ends = np.cumsum([0, *map(len, lines)]) // ENTRY.itemsize
    weights = np.exp(-np.arange(_COST_MASK + 1) / UNITS_PER_NAT / TEMPERATURE)
    rules = (math.exp(-cost / TEMPERATURE) for cost in (MISSING, NO_GAP, BLANK_COST))
    entries = np.frombuffer(b"".join(lines), ENTRY)
    chances, stops = _spot(entries, ends, np.array(query, np.int64), weights, *rules, anywhere)
    return -TEMPERATURE * np.log(chances.clip(1e-300, 1)), stops


def locate(entries: NDArray[np.uint16], query: Sequence[int]) -> tuple[float, int, int]:
    """Return the query's cost in one line, and the entries at which its likeliest place starts and stops."""
    (cost,), (stop,) = spot([entries.tobytes()], query)
    # It starts where it ends when both are read backwards.
    backwards = np.split(entries[:stop], np.flatnonzero(entries[:stop] & _COST_MASK == 0))[::-1]
    _, (length,) = spot([np.concatenate(backwards).tobytes()], query[::-1], anywhere=False)
    return float(cost), int(stop - length), int(stop)


@compiled(nogil=True, fastmath=True)
def _spot(
    entries: NDArray[np.uint16],
    ends: Ints,
    query: Ints,
    weights: Numbers,
    missing: float,
    no_gap: float,
    hush: float,
    anywhere: bool,
) -> tuple[Numbers, Ints]:
    size, lines = len(query), len(ends) - 1
    chances, stops = np.zeros(lines), np.zeros(lines, np.int64)
    listed, listed_in = np.zeros(CODES), np.full(CODES, -1)  # each letter's weight, and the frame that gave it
    inked, blank = np.empty(size), np.empty(size)
    for line in range(lines):
        inked[:], blank[:] = 0, 0
        opening, best, stop, last_ink = 1.0, 0.0, 0, 0
        entry, end = ends[line], ends[line + 1]
        while entry < end:
            frame, total = entry, 0.0
            while entry < end and (entry == frame or entries[entry] & _COST_MASK):
                code, weight = entries[entry] >> COST_BITS, weights[entries[entry] & _COST_MASK]
                listed[code], listed_in[code] = weight, frame
                total += weight
                entry += 1
            if listed_in[WORD] == frame:
                continue
            silence = missing
            if listed_in[BLANK_CODE] == frame:
                silence = hush * listed[BLANK_CODE]
                total -= listed[BLANK_CODE] - silence
            share = 1 / total
            gap = max(listed[GAP] * share if listed_in[GAP] == frame else 0.0, no_gap)
            if (inked[-1] + blank[-1]) * gap > best:
                best, stop = (inked[-1] + blank[-1]) * gap, last_ink
            silence *= share
            before, blank_before, previous = 0.0, opening, -1
            for index in range(size):
                letter, stayed, waited = query[index], inked[index], blank[index]
                chance = share * (listed[letter] if listed_in[letter] == frame else missing)
                inked[index] = (stayed + blank_before + (before if letter != previous else 0.0)) * chance
                blank[index] = (stayed + waited) * silence
                before, blank_before, previous = stayed, waited, letter
            if inked[-1] > blank[-1]:
                last_ink = entry - ends[line]
            opening = max(opening * silence, gap * anywhere)
        if inked[-1] + blank[-1] > best:
            best, stop = inked[-1] + blank[-1], last_ink
        chances[line], stops[line] = best, stop
    return chances, stops
