"""Cutting a line out of its page. Lines that were found and lines that ground truth gives both come through here."""

import cv2
import numpy as np

from recognizer.layout.lines import Line, Points
from synthgen.types import GreyImage

LEVEL_DEGREES = 5  # smaller slopes are left to line preparation, which saves one resampling
THINNEST_STROKE = 0.038  # of the polygon's mean height, in a black-and-white scan


def cut_line(image: GreyImage, line: Line) -> GreyImage:
    return cut(image, line.polygon, line.baseline)


def cut(page: GreyImage, polygon: Points, baseline: Points) -> GreyImage:
    """Return the line's pixels, turned level, with plain paper in place of all that is outside its polygon."""
    corners = polygon.round().clip(0, np.array(page.shape[::-1]) - 1).astype(np.int32)
    left, top, width, height = cv2.boundingRect(corners)
    corners -= (left, top)
    pixels = page[top : top + height, left : left + width]
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1)
    counts = cv2.calcHist([pixels], [0], inside, [256], [0, 256]).ravel()
    paper = int(np.searchsorted(counts.cumsum(), counts.sum() / 2))
    crop = cv2.copyTo(pixels, inside, np.full((height, width), paper, np.uint8))
    x, y = baseline[-1] - baseline[0]
    if min(width, height) > 1 and paper == 255 and counts[0] and not counts[1:-1].any():
        crop = _thickened(crop, THINNEST_STROKE * counts.sum() / max(np.hypot(x, y), min(width, height)))
    angle = np.arctan2(y, x)
    if abs(angle) <= np.radians(LEVEL_DEGREES):
        return crop
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = corners @ turn.T
    size = np.ptp(turned, axis=0).round().astype(int) + 1
    return cv2.warpAffine(crop, np.column_stack([turn, -turned.min(axis=0)]), size.tolist(), borderValue=paper)


def _thickened(line: GreyImage, least_width: float) -> GreyImage:
    """Thresholding wears a light pen's strokes down to broken hairlines, which shrinking would then wipe out."""
    ink = 255 - line
    # Steps along the pixel grid overstate an outline's length by 4 / pi.
    outline = (cv2.norm(ink[1:], ink[:-1], cv2.NORM_L1) + cv2.norm(ink[:, 1:], ink[:, :-1], cv2.NORM_L1)) * np.pi / 4
    growth = least_width / 2 - cv2.sumElems(ink)[0] / max(outline, 1)
    if growth <= 0:
        return line
    distance = cv2.distanceTransform(line, cv2.DIST_L2, 3)
    return cv2.convertScaleAbs(np.maximum(distance - np.float32(growth), 0), alpha=255)
