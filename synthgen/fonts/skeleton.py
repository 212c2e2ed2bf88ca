"""Recovers pen strokes from the picture of a glyph."""

from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from skimage.morphology import skeletonize

Chain = list[complex]  # pixels in order, as column + row * 1j

_SIDES = (1, -1, 1j, -1j)
_CORNERS = ((1, 1j), (1, -1j), (-1, 1j), (-1, -1j))
_STRAIGHT_ENOUGH = 0.35  # least cosine of the turn that a stroke takes through a junction


def find_strokes(ink: NDArray[np.bool_]) -> tuple[list[Chain], float]:
    """Return the glyph's centre lines, each carried through junctions as a pen would, and their thickness."""
    rows, columns = np.nonzero(skeletonize(ink))
    if not len(rows):
        return [], 0.0
    thickness = ink.sum() / len(rows)
    links = _link((columns + 1j * rows).tolist())
    chains = _chains(links)
    junctions = {pixel for pixel, neighbours in links.items() if len(neighbours) > 2}
    # Thinning leaves a spur at each blunt corner, and splits a crossing into two junctions with a bridge between.
    shortest = (0, 0.6 * thickness + 1, thickness + 1)  # of a free stroke, a branch and a bridge
    real = [chain for chain in chains if len(chain) > shortest[(chain[0] in junctions) + (chain[-1] in junctions)]]
    return _merge(real or [max(chains, key=len)], junctions, reach=thickness + 2), thickness


def _link(pixels: Chain) -> dict[complex, Chain]:
    present = set(pixels)
    links = {}
    for pixel in pixels:
        sides = [side for side in _SIDES if pixel + side in present]
        # A diagonal neighbour that can also be reached round the corner would make a false junction.
        corners = [x + y for x, y in _CORNERS if pixel + x + y in present and x not in sides and y not in sides]
        links[pixel] = [pixel + step for step in sides + corners]
    return links


def _chains(links: dict[complex, Chain]) -> list[Chain]:
    """Cut the skeleton at its ends and junctions. A closed loop is cut at its top."""
    chains = []
    walked: set[tuple[complex, complex]] = set()
    for start in sorted(links, key=lambda pixel: len(links[pixel]) == 2):
        if not links[start]:
            chains.append([start, start + 0.5])
        for second in links[start]:
            if (start, second) in walked:
                continue
            chain = [start, second]
            while chain[-1] != start and len(ways := links[chain[-1]]) == 2:
                chain.append(ways[ways[0] == chain[-2]])
            walked.update(pairwise(chain), pairwise(reversed(chain)))
            chains.append(chain)
    return chains


def _merge(chains: list[Chain], junctions: set[complex], reach: float) -> list[Chain]:
    """Join chains at junctions, straightest pair first."""
    while True:
        ends = [
            (index, way, _heading(way, int(2 * reach)))
            for index, chain in enumerate(chains)
            for way in (chain, chain[::-1])
            if way[-1] in junctions
        ]
        pairs = []
        for (i, first, heading), (j, second, other_heading) in combinations(ends, 2):
            if i != j and abs(first[-1] - second[-1]) <= reach:
                straightness = -(heading * other_heading.conjugate()).real
                alone = sum(abs(way[-1] - first[-1]) <= reach for _, way, _ in ends) == 2
                if alone or straightness > _STRAIGHT_ENOUGH:
                    pairs.append((straightness, i, j, first, second))
        if not pairs:
            return chains
        _, i, j, first, second = max(pairs, key=lambda pair: pair[0])
        chains = [chain for index, chain in enumerate(chains) if index not in (i, j)] + [first + second[::-1]]


def _heading(chain: Chain, length: int) -> complex:
    step = chain[-1] - chain[-min(length, len(chain))]
    return step / (abs(step) or 1)
