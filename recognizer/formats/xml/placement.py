"""Whether the lines of an XML file lie on the writing of their image.

A wrong scale or offset can still put lines on some ink. So their place must also be about the best that any shift
or scaling of them has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from recognizer.formats.xml.outlines import ABOVE_BASELINE, Outline
from synthgen.common.types import Floats, GreyImage

LEAST_LINES = 4  # fewer can miss or meet ink by chance
SCRAP = 0.2  # of the longest line; a shorter one without text may be a stamp or a blot, and is no evidence
THICKNESS = 12  # pixels of a line, at the size at which the page is judged
LARGEST_SIDE = 1000  # pixels
SLACK = 4  # pixels of shift that still leave a usable line
SCALES = np.exp(np.r_[-0.92:-0.03:0.01, 0.04:0.93:0.01])
END_REACH, END_WEIGHT = (0.75, 3.0), 3.0  # thicknesses beyond a line's ends in which writing counts against it
FULL_LENGTH = 12 * THICKNESS  # pixels; the ends of a shorter line count for less, as its middle does
RULE = 5 * THICKNESS  # pixels; a longer stroke across the lines is the rule of a column, or the edge of the sheet
FULL_DENSITY, FULL_DENSITY_ON_LINES = 88, 50  # percentiles of the page, and of the middles of the lines
# By the number of lines: a few may be faint, and find bolder writing or an ornament elsewhere.
LEAST_SHARE_OF_BEST = {LEAST_LINES: 0.35, 8: 0.6, 16: 0.92}
# A shift along the lines by a letter or two leaves most of them on ink, so it is judged by itself, and more strictly.
LEAST_LINES_ALONG, REACH_ALONG, LEAST_SHARE_ALONG = 12, 2 * THICKNESS, 0.94


@dataclass(frozen=True)
class Placement:
    """How well some lines follow the writing."""

    lines: int  # that are evidence
    own: float  # writing on the lines less that beside them, for each pixel of their length
    share: float  # of the best under any shift or scaling
    share_along: float  # of the best under a small shift along the lines

    @property
    def misses_ink(self) -> bool:
        if self.lines < LEAST_LINES:
            return False
        least = np.interp(self.lines, list(LEAST_SHARE_OF_BEST), list(LEAST_SHARE_OF_BEST.values()))
        return bool(self.share < least) or (self.lines >= LEAST_LINES_ALONG and self.share_along < LEAST_SHARE_ALONG)


def placement(lines: Sequence[Outline], page: GreyImage) -> Placement:
    """Compare the place of lines that have polygons with all other places for them."""
    longest = max(line.length for line in lines)
    count = sum(bool(line.text) or line.length >= SCRAP * longest for line in lines)
    thickness = max(float(np.median([line.thickness for line in lines])), 1)
    scale = min(THICKNESS / thickness, LARGEST_SIDE / max(page.shape))
    size = [max(round(side * scale), 1) for side in page.shape[::-1]]
    lengths = [line.length for line in lines]
    down = np.average(np.abs([line.down for line in lines]), axis=0, weights=lengths)
    is_sideways = down[0] > down[1]
    points, weights = _probes(lines, scale, thickness, size)
    writing = _writing(cv2.resize(page, size, interpolation=cv2.INTER_AREA), is_sideways, points[weights > 0])

    height, width = writing.shape
    x, y = points.reshape(-1, 2).T
    weights = weights.ravel()
    template = np.histogram2d(y, x, (height, width), ((0, height), (0, width)), weights=weights)[0]
    reach_y, reach_x = max(height // 4, REACH_ALONG), max(width // 4, REACH_ALONG)
    padded = np.pad(writing, ((reach_y, reach_y), (reach_x, reach_x)))
    shifted = cv2.matchTemplate(padded, template.astype(np.float32), cv2.TM_CCORR)
    own = shifted[reach_y - SLACK : reach_y + SLACK + 1, reach_x - SLACK : reach_x + SLACK + 1].max()
    scaled = [_sampled(writing, np.float32(factor) * points).ravel() @ weights for factor in SCALES]
    near = shifted[reach_y - REACH_ALONG :, reach_x - REACH_ALONG :][: 2 * REACH_ALONG + 1, : 2 * REACH_ALONG + 1]
    along = (near.T if is_sideways else near)[REACH_ALONG - SLACK : REACH_ALONG + SLACK + 1].max(axis=0)
    return Placement(
        lines=count,
        own=float(own / (scale * sum(lengths))),
        share=float(own / max(shifted.max(), *scaled, 1e-6)),
        share_along=float(along[REACH_ALONG] / max(along.max(), 1e-6)),
    )


def _sampled(image: Floats, points: Floats) -> Floats:
    """`points` has a row for each line, since OpenCV takes no map with over 32,766 columns."""
    return cv2.remap(image, points - np.float32(0.5), None, cv2.INTER_LINEAR)


def _writing(page: GreyImage, is_sideways: bool, middles: Floats) -> Floats:
    """Return how dense the strokes across the lines are. It levels off, so that bold writing attracts no more."""
    across = np.abs(cv2.Sobel(page, cv2.CV_32F, int(not is_sideways), int(is_sideways)))
    turn = -1 if is_sideways else 1
    widened = cv2.dilate(across, np.ones((1, 3)[::turn], np.uint8))  # rules are seldom quite upright
    across -= np.minimum(across, cv2.morphologyEx(widened, cv2.MORPH_OPEN, np.ones((RULE, 1)[::turn], np.uint8)))
    density = np.maximum(cv2.blur(across, (THICKNESS | 1, 3)[::turn]) - np.median(across[::2, ::2]), 0)
    # A small note on a large sheet would be all full by the page's measure.
    x, y = middles.astype(int).clip(0, np.subtract(page.shape[::-1], 1)).T
    full = max(np.percentile(density[::2, ::2], FULL_DENSITY), np.percentile(density[y, x], FULL_DENSITY_ON_LINES), 1)
    return np.minimum(density / np.float32(full), 1)


def _probes(lines: Sequence[Outline], scale: float, thickness: float, size: Sequence[int]) -> tuple[Floats, Floats]:
    """Return each line's points and weights: for the middle of the letters, against the gaps beside and beyond them."""
    taken = np.zeros(size[::-1], np.uint8)
    for line in lines:
        cv2.fillPoly(taken, [(np.asarray(line.polygon) * scale).round().astype(np.int32)], 1)
    points, weights = [], []
    for line in lines:
        middle = line.axis - line.down * thickness * (0 if line.baseline is None else ABOVE_BASELINE - 0.5)
        along = (line.axis[-1] - line.axis[0]) / line.length
        beyond = np.outer(np.linspace(*END_REACH, 8), along) * thickness
        ends = np.vstack([middle[0] - beyond, middle[-1] + beyond])
        x, y = (ends * scale).astype(int).clip(0, np.subtract(size, 1)).T
        is_free = taken[y, x] == 0  # in a table, the next cell begins there
        gap, length = line.down * thickness / 2, line.length * scale
        points.append(np.vstack([middle, middle - gap, middle + gap, ends]) * scale)
        on_line = np.repeat([1, -0.5, -0.5], len(middle)) * length / len(middle)
        weights.append(np.r_[on_line, -END_WEIGHT * min(length / FULL_LENGTH, 1) * is_free])
    return np.array(points, np.float32), np.array(weights, np.float32)
