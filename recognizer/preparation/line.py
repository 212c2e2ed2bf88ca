"""The one function that turns a line image into a network's input: synthetic or real, in training or reading."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognizer.preparation.band import Band, fit_band
from recognizer.preparation.blemishes import border_box, without_blemishes
from recognizer.preparation.darkness import InkImage, darkness_of, histogram, stroke_level
from recognizer.preparation.preparation_config import PreparationConfig
from recognizer.preparation.sieve import writing_in
from synthgen.common.types import Floats, GreyImage

LONGEST_SIDE = 30_000  # pixels, in and out; OpenCV cannot warp much more
WORKING_HEIGHT = 56  # pixels; a taller image is first shrunk by a whole factor, to no less than this
LEAST_WORKING_SPREAD = 3.5  # pixels; with less, shrinking has lost detail that the network needs
LEAST_DOUBTFUL_SPREAD = 0.07  # of the height, where nothing looks like writing
MIDDLE_ROWS = np.linspace(-0.7, 0.7, 5, dtype=np.float32)  # spreads; where strokes are counted


@dataclass(frozen=True)
class Origin:
    """Where the pixels of a prepared line lie in the image that it was made from."""

    xs: Floats  # for each prepared column: the column at which it crosses the middle of the writing,
    middles: Floats  # and the row
    offsets: Floats  # for each prepared row: how far below the middle it lies
    slant: float = 0.0

    def points(self, columns: ArrayLike, rows: ArrayLike) -> NDArray[np.float64]:
        """Return (..., 2): x and y in the image, for prepared columns and rows that may be fractions."""
        xs, middles = (
            np.interp(np.asarray(columns), np.arange(len(self.xs)), values) for values in (self.xs, self.middles)
        )
        offsets = np.interp(np.asarray(rows), np.arange(len(self.offsets)), self.offsets)
        return np.stack([xs - self.slant * offsets, middles + offsets], axis=-1)


class _Located(NamedTuple):
    ink: InkImage
    writing: InkImage  # the ink without other lines and ruling
    band: Band
    corner: tuple[int, int]  # x and y of the ink's first pixel in the image
    is_doubtful: bool = False  # nothing in it looks like writing


def prepare(image: GreyImage, config: PreparationConfig) -> InkImage:
    """Turn the picture of a line into a network's input: level, upright, cropped and at a standard size.

    Args:
        image: Grey pixels, as `recognizer.images.load_grey` returns them.
        config: A model's preparation settings.

    Returns:
        Ink from 0 to 255, `config.height` rows high. All zeros if the picture is blank.

    Example:
        ink = prepare(load_grey("line.png"), recognizer.load().config.preparation)
    """
    return prepare_with_origin(image, config)[0]


def prepare_with_origin(image: GreyImage, config: PreparationConfig) -> tuple[InkImage, Origin]:
    height, width = image.shape
    steps = np.linspace(0, 1, config.height, dtype=np.float32)
    whole = Origin(steps * width, np.zeros_like(steps), steps * height)
    blank = np.zeros((config.height, config.height), np.uint8), whole
    least = max(max(height, width) / LONGEST_SIDE, 1)
    # Most of a fine scan's pixels are not needed. But a tall image may be small writing with wide margins.
    scale = max(height // WORKING_HEIGHT, least)
    found = _locate(image, scale, config)
    if scale > least and (found is None or found.is_doubtful or found.band.spread < LEAST_WORKING_SPREAD):
        found = _locate(image, scale := least, config)
    if found is None:
        return blank
    ink, writing, band, (left, top), _ = found
    line, xs, offsets, slant = _straighten(ink, writing, band, config)
    is_inked = line > 255 * config.faint
    rim = config.height // 8  # what lies only there belongs to another line, or is a quotation mark next to this one
    core, columns = (np.flatnonzero(rows.any(axis=0)) for rows in (is_inked[rim:-rim], is_inked[:-rim]))
    if not core.size:
        return blank
    columns = columns[(core[0] - config.height <= columns) & (columns <= core[-1] + config.height)]
    line = line[:, columns[0] : columns[-1] + 1]
    # Shrinking fades thin strokes, so without this their darkness would depend on the scan's resolution.
    line = cv2.convertScaleAbs(line, alpha=255 / stroke_level(histogram(line), 0))
    xs = xs[0] + np.ptp(xs[:2]) * np.arange(columns[0] - config.margin, columns[-1] + 1 + config.margin)
    middles = np.interp(xs, np.arange(len(band.middle)), band.middle)
    origin = Origin((xs + left) * scale, (middles + top) * scale, offsets * scale, slant)
    return cv2.copyMakeBorder(line, 0, 0, config.margin, config.margin, cv2.BORDER_CONSTANT, value=0), origin


def _locate(image: GreyImage, scale: float, config: PreparationConfig) -> _Located | None:
    """Find the writing in the image, shrunk by `scale`."""
    if scale > 1:
        height, width = (max(int(side / scale), 1) for side in image.shape)
        whole_cells = image[: round(height * scale), : round(width * scale)]  # OpenCV is quickest at a whole factor
        image = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
    image = without_blemishes(image)
    rows, columns = border_box(image)
    ink = cv2.copyMakeBorder(darkness_of(image[rows, columns], config), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    if not ink.any():
        return None
    corner = columns.start - 1, rows.start - 1
    if (writing := writing_in(ink)) is not None and writing.any():
        return _Located(ink, writing, fit_band(writing, config), corner)
    # The recognizer has the last word on such marks. Enlarged, they could pass for letters.
    band, least = fit_band(ink, config), min(LEAST_DOUBTFUL_SPREAD * len(ink), config.height / config.spreads)
    return _Located(ink, ink, Band(band.middle, max(band.spread, least)), corner, is_doubtful=True)


def _sample(ink: InkImage, band: Band, xs: Floats, offsets: Floats, slant: float = 0) -> InkImage:
    """Return the ink at columns `xs` and `offsets` rows below the band's middle."""
    middle = np.interp(xs, np.arange(len(band.middle)), band.middle).astype(np.float32)
    return cv2.remap(ink, xs - np.float32(slant) * offsets[:, None], middle + offsets[:, None], cv2.INTER_LINEAR)


