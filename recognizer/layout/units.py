"""Telling an obvious line from what may be a page, with no network."""

import cv2
import numpy as np

from recognizer.preparation.darkness import find_ink, stroke_edges
from recognizer.preparation.line import PreparationConfig
from synthgen.common.types import GreyImage

FLATTEST_PAGE = 16  # width over height; two lines of a paragraph are seldom flatter, and most single lines are
SQUAREST_LINE = 2.5  # below this, only the finder can tell
SMALLEST_PAGE = 40  # pixels of height; two lines could not be read in less
ROWS = 64  # to which a picture is shrunk
STRIP_WIDTH = 1.5  # heights; narrow enough that skew does not merge the lines within one
LINE_STRENGTH = 0.35  # of the strongest row in a strip: pieces of a neighbouring line stay below it
GAP_STRENGTH = 0.2
THICKEST_LINE = 0.6  # share of the rows; more may be lines that shrinking has merged
FLATTEST_MERGED = 5  # a flatter picture has too few lines for that
INK = PreparationConfig()


def may_be_page(image: GreyImage) -> bool:
    """Tell quickly, with no network, whether a picture may hold several lines.

    Args:
        image: A grey picture.

    Returns:
        False for a flat picture whose strokes form one band from end to end.

    Example:
        lines = finder.find(image) if may_be_page(image) else None
    """
    height, width = image.shape
    if width > FLATTEST_PAGE * height or height < SMALLEST_PAGE:
        return False
    if width < SQUAREST_LINE * height:
        return True
    small = cv2.resize(image, (ROWS * width // height, ROWS), interpolation=cv2.INTER_AREA)
    edges = stroke_edges(find_ink(small, INK))
    if not edges.any():
        return True
    strips = np.array_split(edges, round(width / height / STRIP_WIDTH), axis=1)
    profiles = [np.convolve(strip.sum(axis=1), [1, 2, 3, 2, 1], "same") for strip in strips]
    strongest = max(profile.max() for profile in profiles)
    thickest = THICKEST_LINE * ROWS if width < FLATTEST_MERGED * height else ROWS
    return any(_has_several_bands(rows, thickest) for rows in profiles if rows.max() > LINE_STRENGTH * strongest)


def _has_several_bands(profile: np.ndarray, thickest: float) -> bool:
    is_line = profile > LINE_STRENGTH * profile.max()
    gaps_above = np.cumsum(profile < GAP_STRENGTH * profile.max())
    return bool(np.ptp(gaps_above[is_line]) or np.ptp(np.flatnonzero(is_line)) > thickest)
