"""Paper and scanner: turns a canvas of ink into a grey scan."""

import math
from functools import cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from synthgen.common.types import Floats, GreyImage
from synthgen.drawing.chance import fork, kernel, uniform, wave
from synthgen.drawing.traits import Trait, ranges_for

_NOISE_OFFSETS = 1 << 15
_NOISE_RUN = 1 << 12  # pixels of a row that take successive values from the noise table
_SHADING_LENGTH, _PATCH_LENGTH = 14.0, 1.5  # x-heights
_FAINTEST_PATCH = 0.45  # share of the ink that is left


class Paper(NamedTuple):
    """One sheet, its ink and its scan. Brightness runs from 0 to 1, and lengths are in x-heights."""

    tone: Annotated[float, Trait("The paper's brightness, from 0 (black) to 1 (white).", 0.6, 1, 1, limits=(0.3, 1))]
    contrast: Annotated[
        float, Trait("The share of the paper's brightness that ink takes away.", 0.45, 0.95, 1, limits=(0.2, 1))
    ]
    bleed: Annotated[float, Trait("How much ink spreads into the paper.", 0, 0.2, 0.8, share=0.5, limits=(0, 3))]
    grain: Annotated[float, Trait("How uneven the ink is within strokes.", 0, 0.05, 0.2, limits=(0, 0.4))]
    shading: Annotated[float, Trait("How uneven the lighting is.", 0, 0.02, 0.1, share=0.4, limits=(0, 0.2))]
    ruling: Annotated[float, Trait("The darkness of ruled lines, compared with the ink.", 0.1, 0.25, 0.6, share=0.08)]
    show_through: Annotated[
        float,
        Trait(
            "The darkness of writing on the back of the sheet.", 0.03, 0.12, 0.45, share=0.12, limits=(0, 0.5), old=True
        ),
    ]
    underlining: Annotated[
        float, Trait("The share of words that are underlined.", 0.05, 0.1, 0.4, share=0.02, old=True)
    ]
    specks: Annotated[
        float, Trait("The number of stray dots for each word.", 0, 0.1, 0.6, share=0.15, limits=(0, 3), old=True)
    ]
    neighbours: Annotated[
        float,
        Trait(
            "How far the lines above and below reach into a line's picture.",
            0.1,
            0.4,
            0.9,
            share=0.15,
            limits=(0, 3),
            old=True,
        ),
    ]
    blur: Annotated[float, Trait("The scanner's blur, in x-heights.", 0.01, 0.03, 0.06, limits=(0, 0.15))]
    noise: Annotated[
        float, Trait("The scanner's noise, as a share of the ink's contrast.", 0, 0.008, 0.035, limits=(0, 0.1))
    ]
    threshold: Annotated[
        float,
        Trait(
            "For black-and-white scans, the ink density above which a pixel turns black.",
            0.2,
            0.28,
            0.36,
            share=0.05,
            limits=(0, 0.5),
        ),
    ]
    dotting: Annotated[
        float,
        Trait(
            "On ruled paper, the distance between the dots of a dotted rule, in x-heights.",
            0.15,
            0.3,
            0.9,
            share=0.3,
            limits=(0, 3),
        ),
    ]
    squares: Annotated[
        float, Trait("On ruled paper, the side of its squares, in x-heights.", 1.2, 2.2, 4, share=0.2, limits=(0, 10))
    ]
    curvature: Annotated[
        float, Trait("On ruled paper, how far a rule bows, in x-heights.", 0, 0.2, 0.8, share=0.3, limits=(0, 3))
    ]
    margin_line: Annotated[float, Trait("On ruled paper, the chance of an upright rule.", 0.2, 0.2, 0.2)]
    striking: Annotated[
        float, Trait("The share of words struck through. They stay in the label.", 0.05, 0.1, 0.3, share=0.03)
    ]
    slack: Annotated[
        float, Trait("The most extra paper above and below a line, in x-heights.", 0.3, 1, 3, share=0.03, limits=(0, 8))
    ]
    patchiness: Annotated[
        float,
        Trait(
            "How much the ink's darkness changes from letter to letter.",
            0.05,
            0.1,
            0.35,
            share=0.15,
            limits=(0, 0.5),
            old=True,
        ),
    ]


PaperRanges = ranges_for(Paper, "PaperRanges")


def scan(ink: Floats, paper: Paper, x_height: float, key: int) -> GreyImage:
    """Return the scan of a canvas."""
    if paper.patchiness:
        _fade(ink, paper.patchiness, x_height, fork(key, 2))
    back = ink
    if paper.show_through:
        spread = 1 + int(0.2 * x_height * uniform(key, 0))
        back = cv2.flip(ink, 1)
        cv2.blur(back, (spread, spread), dst=back)
    return _compose(ink, back, _noise_table(), paper, x_height, key)


