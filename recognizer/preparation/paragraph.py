"""Preparing a whole paragraph, so that its writing looks like that of prepared lines. No line is ever cut out."""

import math
from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.preparation.band import Band
from recognizer.preparation.blemishes import inside_border, without_blemishes, without_ruling
from recognizer.preparation.darkness import InkImage, find_ink, histogram, stroke_edges, stroke_level
from recognizer.preparation.line import LONGEST_SIDE, PreparationConfig, measure_slant
from synthgen.common.errors import UserError
from synthgen.common.types import Floats, GreyImage

Points = NDArray[np.float64]  # (points, 2): x and y in pixels

FIRST_STRIP = 32  # pixels; the width of the strips in which strokes are counted, until the size of the writing is known
STRIP = 16  # spreads; narrow enough that a line is level within one
# These two make a single line come out at the size that `prepare` gives it.
SPREADS_PER_HALF_LAG = 0.78
STROKES_PER_DENSITY = 1.27
SMALLEST_SPREAD = 1.5  # pixels
STEEPEST_SKEW = 0.1
SHORTEST_RULE = 200  # pixels; a letter's bar can cross a narrower image
SHORTEST_SKEWED = 40  # spreads; the ascenders of a word or two say nothing about skew
# A row keeps this share of its height when its strokes have this share of the usual density.
ROW_DENSITIES, ROW_SHARES = (0.0, 0.1, 0.7), (0.08, 0.4, 1.0)
MOST_SHRINKING = 8  # of the area, by squeezing rows
SURROUNDINGS = 4  # pixels; the deviation of the Gaussian within which a photograph's tones are compared
FAINT_CONTRAST = 8  # grey levels; less is mostly noise, and is not brought up to full strength
CONTRAST_GAIN = 96  # grey levels for each local deviation
JOINED_SPACING = (0.8, 1.15)  # between the middles of joined lines, in the mean height of their images
JOINED_INDENT = 0.3  # the most, in the same unit


def prepare_paragraph(image: GreyImage, config: PreparationConfig, max_pixels: int) -> InkImage:
    """Return the writing as ink on nothing, at a standard size and with little room between lines."""
    return standardise(paragraph_ink(image, config), np.empty((0, 2)), config, max_pixels)[0]


def prepare_photo(image: GreyImage, height: int, max_pixels: int) -> InkImage:
    """Return the whole picture at this height, as local contrast about mid-grey. Sun and shade then look alike."""
    width = max(round(image.shape[1] * height / len(image)), 1)
    _check_size(width * height, max_pixels)
    scaled = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = scaled - cv2.GaussianBlur(scaled, (0, 0), SURROUNDINGS)
    deviation = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), SURROUNDINGS))
    return (128 + CONTRAST_GAIN * detail / (deviation + FAINT_CONTRAST)).clip(0, 255).astype(np.uint8)


def paragraph_ink(image: GreyImage, config: PreparationConfig) -> InkImage:
    image = inside_border(image)  # first, or a frame would lose its top and bottom as rules, and keep its sides
    is_wide = image.shape[1] >= SHORTEST_RULE
    return find_ink(without_ruling(image) if is_wide else image, config)


