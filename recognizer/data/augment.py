"""Random changes to a prepared line that leave its text as it is."""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recognizer.preparation.darkness import LEVELS, InkImage
from recognizer.preparation.line import LONGEST_SIDE
from synthgen.settings import Settings

DRIFT_SPACING = 1.5  # line heights between the knots of the slow changes: about a word
GHOST_DARKNESS = (0.1, 0.45)  # of the writing that shows through from the back of the sheet
NEIGHBOUR_DISTANCE = (0.65, 0.9)  # line heights
MOST_THINNING = 0.5  # pixels; a whole one off each side would erase most strokes
PEN = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class AugmentConfig(Settings):
    spared: float = Field(
        default=0.0, ge=0, le=1, description="Share of the stored lines that stay undistorted in each later epoch."
    )
    stretch: float = Field(
        default=0.08,
        ge=0,
        le=1,
        description="How much a line's width varies, as the standard deviation of its logarithm.",
    )
    zoom: float = Field(
        default=0.08,
        ge=0,
        le=1,
        description="How much the writing's height varies, as the standard deviation of its logarithm.",
    )
    shear: float = Field(default=0.12, ge=0, le=2, description="The standard deviation of the added slant.")
    shift: float = Field(
        default=0.02, ge=0, le=1, description="The standard deviation of a line's move up or down, in line heights."
    )
    drift: float = Field(
        default=0.0,
        ge=0,
        le=10,
        description="How much stretch, zoom, shear and shift also vary from word to word, as a multiple.",
    )
    elastic: float = Field(
        default=0.025, ge=0, le=1, description="The standard deviation of small local warps, in line heights."
    )
    knot_spacing: float = Field(
        default=0.375, ge=0.05, le=10, description="The size of each local warp, in line heights."
    )
    gamma: float = Field(
        default=0.3,
        ge=0,
        le=2,
        description="How much the ink's gamma varies, as the standard deviation of its logarithm.",
    )
    thickness: float = Field(
        default=0.0, ge=0, le=2, description="The standard deviation of the pixels added to each side of a stroke."
    )
    fading: float = Field(default=0.0, ge=0, le=2, description="How much the ink's darkness varies along a line.")
    clutter: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="The chance of adding pieces of a neighbouring line, and that of show-through.",
    )
    gaps: float = Field(
        default=0.0,
        ge=0,
        le=20,
        description="The mean number of erased patches in a stretch as long as the line is high.",
    )
    gap_width: float = Field(
        default=0.3, gt=0, le=10, description="The width of the widest erased patch, in line heights."
    )


def augment(line: InkImage, width: int, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    """Return a distorted copy of the line that is `width` pixels wide."""
    if max(width, line.shape[1]) > LONGEST_SIDE:
        narrow = min(width, LONGEST_SIDE)
        return cv2.resize(augment(cv2.resize(line, (narrow, len(line))), narrow, config, rng), (width, len(line)))
    line = _reink(_warp(line, width, config, rng), config, rng)
    return _erase(_clutter(line, config, rng), config, rng)


def _warp(line: InkImage, width: int, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    height = len(line)
    knots = (4, max(2, round(width / height / DRIFT_SPACING)))
    changes = rng.standard_normal((4, 1)) + config.drift * rng.standard_normal(knots)
    changes *= np.array([[config.stretch], [config.zoom], [config.shear], [config.shift]])
    stretch, zoom, shear, shift = cv2.resize(changes.astype(np.float32), (width, 4))
    steps = np.exp(stretch)
    middle = (height - 1) / 2
    rows = np.arange(height, dtype=np.float32)[:, None] - middle
    xs = (steps.cumsum() - steps) * (line.shape[1] / steps.sum()) + shear * rows
    ys = np.exp(zoom) * rows + (middle + shift * height)
    across, down = (_field(xs.shape, config, rng) * (config.elastic * height) for _ in range(2))
    return cv2.remap(line, xs + across, ys + down, cv2.INTER_LINEAR)


def _field(shape: tuple[int, ...], config: AugmentConfig, rng: np.random.Generator) -> NDArray[np.float32]:
    """Return smooth noise, with a standard deviation of 1 at the knots."""
    height, width = shape
    knots = (max(1, round(1 / config.knot_spacing)), max(2, round(width / height / config.knot_spacing)))
    return cv2.resize(rng.standard_normal(knots, np.float32), (width, height))


def _reink(line: InkImage, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    thickness, gamma = rng.normal(0, [config.thickness, config.gamma]).tolist()
    share = abs(float(np.clip(thickness, -MOST_THINNING, 1)))
    line = cv2.addWeighted(line, 1 - share, (cv2.dilate if thickness > 0 else cv2.erode)(line, PEN), share, 0)
    line = cv2.LUT(line, (255 * (LEVELS / 255) ** float(np.exp(gamma))).round().astype(np.uint8))
    return cv2.convertScaleAbs(line * np.exp(config.fading * _field(line.shape, config, rng)))


def _clutter(line: InkImage, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    """Add ink that is not to be read. The line itself supplies it, moved or mirrored, so it is in the same hand."""
    height, width = line.shape
    has_neighbour, has_ghost = rng.random(2) < config.clutter
    cluttered = line
    if has_neighbour:
        distance = rng.choice([-1, 1]) * rng.uniform(*NEIGHBOUR_DISTANCE) * height
        cluttered = cv2.max(cluttered, _lowered(np.roll(line, rng.integers(width), axis=1), distance))
    if has_ghost:
        ghost = cv2.blur(_lowered(cv2.flip(line, 1), rng.uniform(-0.5, 0.5) * height), (2, 2))
        cluttered = cv2.max(cluttered, cv2.convertScaleAbs(ghost, alpha=rng.uniform(*GHOST_DARKNESS)))
    return cluttered


def _lowered(line: InkImage, rows: float) -> InkImage:
    return cv2.warpAffine(line, np.array([[1, 0, 0], [0, 1, rows]]), line.shape[::-1])


def _erase(line: InkImage, config: AugmentConfig, rng: np.random.Generator) -> InkImage:
    """Blank out patches, in place, so that no one stroke can be relied on."""
    height, width = line.shape
    for x, y, across, down in rng.random((rng.poisson(config.gaps * width / height), 4)).tolist():
        left, top, bottom = int(x * width), int(max(y - down / 2, 0) * height), int((y + down / 2) * height)
        line[top:bottom, left : left + round(across * config.gap_width * height)] = 0
    return line
