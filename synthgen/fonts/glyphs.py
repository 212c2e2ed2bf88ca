"""Turns one glyph's curves into polygons."""

from math import ceil
from typing import NamedTuple

import cv2
import numpy as np
import uharfbuzz as hb
from numpy.typing import NDArray

from synthgen.common.code import compiled
from synthgen.common.errors import UserError
from synthgen.fonts.faces import Face, harfbuzz_font

TOLERANCE = 0.015  # x-heights between a curve and its polygon
LONGEST_EDGE = 0.5  # x-heights; a warp moves only points, so a long edge would stay straight
FARTHEST_POINT = 30  # x-heights from the origin; only a damaged font goes further
CURVE_SAMPLES = 12  # taken from each curve before the needless ones are dropped

_T = np.linspace(0, 1, CURVE_SAMPLES + 1, dtype=np.float32)[1:, None]
_BEZIER_WEIGHTS = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])


class Glyph(NamedTuple):
    """Polygons in x-heights, end to end. A point is x + iy, so that moving a glyph is one addition."""

    points: NDArray[np.complex64]
    sizes: tuple[int, ...]


BLANK = Glyph(np.empty(0, np.complex64), ())

# A contour is the flat x, y list of a cubic spline: a start, then three points a piece. HarfBuzz raises quadratics.
_SPLINES = hb.DrawFuncs()
_SPLINES.set_move_to_func(lambda x, y, contours: contours.append([x, y]))
_SPLINES.set_line_to_func(lambda x, y, contours: contours[-1].extend((x, y) * 3))
_SPLINES.set_cubic_to_func(lambda a, b, c, d, x, y, contours: contours[-1].extend((a, b, c, d, x, y)))


def flatten(face: Face, glyph: int) -> Glyph:
    """Return a glyph with its baseline at 0, outer contours counter-clockwise (y up) and holes clockwise."""
    splines: list[list[float]] = []
    harfbuzz_font(face).draw_glyph(glyph, _SPLINES, splines)
    if any(max(map(abs, spline)) > FARTHEST_POINT * face.x_height for spline in splines):
        raise UserError(f"The font {face.name} has a glyph over the limit of {FARTHEST_POINT} x-heights. Leave it out.")
    tolerance = TOLERANCE * face.x_height
    polygons = [_polygon(spline, tolerance) for spline in splines if len(spline) > 2]
    # Fonts hold stray specks and lines of no width, which a wider pen would turn into ink.
    polygons = _wind([polygon for polygon in polygons if cv2.contourArea(polygon) > tolerance**2])
    contours = [_split_edges(polygon, LONGEST_EDGE * face.x_height) for polygon in polygons]
    points = np.concatenate([BLANK.points, *contours], dtype=np.complex64)
    return Glyph((points - 1j * face.baseline) / face.x_height, tuple(map(len, contours)))


def _polygon(spline: list[float], tolerance: float) -> NDArray[np.float32]:
    knots = np.array(spline, np.float32).reshape(-1, 2)
    pieces = np.concatenate([knots[:-1:3, None], knots[1:].reshape(-1, 3, 2)], axis=1)
    samples = (_BEZIER_WEIGHTS @ pieces).reshape(-1, 2)
    polygon = cv2.approxPolyDP(samples, tolerance, closed=True)
    # A hairline narrower than the tolerance would collapse and vanish.
    return (polygon if len(polygon) > 2 else samples).reshape(-1, 2)


def _wind(polygons: list[NDArray[np.float32]]) -> list[NDArray[np.float32]]:
    """Turn each polygon as the outermost one around it needs: formats differ, and so do mirrored parts of a glyph."""
    areas = [cv2.contourArea(polygon, oriented=True) for polygon in polygons]
    boxes = [cv2.boundingRect(polygon) for polygon in polygons]
    wound = []
    for polygon, (x, y, width, height) in zip(polygons, boxes, strict=True):
        around = (
            area
            for area, (left, low, wide, high) in zip(areas, boxes, strict=True)
            if left <= x and low <= y and x + width <= left + wide and y + height <= low + high
        )
        wound.append(polygon if max(around, key=abs) > 0 else polygon[::-1].copy())
    return wound


@compiled()
def _split_edges(polygon: NDArray[np.float32], longest: float) -> NDArray[np.complex64]:
    points = []
    for i in range(len(polygon)):
        (x, y), (next_x, next_y) = polygon[i], polygon[(i + 1) % len(polygon)]
        start, end = np.complex128(complex(x, y)), np.complex128(complex(next_x, next_y))
        steps = max(ceil(abs(end - start) / longest), 1)
        for step in range(steps):
            points.append(np.complex64(start + (end - start) * step / steps))
    return np.array(points)
