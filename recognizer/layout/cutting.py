"""Cutting a line out of its page. Lines that were found and lines that ground truth gives both come through here."""

import cv2
import numpy as np

from recognizer.layout.lines import Line, Points
from synthgen.types import GreyImage

LEVEL_DEGREES = 10  # smaller slopes are left to line preparation, which saves one resampling


def cut_line(image: GreyImage, line: Line) -> GreyImage:
    return cut(image, line.polygon, line.baseline)


def cut(page: GreyImage, polygon: Points, baseline: Points) -> GreyImage:
    """Return the line's pixels, turned level, with plain paper in place of all that is outside its polygon."""
    corners = polygon.round().clip(0, np.array(page.shape[::-1]) - 1).astype(np.int32)
    left, top, width, height = cv2.boundingRect(corners)
    corners -= (left, top)
    pixels = page[top : top + height, left : left + width]
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1)
    counts = cv2.calcHist([pixels], [0], inside, [256], [0, 256]).cumsum()
    paper = int(np.searchsorted(counts, counts[-1] / 2))
    crop = cv2.copyTo(pixels, inside, np.full((height, width), paper, np.uint8))
    x, y = baseline[-1] - baseline[0]
    angle = np.arctan2(y, x)
    if abs(angle) <= np.radians(LEVEL_DEGREES):
        return crop
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = corners @ turn.T
    size = np.ptp(turned, axis=0).round().astype(int) + 1
    return cv2.warpAffine(crop, np.column_stack([turn, -turned.min(axis=0)]), size.tolist(), borderValue=paper)
