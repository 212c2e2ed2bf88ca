import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import recognizer
from recognizer.evaluation.metrics import score
from recognizer.formats import read_dataset
from recognizer.preparation.blemishes import without_blemishes, without_ruling
from recognizer.preparation.line import PreparationConfig, find_ink, prepare

CONFIG = PreparationConfig()


def noisy(image, deviation):
    return np.clip(image + np.random.default_rng(0).normal(0, deviation, image.shape), 0, 255).astype(np.uint8)


def shadowed(image):
    return (image * np.interp(np.linspace(0, 1, image.shape[1]), [0.4, 0.5], [1, 0.4])).astype(np.uint8)


def tight(image):
    x, y, width, height = cv2.boundingRect(255 - image)
    return image[y : y + height, x : x + width]


def warped(image, shear=0.0, skew=0.0):
    size = (image.shape[1] + 60, image.shape[0] + 60)
    return cv2.warpAffine(image, np.float32([[1, shear, 30], [skew, 1, 10]]), size, borderValue=255)


def with_neighbours(image):
    return np.vstack([image[36:48, ::-1], image[6:50], image[8:19, ::-1]])


def in_word_box(image):
    return np.pad((image * 0.88).astype(np.uint8)[8:50], 12, constant_values=255)


def ruled(image):
    image = image.copy()
    image[[6, 40]] = np.minimum(image[[6, 40]], 150)
    return image


def overprinted(image, rows=(), columns=(), tone=0.4):
    image = image.copy()
    image[list(rows)] = image[list(rows)] * tone
    image[:, list(columns)] = image[:, list(columns)] * tone
    return image


