"""A sliver of the facing page: a narrow column beside the text, whose writing the picture's edge cuts through."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from recognizer.layout.maps import X_HEIGHT
from recognizer.layout.order import FEWEST_ROWS, OVERHANG
from recognizer.layout.tracks import TABLE, Doubles, Track
from synthgen.common.types import Floats

WIDEST, LEAST_HEIGHT = 0.4, 0.4  # of a full line's length, and of the text's height
CUT_INK, LEAST_CUT = 0.4, 0.3  # darkness at the picture's edge, and the share of a sliver's lines that have it
EDGE = 2  # pixels
THINNEST_SCRAP = 0.5  # x-heights of ink beside the edge; ruling is thinner


def without_slivers(tracks: Sequence[Track], ink: Floats) -> list[Track]:
    lefts, rights, levels, sizes = np.reshape([(t.left, t.right, t.level(0), t.size) for t in tracks], (-1, 4)).T
    lengths, is_kept, width = rights - lefts, np.ones(len(tracks), bool), ink.shape[1]
    if len(tracks) < 2 * FEWEST_ROWS or np.average([track.regions[TABLE] for track in tracks], weights=lengths) > 0.5:
        return list(tracks)
    is_short = lengths < WIDEST * np.quantile(lengths, 0.9)
    for side, outer, inner in ((ink, lefts, rights), (ink[:, ::-1], width - rights, width - lefts)):
        is_inked, is_at_edge = side[:, :EDGE].max(axis=1) > CUT_INK, outer < OVERHANG * sizes
        touches = [is_inked[max(int(y - s), 0) : int(y + s) + 1].any() for y, s in zip(levels, sizes, strict=True)]
        is_cut = is_short & is_at_edge & touches
        if not is_cut.any():
            continue
        # The network leaves most of a sliver unmarked, so what it has skipped counts too.
        scraps = _scraps(side)
        scraps = scraps[np.abs(scraps[:, None] - levels[is_at_edge]).min(axis=1) > 1.5 * X_HEIGHT]
        border, cuts = np.quantile(inner[is_cut], 0.9), is_cut.sum() + len(scraps)
        is_beyond = is_short & ((inner + outer) / 2 < border)
        crossing = (~is_beyond & (outer < border - OVERHANG * sizes)).sum()
        is_tall = np.ptp([*levels[is_beyond | is_cut], *scraps]) > LEAST_HEIGHT * np.ptp(levels)
        if is_tall and cuts >= max(FEWEST_ROWS, LEAST_CUT * is_beyond.sum(), 2 * crossing):
            is_kept &= ~is_beyond
    return list(compress(tracks, is_kept))


def _scraps(ink: Floats) -> Doubles:
    """Return the levels at which the left edge cuts through something as high as a letter."""
    is_dark = ink[:, : round(X_HEIGHT)] > CUT_INK
    tops, bottoms = np.flatnonzero(np.diff(is_dark.any(axis=1), prepend=False, append=False)).reshape(-1, 2).T
    return np.array(
        [
            (top + bottom) / 2
            for top, bottom in zip(tops, bottoms, strict=True)
            if THINNEST_SCRAP * X_HEIGHT < bottom - top < 4 * X_HEIGHT and is_dark[top:bottom, :EDGE].any()
        ]
    )
