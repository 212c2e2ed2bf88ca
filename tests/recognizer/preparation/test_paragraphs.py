import cv2
import numpy as np
import pytest

from recognizer.evaluation.stacked_lines import stacked
from recognizer.preparation.darkness import find_ink
from recognizer.preparation.line import PreparationConfig, prepare
from recognizer.preparation.paragraph import join_lines, prepare_paragraph, prepare_photo, standardise
from recognizer.records import Record
from recognizer.training.finishing.validation import Validation
from synthgen.common.errors import UserError
from synthgen.shards import encode_png

CONFIG, LIMIT = PreparationConfig(), 1_000_000
LINES = ["some ravens came across a narrow moor", "and no one saw more, nor cares to", "so we run"]


@pytest.fixture
def paragraph(draw):
    ink, _ = join_lines([255 - draw(line) for line in LINES], np.random.default_rng(0))
    return 255 - np.pad(ink, 60)


def test_one_line_comes_out_about_as_wide_as_for_a_line_reader(draw):
    image = draw(LINES[0])
    assert prepare_paragraph(image, CONFIG, LIMIT).shape == pytest.approx(prepare(image, CONFIG).shape, rel=0.15)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: cv2.resize(image, None, fx=3, fy=3),
        lambda image: np.pad(image, 300, constant_values=255),
        lambda image: 255 - image,
        lambda image: np.pad(np.pad(image, 2), 8, constant_values=255),
        lambda image: cv2.warpAffine(
            image, cv2.getRotationMatrix2D((400, 100), 3, 1), image.shape[::-1], borderValue=255
        ),
    ],
    ids=["resolution", "margins", "negative", "frame", "skew"],
)
def test_the_scan_hardly_changes_the_size(paragraph, change):
    expected = prepare_paragraph(paragraph, CONFIG, LIMIT).shape
    assert prepare_paragraph(change(paragraph), CONFIG, LIMIT).shape == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("is_written_on", [True, False])
def test_ruling_is_erased(paragraph, is_written_on):
    plain = paragraph if is_written_on else np.full_like(paragraph, 255)
    ruled = plain.copy()
    ruled[20::56] = np.minimum(ruled[20::56], 120)
    expected, found = (prepare_paragraph(image, CONFIG, LIMIT) for image in (plain, ruled))
    assert found.shape == pytest.approx(expected.shape, rel=0.05)
    assert found.sum() == pytest.approx(expected.sum(), rel=0.1)


def test_a_level_stroke_is_not_tilted():
    image = np.full((200, 1000), 255, np.uint8)
    image[100:103, 50:950] = 0
    assert len(prepare_paragraph(image, CONFIG, LIMIT)) < 2 * CONFIG.height


def test_an_image_that_is_too_large_to_validate_on_is_named(paragraph):
    with pytest.raises(UserError, match=r"^folio-3 cannot be read. The image holds too much"):
        Validation(
            [Record("folio-3", "text", encode_png(paragraph))], lambda image: prepare_paragraph(image, CONFIG, 9)
        )


def test_the_middles_of_joined_lines_follow_them(draw):
    joined = join_lines([find_ink(draw(line), CONFIG) for line in LINES], np.random.default_rng(0))
    ink, middles = standardise(*joined, CONFIG, LIMIT)
    inked = np.count_nonzero(ink > 128, axis=1)
    assert np.diff(middles) == pytest.approx([28, 28], abs=8)
    assert inked[middles.astype(int)].min() > 3 * inked[((middles[1:] + middles[:-1]) / 2).astype(int)].max()


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (400, 3), (90, 90)])
def test_paper_is_blank_and_any_scrap_is_prepared(shape):
    image = np.full(shape, 255, np.uint8)
    assert not prepare_paragraph(image, CONFIG, LIMIT).any()
    image[shape[0] // 2, shape[1] // 2] = 0
    assert len(prepare_paragraph(image, CONFIG, LIMIT)) >= CONFIG.height


def test_too_much_writing_is_refused_with_the_limit(paragraph):
    with pytest.raises(UserError, match=r"network.max_pixels\) is 20,000"):
        prepare_paragraph(paragraph, CONFIG, 20_000)


def test_stacks_keep_to_one_page_and_share_no_line(draw):
    records = [
        Record(text, text, encode_png(draw(text)), page=page) for text, page in zip("abcdefg", "1112222", strict=True)
    ]
    assert [text for _, text in stacked(records, 2, 10)] == ["a\nb", "d\ne", "f\ng"]
    assert len(stacked(records, 1, 3)) == 3
    assert not stacked(records, 5, 10)


def test_a_photograph_is_kept_whole_and_looks_alike_in_sun_and_shade(draw):
    photo = np.pad(draw("42"), ((10, 62), (150, 38)), constant_values=255)
    sunlit, shaded = (prepare_photo(each, 64, 10_000).astype(int) - 128 for each in (photo, photo // 2 + 20))
    assert sunlit.shape == (64, 128) and sunlit[:32, 64:].min() < -100 and np.abs(sunlit[48:]).max() <= 1
    assert np.abs(shaded).sum() > 0.7 * np.abs(sunlit).sum()
    with pytest.raises(UserError, match="max_pixels"):
        prepare_photo(photo, 64, 1000)
