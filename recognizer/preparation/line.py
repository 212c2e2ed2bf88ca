"""The one function that turns a line image into a network's input: synthetic or real, in training or reading."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from recognizer.preparation.blemishes import inside_border, without_blemishes
from synthgen.common.types import Floats, GreyImage
from synthgen.settings import Settings

InkImage = NDArray[np.uint8]  # (height, width): 0 is paper, 255 is a stroke

LEVELS = np.arange(256, dtype=np.float32)
LONGEST_SIDE = 30_000  # pixels, in and out; OpenCV cannot warp much more
WIDEST_STROKE = 63  # pixels; anything wider is a shadow or a border
WIDEST_CELL = 32  # pixels; the band is fitted to sums over cells, which are far fewer than pixels
STRAIGHT_ROUNDS, CURVED_ROUNDS = 4, 2
DENSE_ROW = 0.3  # of the densest
RULE_CELL = 8  # pixels; rules are sought in cells of this width
MIDDLE_ROWS = np.linspace(-0.7, 0.7, 5, dtype=np.float32)  # spreads; where strokes are counted


class PreparationConfig(Settings):
    """A spread is the standard deviation of the strokes about the middle of the line, about 0.4 x-heights."""

    height: int = Field(default=32, ge=16, le=256, multiple_of=8, description="pixels")
    spreads: float = Field(default=5.2, ge=1, le=100, description="that the height would cover at its middle's scale")
    squeeze: float = Field(default=0.4, ge=0, le=1, description="share more that it covers by shrinking the outer rows")
    pitch: float = Field(
        default=6.5, ge=1, le=100, description="pixels of width for each stroke that crosses the middle of the line"
    )
    pitch_weight: float = Field(
        default=0.7, ge=0, le=1, description="0 keeps the aspect; 1 sets the width by pitch alone"
    )
    max_stretch: float = Field(default=2.0, ge=1, le=10, description="most that the aspect may change, either way")
    upright: bool = Field(default=True, description="remove the slant")
    margin: int = Field(default=8, ge=0, le=256, description="pixels of paper at each end")
    faint: float = Field(
        default=0.15, ge=0, lt=1, description="share of a stroke's darkness that still counts as paper"
    )
    min_contrast: float = Field(
        default=0.06, ge=0, lt=1, description="share of the paper's brightness that ink must take away"
    )
    min_signal: float = Field(
        default=3.5, ge=0, le=100, description="standard deviations of the paper's noise that ink must exceed"
    )
    window: float = Field(
        default=1.25, ge=0.5, le=100, description="spreads; strokes further out, like other lines', weigh ever less"
    )
    bend: float = Field(
        default=20.0, ge=1, le=1000, description="spreads of width over which the middle of the line is smoothed"
    )
    max_spread: float = Field(
        default=1.2, gt=0, le=100, description="half heights of the densest rows; keeps other lines out"
    )
    rule_length: float = Field(
        default=25.0, ge=1, le=1000, description="spreads; a level line this long is a rule, and is erased"
    )
    min_spread: float = Field(
        default=1.3, ge=0, le=10, description="stroke widths; keeps a dot or a dash from being blown up"
    )


@dataclass(frozen=True)
class Band:
    """Where the writing runs: the row of its middle in each column, and its spread in pixels."""

    middle: Floats
    spread: float


@dataclass(frozen=True)
class Origin:
    """Where the pixels of a prepared line lie in the image that it was made from."""

    xs: Floats  # for each prepared column: the column at which it crosses the middle of the writing,
    middles: Floats  # and the row
    offsets: Floats  # for each prepared row: how far below the middle it lies
    slant: float = 0.0

    def points(self, columns: ArrayLike, rows: ArrayLike) -> NDArray[np.float64]:
        """Return (..., 2): x and y in the image, for prepared columns and rows that may be fractions."""
        xs, middles = (np.interp(columns, np.arange(len(self.xs)), values) for values in (self.xs, self.middles))
        offsets = np.interp(rows, np.arange(len(self.offsets)), self.offsets)
        return np.stack([xs - self.slant * offsets, middles + offsets], axis=-1)


def prepare(image: GreyImage, config: PreparationConfig) -> InkImage:
    """Return the line as ink on nothing: level, upright, cropped and at a standard size. All zeros if it is blank."""
    return prepare_with_origin(image, config)[0]


def prepare_with_origin(image: GreyImage, config: PreparationConfig) -> tuple[InkImage, Origin]:
    height, width = image.shape
    steps = np.linspace(0, 1, config.height, dtype=np.float32)
    whole = Origin(steps * width, np.zeros_like(steps), steps * height)
    blank = np.zeros((config.height, config.height), np.uint8), whole
    if (excess := max(image.shape) / LONGEST_SIDE) > 1:
        size = [max(1, round(side / excess)) for side in image.shape[::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    ink = find_ink(without_blemishes(image), config)
    if not ink.any():
        return blank
    ink = cv2.copyMakeBorder(ink, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    band = _fit_band(ink, config)
    line, xs, offsets, slant = _straighten(_erase_rules(ink, band, config), band, config)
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
    middles, scale = np.interp(xs, np.arange(len(band.middle)), band.middle), max(excess, 1)
    origin = Origin((xs - 1) * scale, (middles - 1) * scale, offsets * scale, slant)
    return cv2.copyMakeBorder(line, 0, 0, config.margin, config.margin, cv2.BORDER_CONSTANT, value=0), origin


def find_ink(image: GreyImage, config: PreparationConfig) -> InkImage:
    """Return how much darker each pixel is than the paper around it, whatever the paper's tone and lighting."""
    image = inside_border(image)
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


