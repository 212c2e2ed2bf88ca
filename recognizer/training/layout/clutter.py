"""All that a training picture shows besides its lines: rules, stamps, stains, edges, the back of the sheet."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator as Random

from recognizer.layout.maps import darkness
from synthgen.common.types import Floats, GreyImage


def scan(
    ink: Floats, back: Floats | None, size: float, slope: float, margins: Sequence[float], rng: Random
) -> GreyImage:
    """Return the scan of a sheet whose writing is `size` pixels high. `margins` are columns that it leaves free."""
    shape = ink.shape
    is_blank = not ink.any()
    if not is_blank:
        ink = np.minimum(ink * np.float32(rng.uniform(0.7, 1.3) / ink.max()), 1)
    if rng.random() < 0.5:  # the pen runs dry, or the ink has faded
        ink = ink * (1 - np.float32(rng.uniform(0.2, 0.7)) * _field(shape, size * rng.uniform(2, 12), rng) ** 2)
    if back is not None:
        strength = rng.triangular(0.05, 0.35, 0.75) * (0.55 if is_blank else 1) / max(back.max(), 0.1)
        seeping = 1 - np.float32(rng.random()) * _field(shape, size * rng.uniform(1, 8), rng)
        back = (
            cv2.GaussianBlur(back, (0, 0), size * rng.uniform(0.08 if is_blank else 0.04, 0.2))
            * seeping
            * np.float32(strength)
        )
        ink = ink + back * (1 - ink)
    for share, draw in ((0.2, _rules), (0.3, _pen_strokes), (0.1, _stamp), (0.25, _specks), (0.05, _hatching)):
        if rng.random() < share * (2 if is_blank else 1):
            marks = np.zeros(shape, np.uint8)
            draw(marks, size, slope, rng)
            ink = np.maximum(ink, marks * np.float32(rng.triangular(0.1, 0.3, 1.1) / 255))
    contrast = rng.triangular(0.1, 0.6, 0.95)
    light = 1 - np.float32(contrast) * ink
    if rng.random() < 0.3:  # stains
        stain = np.clip((_field(shape, size * rng.uniform(1, 10), rng) - 0.7) * rng.uniform(2, 12), 0, 1)
        light *= 1 - np.float32(contrast * rng.triangular(0.05, 0.1, 0.6)) * stain
    if is_blank and rng.random() < 0.4:  # a picture, cloth or marbled paper
        pattern = _field(shape, rng.uniform(2, 14), rng) * _field(shape, rng.uniform(4, 40), rng)
        light *= 1 - 0.8 * np.clip((pattern - 0.3) * rng.uniform(1, 8), 0, 1)
    if rng.random() < 0.3:  # a shadow
        light *= 1 - np.float32(0.5 * rng.random()) * np.clip(8 * _field(shape, 200, rng) - 4, 0, 1)
    _edges(light, ink, size, slope, margins, rng)
    if rng.random() < 0.3:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 0.8))
    elif rng.random() < 0.5:  # placing the lines has blurred them more than shrinking a scan does
        light = cv2.addWeighted(light, 1.7, cv2.blur(light, (3, 3)), -0.7, 0)
    grain = _field(shape, rng.uniform(1.5, 4), rng) - np.float32(0.5)
    light += grain * np.float32(contrast * 0.25 * rng.random() ** 3)
    if rng.random() < 0.08:  # binarised
        light = np.clip((light - 1 + 0.4 * contrast) * (3 / contrast) + 0.5, 0, 1)
    return np.clip(light * rng.uniform(150, 255), 0, 255).astype(np.uint8)


def aged(image: GreyImage, size: float, slope: float, rng: Random) -> GreyImage:
    """Return a real scan as another sheet, ink or scanner might have given it."""
    shape = image.shape
    light = cv2.LUT(image, np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(np.exp(0.3 * rng.normal())))
    ink = darkness(image).clip(0, 1) if rng.random() < 0.35 else None
    if ink is not None:
        contrast = np.float32(np.ptp(np.percentile(light[::4, ::4], [2, 70])))
        if rng.random() < 0.4:  # the back of the sheet
            back = cv2.GaussianBlur(np.roll(ink[:, ::-1], rng.integers(shape[0]), 0), (0, 0), rng.uniform(0.4, 1.2))
            light *= 1 - contrast * np.float32(rng.uniform(0.1, 0.55)) * back
        elif rng.random() < 0.55:
            marks = np.zeros(shape, np.uint8)
            (_rules, _rules, _pen_strokes, _specks)[rng.integers(4)](marks, size, slope, rng)
            light *= 1 - contrast * np.float32(rng.triangular(0.1, 0.3, 1) / 255) * marks
        elif rng.random() < 0.5:  # binarised
            light = 1 - np.clip((ink - np.float32(rng.uniform(0.2, 0.45))) * 4 + 0.5, 0, 1)
        else:  # faded in places
            light += contrast * np.float32(rng.uniform(0.3, 0.7)) * ink * _field(shape, size * 10, rng) ** 2 * light
    if rng.random() < 0.15:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 0.8))
    elif rng.random() < 0.6:  # cutting the window has blurred it more than shrinking a scan does
        light = cv2.addWeighted(light, 1.6, cv2.blur(light, (3, 3)), -0.6, 0)
    return np.clip(240 * light, 0, 255).astype(np.uint8)


def _field(shape: tuple[int, ...], pixels: float, rng: Random) -> Floats:
    """Smooth noise from about 0 to 1, with features of the given size."""
    coarse = rng.random([int(side / pixels) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _trace(marks: GreyImage, points: np.ndarray, thickness: int = 1) -> None:
    cv2.polylines(marks, [(16 * points).astype(np.int32)], False, 255, thickness, cv2.LINE_AA, shift=4)


def _rules(marks: GreyImage, size: float, slope: float, rng: Random) -> None:
    """Ruled, dotted or squared paper."""
    height, width = marks.shape
    is_squared = rng.random() < 0.25
    step = size * (rng.uniform(1.5, 4) if is_squared else rng.uniform(3, 7))
    for y in np.arange(-width * abs(slope) - step * rng.random(), height + width * abs(slope), step):
        _trace(marks, np.array([[0, y], [width, y + slope * width]]))
    if rng.random() < 0.2:
        marks[:, np.arange(width) % rng.integers(3, 7) < 2] = 0
    for x in np.arange(0, width, step) if is_squared else rng.uniform(0, width, rng.integers(3)):
        _trace(marks, np.array([[x, 0], [x - slope * height, height]]))


def _pen_strokes(marks: GreyImage, size: float, slope: float, rng: Random) -> None:
    """Underlines, deletions and flourishes."""
    along = np.linspace(0, 1, 40)
    for _ in range(rng.integers(1, 5)):
        points = np.outer(along, [1, slope + 0.04 * rng.normal()]) * size * rng.uniform(4, 25)
        if rng.random() < 0.35:
            phases = 2 * np.pi * (along[:, None] * rng.uniform(0.3, 2) + rng.random(2))
            points = points * rng.random() + np.sin(phases) * size * rng.uniform(1, 6, 2)
        _trace(marks, points + rng.random(2) * marks.shape[::-1], 1 + (rng.random() < 0.2))


def _stamp(marks: GreyImage, size: float, slope: float, rng: Random) -> None:
    """Rings round an emblem."""
    centre, radii = rng.random(2) * marks.shape[::-1], size * rng.uniform(3, 8) * rng.uniform(0.8, 1.2, 2)
    angles = np.linspace(0, 2 * np.pi, rng.choice([5, 40])) + np.pi / 4
    for share in (1, rng.uniform(0.6, 0.95)):
        _trace(marks, centre + share * radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    for _ in range(rng.integers(30)):
        _trace(marks, centre + radii * (rng.uniform(-0.6, 0.6, 2) + 0.1 * rng.normal(size=(3, 2))))


def _specks(marks: GreyImage, size: float, slope: float, rng: Random) -> None:
    """Dust, blots and holes."""
    for x, y in (rng.random((int(2 ** rng.uniform(0, 7)), 2)) * marks.shape[::-1]).astype(int).tolist():
        cv2.circle(marks, (x, y), int(size * rng.random() ** 12), int(rng.integers(80, 256)), -1, cv2.LINE_AA)


def _hatching(marks: GreyImage, size: float, slope: float, rng: Random) -> None:
    """The ticks of a ruler, or the shading of a drawing."""
    start, stroke = rng.random(2) * marks.shape[::-1], size * rng.normal(size=2) * rng.uniform(0.5, 4)
    step = rng.permutation([1, slope]) * rng.uniform(2.5, 8)
    for count in range(-rng.integers(5, 40), rng.integers(5, 40)):
        _trace(marks, start + count * step + np.outer([0, 1 + (count % 5 == 0)], stroke))


def _edges(light: Floats, ink: Floats, size: float, slope: float, margins: Sequence[float], rng: Random) -> None:
    """Add folds, a book's gutter, and the sheet's edges with what lies beyond them."""
    height, width = light.shape
    ys, xs = np.arange(height, dtype=np.float32)[:, None] - height / 2, np.arange(width, dtype=np.float32)
    sides = [xs - np.float32(x) + np.float32(slope) * ys for x in margins if rng.random() < 0.6]
    if rng.random() < 0.3:
        sides.append(ys - np.float32(height * rng.uniform(-0.5, 0.5)) - np.float32(slope) * (xs - width / 2))
    for beyond in sides:
        if rng.random() < 0.4:  # torn or deckled
            beyond = beyond + _field(light.shape, rng.uniform(3, 20), rng) * np.float32(rng.uniform(0, 5))
        for leaf in range(rng.choice([1, 1, 2, 4])):
            distance = np.abs(beyond - np.float32(leaf * rng.uniform(2, 4))) / np.float32(2 ** rng.uniform(-0.3, 3))
            light *= 1 - np.float32(0.7 * rng.random() ** 2) * np.maximum(1 - distance, 0)
        for outside in (np.clip(beyond, 0, 1), np.clip(-beyond, 0, 1)):
            if (outside * ink).max() < 0.3 and outside.mean() < 0.5 and rng.random() < 0.7:
                mount = rng.uniform(0, 1.1) + 0.2 * rng.random() * _field(light.shape, rng.uniform(2, 8), rng)
                light += outside * (mount - light)
