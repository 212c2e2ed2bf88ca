import cv2
import numpy as np

from synthgen.drawing.tracing import trace_font
from synthgen.fonts.library import load_fonts
from synthgen.fonts.skeleton import find_strokes


def strokes_of(*lines, ring=False):
    picture = np.zeros((50, 50), np.uint8)
    for start, end in lines:
        cv2.line(picture, start, end, 1, 3)
    if ring:
        cv2.circle(picture, (25, 25), 15, 1, 3)
    return find_strokes(picture > 0)[0]


def test_a_cross_is_two_strokes_that_each_run_right_through():
    strokes = strokes_of(((5, 5), (45, 45)), ((45, 5), (5, 45)))
    assert len(strokes) == 2
    assert all(abs(stroke[-1] - stroke[0]) > 50 for stroke in strokes)


def test_a_ring_is_one_closed_stroke():
    (stroke,) = strokes_of(ring=True)
    assert abs(stroke[0] - stroke[-1]) < 2
    assert len(stroke) > 70


def test_a_dot_survives():
    assert len(strokes_of(((25, 20), (25, 45)), ((25, 8), (25, 8)))) == 2


def test_a_slanted_font_is_traced_upright_and_in_common_proportions():
    (font,) = load_fonts(["bundled:alex-brush"])
    forms = {form.character: np.concatenate(form.body) for form in trace_font(font, "abdghklmnopuH")}
    heights = {letter: (points[:, 1].min(), points[:, 1].max()) for letter, points in forms.items()}
    np.testing.assert_allclose([heights[letter] for letter in "nhg"], [(0, 1), (0, 2), (-1, 1)], atol=0.25)
    stem = forms["h"][(forms["h"][:, 1] > 1.1) & (forms["h"][:, 1] < 1.8)]
    assert abs(np.polyfit(stem[:, 1], stem[:, 0], 1)[0]) < 0.3
