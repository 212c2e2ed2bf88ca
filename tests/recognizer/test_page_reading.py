"""Whole pages, read by the shipped model and line finder."""

import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import recognizer
from recognizer.evaluation.metrics import score
from synthgen import Generator


@pytest.fixture(scope="module")
def reader():
    return recognizer.load(device="cpu")


@pytest.fixture(scope="module")
def page():
    paper = {"tone": 0.95, "contrast": 0.9, "shading": 0, "ruling": 0, "show_through": 0, "noise": 0, "threshold": 0}
    settings = {"fonts": ["bundled:kalam"], "pen": 0, "old_letters": 0, "paper": paper, "writer": {"line_spacing": 4.5}}
    return Generator(unit="paragraph", paragraph_lines=(10, 10), height=48, seed=3, **settings)[0]


@pytest.fixture(scope="module")
def plain(reader, page):
    return reader.read(page.image)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def with_exif_rotation(pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(Image.fromarray(np.rot90(pixels)), "JPEG", exif=exif, quality=90)


def ruled(pixels):
    pixels = pixels.copy()
    pixels[::37] = np.minimum(pixels[::37], 150)
    return pixels


CHANGES = {
    "transparent": lambda pixels: np.dstack([np.zeros((*pixels.shape, 3), np.uint8), 255 - pixels]),
    "16-bit": lambda pixels: saved(Image.fromarray(pixels.astype(np.uint16) * 257), "TIFF"),
    "1-bit": lambda pixels: cv2.resize(pixels, None, fx=2, fy=2) > 150,
    "dithered": lambda pixels: Image.fromarray(cv2.resize(pixels, None, fx=2, fy=2)).convert("1"),
    "PDF": lambda pixels: saved(Image.fromarray(pixels), "PDF"),
    "EXIF": with_exif_rotation,
    "light on dark": lambda pixels: 255 - pixels,
    "blue on yellowed": lambda pixels: (pixels[..., None] * (0.8, 0.65, 0) + (30, 50, 160)).astype(np.uint8),
    "ruled": ruled,
    "shadow": lambda pixels: (pixels * np.linspace(0.4, 1, pixels.shape[1])).astype(np.uint8),
    "wide margins": lambda pixels: np.pad(pixels, 600, mode="maximum"),
    "3 times the size": lambda pixels: cv2.resize(pixels, None, fx=3, fy=3),
}


def test_a_page_is_read_in_order_with_its_geometry(plain, page):
    assert score([page.text], [plain.text]).cer < 8
    for line, drawn in zip(plain.lines, page.metadata["lines"], strict=True):
        left, top, right, bottom = drawn["box"]
        x, y = np.mean(line.baseline, axis=0)
        assert left < x < right
        assert top < y < bottom
        assert [word.text for word in line.words] == line.text.split()


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_page_is_read_however_it_was_scanned(change, reader, page, plain):
    changed = reader.read(CHANGES[change](page.image))
    assert score([page.text], [changed.text]).cer <= score([page.text], [plain.text]).cer + 2


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_page_is_read_upright_and_keeps_its_own_pixels(turns, reader, page, plain):
    turned = reader.read(np.rot90(page.image, turns))
    assert score([plain.text], [turned.text]).cer <= 2
    starts, (height, width) = np.array([line.baseline[0] for line in plain.lines]), page.image.shape
    for _ in range(turns):
        starts, height, width = np.column_stack([starts[:, 1], width - 1 - starts[:, 0]]), width, height
    assert np.abs(starts - [line.baseline[0] for line in turned.lines]).max() < 12


@pytest.mark.parametrize("unit", ["auto", "page"])
@pytest.mark.parametrize("shape", [(900, 700), (60, 500), (1, 1)])
def test_blank_paper_has_no_text(reader, shape, unit):
    paper = np.random.default_rng(0).normal(220, 3, shape).astype(np.uint8)
    assert reader.read(paper, unit=unit).text == ""
