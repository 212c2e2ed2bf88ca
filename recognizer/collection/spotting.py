"""Keyword spotting: the cheapest CTC path of a query through any stretch of a line's packed frames.

A frame's likeliest letter costs nothing, so the cost is how much less likely the query is than the network's own best.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognizer.transcripts.frames import BLANK_CODE, CODES, COST_BITS, ENTRY, GAP, UNITS_PER_NAT, WORD
from synthgen.common.code import compiled

Ints = NDArray[np.int64]

# In the units of packed costs. Chosen on Victorian letters that the model had not learnt from.
MISSING = 13 * UNITS_PER_NAT  # for a letter that a frame does not list
NO_GAP = 4 * UNITS_PER_NAT  # for each end of the query that is not the end of a word
_START_BITS = 24  # a path's cost and its first entry share one number, so that one comparison carries both
_NEVER = 1 << 60
_COST_MASK = (1 << COST_BITS) - 1


def spot(lines: Sequence[bytes], query: Sequence[int]) -> Ints:
    """Return (lines, 3): the cost of each line's best path, and the entries at which it starts and stops."""
    ends = np.cumsum([0, *map(len, lines)]) // ENTRY.itemsize
    return _spot(np.frombuffer(b"".join(lines), ENTRY), ends, np.array(query, np.int64), MISSING, NO_GAP)


@compiled(nogil=True)
def _spot(entries: NDArray[np.uint16], ends: Ints, query: Ints, missing: int, no_gap: int) -> Ints:
    size, found = len(query), np.zeros((len(ends) - 1, 3), np.int64)
    costs = np.full(CODES, missing << _START_BITS)
    inked, blank = np.empty(size, np.int64), np.empty(size, np.int64)
    for line in range(len(found)):
        inked[:], blank[:] = _NEVER, _NEVER
        opening, best, stop, last_ink = 0, _NEVER, 0, 0
        offset, first, end = ends[line], ends[line], ends[line + 1]
        while first < end:
            last = first + 1
            while last < end and entries[last] & _COST_MASK:
                last += 1
            if entries[first] >> COST_BITS != WORD:
                for entry in entries[first:last]:
                    costs[entry >> COST_BITS] = np.int64(entry & _COST_MASK) << _START_BITS
                closed = min(inked[-1], blank[-1]) + min(costs[GAP], no_gap << _START_BITS)
                if closed < best:
                    best, stop = closed, last_ink
                before, blank_before = _NEVER, opening + first - offset
                for index in range(size):
                    stayed, waited = inked[index], blank[index]
                    entered = min(blank_before, before) if query[index] != query[index - 1] else blank_before
                    inked[index] = min(stayed, entered) + costs[query[index]]
                    blank[index] = min(stayed, waited) + costs[BLANK_CODE]
                    before, blank_before = stayed, waited
                if inked[-1] < blank[-1]:
                    last_ink = last - offset
                opening = min(opening + costs[BLANK_CODE], costs[GAP], no_gap << _START_BITS)
                for entry in entries[first:last]:
                    costs[entry >> COST_BITS] = missing << _START_BITS
            first = last
        if min(inked[-1], blank[-1]) < best:
            best, stop = min(inked[-1], blank[-1]), last_ink
        found[line] = best >> _START_BITS, best & ((1 << _START_BITS) - 1), stop
    return found
