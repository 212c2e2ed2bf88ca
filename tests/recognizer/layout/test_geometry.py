"""Tracing, ordering and cutting, on maps and polygons that need no network."""

import itertools

import cv2
import numpy as np
import pytest

from recognizer.layout import seams
from recognizer.layout.cutting import cut, to_page
from recognizer.layout.geometry import REGIONS
from recognizer.layout.maps import END, FIRST_REGION, LEVEL, MAPS, ROW_TOP, SIZE, START
from recognizer.layout.order import in_blocks
from recognizer.layout.tracks import trace
from synthgen.common.errors import UserError

PITCH = 24


def traced(*rows, slope=0.0, tops=None):
    """Draw a band for each (left, right[, region[, has ends]]) of each row, and return its lines."""
    maps = np.zeros((MAPS, len(rows) * PITCH // 2 + 80, 330), np.float32)
    maps[SIZE] = 6
    for row, spans in enumerate(rows):
        y = 80 + row * PITCH
        for left, right, *rest in spans:
            region, has_ends = [*rest, *("main", True)[len(rest) :]]
            ends = [(round(8 * (x - slope * y)), round(8 * (y + slope * x))) for x in (left, right)]
            cv2.line(maps[LEVEL], *ends, 1.0, 2, shift=4)
            cv2.line(maps[FIRST_REGION + REGIONS.index(region)], *ends, 5.0, 4, shift=4)
            cv2.line(maps[ROW_TOP], *ends, float(tops is None or row in tops), 4, shift=4)
            for kind, end in zip((START, END), ends, strict=True):
                cv2.circle(maps[kind], end, 32, float(has_ends), -1, shift=4)
    return trace(maps)


def read(*rows, slope=0.0):
    """Return the blocks as lists of (row, left, right)."""
    place = lambda track, x: round((x + slope * track.level(slope)) / 20) * 20  # noqa: E731
    return [
        [(round((t.level(slope) - 80) / PITCH), place(t, t.left), place(t, t.right)) for t in block.tracks]
        for block in in_blocks(traced(*rows, slope=slope))
    ]


LEFT, RIGHT, BOTH = (60, 300), (340, 600), (60, 600)
CELLS = [(60, 120, "table"), (160, 400, "table"), (440, 600, "table")]


def column(span, rows):
    return [(row, *span) for row in rows]


@pytest.mark.parametrize("slope", [0, 0.07, -0.07])
def test_columns_follow_one_another(slope):
    assert read(*[[LEFT, RIGHT]] * 5, slope=slope) == [column(LEFT, range(5)), column(RIGHT, range(5))]


def test_a_wide_gap_without_ends_is_a_space():
    assert read([BOTH], [(60, 260, "main", False), (340, 600, "main", False)]) == [column(BOTH, range(2))]


def test_touching_bands_are_parted_where_one_line_ends_and_another_starts():
    assert read(*[[(60, 298), (304, 600)]] * 3) == [column(LEFT, range(3)), column((300, 600), range(3))]


def test_a_heading_over_two_columns_stays_whole_and_comes_first():
    blocks = read([(220, 420)], *[[LEFT, RIGHT]] * 9)
    assert blocks == [[(0, 220, 420)], column(LEFT, range(1, 10)), column(RIGHT, range(1, 10))]


def test_a_letter_is_read_from_its_date_to_its_signature():
    spans = [(440, 600), (60, 200), BOTH, BOTH, (60, 160), (400, 560)]
    assert read(*([span] for span in spans)) == [[(row, *span) for row, span in enumerate(spans)]]


def test_a_facing_page_with_one_line_comes_last():
    assert read([LEFT, (420, 600)], *[[LEFT]] * 4) == [column(LEFT, range(5)), [(0, 420, 600)]]


def test_notes_follow_the_text_and_the_page_number_comes_last():
    text, note = (200, 600), (60, 160, "margin")
    blocks = in_blocks(traced([(560, 600, "other")], [note, text], [note, text], *[[text]] * 3, [note, text]))
    assert [(block.region, len(block.tracks)) for block in blocks] == [
        ("main", 6),
        ("margin", 2),
        ("margin", 1),
        ("other", 1),
    ]


def test_a_line_amid_the_text_stays_in_it():
    assert read([BOTH], [(60, 200, "other")], [BOTH]) == [[(0, *BOTH), (1, 60, 200), (2, *BOTH)]]


def test_first_words_that_a_rule_cuts_off_stay_with_their_lines():
    (block,) = read(*[[(60, 114), (122, 600)]] * 4)
    assert [row for row, *_ in block] == [0, 0, 1, 1, 2, 2, 3, 3]


def test_a_full_first_line_is_no_running_head():
    assert read([(*BOTH, "other")], [BOTH], [BOTH]) == [column(BOTH, range(3))]


@pytest.mark.parametrize("slope", [0, 0.05])
def test_a_table_is_read_row_by_row_between_the_text_around_it(slope):
    rows = [BOTH], [BOTH], CELLS, CELLS[1:2], CELLS[::2], CELLS, CELLS, [BOTH], [BOTH]
    above, table, below = in_blocks(traced(*rows, slope=slope, tops={2, 4, 5, 6}))
    assert (above.region, table.region, below.region) == ("main", "table", "main")
    assert table.cells[:7] == [(0, 0), (0, 1), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0)]
    assert len(table.cells) == 12


def test_one_column_is_no_table():
    assert [block.region for block in in_blocks(traced(*[CELLS[:1]] * 6))] == ["main"]


def test_a_page_of_countless_specks_is_refused():
    maps = np.zeros((MAPS, 900, 1500), np.float32)
    maps[SIZE], maps[LEVEL, ::6, ::10] = 6, 1
    with pytest.raises(UserError, match="5,000 lines"):
        trace(maps)


@pytest.mark.parametrize("foot", [[[80.0, 100], [200, 220]], [[70.0, 160], [220, 160]]])
def test_points_of_a_cut_line_lead_back_to_the_page(foot):
    page, polygon = np.full((300, 300), 200, np.uint8), np.array([[100.0, 80], [220, 200], [190, 230], [70, 110]])
    page[149:152, 139:142] = 0
    dot = np.argwhere(cut(page, polygon, np.array(foot)) < 80).mean(axis=0)[::-1]
    assert to_page(dot[None], polygon, np.array(foot), (300, 300))[0] == pytest.approx([140, 150], abs=0.5)


def test_seams_are_the_cheapest_paths():
    rng, depths = np.random.default_rng(0), len(seams.DEPTHS)
    dark = rng.random((3, seams.COLUMNS_PER_STEP, depths), np.float32) ** 6
    along = dark.max(axis=1) + seams.PULL * abs(seams.DEPTHS - 2)
    climbs = (dark.max(axis=1) + seams.CLIMB).cumsum(axis=1)

    def total(path):
        climbed = sum(abs(climbs[step, path[step]] - climbs[step, path[step + 1]]) for step in range(2))
        return climbed + sum(along[step, path[step]] for step in range(3))

    path = seams._cheapest(dark.reshape(-1, depths), np.zeros((0, 3)), 0.5, 2.0)
    every_path = np.array(list(itertools.product(range(depths), repeat=3))).T
    assert total(path) == pytest.approx(total(every_path).min(), abs=1e-5)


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
