"""Random changes to a prepared line that leave its text as it is."""

import cv2
import numpy as np
from pydantic import Field

from recognizer.preparation import LEVELS, InkImage
from synthgen.settings import Settings


class AugmentConfig(Settings):
    """Standard deviations, unless said otherwise. Lengths are in line heights."""

    stretch: float = Field(default=0.08, ge=0, description="of the logarithm of the width")
    zoom: float = Field(default=0.08, ge=0, description="of the logarithm of the height")
    shear: float = Field(default=0.12, ge=0)
    shift: float = Field(default=0.02, ge=0, description="up or down")
    elastic: float = Field(default=0.025, ge=0, description="displacement of each knot of a coarse grid")
    knot_spacing: float = Field(default=0.375, gt=0, description="distance between the knots")
    gamma: float = Field(
        default=0.3, ge=0, description="of the logarithm of the ink's gamma, which thins or thickens strokes"
    )


def augment(line: InkImage, width: int, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    """Return a distorted copy of the line that is `width` pixels wide."""
    height = line.shape[0]
    zoom, shear, shift, gamma = rng.normal(0, [config.zoom, config.shear, config.shift, config.gamma]).tolist()
    knots = (round(1 / config.knot_spacing), max(2, round(width / height / config.knot_spacing)), 2)
    source = cv2.resize(rng.standard_normal(knots, np.float32) * (config.elastic * height), (width, height))
    middle = (height - 1) / 2
    rows = np.arange(height, dtype=np.float32)[:, None] - middle
    source[..., 0] += np.arange(width, dtype=np.float32) * (line.shape[1] / width) + shear * rows
    source[..., 1] += float(np.exp(zoom)) * rows + (middle + shift * height)
    tones = 255 * (LEVELS / 255) ** float(np.exp(gamma))
    return cv2.LUT(cv2.remap(line, source[..., 0], source[..., 1], cv2.INTER_LINEAR), tones.astype(np.uint8))
