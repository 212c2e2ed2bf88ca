"""Removing what paper and scanner add to the writing. Each step returns an image without its blemish as it is."""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from synthgen.common.types import GreyImage

SMALLEST_SIDE, FEWEST_PIXELS = 16, 4000  # in less, a blemish cannot be told from a stroke
MARK_TONE = 0.8  # of the paper's brightness; a mount, a rule or a shadow that matters is darker
FULL_COVER = 0.97  # of a mount's edge
RULE_COVER = 0.9  # of a rule's length, and of the picture's width that has any mark
BORDER_TONE = 0.5  # of the paper's brightness; a frame or a scanner's border is darker
BORDER_COVER = 0.95  # of the length of a side
LEAST_PAPER = 0.6  # share of what a mount encloses; light writing on a dark ground fills less
PROBES = 96  # columns in which rules are sought
STEEPEST_RULE, STEEPEST_DROP = 0.04, 100  # rows for each column, and in all
LEAST_INSIDE = 0.7  # share of a tilted rule that lies in the picture
FLATTEST_LETTER = 2.5  # width over height; in a squarer picture, a stroke can run from side to side
THICKEST_RULE = 0.12  # of the height; anything thicker is a shadow
THIN_RULE = 4  # pixels; never a shadow
MOST_UPRIGHTS = 0.2  # share of the columns
FULLEST_RIM = 0.3  # of the fullest row; the top and bottom rows hold more ink only in a close crop of capitals
TONE_TOLERANCE = 0.1  # of the paper's brightness, along a printed rule
LEAST_SPECKS = 0.001  # share of the pixels that are dark and alone; fewer may be the dots of small writing
LARGEST_SPECK = 3  # pixels
LEAST_NOISE = 0.1  # of the ink's darkness, between neighbouring pixels
NOISE_BLUR = 0.7  # pixels
AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def without_blemishes(image: GreyImage) -> GreyImage:
    """Return a line of dark ink without its mount, grain, ruling and level shadows."""
    if min(image.shape) < SMALLEST_SIDE or image.size < FEWEST_PIXELS:
        return image
    image = _without_grain(_without_mount(image))
    if image.shape[1] < FLATTEST_LETTER * len(image):
        return image
    return without_ruling(image)


def without_ruling(image: GreyImage) -> GreyImage:
    """Erase the rules that cross the whole picture. They can be darker than the writing, and would set its contrast."""
    (paper,) = _tones(image, 0.8)
    return _without_upright_rules(_without_level_marks(image, paper), paper)


def inside_border(image: GreyImage) -> GreyImage:
    return image[border_box(image)]


