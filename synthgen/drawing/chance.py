"""Random numbers for kernels: pure functions of a key, so a habit recurs wherever its key does."""

import numpy as np

from synthgen.common.code import compiled

kernel = compiled(nogil=True, fastmath=True, error_model="numpy")


@compiled("int64(int64, int64)")
def fork(key: int, branch: int) -> int:
    """Return an independent key for each branch (the SplitMix64 mixer)."""
    bits = np.uint64(key) + np.uint64(branch + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@compiled("float64(int64, int64)")
def uniform(key: int, branch: int) -> float:
    """Return a number in [0, 1)."""
    return (fork(key, branch) & 0xFFFFFFFF) / 2.0**32


@compiled("float64(int64, int64)")
def normal(key: int, branch: int) -> float:
    """Return a bell-shaped number with deviation 1. It lies within ±3, so no freak value ruins a letter."""
    bits = fork(key, branch)
    return ((bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF)) / 2.0**15 - 3.0


@compiled("float64(int64, float64)")
def wave(key: int, position: float) -> float:
    """Return smooth noise that takes an independent value at each whole position."""
    knot = int(np.floor(position))
    part = position - knot
    part = part * part * (3 - 2 * part)
    return normal(key, knot) * (1 - part) + normal(key, knot + 1) * part