def standardise(ink: InkImage, points: Points, config: PreparationConfig, max_pixels: int) -> tuple[InkImage, Floats]:
    """Return the prepared paragraph, all zeros if it is blank, and the row at which each of the points ends up."""
    blank = np.zeros((config.height, config.height), np.uint8), np.zeros(len(points), np.float32)
    left, top, width, height = cv2.boundingRect(ink)
    if not width:
        return blank
    if max(width, height) > LONGEST_SIDE:
        raise UserError(
            f"The writing spans {width:,} by {height:,} pixels, and the limit is {LONGEST_SIDE:,} a side. "
            "Shrink the image, or cut it into paragraphs."
        )
    ink = cv2.copyMakeBorder(ink[top : top + height, left : left + width], 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    warp, size = _levelling(ink, config)
    _check_size(size[0] * size[1] // MOST_SHRINKING, max_pixels)
    # Blurring by what the step skips keeps thin strokes from falling between the samples.
    blur_x, blur_y = (0.35 * math.sqrt(max(scale**-2 - 1, 0.01)) for scale in warp.diagonal())
    ink = cv2.warpAffine(cv2.GaussianBlur(ink, (0, 0), blur_x, sigmaY=blur_y), warp, size)
    rows = (points - (left - 1, top - 1)) @ warp[1, :2] + warp[1, 2]
    if not ink.any():
        return blank
    ink = cv2.convertScaleAbs(ink, alpha=255 / stroke_level(histogram(ink), 0))
    spread = config.height / config.spreads
    if config.squeeze:
        ink, rows = _squeeze_rows(ink, rows, spread)
    if config.upright:
        slant = measure_slant(ink, Band(np.zeros(0, np.float32), spread))
        shear = np.array([[1, slant, max(-slant, 0) * len(ink)], [0, 1, 0]])
        ink = cv2.warpAffine(ink, shear, (ink.shape[1] + math.ceil(abs(slant) * len(ink)), len(ink)))
    left, top, width, height = cv2.boundingRect((ink > 255 * config.faint).view(np.uint8))
    if not width:
        return blank
    spare = max(config.height - height, 0)
    margins = spare // 2, spare - spare // 2, config.margin, config.margin
    ink = cv2.copyMakeBorder(ink[top : top + height, left : left + width], *margins, cv2.BORDER_CONSTANT, value=0)
    _check_size(ink.size, max_pixels)
    return ink, (rows - top + spare // 2).astype(np.float32)


def join_lines(lines: Sequence[InkImage], rng: np.random.Generator) -> tuple[InkImage, Points]:
    """Set lines of ink one under another, and return them with a point in the middle of each."""
    usual = float(np.mean([len(line) for line in lines]))
    middles = np.array([_middle(line) for line in lines])
    steps = rng.uniform(*JOINED_SPACING) * usual * rng.uniform(0.95, 1.05, len(lines))
    corners = np.column_stack([rng.uniform(0, JOINED_INDENT * usual, len(lines)), steps.cumsum() - middles[:, 1]])
    corners = (corners - corners.min(0)).astype(int)
    ends = corners + [line.shape[::-1] for line in lines]
    joined = np.zeros(ends.max(0)[::-1], np.uint8)
    for line, (left, top), (right, bottom) in zip(lines, corners, ends, strict=True):
        joined[top:bottom, left:right] = np.maximum(joined[top:bottom, left:right], line)
    return joined, corners + middles


def join_scans(
    images: Sequence[GreyImage], config: PreparationConfig, rng: np.random.Generator
) -> tuple[InkImage, Points, list[bool]]:
    """Join the ink of line images, and tell which had any."""
    inks = [find_ink(without_blemishes(image), config) for image in images]
    is_inked = [bool(ink.any()) for ink in inks]
    return *join_lines(list(compress(inks, is_inked)) or inks, rng), is_inked


def _middle(line: InkImage) -> tuple[float, float]:
    weights = np.square(stroke_edges(line).sum(1, dtype=np.float64)) + 1
    return line.shape[1] / 2, float(np.average(np.arange(len(line)), weights=weights))


def _check_size(pixels: int, max_pixels: int) -> None:
    if pixels > max_pixels:
        raise UserError(
            f"The image holds too much writing for this model: at least {pixels:,} pixels at its standard size, "
            f"and the limit (network.max_pixels) is {max_pixels:,}. Cut it into paragraphs, or use a line model."
        )


def _levelling(ink: InkImage, config: PreparationConfig) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """Return the affine map that makes the lines level and of standard size, and the width and height it needs."""
    height, width = ink.shape
    edges = stroke_edges(ink)
    spread = _spread(_strips(edges, FIRST_STRIP))
    strips = _strips(edges, STRIP * spread)
    slope = _skew(strips, width, spread) if width > SHORTEST_SKEWED * spread else 0.0
    row_step = config.spreads * spread / config.height
    pitch = 1 / (STROKES_PER_DENSITY * _density(strips))
    strokes = float(edges.sum()) / 255 / (2.5 * spread)
    trust = strokes / (strokes + 3)  # a letter or two have no pitch to speak of
    stretch = (pitch / config.pitch / row_step) ** (config.pitch_weight * trust)
    column_step = row_step * float(np.clip(stretch, 1 / config.max_stretch, config.max_stretch))
    warp = np.array([[1 / column_step, 0, 0], [-slope / row_step, 1 / row_step, max(slope, 0) * width / row_step]])
    return warp, (math.ceil(width / column_step) + 1, math.ceil((height + abs(slope) * width) / row_step) + 1)


def _strips(edges: InkImage, width: float) -> Floats:
    """Return (rows, strips): the strokes that start in each pixel, on average over upright strips of this width."""
    count = max(1, round(edges.shape[1] / width))
    return cv2.resize(edges.astype(np.float32), (count, len(edges)), interpolation=cv2.INTER_AREA) / 255


def _density(strips: Floats) -> float:
    """Return the density of strokes around a typical stroke, which is about that in the middle of a line."""
    return max(float(np.square(strips).sum() / max(strips.sum(), 1e-6)), 1e-6)


def _spread(strips: Floats) -> float:
    """Strips stop resembling themselves when shifted by about half the height of a line's small letters."""
    power = np.square(np.abs(np.fft.rfft(strips, 2 * len(strips), axis=0))).sum(1)
    likeness = np.fft.irfft(power)[: len(strips) + 1]
    half = likeness[1] / 2  # without a shift, noise resembles itself too
    lag = max(int(np.argmax(likeness <= half)), 1)
    exact = lag - (half - likeness[lag]) / max(likeness[lag - 1] - likeness[lag], 1e-9)
    return max(SPREADS_PER_HALF_LAG * float(exact), SMALLEST_SPREAD)


def _skew(strips: Floats, width: int, spread: float) -> float:
    """Return the slope along which the strokes gather into the sharpest rows."""
    rows, strip = np.nonzero(strips)
    mass, xs = strips[rows, strip], (strip + 0.5) * width / strips.shape[1]
    count = min(int(STEEPEST_SKEW * width / spread), 30)
    slopes = sorted(np.linspace(-STEEPEST_SKEW, STEEPEST_SKEW, 2 * count + 1), key=abs)  # the most level wins a tie
    levelled = ((rows - slope * xs + STEEPEST_SKEW * width).astype(int) for slope in slopes)
    return float(slopes[np.argmax([np.square(np.bincount(row, mass)).sum() for row in levelled])])


def _squeeze_rows(ink: InkImage, rows: np.ndarray, spread: float) -> tuple[InkImage, np.ndarray]:
    """Shrink rows with few strokes, which would be most of the work and hold little of the text."""
    strips = _strips(stroke_edges(ink), STRIP * spread)
    # The densest strip speaks for a row, or a short last line would be taken for a gap.
    densities = cv2.GaussianBlur(strips, (1, 0), 0, sigmaY=spread / 4).max(1) / _density(strips)
    borders = np.append(0, np.interp(densities, ROW_DENSITIES, ROW_SHARES).cumsum())
    shares = np.diff(np.clip(borders - np.arange(math.ceil(borders[-1]))[:, None], 0, 1)).astype(np.float32)
    return cv2.convertScaleAbs(shares @ ink.astype(np.float32)), np.interp(rows, np.arange(len(borders)), borders)
