"""What the layout network is given and what it returns, whichever runtime runs it."""

from collections.abc import Callable

import cv2
import numpy as np

from recognizer.layout.geometry import REGIONS
from synthgen.common.types import Floats, GreyImage

X_HEIGHT = 6.0  # pixels; the size of writing that the network knows best
CELL = 2  # pixels on each side of one output value
SIDE_MULTIPLE = 4  # of the input's height and width
# The maps. SIZE is log(x-height / X_HEIGHT), and the others are logits: of the middle of a level line and of an
# upright one, of a level line's left and right end, of the top line of a table's row, and of each region.
LEVEL, SIDEWAYS, SIZE, START, END, ROW_TOP, FIRST_REGION = range(7)
MAPS = FIRST_REGION + len(REGIONS)
OUTSIDE = -0.5  # the input beyond the picture's edge, by which the network knows writing that the edge cuts off
FRAME = 8  # pixels of that around a picture
WIDEST_STROKE = 2.5  # x-heights; anything wider is a shadow or a border
FAINTEST_INK = 0.1  # share of the paper's brightness; fainter marks are not brought up to full strength

# From `darkness`, (height, width) in multiples of SIDE_MULTIPLE, to (maps, height / CELL, width / CELL).
Mapper = Callable[[Floats], Floats]


def darkness(image: GreyImage, x_height: float = X_HEIGHT) -> Floats:
    """Return the network's input: 0 for paper in any light and for wide borders, and about 1 for the page's ink."""
    return darkness_and_contrast(image, x_height)[0]


def darkness_and_contrast(image: GreyImage, x_height: float = X_HEIGHT) -> tuple[Floats, float]:
    """Also return how dark the ink is, as a share of the paper's brightness."""
    size = int(WIDEST_STROKE * x_height) | 1
    paper = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    # Dividing by the tone of a black mount would turn its noise into ink.
    dark = cv2.divide(cv2.subtract(paper, image), np.maximum(paper, paper.max() // 2 + 1), dtype=cv2.CV_32F)
    sample = dark[::2, ::2].ravel()
    weights = sample * sample * sample
    contrast = float(weights @ sample / (weights.sum() + 1e-6))
    return dark / np.float32(max(contrast, FAINTEST_INK)), contrast


def scaled(image: GreyImage, scale: float) -> GreyImage:
    while scale <= 0.5 and min(image.shape) > 1:  # halving is many times quicker than shrinking by any other ratio
        image, scale = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * scale
    if scale == 1:
        return image
    if min(image.shape) * scale < 1:  # nothing would be left
        return image[:1, :1]
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def mapped(mapper: Mapper, ink: Floats) -> Floats:
    """Return the network's maps for a whole picture of any size."""
    margins = [(FRAME, FRAME + -side % SIDE_MULTIPLE) for side in ink.shape]
    rows, columns = (slice(FRAME // CELL, (FRAME + side + 1) // CELL) for side in ink.shape)
    return mapper(np.pad(ink, margins, constant_values=OUTSIDE))[:, rows, columns]


def activated(maps: Floats) -> Floats:
    """Return the maps as probabilities, with the x-height in pixels. The regions stay logits."""
    maps = maps.copy()
    sizes, chances = X_HEIGHT * np.exp(maps[SIZE].clip(-2, 2)), maps[:FIRST_REGION]
    chances *= 0.5
    np.tanh(chances, out=chances)
    chances += 1
    chances *= 0.5
    maps[SIZE] = sizes
    return maps
