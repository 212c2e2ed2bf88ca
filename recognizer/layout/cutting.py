"""Cutting a line out of its page. Lines that were found and lines that ground truth gives both come through here."""

from collections.abc import Sequence

import cv2
import numpy as np

from recognizer.layout.geometry import Line, Points
from recognizer.runtime.jit import kernel
from synthgen.common.types import GreyImage

LEVEL_DEGREES = 5  # smaller slopes are left to line preparation, which saves one resampling
PAPER_SAMPLES = 16  # across the line, in each column
THINNEST_STROKE = 0.036  # of the polygon's mean height, in a black-and-white scan
SOFTNESS = 0.25  # of that stroke's width: the blur that gives such a scan the edges of a grey one


def cut_line(image: GreyImage, line: Line) -> GreyImage:
    """Cut a line out of its page.

    Args:
        image: The grey page.
        line: One of its lines, from `LineFinder.find`.

    Returns:
        The line turned level, with plain paper outside its polygon.

    Example:
        pictures = [cut_line(image, line) for line in finder.find(image)]
    """
    return cut(image, line.polygon, line.baseline)


def to_page(points: Points, polygon: Points, baseline: Points, page_size: tuple[int, int]) -> Points:
    """Return where points (x, y) of the picture that `cut` gives lie on a page of this width and height."""
    corners, (left, top, _, _) = _framed(polygon, page_size)
    if (levelling := _levelling(corners, baseline)) is not None:
        transform, _ = levelling
        points = (points - transform[:, 2]) @ transform[:, :2]
    return np.add(points, (left, top), dtype=float)


def _framed(polygon: Points, page_size: Sequence[int]) -> tuple[np.ndarray, Sequence[int]]:
    """Return the polygon's corners within its box, and that box's left, top, width and height."""
    corners = polygon.round().clip(0, np.subtract(page_size, 1)).astype(np.int32)
    box = cv2.boundingRect(corners)
    return corners - np.int32(box[:2]), box


def _levelling(corners: np.ndarray, baseline: Points) -> tuple[Points, list[int]] | None:
    """Return the affine transform that turns a line level and the size of the result, if it is needed."""
    x, y = baseline[-1] - baseline[0]
    angle = np.arctan2(y, x)
    if abs(angle) <= np.radians(LEVEL_DEGREES):
        return None
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = corners @ turn.T
    return np.column_stack([turn, -turned.min(axis=0)]), (np.ptp(turned, axis=0).round().astype(int) + 1).tolist()


def cut(page: GreyImage, polygon: Points, baseline: Points) -> GreyImage:
    """Return the line's pixels, turned level, with plain paper in place of all that is outside its polygon."""
    corners, (left, top, width, height) = _framed(polygon, page.shape[::-1])
    pixels = page[top : top + height, left : left + width]
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1)
    counts = cv2.calcHist([pixels], [0], inside, [256], [0, 256]).ravel()
    x, y = baseline[-1] - baseline[0]
    thickness = counts.sum() / max(np.hypot(x, y), min(width, height))
    if min(width, height) > 1 and 0 < counts[0] < counts[255] and not counts[1:-1].any():
        paper = np.full_like(inside, 255)
        crop = _mended(cv2.copyTo(pixels, inside, paper.copy()), THINNEST_STROKE * thickness)
    else:
        paper = _paper(pixels, inside, thickness) if abs(x) >= abs(y) else _paper(pixels.T, inside.T, thickness).T
        crop = cv2.copyTo(pixels, inside, paper.copy())
    if (levelling := _levelling(corners, baseline)) is None:
        return crop
    framed = cv2.copyTo(crop, cv2.erode(inside, None, borderValue=0), paper.copy())  # or ink at the rim would smear
    return cv2.warpAffine(framed, *levelling, borderMode=cv2.BORDER_REPLICATE)


def _paper(pixels: GreyImage, inside: GreyImage, thickness: float) -> GreyImage:
    """Return the paper's tone along the line. Against one tone for all of it, a shaded stretch would pass for ink."""
    step = int(thickness / PAPER_SAMPLES) + 1
    tones = _tones(np.ascontiguousarray(pixels[::step].T), np.ascontiguousarray(inside[::step].T), int(thickness) // 2)
    return np.broadcast_to(tones, pixels.shape) if tones.size else pixels


@kernel
def _tones(pixels: GreyImage, inside: GreyImage, reach: int) -> GreyImage:
    """From (columns, samples), return each column's tone, steadied over `reach`. Nothing, if no sample is inside."""
    counts = np.zeros(256, np.int64)
    for column in range(len(pixels)):
        for sample in range(pixels.shape[1]):
            counts[pixels[column, sample]] += inside[column, sample]
    total = counts.sum()
    if not total:
        return np.zeros(0, np.uint8)
    # In dense writing half of a column can be ink, so the tone is taken a little way from the median, toward the paper.
    quantile = 0.75 if (counts * np.arange(256)).sum() <= total * (2 * counts.cumsum() < total).sum() else 0.25
    papers, places, known = np.zeros(len(pixels), np.uint8), np.zeros(len(pixels), np.int64), 0
    for column in range(len(pixels)):
        places[column] = known
        paper = _quantile(pixels[column], inside[column], quantile)
        if paper >= 0:
            papers[known] = paper
            known += 1
    steady = _running_median(papers[:known], reach)
    return steady[np.minimum(places, known - 1)]


@kernel
def _quantile(values: GreyImage, is_counted: GreyImage, share: float) -> np.int64:
    """Return -1 if none is counted. For so few values, counting the lesser ones is quicker than sorting."""
    rank, found = int(share * is_counted.sum()), np.int64(-1)
    for index in range(len(values)):
        if is_counted[index] and values[index] > found:
            lesser = 0
            for other in range(len(values)):
                lesser += is_counted[other] & (values[other] < values[index])
            found = np.int64(values[index]) if lesser <= rank else found
    return found


@kernel
def _running_median(values: GreyImage, reach: int) -> GreyImage:
    medians, counts = np.zeros_like(values), np.zeros(256, np.int64)
    level = below = first = end = 0  # `below` counts the window's values under `level`
    for index in range(len(values)):
        while end < min(index + reach + 1, len(values)):
            counts[values[end]] += 1
            below, end = below + (values[end] < level), end + 1
        while first < index - reach:
            counts[values[first]] -= 1
            below, first = below - (values[first] < level), first + 1
        while below > (end - first) // 2:
            below, level = below - counts[level - 1], level - 1
        while below + counts[level] <= (end - first) // 2:
            below, level = below + counts[level], level + 1
        medians[index] = level
    return medians


def _mended(line: GreyImage, least_width: float) -> GreyImage:
    """Thresholding wears a light pen's strokes down to broken hairlines, which shrinking would then wipe out."""
    ink = 255 - line
    # Steps along the pixel grid overstate an outline's length by 4 / pi.
    outline = (cv2.norm(ink[1:], ink[:-1], cv2.NORM_L1) + cv2.norm(ink[:, 1:], ink[:, :-1], cv2.NORM_L1)) * np.pi / 4
    growth = least_width / 2 - cv2.sumElems(ink)[0] / max(outline, 1)
    if growth > 0:
        distance = cv2.distanceTransform(line, cv2.DIST_L2, 3)
        line = cv2.convertScaleAbs(np.maximum(distance - np.float32(growth), 0), alpha=255)
    return cv2.GaussianBlur(line, (0, 0), SOFTNESS * least_width)