@kernel
def _fade(ink: Floats, patchiness: float, x_height: float, key: int) -> None:
    height, width = ink.shape
    kept = np.empty(width, np.float32)
    for column in range(width):
        kept[column] = max(1 - patchiness * abs(wave(key, column / (_PATCH_LENGTH * x_height))), _FAINTEST_PATCH)
    for row in range(height):
        for column in range(width):
            ink[row, column] *= kept[column]


@cache
def _noise_table() -> Floats:
    """Reading rows of noise at random offsets is many times quicker than drawing them."""
    return np.random.default_rng(0).standard_normal(_NOISE_OFFSETS + _NOISE_RUN, np.float32)


@kernel
def _compose(ink: Floats, back: Floats, noise: Floats, paper: Paper, x_height: float, key: int) -> GreyImage:
    height, width = ink.shape
    image = np.empty((height, width), np.uint8)
    light = np.empty(width, np.float32)
    for column in range(0, width, 8):
        shade = wave(key + 1, column / (_SHADING_LENGTH * x_height))
        light[column : column + 8] = 255 * paper.tone * (1 + paper.shading * min(shade, 0.5))
    gain, grain, contrast = np.float32(1 + paper.bleed), np.float32(paper.grain), np.float32(paper.contrast)
    behind, speckle = np.float32(paper.show_through), np.float32(paper.noise * paper.contrast)
    zero, one, white = np.float32(0), np.float32(1), np.float32(255)
    threshold = np.float32(1 - paper.threshold * paper.contrast)
    drop = int(3 * x_height * uniform(key, 1))  # the lines on the back lie anywhere between these
    weights = _bell(paper.blur * x_height)
    blurred, spare = np.empty(width, np.float32), np.empty(width + 2 * len(weights), np.float32)
    for row in range(height):
        _blur_row(blurred, spare, ink, row, weights)  # a row at a time, so that it stays in the processor's cache
        row_light = np.float32(1 + paper.shading * min(wave(key + 2, row / (_SHADING_LENGTH * x_height)), 0.5))
        for first in range(0, width, _NOISE_RUN):
            last, offsets = min(first + _NOISE_RUN, width), fork(key + first, row)
            fibres, sensor = noise[offsets & _NOISE_OFFSETS - 1 :], noise[offsets >> 32 & _NOISE_OFFSETS - 1 :]
            front, verso = blurred[first:last], back[(row + drop) % height, first:last]
            lit, out = light[first:last], image[row, first:last]
            for i in range(last - first):
                cover = min(front[i] * gain, one) * (one + grain * fibres[i]) + behind * verso[i]
                bright = one - contrast * cover + speckle * sensor[i]
                grey = min(max(bright * lit[i] * row_light + np.float32(0.5), zero), white)
                out[i] = np.uint8(np.int32((white if bright > threshold else zero) if threshold < one else grey))
    return image


@kernel
def _bell(sigma: float) -> Floats:
    """Return a Gaussian's weights from its middle outward."""
    weights = np.zeros(1 + max(int(1.6 * sigma + 0.6), 1), np.float32)
    total = weights[0] = 1.0
    if sigma > 0.3:  # less would change nothing
        for i in range(1, len(weights)):
            weights[i] = math.exp(-0.5 * (i / sigma) ** 2)
            total += 2 * weights[i]
    for i in range(len(weights)):
        weights[i] /= total
    return weights


@kernel
def _blur_row(out: Floats, spare: Floats, ink: Floats, row: int, weights: Floats) -> None:
    """Put one row of the blurred canvas in `out`. The canvas is mirrored at its edges."""
    (height, width), reach = ink.shape, len(weights) - 1
    line = spare[reach : reach + width]
    for step in range(1, reach + 1):
        above, below = ink[_mirror(row - step, height)], ink[_mirror(row + step, height)]
        _add_pair(line, ink[row], above, below, weights, step)
    for step in range(1, reach + 1):
        spare[reach - step] = line[_mirror(-step, width)]
        spare[reach + width - 1 + step] = line[_mirror(width - 1 + step, width)]
        _add_pair(out, line, spare[reach - step :], spare[reach + step :], weights, step)


@kernel
def _add_pair(out: Floats, middle: Floats, before: Floats, after: Floats, weights: Floats, step: int) -> None:
    own, weight = weights[0], weights[step]
    for i in range(len(out)):
        out[i] = (own * middle[i] if step == 1 else out[i]) + weight * (before[i] + after[i])


@kernel
def _mirror(i: int, size: int) -> int:
    return max(size - 1 - abs(size - 1 - abs(i)), 0)
