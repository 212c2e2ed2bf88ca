import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import recognizer
from recognizer.evaluation.metrics import score
from recognizer.formats import read_dataset
from recognizer.preparation.blemishes import without_blemishes
from recognizer.preparation.darkness import find_ink
from recognizer.preparation.line import prepare, prepare_with_origin
from recognizer.preparation.preparation_config import PreparationConfig
from synthgen import Generator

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


RULINGS = {
    "solid": {"dotting": 0, "squares": 0, "curvature": 0},
    "finely dotted": {"dotting": 0.12, "squares": 0, "curvature": 0},
    "dotted": {"dotting": 0.5, "squares": 0, "curvature": 0},
    "curved": {"dotting": 0, "squares": 0, "curvature": 0.6},
    "squared": {"dotting": 0, "squares": 2.5, "curvature": 0},
}


def ruled_lines(ruling, **paper):
    lines = Generator(seed=5, old_letters=0, paper={"ruling": ruling, "threshold": 0, **paper})
    return [lines[index] for index in range(40)]


@pytest.mark.parametrize("kind", RULINGS)
def test_ruling_neither_changes_the_scale_nor_costs_two_points(kind):
    reader = recognizer.load()
    plain, ruled = ruled_lines(0), ruled_lines(0.4 if kind == "squared" else 0.7, **RULINGS[kind])
    widths, rates = [], []
    for samples in (plain, ruled):
        widths.append(np.array([prepare(sample.image, CONFIG).shape[1] for sample in samples]))
        readings = reader.read([sample.image for sample in samples], unit="line")
        rates.append(score([sample.text for sample in samples], [reading.text for reading in readings]).cer)
    assert (widths[1] / widths[0]).max() < 1.5
    assert rates[1] <= rates[0] + 2


@pytest.mark.parametrize("period", [4, 9, 20])
def test_blank_dotted_paper_is_not_read_as_a_sentence(period):
    image = np.full((80, 900), 240, np.uint8)
    image[55:59, np.arange(900) % period < 2] = 60
    reading = recognizer.load().read(image, unit="line")
    assert sum(map(str.isalpha, reading.text)) < 3 or reading.confidence < 0.3


@pytest.mark.parametrize("change", ["wide margins", "three times the size", "skew", "frame on paper", "scan border"])
def test_prepared_ink_leads_back_to_the_ink_of_the_scan(change, draw):
    image = CHANGES[change](draw("a stroke or a basket"))
    line, origin = prepare_with_origin(image, CONFIG)
    rows, columns = np.nonzero(line > 230)
    x, y = origin.points(columns, rows).round().astype(int).T
    near_ink = cv2.erode(image, np.ones((5, 5), np.uint8)) < 200
    assert near_ink[y, x].mean() > 0.97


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


def test_a_blank_page_with_dotted_ruling_gives_no_text():
    page = np.full((1400, 1000), 235, np.uint8)
    for row in range(100, 1300, 60):
        for column in range(50, 950, 8):
            cv2.circle(page, (column, row), 1, 120, -1)
    assert recognizer.load().read(page).text == ""
