from itertools import pairwise

import cv2
import numpy as np
import pytest

from synthgen.drawing.ink import draw_marks, fill_outlines, outline_path, subdivide
from synthgen.drawing.paper import Paper, scan


def plain_marks(shape, marks):
    rows, columns = np.indices(shape)
    pixels = columns + 0.5 + 1j * (rows + 0.5)
    canvas = np.zeros(shape)
    for (x0, y0, r0, d0), (x1, y1, r1, d1) in pairwise(marks):
        if d0 and d1:
            start, step = complex(x0, y0), complex(x1 - x0, y1 - y0)
            t = ((pixels - start) / step).real.clip(0, 1)
            cover = (r0 + t * (r1 - r0) + 0.5 - abs(pixels - start - t * step)).clip(0, 1)
            canvas = np.maximum(canvas, cover * (d0 + d1) / 2)
    return canvas


@pytest.mark.parametrize("seed", range(4))
def test_marks_match_the_distance_to_their_segments_even_off_the_canvas(seed):
    marks = np.random.default_rng(seed).uniform([-9, -9, 0.4, 0.3], [60, 40, 3, 1], (14, 4)).astype(np.float32)
    marks[6, 3] = 0
    canvas = np.zeros((30, 50), np.float32)
    draw_marks(canvas, marks)
    assert canvas.any()
    np.testing.assert_allclose(canvas, plain_marks(canvas.shape, marks), atol=1e-3)


def test_subdividing_keeps_the_ends_of_strokes_and_the_gap_between_them():
    air = (0, 0, 0, 0)
    marks = np.array([air, (5, 5, 1, 1), (15, 5, 1, 1), air, (25, 5, 1, 1), (35, 5, 1, 1), air], np.float32)
    finer = subdivide(subdivide(marks))
    plain, smooth = np.zeros((2, 10, 40), np.float32)
    draw_marks(plain, marks)
    draw_marks(smooth, finer)
    assert len(finer) > 3 * len(marks)
    np.testing.assert_allclose(smooth, plain, atol=1e-3)


def fill(*contours):
    points = np.concatenate(contours).astype(np.float32)
    starts = np.cumsum([0, *map(len, contours)]).astype(np.int32)
    canvas = np.zeros((20, 30), np.float32)
    fill_outlines(canvas, outline_path(points, starts, np.zeros(len(contours), np.int32)))
    return canvas


def test_filling_matches_a_finely_drawn_polygon():
    polygon = np.array([(2.3, 3.1), (27.2, 1.4), (14.5, 9.5), (25.7, 17.9), (4.1, 15.2)])
    fine = cv2.fillPoly(np.zeros((20 * 64, 30 * 64), np.uint8), [(polygon * 64).astype(np.int32)], 1)
    np.testing.assert_allclose(fill(polygon), fine.reshape(20, 64, 30, 64).mean((1, 3)), atol=0.13)


def test_overlapping_contours_stay_filled_and_holes_stay_open():
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    canvas = fill(square * 14 + 2, square * 8 + 10, (square * 4 + 4)[::-1])
    assert (canvas[12, 12], canvas[5, 5], canvas[17, 17], canvas[0, 0]) == (1, 0, 1, 0)


@pytest.mark.parametrize("sigma", [0.2, 0.5, 1.0, 3.0])
def test_the_scanner_blurs_as_opencv_does(sigma):
    ink = np.random.default_rng(0).random((16, 21), np.float32)
    paper = Paper(**dict.fromkeys(Paper._fields, 0.0) | {"tone": 1.0, "contrast": 1.0, "blur": sigma / 20})
    size = 2 * int(1.6 * sigma + 0.6) + 1
    expected = 255 * (1 - cv2.GaussianBlur(ink, (size, size), sigma))
    np.testing.assert_allclose(scan(ink, paper, 20.0, 0), expected, atol=0.51)