def on_a_mount(image, tone):
    size = (image.shape[1] + 40, image.shape[0] + 40 + image.shape[1] // 50)
    return cv2.warpAffine(image, np.float32([[1, -0.02, 20], [0.02, 1, 20]]), size, borderValue=tone)


def dusty(image):
    return image * (np.random.default_rng(0).random(image.shape) > 0.005)


def pale(image):
    return (127 + image // 2).astype(np.uint8)


CHANGES = {
    "light on dark": lambda image: 255 - image,
    "faint ink on dull paper": lambda image: (140 + 0.2 * image).astype(np.uint8),
    "noise": lambda image: noisy(40 + 0.7 * image, 8),
    "shadow": shadowed,
    "wide margins": lambda image: np.pad(image, 150, constant_values=255),
    "tight crop": tight,
    "three times the size": lambda image: cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
    "skew": lambda image: warped(image, skew=0.05),
    "slant": lambda image: warped(image, shear=-0.35),
    "word box": in_word_box,
    "ruled paper": ruled,
    "dark rules": lambda image: overprinted(pale(image), rows=(5, 6, 38, 39), tone=0.1),
    "squared paper": lambda image: overprinted(image, range(7, len(image), 30), range(7, image.shape[1], 30), 0.65),
    "margin line": lambda image: overprinted(np.pad(image, ((0, 0), (40, 0)), constant_values=255), columns=(15, 16)),
    "shadow along the foot": lambda image: overprinted(image, rows=range(len(image) * 3 // 4, len(image))),
    "skewed on a black mount": lambda image: on_a_mount(pale(image), 10),
    "skewed on a grey mount": lambda image: on_a_mount(image, 150),
    "dust": dusty,
    "frame": lambda image: np.pad(pale(image), 2),
    "frame on paper": lambda image: np.pad(np.pad(pale(image), 2), 5, constant_values=255),
    "scan border": lambda image: noisy(np.pad(pale(image), 20, constant_values=20), 4),
    "border at one end": lambda image: np.pad(pale(image), ((0, 0), (8, 0))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_line_is_read_however_it_was_scanned(change, model, draw, phrases):
    texts = [" ".join(phrases(3, seed)) for seed in range(100, 112)]
    reader = recognizer.load(model)
    plain = score(texts, [reading.text for reading in reader.read(map(draw, texts), greedy=True)]).cer
    changed = reader.read([CHANGES[change](draw(text)) for text in texts], greedy=True)
    assert plain < 5
    assert score(texts, [reading.text for reading in changed]).cer <= plain + 2


REAL_CHANGES = {
    **{name: CHANGES[name] for name in ("light on dark", "shadow", "squared paper", "margin line", "dust")},
    **{name: CHANGES[name] for name in ("shadow along the foot", "skewed on a grey mount", "three times the size")},
    "dark rule": lambda image: overprinted(image, rows=(len(image) * 2 // 3,), tone=0.15),
    "heavy noise": lambda image: noisy(0.8 * image, 15),
    "1-bit": lambda image: image >= 200,
    "wide margins": lambda image: np.pad(image, 100, constant_values=255),
}


def test_real_lines_are_read_however_they_were_scanned(real_data):
    records = read_dataset(real_data / "iam").split("valid")[::20]
    reader, images = recognizer.load(), [record.image() for record in records]

    def cer(change):
        readings = reader.read(map(change, images))
        return score([record.text for record in records], [reading.text for reading in readings]).cer

    plain = cer(np.copy)
    assert {name: worse for name, change in REAL_CHANGES.items() if (worse := cer(change) - plain) > 2} == {}
    assert all(np.array_equal(without_blemishes(image), image) for image in images)


@pytest.mark.parametrize("tilt", [0, 0.02])
def test_squares_are_taken_off_a_page_and_its_writing_stays(tilt, draw):
    page = np.vstack([draw("a stroke or a basket")] * 8)
    assert np.array_equal(without_ruling(page), page)
    squares = np.full_like(page, 255)
    for place in range(13, 500, 30):
        cv2.line(squares, (0, place), (500, place + round(500 * tilt)), 150, 2)
        cv2.line(squares, (place, 0), (place - round(448 * tilt), 448), 150, 2)
    squared = np.minimum(page, squares)
    assert cv2.norm(without_ruling(squared), page, cv2.NORM_L1) < cv2.norm(squared, page, cv2.NORM_L1) / 3


@pytest.mark.parametrize("text", ["THE HILL IN IT", "THIN MINT", "Elk trek, pull, drill"])
def test_the_stems_and_bars_of_a_close_crop_are_no_rules(text, draw):
    image = tight(np.where(draw(text * 2) < 128, 0, 255).astype(np.uint8))
    assert np.array_equal(without_blemishes(image), image)


def test_one_letter_one_word_and_a_very_long_line_are_read_whole(model, draw):
    long = " ".join(["a great basket"] * 40)
    letter, word, narrow, line = recognizer.load(model).read([draw("k"), draw("oak"), draw("k")[:, 12:15], draw(long)])
    assert (letter.text, word.text) == ("k", "oak")
    assert len(narrow.text) <= 1
    assert score([long], [line.text]).cer < 10
    assert len(line.text) == pytest.approx(len(long), rel=0.05)


@pytest.mark.parametrize(
    "image",
    [
        np.full((60, 400), 255, np.uint8),
        np.zeros((60, 400), np.uint8),
        np.zeros((1, 1), np.uint8),
        noisy(np.full((60, 400), 200), 4),
        noisy(np.full((60, 400), 200), 20),
        np.random.default_rng(0).integers(0, 256, (60, 400), np.uint8),
        shadowed(np.full((60, 400), 255)),
        dusty(np.full((60, 400), 240, np.uint8)),
        ruled(np.full((60, 400), 255, np.uint8)),
        np.pad(np.full((60, 400), 255, np.uint8), 2),
    ],
)
def test_an_image_without_writing_is_blank(image):
    assert not prepare(image, CONFIG).any()


@pytest.mark.parametrize(("text", "most"), [("o", 24), ("l", 30), (".", 12), ("-", 12)])
def test_one_sign_is_neither_lost_nor_blown_up(text, most, draw):
    _, _, width, height = cv2.boundingRect((prepare(draw(text), CONFIG) > 127).astype(np.uint8))
    assert 2 <= height <= most
    assert 2 <= width <= 24


@pytest.mark.parametrize("text", ["T", "E", "L", "Elk trek", "boat tub"])
def test_a_stroke_along_the_edge_of_a_close_crop_is_no_border(text, draw):
    image = tight(np.where(draw(text) < 128, 0, 255).astype(np.uint8))
    assert find_ink(image, CONFIG).shape == image.shape


def test_pieces_of_neighbouring_lines_leave_the_scale_as_it_is(draw, phrases):
    for text in phrases(12):
        image = draw(f"{text} or a great basket")
        assert prepare(with_neighbours(image), CONFIG).shape[1] == pytest.approx(
            prepare(image, CONFIG).shape[1], rel=0.15
        )


@pytest.mark.parametrize("copies", [10, 40])
def test_a_long_line_keeps_its_scale(copies, draw):
    image = tight(draw("a stroke or a basket"))
    short, long = (prepare(np.tile(image, count), CONFIG).shape[1] - 2 * CONFIG.margin for count in (2, 2 * copies))
    assert long / short == pytest.approx(copies, rel=0.1)


def test_a_line_wider_than_opencv_can_warp_is_prepared(draw):
    line = prepare(np.tile(draw("a stroke or a basket"), 200), CONFIG)
    assert line[:, :40].any()
    assert line[:, -40:].any()


@settings(max_examples=150, deadline=None)
@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_any_image_gives_a_line_of_the_standard_height(image):
    with np.errstate(divide="raise", invalid="raise"):
        line = prepare(image, CONFIG)
    assert line.shape[0] == CONFIG.height
