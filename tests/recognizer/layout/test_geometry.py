"""Tracing, ordering and cutting, on maps and polygons that need no network."""

import itertools

import cv2
import numpy as np
import pytest

from recognizer.layout import seams
from recognizer.layout.cutting import cut
from recognizer.layout.order import in_blocks
from recognizer.layout.tracks import trace

SIZE, PITCH = 6, 24


def read(*rows, slope=0.0):
    """Draw a band for each (left, right) of each row, and return the blocks as lists of (row, left, right)."""
    probability = np.zeros((len(rows) * PITCH // 2 + 80, 330), np.float32)
    for row, spans in enumerate(rows):
        y = 80 + row * PITCH
        for span in spans:
            ends = [(round(8 * (x - slope * y)), round(8 * (y + slope * x))) for x in span]
            cv2.line(probability, *ends, 1.0, 2, shift=4)
    blocks = in_blocks(trace(probability, np.full_like(probability, SIZE), 2))
    place = lambda track, x: round((x + slope * track.level(slope)) / 20) * 20  # noqa: E731
    return [
        [(round((t.level(slope) - 80) / PITCH), place(t, t.left), place(t, t.right)) for t in block] for block in blocks
    ]


LEFT, RIGHT, BOTH = (60, 300), (340, 600), (60, 600)


def column(span, rows):
    return [(row, *span) for row in rows]


@pytest.mark.parametrize("slope", [0, 0.07, -0.07])
def test_columns_follow_one_another(slope):
    assert read(*[[LEFT, RIGHT]] * 5, slope=slope) == [column(LEFT, range(5)), column(RIGHT, range(5))]


def test_a_wide_gap_between_full_lines_is_a_space():
    assert read([BOTH], [BOTH], [(60, 200), (380, 600)], [BOTH]) == [column(BOTH, range(4))]


def test_a_line_that_runs_across_the_gutter_is_cut():
    rows = [[LEFT, RIGHT]] * 5
    blocks = read(*rows, [BOTH], *rows)
    assert [[row for row, *_ in block] for block in blocks] == [list(range(11))] * 2


def test_a_heading_over_two_columns_stays_whole_and_comes_first():
    blocks = read([(220, 420)], *[[LEFT, RIGHT]] * 9)
    assert blocks == [[(0, 220, 420)], column(LEFT, range(1, 10)), column(RIGHT, range(1, 10))]


def test_a_letter_is_read_from_its_date_to_its_signature():
    spans = [(440, 600), (60, 200), BOTH, BOTH, (60, 160), (400, 560)]
    assert read(*([span] for span in spans)) == [[(row, *span) for row, span in enumerate(spans)]]


def test_a_facing_page_with_one_line_comes_last():
    assert read([LEFT, (420, 600)], *[[LEFT]] * 4) == [column(LEFT, range(5)), [(0, 420, 600)]]


def test_seams_are_the_cheapest_paths():
    rng, depths = np.random.default_rng(0), len(seams.DEPTHS)
    costs = [rng.random((steps, 2, depths), np.float32) * np.float32([[1], [0.1]]) for steps in (3, 2)]

    def total(cost, path):
        climbs = cost[:, 1].cumsum(axis=1)
        climbed = sum(abs(climbs[step, path[step]] - climbs[step, path[step + 1]]) for step in range(len(cost) - 1))
        return climbed + sum(cost[step, 0, path[step]] for step in range(len(cost)))

    for cost, path in zip(costs, seams._cheapest(costs), strict=True):
        every_path = np.array(list(itertools.product(range(depths), repeat=len(cost)))).T
        assert total(cost, path) == pytest.approx(total(cost, every_path).min(), abs=1e-5)


BOX, FOOT = np.array([[0.0, 0], [399, 0], [399, 159], [0, 159]]), np.array([[0.0, 110], [399, 110]])


@pytest.mark.parametrize(("ink", "width", "expected"), [(0, 1, 6), (0, 10, 10), (40, 1, 1)])
def test_only_hairlines_of_black_and_white_scans_are_thickened(ink, width, expected):
    page = np.full((160, 400), 255, np.uint8)
    page[30:130, 200 : 200 + width] = ink
    row = cut(page, BOX, FOOT)[80]
    assert (255.0 - row).sum() / (255 - ink) == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize("sideways", [False, True])
def test_the_paper_round_a_polygon_follows_a_shadow(sideways):
    page = np.full((160, 400), 230, np.uint8)
    page[:, :150] = 110
    slanting = np.array([[0.0, 20], [399, 100], [399, 140], [0, 60]])
    order = slice(None, None, -1 if sideways else 1)
    line = cut(page.T.copy() if sideways else page, slanting[:, order], FOOT[:, order])
    assert (line[:, :145] == 110).all()
    assert (line[:, 155:] == 230).all()


def test_dense_writing_does_not_darken_the_paper_round_a_polygon():
    page = np.full((160, 400), 230, np.uint8)
    page[60:110, 100:260] = 30
    line = cut(page, np.array([[0.0, 0], [50, 45], [399, 45], [399, 125], [0, 125]]), FOOT)
    assert (line[:40] == 230).all()
