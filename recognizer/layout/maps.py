"""What the layout network is given and what it returns, whichever runtime runs it."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from synthgen.common.types import Floats, GreyImage

CONFIG, WEIGHTS = "finder.json", "finder.safetensors"
SHIPPED = Path(__file__).parent / "shipped"

X_HEIGHT = 6.0  # pixels; the size of writing that the network knows best
CELL = 2  # pixels on each side of one output value
SIDE_MULTIPLE = 4  # of the input's height and width
# The maps: logits for the middles of level and upright lines, and log(x-height / X_HEIGHT).
LEVEL, SIDEWAYS, SIZE = range(3)
WIDEST_STROKE = 2.5  # x-heights; anything wider is a shadow or a border
FAINTEST_INK = 0.1  # share of the paper's brightness; fainter marks are not brought up to full strength

# From `darkness`, (height, width) in multiples of SIDE_MULTIPLE, to (maps, height / CELL, width / CELL).
Mapper = Callable[[Floats], Floats]


def darkness(image: GreyImage, x_height: float = X_HEIGHT) -> Floats:
    """Return the network's input: 0 for paper in any light and for wide borders, and about 1 for the page's ink."""
    size = int(WIDEST_STROKE * x_height) | 1
    paper = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    # Dividing by the tone of a black mount would turn its noise into ink.
    dark = cv2.divide(cv2.subtract(paper, image), np.maximum(paper, paper.max() // 2 + 1), dtype=cv2.CV_32F)
    sample = dark[::2, ::2].ravel()
    weights = sample * sample * sample
    return dark / np.float32(max(weights @ sample / (weights.sum() + 1e-6), FAINTEST_INK))
