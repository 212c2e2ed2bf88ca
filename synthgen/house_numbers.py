"""Synthetic street scenes: a house number somewhere among walls, windows, signs and wires.

They stand in for photographs such as SVHN's, and are far plainer than those.
"""

import string
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from synthgen.common.code import code_digest
from synthgen.common.console import progress
from synthgen.common.files import digest
from synthgen.common.output import output_folder
from synthgen.common.types import Floats
from synthgen.fonts.faces import Face
from synthgen.fonts.library import load_fonts
from synthgen.shards import Row, encode_png, write_dataset

HEIGHT, WIDTH = 64, 128  # pixels
DIGIT_HEIGHTS = (16, 28)  # pixels
LENGTH_SHARES = (0.15, 0.45, 0.3, 0.1)  # of numbers with one to four digits
LEAST_CONTRAST = 0.25  # between a number and its background, as a share of black to white
STEEPEST_TILT = 8  # degrees
MOST_SHAPES, MOST_WORDS = 14, 3
PLATE_SHARE = 0.6  # of the numbers; the others are painted straight on what is there
SIGN_LETTERS = "AEFHKMNRUVWXYacdefhkmnprtuvwxy"  # those that cannot be taken for digits
FONT_SIZE = 40  # pixels at which signs are drawn, before they are scaled
STYLES = ("print", "typeset", "typewriter")


class SceneGenerator:
    """An endless sequence of scenes. Each is a pure function of the seed and its index."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        fonts = [font for font in load_fonts() if font.style in STYLES]
        self._faces = [font.faces[0] for font in fonts if font.faces[0].characters >= set(string.digits + SIGN_LETTERS)]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.seed, [face.digest for face in self._faces], code_digest(__name__))

    def __getitem__(self, index: int) -> Row:
        rng = np.random.default_rng([self.seed, index])
        scene = _street(rng)
        for _ in range(rng.integers(MOST_WORDS + 1)):
            self._paint(scene, "".join(rng.choice(list(SIGN_LETTERS), rng.integers(2, 6))), rng)
        digits = 1 + int(rng.choice(len(LENGTH_SHARES), p=LENGTH_SHARES))
        number = str(rng.integers(10 ** (digits - 1), 10**digits))
        left, top, right, bottom = box = self._paint(scene, number, rng)  # last, so that nothing hides it
        scene = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 0.9))
        scene += rng.uniform(0, 0.04) * rng.standard_normal(scene.shape, np.float32)
        line = {
            "text": number,
            "box": box,
            "baseline": [[left, bottom], [right, bottom]],
            "words": [{"text": number, "box": box}],
        }
        image = encode_png((255 * scene).clip(0, 255).astype(np.uint8))
        return Row(f"{index:09d}", image, number, None, {"x_height": bottom - top, "lines": [line]})

    def _paint(self, scene: Floats, text: str, rng: np.random.Generator) -> list[int]:
        """Put the text anywhere within the scene, and return its box."""
        mask = _lettering(text, self._faces[rng.integers(len(self._faces))], rng)
        height, width = mask.shape
        top, left = int(rng.integers(HEIGHT - height + 1)), int(rng.integers(WIDTH - width + 1))
        patch = scene[top : top + height, left : left + width]
        # Without a plate, what lies behind still shows, but not so strongly that it makes other digits.
        tone = rng.random() if rng.random() < PLATE_SHARE else None
        patch[:] = patch.mean() + 0.3 * (patch - patch.mean()) if tone is None else tone
        behind = float(patch.mean())
        is_dark = behind > 1 - LEAST_CONTRAST or (behind > LEAST_CONTRAST and rng.random() < 0.5)
        paint = rng.uniform(0, behind - LEAST_CONTRAST) if is_dark else rng.uniform(behind + LEAST_CONTRAST, 1)
        patch += mask * (paint - patch)
        return [left, top, left + width, top + height]


def write_scenes(out: Path, count: int, seed: int = 0, restart: bool = False) -> None:
    """Write scenes as a dataset of shards."""
    scenes = SceneGenerator(seed)
    settings = {"count": count, "seed": seed, "the fingerprint of fonts and release": scenes.fingerprint}
    with output_folder(out, "synthetic scenes", settings, restart) as is_finished:
        if not is_finished:
            rows: Iterator[Row] = map(scenes.__getitem__, progress(range(count), desc="Drawing", unit="scene"))
            write_dataset(out, rows, {"synthetic": True})


def _street(rng: np.random.Generator) -> Floats:
    """Return uneven light over some bricks, doors, windows and wires, from 0 for black to 1 for white."""
    scene = cv2.resize(rng.random((2, 3), np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC).clip(0, 1)
    if rng.random() < 0.5:
        scene[:: rng.integers(4, 12)] *= 0.7
        scene[:, :: rng.integers(6, 24)] *= 0.8
    for _ in range(rng.integers(MOST_SHAPES // 3, MOST_SHAPES + 1)):
        start, end = rng.integers((-10, -10), (WIDTH + 10, HEIGHT + 10), (2, 2)).tolist()
        kind, tone, thickness = rng.integers(4), rng.random(), int(rng.integers(1, 4))
        if kind == 0:
            cv2.line(scene, start, end, tone, thickness)
        elif kind == 1:
            cv2.circle(scene, start, int(rng.integers(2, 12)), tone, cv2.FILLED)
        else:
            cv2.rectangle(scene, start, end, tone, cv2.FILLED if kind == 2 else thickness)
    return scene


def _lettering(text: str, face: Face, rng: np.random.Generator) -> Floats:
    """Return the share of each pixel that the text covers, at a random size and tilt, with a small margin."""
    sheet = Image.new("L", (FONT_SIZE * (len(text) + 2), 3 * FONT_SIZE))
    ImageDraw.Draw(sheet).text((FONT_SIZE, FONT_SIZE), text, 255, _font(face), stroke_width=int(rng.integers(2)))
    sheet = sheet.crop(sheet.getbbox())
    scale = rng.uniform(*DIGIT_HEIGHTS) / sheet.height
    sheet = sheet.rotate(rng.uniform(-STEEPEST_TILT, STEEPEST_TILT), Image.Resampling.BILINEAR, expand=True)
    width = min(round(scale * sheet.width * rng.uniform(0.8, 1.2)), WIDTH - 8)
    size = max(width, 2), min(round(scale * sheet.height), HEIGHT - 8)
    return np.pad(np.asarray(sheet.resize(size, Image.Resampling.BILINEAR), np.float32) / 255, 2)


@lru_cache(maxsize=256)
def _font(face: Face) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face.file, FONT_SIZE, face.index)