def _pitch(ink: InkImage, band: Band) -> tuple[float, float]:
    """Return the pixels from one stroke to the next along the middle of the line, and the number of strokes."""
    offsets = MIDDLE_ROWS * np.float32(band.spread)
    inked = _sample(ink, band, np.arange(ink.shape[1], dtype=np.float32), offsets) > 100
    strokes = np.count_nonzero(inked[:, 1:] & ~inked[:, :-1]) / len(offsets)
    # A wide gap counts as an ordinary space, or it would squeeze the words beside it.
    length = np.minimum(np.diff(np.flatnonzero(inked.any(axis=0))), 4 * band.spread).sum()
    return max(float(length), 1.0) / max(strokes, 1.0), strokes


def measure_slant(ink: InkImage, band: Band) -> float:
    """Return the rightward lean, in pixels per row: the shear that leaves the two gradients uncorrelated."""
    across, down = cv2.spatialGradient(cv2.GaussianBlur(ink, (0, 0), band.spread / 8))
    energy = cv2.norm(across, cv2.NORM_L2SQR)
    mixed = (cv2.norm(across + down, cv2.NORM_L2SQR) - energy - cv2.norm(down, cv2.NORM_L2SQR)) / 2
    return float(np.clip(mixed / max(energy, 1), -1.5, 1.5))


def _straighten(
    ink: InkImage, writing: InkImage, band: Band, config: PreparationConfig
) -> tuple[InkImage, Floats, Floats, float]:
    row_step = config.spreads * band.spread / config.height
    pitch, strokes = _pitch(writing, band)
    trust = strokes / (strokes + 3)  # a letter or two have no pitch to speak of
    stretch = (pitch / config.pitch / row_step) ** (config.pitch_weight * trust)
    column_step = row_step * float(np.clip(stretch, 1 / config.max_stretch, config.max_stretch))
    slant = measure_slant(writing, band) * trust if config.upright else 0.0
    rows = np.arange(config.height, dtype=np.float32) - (config.height - 1) / 2
    # Small letters need the resolution, so ascenders, descenders and accents are squeezed toward the edges.
    offsets = rows * (1 + config.squeeze * (2 * rows / config.height) ** 4) * np.float32(row_step)
    overhang = abs(slant) * float(offsets[-1])
    column_step = max(column_step, (ink.shape[1] + 2 * overhang) / LONGEST_SIDE)
    xs = np.arange(-overhang, ink.shape[1] + overhang, column_step, dtype=np.float32)
    # Blurring by what the step skips keeps thin strokes from falling between the samples.
    blur_x, blur_y = (0.35 * np.sqrt(max(step**2 - 1, 0.01)) for step in (column_step, row_step))
    return _sample(cv2.GaussianBlur(ink, (0, 0), blur_x, sigmaY=blur_y), band, xs, offsets, slant), xs, offsets, slant
