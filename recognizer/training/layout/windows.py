"""One training picture: a window on a page, scaled, turned and aged, with the maps that the network should give.

The ranges in this file and in clutter.py are the recipe. Lengths are in x-heights unless they are named as pixels.
"""

import cv2
import numpy as np
from numpy.random import Generator as Random

from recognizer.layout.maps import (
    CELL,
    END,
    FIRST_REGION,
    LEVEL,
    OUTSIDE,
    ROW_TOP,
    SIDEWAYS,
    SIZE,
    START,
    X_HEIGHT,
    darkness,
)
from recognizer.training.layout import clutter
from recognizer.training.layout.examples import UNKNOWN, MappedPage, normals
from synthgen.common.types import Floats, GreyImage

# The truth has the network's maps up to ROW_TOP, then the region's number, and the weights of the cells.
REGION, WEIGHT, END_WEIGHT = range(FIRST_REGION, FIRST_REGION + 3)
CORE = 0.9  # thickness of the band that marks a line's middle
END_RADIUS, END_INSET = 0.7, 0.45  # of the disc that marks a line's end
END_EMPHASIS = 2.0  # more weight for the band around its ends, where one cell decides between one line and two
USUAL_SIZES, ALL_SIZES = (4.5, 8.0), (2.0, 18.0)  # pixels; the second is met while a page's scale is still unknown
BEYOND = 14  # pixels by which a window may pass the edge of a page that could fill it
BLANK_SHARES = (0.1, 0.04)  # of synthetic and of real windows, which show only the back of the sheet


def window(page: MappedPage, shape: tuple[int, int], rng: Random) -> tuple[Floats, Floats]:
    """Return the network's input (height, width), and the truth (layers, height / CELL, width / CELL)."""
    turns = int(rng.choice(4, p=[0.85, 0.03, 0.09, 0.03]))
    is_rough = rng.random() < 0.17  # as a first look is, before the page is scaled and levelled
    size = float(np.exp(rng.uniform(*np.log(ALL_SIZES if is_rough else USUAL_SIZES))))
    angle = rng.uniform(-1, 1) * np.pi / 4 if is_rough and rng.random() < 0.4 else 0.03 * rng.normal()
    upright = shape[::-1] if turns % 2 else shape
    transform = _placed(page, upright, size, angle, rng)
    is_blank = rng.random() < BLANK_SHARES[page.notes is not None]
    picture = _picture(page, transform, upright, size, is_blank, rng)
    # On a whole page, darker marks out of sight may set the scale of the ink.
    ink = darkness(picture) * np.float32(np.exp(rng.triangular(-0.7, 0, 0.35)))
    height, width = page.image.shape
    corners = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]]) @ transform.T
    ink[cv2.fillConvexPoly(np.zeros(upright, np.uint8), corners.astype(np.int32), 1) == 0] = OUTSIDE
    for turn in range(turns):
        transform = np.array([transform[1], [0, 0, upright[1 - turn % 2]] - transform[0]])
    truth = _truth(page, transform, shape, size / page.size, is_blank)
    if is_rough or turns % 2:
        truth[REGION], truth[END_WEIGHT] = UNKNOWN, 0
    if is_rough or turns:
        truth[ROW_TOP] = UNKNOWN
    return np.rot90(ink, turns), truth


def _placed(page: MappedPage, shape: tuple[int, int], size: float, angle: float, rng: Random) -> np.ndarray:
    """Return the affine transform from the page to a window. Most windows lie on a line, however short it is."""
    cos, sin = np.cos(angle), np.sin(angle)
    stretch = np.exp(0.1 * rng.normal())
    linear = size / page.size * np.array([[cos, -sin], [sin, cos]]) @ [[stretch, 0.06 * rng.normal()], [0, 1]]
    sides, scale = np.array(page.image.shape[::-1]), size / page.size * np.array([stretch, 1])
    half = np.array(shape[::-1]) / 2
    centre = rng.random(2) * sides
    if rng.random() < 0.75:
        centre = rng.choice(rng.choice(page.middles)) + rng.uniform(-0.8, 0.8, 2) * half / scale
    slack = np.abs(sides / 2 - (half - BEYOND * rng.random()) / scale)
    centre = centre.clip(sides / 2 - slack, sides / 2 + slack)
    return np.column_stack([linear, half - linear @ centre])


