"""Telling a page from a line."""

import cv2
import numpy as np

from recognizer.preparation import PreparationConfig, find_ink, stroke_edges
from synthgen.types import GreyImage

FLATTEST_PAGE = 12  # width over height; two lines of a paragraph are seldom flatter, and most single lines are
STRIPS = 6  # narrow enough that skew does not merge the lines within one
LINE_STRENGTH = 0.5  # of the strongest row in a strip: pieces of a neighbouring line stay below it
GAP_STRENGTH = 0.12


def looks_like_page(image: GreyImage, config: PreparationConfig) -> bool:
    """Tell whether most of the writing lies in strips that show two or more full lines, with paper between them."""
    height, width = image.shape
    if width > FLATTEST_PAGE * height or width < 2 * height / FLATTEST_PAGE + 2:
        return False
    edges = stroke_edges(find_ink(image, config))
    columns = np.flatnonzero(edges.any(axis=0))
    if len(columns) < 20 * STRIPS:
        return False
    strips = np.array_split(edges[:, columns[0] : columns[-1]], STRIPS, axis=1)
    profiles = [cv2.GaussianBlur(strip.sum(axis=1, dtype=np.float32)[None], (0, 1), 2)[0] for strip in strips]
    masses = np.array([profile.sum() for profile in profiles])
    return bool(masses[[_count_lines(profile) > 1 for profile in profiles]].sum() > 0.6 * masses.sum())


def _count_lines(profile: np.ndarray) -> int:
    gaps_above = np.cumsum(profile < GAP_STRENGTH * profile.max())
    return len(np.unique(gaps_above[profile > LINE_STRENGTH * profile.max()]))
