"""Whether the lines of an XML file lie on the writing of their image.

A wrong scale or offset can still put lines on some ink. So their place must also be about the best that any shift
or scaling of them has.
"""

from collections.abc import Sequence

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
FULL_DENSITY = 88  # percentile of the page
# By the number of lines: a few may be faint, and find bolder writing or an ornament elsewhere.
LEAST_SHARE_OF_BEST = {LEAST_LINES: 0.35, 8: 0.6, 16: 0.92}
# A shift along the lines by a letter or two leaves most of them on ink, so it is judged by itself, and more strictly.
LEAST_LINES_ALONG, REACH_ALONG, LEAST_SHARE_ALONG = 12, 2 * THICKNESS, 0.94


def misses_ink(lines: Sequence[Outline], page: GreyImage) -> bool:
    longest = max((line.length for line in lines), default=0)
    count = sum(bool(line.text) or line.length >= SCRAP * longest for line in lines)
    if count < LEAST_LINES:
        return False
    least = np.interp(count, list(LEAST_SHARE_OF_BEST), list(LEAST_SHARE_OF_BEST.values()))
    anywhere, along = _shares_of_best(lines, page)
    return bool(anywhere < least) or (count >= LEAST_LINES_ALONG and along < LEAST_SHARE_ALONG)


def _shares_of_best(lines: Sequence[Outline], page: GreyImage) -> tuple[float, float]:
    """Return the lines' fit as a share of the best under any shift or scaling, and under a small shift along them."""
    thickness = max(float(np.median([line.thickness for line in lines])), 1)
    scale = min(THICKNESS / thickness, LARGEST_SIDE / max(page.shape))
    size = [max(round(side * scale), 1) for side in page.shape[::-1]]
    down = np.abs(np.average([line.down for line in lines], axis=0, weights=[line.length for line in lines]))
    is_sideways = down[0] > down[1]
    writing = _writing(cv2.resize(page, size, interpolation=cv2.INTER_AREA), is_sideways)
    points, weights = _probes([line.scaled(scale) for line in lines], thickness * scale)

    height, width = writing.shape
    x, y = points.T
    template = np.histogram2d(y, x, (height, width), ((0, height), (0, width)), weights=weights)[0]
    reach_y, reach_x = max(height // 4, REACH_ALONG), max(width // 4, REACH_ALONG)
    padded = np.pad(writing, ((reach_y, reach_y), (reach_x, reach_x)))
    shifted = cv2.matchTemplate(padded, template.astype(np.float32), cv2.TM_CCORR)
    own = shifted[reach_y - SLACK : reach_y + SLACK + 1, reach_x - SLACK : reach_x + SLACK + 1].max()
    # A row for each line, since OpenCV takes no map with over 32,766 columns.
    places = (SCALES[:, None, None] * points - 0.5).astype(np.float32).reshape(len(SCALES), len(lines), -1, 2)
    scaled = [cv2.remap(writing, rows, None, cv2.INTER_LINEAR).ravel() @ weights for rows in places]
    near = shifted[reach_y - REACH_ALONG :, reach_x - REACH_ALONG :][: 2 * REACH_ALONG + 1, : 2 * REACH_ALONG + 1]
    along = (near.T if is_sideways else near)[REACH_ALONG - SLACK : REACH_ALONG + SLACK + 1].max(axis=0)
    return float(own / max(shifted.max(), *scaled, 1e-6)), float(along[REACH_ALONG] / max(along.max(), 1e-6))


def _writing(page: GreyImage, is_sideways: bool) -> Floats:
    """Return how dense the strokes across the lines are. It levels off, so that bold writing attracts no more."""
    across = np.abs(cv2.Sobel(page, cv2.CV_32F, int(not is_sideways), int(is_sideways)))
    window = (3, THICKNESS | 1) if is_sideways else (THICKNESS | 1, 3)
    density = np.maximum(cv2.blur(across, window) - np.median(across), 0)
    return np.minimum(density / max(np.percentile(density, FULL_DENSITY), 1), 1)


def _probes(lines: Sequence[Outline], thickness: float) -> tuple[np.ndarray, np.ndarray]:
    """Return points and their weights: for the middle of the letters, against the gaps beside and beyond them."""
    points, weights = [], []
    for line in lines:
        middle = line.axis - line.down * thickness * (0 if line.baseline is None else ABOVE_BASELINE - 0.5)
        along = (line.axis[-1] - line.axis[0]) / line.length
        beyond = np.outer(np.linspace(*END_REACH, 8), along) * thickness
        ends = np.vstack([middle[0] - beyond, middle[-1] + beyond])
        gap = line.down * thickness / 2
        each = line.length / len(middle)
        for group, weight in (
            (middle, each),
            (middle - gap, -each / 2),
            (middle + gap, -each / 2),
            (ends, -END_WEIGHT),
        ):
            points.append(group)
            weights += [weight] * len(group)
    return np.vstack(points), np.array(weights)
