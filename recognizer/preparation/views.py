"""Reading a prepared line together with two distorted copies, which pays on a hard hand."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from recognizer.preparation.line import InkImage
from synthgen.common.types import Floats

VIEWS = ((1.1, -0.12), (0.9, 0.12))  # zoom and shear about the middle row, which leave each frame in its place


def mean_of_views(log_probs: Callable[[Sequence[InkImage]], list[Floats]], lines: Sequence[InkImage]) -> list[Floats]:
    """Return for each line the logarithm of the mean of its views' probabilities."""
    count = 1 + len(VIEWS)
    scores = log_probs([view for line in lines for view in (line, *(_view(line, *change) for change in VIEWS))])
    return [_log_mean(np.stack(scores[start : start + count])) for start in range(0, len(scores), count)]


def _log_mean(scores: Floats) -> Floats:
    best = scores.max(axis=0)
    return best + np.log(np.exp(scores - best).mean(axis=0))


def _view(line: InkImage, zoom: float, shear: float) -> InkImage:
    middle = (len(line) - 1) / 2
    source = np.array([[1, shear, -shear * middle], [0, zoom, (1 - zoom) * middle]])
    return cv2.warpAffine(line, source, line.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
