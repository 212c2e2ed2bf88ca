"""What the line finder returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # (count, 2): x, y in pixels


@dataclass(frozen=True, eq=False)
class Line:
    """In the pixels of the image given. The baseline runs towards the writing's right, however the page lies."""

    polygon: Points
    baseline: Points
    block: int = 0  # the column, page or heading that holds it, counted in reading order


@dataclass(frozen=True)
class Survey:
    lines: list[Line]  # in reading order
    sideways: bool
    is_page: bool  # False for a picture of one line or word, which is best read as it is
