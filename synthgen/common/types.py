"""Array types shared by both packages."""

import numpy as np
from numpy.typing import NDArray

GreyImage = NDArray[np.uint8]  # (height, width), dark ink on light paper
Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
