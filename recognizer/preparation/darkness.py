"""Telling ink from paper."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.preparation.blemishes import inside_border
from recognizer.preparation.preparation_config import PreparationConfig
from synthgen.common.types import Floats, GreyImage

InkImage = NDArray[np.uint8]  # (height, width): 0 is paper, 255 is a stroke

LEVELS = np.arange(256, dtype=np.float32)
WIDEST_STROKE = 63  # pixels; anything wider is a shadow or a border


def find_ink(image: GreyImage, config: PreparationConfig) -> InkImage:
    return darkness_of(inside_border(image), config)


def darkness_of(image: GreyImage, config: PreparationConfig) -> InkImage:
    """Return how much darker each pixel is than the paper around it, whatever the paper's tone and lighting."""
    size = min(max(image.shape[0] // 2, 9), WIDEST_STROKE) | 1
    if _is_light_on_dark(image, size):
        image = 255 - image
    paper = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    darkness = cv2.divide(cv2.subtract(paper, image), paper, scale=255)
    counts = histogram(darkness)
    # Paper is the lighter part of any line, and these two quantiles of a Gaussian lie one deviation apart.
    lightest, typical = np.searchsorted(counts.cumsum(), np.array([0.1, 0.4]) * darkness.size)
    noise = typical - lightest
    contrast = stroke_level(counts, typical)
    if contrast <= max(255 * config.min_contrast, config.min_signal * noise):
        return np.zeros_like(image)
    floor = min(max(config.faint * contrast, 2.5 * noise), contrast / 2)
    table = np.clip((LEVELS - typical - floor) * (255 / (contrast - floor)), 0, 255)
    return cv2.LUT(darkness, table.astype(np.uint8))


def stroke_edges(ink: InkImage) -> InkImage:
    """Return the left edge of every stroke. Unlike the ink itself, edges ignore pen width and ruled lines."""
    return cv2.subtract(ink[:, 1:], ink[:, :-1])


def _is_light_on_dark(image: GreyImage, size: int) -> bool:
    # Strokes are the rare pixels far from their surroundings, so they set the sign of the third moment.
    sample = image[::2, ::2].astype(np.float32)
    detail = sample - cv2.blur(sample, (size, size // 2))
    return cv2.sumElems(detail * detail * detail)[0] > 0


def histogram(image: InkImage) -> Floats:
    return cv2.calcHist([image], [0], None, [256], [0, 256]).ravel()


def stroke_level(counts: Floats, paper: float) -> float:
    """Return how far the core of a typical stroke lies above `paper`; cubing lets it outweigh rims and noise."""
    above = np.maximum(LEVELS - paper, 0)
    weights = counts * above * above * above
    return float(weights @ above / max(weights.sum(), 1))
