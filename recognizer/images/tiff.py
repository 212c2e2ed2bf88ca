"""Which frames of a TIFF file are pages."""

import cv2
import numpy as np
from PIL import ExifTags, Image

from recognizer.images.grey import from_pillow
from recognizer.images.opening import DAMAGE

_REDUCED_OR_MASK = 0b101  # bits of the NewSubfileType tag
_COMPARED_SIZE = (32, 32)
_MOST_DIFFERENCE = 0.25  # between two levels of a pyramid, as a share of the contrast


def page_frames(image: Image.Image, most: int) -> list[int]:
    """Number the pages among the first `most` frames, without thumbnails and the smaller levels of a pyramid."""
    frames, above = [], (0, 0)
    for frame in range(most):
        try:
            image.seek(frame)
            size = image.size
            is_marked = image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_OR_MASK
            if not is_marked and not (_is_reduction(size, above) and _repeats_frame_above(image)):
                frames.append(frame)
            above = size
        except EOFError:
            break
        except DAMAGE:  # the pages before it can still be read, and loading this one says what is wrong
            return [*frames, frame]
    return frames or [0]


def _is_reduction(size: tuple[int, int], above: tuple[int, int]) -> bool:
    return any(np.abs(np.divide(above, factor) - size).max() <= 1 for factor in (2, 3, 4, 8))


def _repeats_frame_above(image: Image.Image) -> bool:
    """Not every program marks a pyramid's levels, and a page may happen to be half the size of the one before."""
    frame, pictures = image.tell(), []
    for number in (frame - 1, frame):
        image.seek(number)
        pictures.append(cv2.resize(from_pillow(image), _COMPARED_SIZE, interpolation=cv2.INTER_AREA).astype(float))
    return bool(np.abs(pictures[0] - pictures[1]).mean() <= _MOST_DIFFERENCE * pictures[0].std())
