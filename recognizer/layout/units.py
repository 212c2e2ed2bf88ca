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
SMOOTHING = np.array([[1], [2], [3], [2], [1]], np.float32)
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
    starts = np.linspace(0, edges.shape[1], round(width / height / STRIP_WIDTH), endpoint=False).astype(int)
    sums = np.add.reduceat(edges, starts, axis=1, dtype=np.uint32).astype(np.float32)
    profiles = cv2.filter2D(sums, -1, SMOOTHING, borderType=cv2.BORDER_CONSTANT)  # (rows, strips)
    peaks = profiles.max(axis=0)
    is_line, gaps_above = profiles > LINE_STRENGTH * peaks, np.cumsum(profiles < GAP_STRENGTH * peaks, axis=0)
    top, bottom, strips = is_line.argmax(axis=0), len(is_line) - 1 - is_line[::-1].argmax(axis=0), np.arange(len(peaks))
    thickest = THICKEST_LINE * ROWS if width < FLATTEST_MERGED * height else ROWS
    has_several_bands = (gaps_above[top, strips] < gaps_above[bottom, strips]) | (bottom - top > thickest)
    return bool(has_several_bands[peaks > LINE_STRENGTH * peaks.max()].any())