def border_box(image: GreyImage) -> tuple[slice, slice]:
    """Return the rows and columns within a dark frame or scan border, which would be taken for the strongest ink."""
    height, width = image.shape
    middle = image[height // 3 : height - height // 3 : 2, width // 4 : width - width // 4 : 4]
    paper = np.searchsorted(np.bincount(middle.ravel()).cumsum(), middle.size / 2)
    dark = image < math.ceil(BORDER_TONE * paper)
    x, y, box_width, box_height = cv2.boundingRect(dark.view(np.uint8))
    if all(depths := _border_depths(dark[y : y + box_height, x : x + box_width])):
        width, height = box_width, box_height  # a closed frame, which may have paper around it
    else:
        # One letter, such as T or L, has strokes as long as its sides.
        x, y, depths = 0, 0, _border_depths(dark) if width >= 2 * height else (0, 0, 0, 0)
    top, bottom, left, right = depths
    if not (top or bottom):
        # A stem can fill the height of a close crop too, but the rest of its letter hangs on it.
        left, right = left * (not dark[:, left].any()), right * (not dark[:, -1 - right].any())
    return slice(y + top, y + height - bottom), slice(x + left, x + width - right)


def _border_depths(dark: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    height, width = dark.shape
    top, bottom = (_border_depth(rows, height // 3) for rows in (dark, dark[::-1]))
    left, right = (_border_depth(columns, min(height, width // 4)) for columns in (dark.T, dark.T[::-1]))
    return top, bottom, left, right


def _border_depth(dark: NDArray[np.bool_], deepest: int) -> int:
    """Return the number of leading rows that a border takes. What goes deeper than `deepest` is a shadow."""
    for depth in range(deepest):
        if np.count_nonzero(dark[depth]) < BORDER_COVER * dark.shape[1]:
            return depth + 1 if depth else 0  # one more for its blurred edge
    return 0


def _tones(image: GreyImage, *shares: float) -> list[int]:
    """Return quantiles of the grey levels."""
    counts = cv2.calcHist([image[::3]], [0], None, [256], [0, 256]).cumsum(dtype=np.float64)
    return counts.searchsorted([share * counts[-1] for share in shares]).tolist()


def _without_mount(image: GreyImage) -> GreyImage:
    """Fill with paper the plain darker ground on which a slip lies, however skewed."""
    rim = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    (paper,) = _tones(image, 0.9)
    if np.count_nonzero(rim < int(MARK_TONE * paper)) < FULL_COVER * rim.size:
        return image
    ground = float(np.median(rim))
    bright = (image > (ground + paper) / 2).view(np.uint8)
    slip = cv2.fillConvexPoly(np.zeros_like(image), cv2.convexHull(cv2.findNonZero(bright)), 1)
    inside = cv2.erode(slip, np.ones((3, 3), np.uint8), borderValue=0) > 0
    outside = image[cv2.dilate(slip, np.ones((3, 3), np.uint8)) == 0]
    is_plain = outside.size and np.mean(np.abs(outside - ground) < (paper - ground) / 4) >= FULL_COVER
    if not is_plain or not inside.any() or bright[inside].mean() < LEAST_PAPER:
        return image
    return np.where(inside, image, np.uint8(np.median(image[inside])))


def _without_grain(image: GreyImage) -> GreyImage:
    """Smooth away dust and heavy noise."""
    ink, paper = _tones(image, 0.01, 0.5)
    if np.count_nonzero(cv2.subtract(cv2.erode(image, AROUND), image) > paper // 2) > LEAST_SPECKS * image.size:
        _, blots, sizes, _ = cv2.connectedComponentsWithStats((image < MARK_TONE * paper).view(np.uint8))
        image = np.where(sizes[blots, cv2.CC_STAT_AREA] <= LARGEST_SPECK, np.uint8(paper), image)
    (noise,) = _tones(cv2.absdiff(image[:, 1:], image[:, :-1]), 0.5)
    return cv2.GaussianBlur(image, (0, 0), NOISE_BLUR) if noise > LEAST_NOISE * (paper - ink) > 0 else image


def _without_level_marks(image: GreyImage, paper: int) -> GreyImage:
    """Remove rules and shadows that run straight from one end of the line to the other."""
    height, width = image.shape
    dark = image < int(MARK_TONE * paper)
    if np.count_nonzero(dark.any(axis=0)) < RULE_COVER * width:
        return image
    x, y, box_width, box_height = cv2.boundingRect(dark.view(np.uint8))
    if dark[y : y + box_height, [x, x + box_width - 1]].mean() >= BORDER_COVER:
        return image  # a closed frame, which `inside_border` takes away whole
    drop, runs = _straight_marks(_probes(dark), width)
    if not runs:
        return image
    level = _sheared(image, drop)
    for start, end in runs:
        if not _is_thin(end - start, height):
            shaded = level[max(start - 2, 0) : end + 2]  # with its soft edges
            shaded[:] = np.minimum(shaded * (paper / _row_tones(shaded)), 255)
        elif start > 0 and end < height:  # else it is a border, which `inside_border` cuts off
            _erase(level, start, end, paper, is_tilted=bool(drop))
    return _sheared(level, -drop)


def _probes(image: np.ndarray) -> np.ndarray:
    return image[:, np.linspace(0, image.shape[1] - 1, PROBES).round().astype(int)]


def _straight_marks(dark: NDArray[np.bool_], width: int) -> tuple[int, list[list[int]]]:
    """From the probes, return the rows by which the marks drop from end to end, and their rows in the middle."""
    height = len(dark)
    reach = min(int(STEEPEST_RULE * width), height, STEEPEST_DROP)
    drops = sorted(range(-reach, reach + 1), key=abs)  # of equals, the most level wins
    starts = np.outer(drops, np.linspace(-0.5, 0.5, PROBES)).round().astype(int) + reach

    def sums(probes: NDArray[np.bool_]) -> NDArray[np.uint8]:  # (drops, rows)
        windows = sliding_window_view(np.pad(probes.T, ((0, 0), (reach, reach))), height, axis=1)
        return windows[np.arange(PROBES), starts].sum(axis=1, dtype=np.uint8)

    covers = sums(dark) / np.maximum(sums(np.ones_like(dark)), LEAST_INSIDE * PROBES)
    best = int(np.power(covers, 8).sum(axis=1).argmax())  # the power lets one full row outweigh all the writing
    return drops[best], _runs(covers[best] >= RULE_COVER)


def _without_upright_rules(image: GreyImage, paper: int) -> GreyImage:
    """Remove margin lines and the uprights of squared paper, which outreach the writing at top and bottom."""
    height, width = image.shape
    is_marked = np.maximum(image[0], image[-1]) < int(MARK_TONE * paper)
    if not 0 < np.count_nonzero(is_marked) < MOST_UPRIGHTS * width:
        return image
    is_marked[is_marked] = np.mean(image[:, is_marked] < MARK_TONE * paper, axis=0) >= RULE_COVER
    if not is_marked.any():
        return image
    ink, rim = np.mean(image[:, ~is_marked] < MARK_TONE * paper, axis=1), height // 10
    if max(ink[:rim].mean(), ink[-rim:].mean()) > FULLEST_RIM * ink.max():
        return image
    turned = image.T.copy()
    for start, end in _runs(is_marked):
        tones = _row_tones(turned[start:end])
        is_even = np.abs(turned[start:end, [0, -1]] - tones).max() < TONE_TOLERANCE * paper  # a pen's stroke tapers
        is_alone = turned[max(start - 2, 0) : end + 2, [0, -1]].max() > (1 - TONE_TOLERANCE) * paper
        if is_even and is_alone and _is_thin(end - start, height):
            _erase(turned, start, end, paper)
    return np.ascontiguousarray(turned.T)


def _is_thin(thickness: int, height: int) -> bool:
    return thickness <= max(THICKEST_RULE * height, THIN_RULE)


def _row_tones(image: GreyImage) -> NDArray[np.float64]:
    """Return the brightness of each row where nothing is written on it, as a column."""
    return np.maximum(np.percentile(image, 70, axis=1, keepdims=True), 1)


def _sheared(image: GreyImage, drop: int) -> GreyImage:
    """Return a copy in which a line with this drop is level. Columns are rolled whole, so the opposite undoes it."""
    offsets = (drop * np.linspace(-0.5, 0.5, image.shape[1])).round().astype(int)
    starts = np.flatnonzero(np.diff(offsets)) + 1
    strips = zip(np.split(image, starts, axis=1), offsets[[0, *starts]], strict=True)
    return np.hstack([np.roll(strip, -offset, axis=0) for strip, offset in strips])


def _runs(is_marked: NDArray[np.bool_]) -> list[list[int]]:
    return np.flatnonzero(np.diff(is_marked, prepend=False, append=False)).reshape(-1, 2).tolist()


def _erase(image: GreyImage, start: int, end: int, paper: int, is_tilted: bool = False) -> None:
    """Fill a rule's rows from those beside it, and keep the strokes that show through it."""
    tones = _row_tones(image[start:end])
    if is_tilted:  # it is levelled to the nearest row only, and so spills into the next
        start, end, tones = max(start - 1, 0), end + 1, tones.min(keepdims=True)
    above, below = (image[row] if 0 <= row < len(image) else paper for row in (start - 1, end))
    rule, filling = image[start:end], above / 2 + below / 2
    is_crossed = rule < tones - TONE_TOLERANCE * paper
    rule[:] = np.where(is_crossed, np.minimum(rule * (paper / tones), filling), np.maximum(rule, filling))