def _warped(
    image: GreyImage, transform: np.ndarray, shape: tuple[int, ...], flags: int = cv2.INTER_LINEAR
) -> GreyImage:
    linear, shift = transform[:, :2], transform[:, 2]
    while flags == cv2.INTER_LINEAR and np.linalg.det(linear) < 0.3 and min(image.shape) > 1:  # or strokes would alias
        image, linear = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * linear
    centred = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    return cv2.warpAffine(image, centred, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _picture(
    page: MappedPage, transform: np.ndarray, shape: tuple[int, int], size: float, is_blank: bool, rng: Random
) -> GreyImage:
    picture, slope = _warped(page.image, transform, shape), transform[1, 0] / transform[0, 0]
    if page.notes is not None and not is_blank:
        return clutter.aged(picture, size, slope, rng)
    ink = picture * np.float32(0 if is_blank else 1 / 255)
    back: Floats | None = None
    if rng.random() < (0.8 if is_blank else 0.35):
        other = _warped(page.image, _placed(page, shape, size, 0.04 * rng.normal() - slope, rng), shape)
        back = np.fliplr(other / 255 if page.notes is None else darkness(other)).astype(np.float32)
    middle = np.linalg.solve(transform[:, :2], np.divide(shape[::-1], 2) - transform[:, 2])[1]
    margins = [x for edge in page.edges if 0 < (x := transform[0] @ [edge, middle, 1]) < shape[1]]
    return clutter.scan(ink, back, size, slope, margins, rng)


def _truth(page: MappedPage, transform: np.ndarray, shape: tuple[int, int], scale: float, is_blank: bool) -> Floats:
    cells = shape[0] // CELL, shape[1] // CELL
    middles, sizes = page.middles @ transform[:, :2].T + transform[:, 2], page.sizes * scale
    spans = middles[:, -1] - middles[:, 0]
    is_level = np.abs(spans[:, 0]) >= np.abs(spans[:, 1])
    is_seen = ((middles.max(axis=1) > -20) & (middles.min(axis=1) < np.add(shape[::-1], 20))).all(axis=1)
    reach = normals(middles) * np.maximum(CORE * sizes - 1, 0.6)[:, None, None] / 2  # filling adds half a pixel
    outlines = (16 * (np.concatenate([middles - reach, (middles + reach)[:, ::-1]], axis=1) - 0.5)).astype(np.int32)
    owners, ends = np.zeros(shape, np.uint16), np.zeros((2, *cells), np.uint8)
    for line in np.flatnonzero(is_seen & (not is_blank)).tolist():
        cv2.fillPoly(owners, [outlines[line]], line + 1, shift=4)
        if is_level[line]:
            inset = spans[line] * min(END_INSET * sizes[line] / (np.hypot(*spans[line]) + 1e-6), 0.4)
            points = [middles[line, 0] + inset, middles[line, -1] - inset][:: 1 if spans[line, 0] > 0 else -1]
            for layer, point in zip(ends, points, strict=True):
                centre, radius = (16 * (point / CELL - 0.5)).astype(int).tolist(), END_RADIUS * sizes[line] / CELL
                cv2.circle(layer, centre, int(16 * radius), 255, -1, shift=4)
    truth = np.empty((END_WEIGHT + 1, *cells), np.float32)
    for kind, chosen in ((LEVEL, is_level), (SIDEWAYS, ~is_level)):
        band = np.r_[0, 255 * chosen].astype(np.uint8)[owners]
        truth[kind] = cv2.resize(band, cells[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    owner = np.maximum(owners[::CELL, ::CELL], owners[1::CELL, 1::CELL]).astype(np.intp)
    truth[SIZE] = np.r_[np.log(page.size * scale / X_HEIGHT), np.log(sizes / X_HEIGHT)][owner]
    truth[[START, END]] = ends > 0
    truth[ROW_TOP], truth[REGION] = np.r_[UNKNOWN, page.tops][owner], np.r_[UNKNOWN, page.regions][owner]
    truth[END_WEIGHT] = 1
    if page.notes is not None and not is_blank:
        weights, zones = cv2.split(_warped(page.notes, transform * (2, 2, 1) / CELL, cells, cv2.INTER_NEAREST))
        truth[END_WEIGHT] = weights / np.float32(255)
        truth[REGION][zones > 0] = zones[zones > 0] - 1
    is_near_end = cv2.dilate(ends[0] | ends[1], np.ones((1, 5), np.uint8)) > 0
    truth[WEIGHT] = truth[END_WEIGHT] * (1 + np.float32(END_EMPHASIS) * is_near_end)
    return truth
