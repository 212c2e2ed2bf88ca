"""The band along which a line's small letters run."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.preparation.darkness import InkImage, stroke_edges
from recognizer.preparation.preparation_config import PreparationConfig
from synthgen.common.types import Floats

WIDEST_CELL = 32  # pixels; the band is fitted to sums over cells, which are far fewer than pixels
STRAIGHT_ROUNDS, CURVED_ROUNDS = 4, 2
DENSE_ROW = 0.3  # of the densest


@dataclass(frozen=True)
class Band:
    """Where the writing runs: the row of its middle in each column, and its spread in pixels."""

    middle: Floats
    spread: float


def fit_band(ink: InkImage, config: PreparationConfig) -> Band:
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