def _fit_band(ink: InkImage, config: PreparationConfig) -> Band:
    """Fit a line, then a gentle curve, to the strokes, weighing down in each round those far from the last fit."""
    height, width = ink.shape
    borders = np.append(np.arange(0, width - 1, min(height // 2, WIDEST_CELL)), width - 1)
    centres = (borders[:-1] + borders[1:]) / 2
    cells = np.diff(np.diff(cv2.integral(stroke_edges(ink), sdepth=cv2.CV_64F)[:, borders], axis=1), axis=0)
    y, cell = np.nonzero(cells)
    x, mass = centres[cell], cells[y, cell]
    stroke_width = 2 * cv2.sumElems(ink)[0] / (2 * mass.sum() + cv2.norm(ink[1:], ink[:-1], cv2.NORM_L1))
    least = max(config.min_spread * stroke_width, 1.0)

    moments = np.array([np.ones(len(x)), x, y, x * x, x * y, y * y])

    weights, spread, most, bend = mass, least, float(height), np.zeros(len(centres))
    for done in range(STRAIGHT_ROUNDS + CURVED_ROUNDS):
        total, *sums = (moments @ weights).tolist()
        mean_x, mean_y, mean_xx, mean_xy, mean_yy = (value / total for value in sums)
        # The ridge keeps a short word level: its ascenders and descenders say nothing about skew.
        ridge = 25 * (mean_yy - mean_y**2) + 1
        slope = (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2 + ridge)
        across = np.dot((slope * mean_x - mean_y, -slope, 1.0), moments[:3])
        if not done and _sharpness(y, mass) > _sharpness(across, mass):
            slope, across = 0.0, y - mean_y  # pieces of another line, at one end, have tilted the fit
        if done >= STRAIGHT_ROUNDS:
            bend = _local_mean(across, weights, cell, len(centres), config.bend * spread / borders[1])
            across -= bend[cell]
        # The factor undoes the narrowing that the window would cause in a Gaussian.
        squares = across**2
        spread = min(max(float(weights @ squares / total * (1 + config.window**-2)) ** 0.5, least), most)
        if not done:
            # The first round weighs every stroke alike. Starting over from the densest rows sheds other lines.
            middle, half_width = _densest_rows(across, mass)
            most = max(config.max_spread * half_width, least)
            squares, spread = (across - middle) ** 2, min(spread, max(half_width, least))
        weights = mass * np.exp(squares * (-0.5 / (config.window * spread) ** 2))
    columns = np.arange(width)
    middle = mean_y + slope * (columns - mean_x) + np.interp(columns, centres, bend)
    return Band(middle.astype(np.float32), spread)


def _row_profile(offsets: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return np.convolve(np.bincount((offsets - offsets.min()).round().astype(int), mass), [1, 2, 3, 2, 1])[2:-2]


def _sharpness(offsets: np.ndarray, mass: np.ndarray) -> float:
    return float(np.square(_row_profile(offsets, mass)).sum())


def _densest_rows(offsets: np.ndarray, mass: np.ndarray) -> tuple[float, float]:
    """Return the middle and half the height of the run of dense rows that holds the most strokes."""
    profile = _row_profile(offsets, mass)
    is_dense = profile > DENSE_ROW * profile.max()
    runs = np.cumsum(~is_dense)
    rows = np.flatnonzero(is_dense & (runs == np.bincount(runs, profile * is_dense).argmax()))
    return offsets.min() + (rows[0] + rows[-1]) / 2, len(rows) / 2


def _local_mean(
    values: np.ndarray, weights: np.ndarray, cell: np.ndarray, cells: int, reach: float
) -> NDArray[np.float64]:
    """Return the weighted mean of the values within about `reach` of each cell, drawn to 0 where there are few."""
    radius = int(3 * reach)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / reach) ** 2)
    total, support = (
        np.convolve(np.bincount(cell, terms, cells), kernel)[radius : radius + cells]
        for terms in (weights * values, weights)
    )
    return total / (support + 0.1 * support.max())


def _erase_rules(ink: InkImage, band: Band, config: PreparationConfig) -> InkImage:
    """Remove level lines that are longer than any stroke, and mend the strokes that crossed them."""
    thickened = cv2.dilate(ink, np.ones((3, 1), np.uint8))  # so that a slight tilt does not break a rule
    cells = cv2.erode(thickened, np.ones((1, RULE_CELL), np.uint8), anchor=(0, 0))[:, ::RULE_CELL]
    length = np.ones((1, int(config.rule_length * band.spread / RULE_CELL) | 1), np.uint8)
    rules = cv2.morphologyEx(cells, cv2.MORPH_OPEN, length, borderValue=0)
    if not rules.any():
        return ink
    rules = cv2.dilate(rules, np.ones((1, 3), np.uint8)).repeat(RULE_CELL, axis=1)[:, : ink.shape[1]]
    rest = np.where(ink > cv2.convertScaleAbs(rules, alpha=1.25), ink, np.uint8(0))
    return cv2.min(ink, cv2.morphologyEx(rest, cv2.MORPH_CLOSE, np.ones((int(band.spread) | 1, 1), np.uint8)))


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


def _straighten(ink: InkImage, band: Band, config: PreparationConfig) -> tuple[InkImage, Floats, Floats, float]:
    row_step = config.spreads * band.spread / config.height
    pitch, strokes = _pitch(ink, band)
    trust = strokes / (strokes + 3)  # a letter or two have no pitch to speak of
    stretch = (pitch / config.pitch / row_step) ** (config.pitch_weight * trust)
    column_step = row_step * float(np.clip(stretch, 1 / config.max_stretch, config.max_stretch))
    slant = measure_slant(ink, band) * trust if config.upright else 0.0
    rows = np.arange(config.height, dtype=np.float32) - (config.height - 1) / 2
    # Small letters need the resolution, so ascenders, descenders and accents are squeezed toward the edges.
    offsets = rows * (1 + config.squeeze * (2 * rows / config.height) ** 4) * np.float32(row_step)
    overhang = abs(slant) * float(offsets[-1])
    column_step = max(column_step, (ink.shape[1] + 2 * overhang) / LONGEST_SIDE)
    xs = np.arange(-overhang, ink.shape[1] + overhang, column_step, dtype=np.float32)
    # Blurring by what the step skips keeps thin strokes from falling between the samples.
    blur_x, blur_y = (0.35 * np.sqrt(max(step**2 - 1, 0.01)) for step in (column_step, row_step))
    return _sample(cv2.GaussianBlur(ink, (0, 0), blur_x, sigmaY=blur_y), band, xs, offsets, slant), xs, offsets, slant
