"""Pixels of any kind and depth as 8-bit grey."""

import cv2
import numpy as np
from PIL import ExifTags, Image

from recognizer.images.sizes import check_size
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

_DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
_FAINTEST_INK = 192  # grey level
_LEAST_DITHER = 0.05  # share of the black pixels that have no black one at any side
_DITHER_BLUR = 1.0  # pixels
_SIDES = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_HOT_SHARE = 0.001  # of the pixels, which may be far brighter than the scan: a sensor's faults, or a stamped number
_SEPARATE_PLANES = 2  # a TIFF file's PlanarConfiguration
# By EXIF orientation: whether rows and columns change places, and then the steps down and across.
TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    is_swapped, down, across = TURNS.get(orientation, (False, 1, 1))
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if is_swapped else pixels)[::down, ::across])


def from_pillow(image: Image.Image) -> GreyImage:
    """Decode the image. Except in a TIFF file, its EXIF rotation is left to the caller."""
    if (samples := _deep_colour(image)) is not None:
        return from_array(samples)
    image.load()
    if image.mode in _DEEP_MODES:
        return _to_8_bits(np.nan_to_num(np.asarray(image), posinf=0, neginf=0))
    if image.mode == "LAB":
        return np.array(image.getchannel("L"))
    if image.has_transparency_data:
        return _on_paper(image.convert("RGBA"))
    return undithered(np.array(image if image.mode == "L" else image.convert("L")))


def _deep_colour(image: Image.Image) -> np.ndarray | None:
    """Return 16-bit colour in full. Pillow keeps the high byte, in which a 10-bit scan is black, and garbles planes."""
    tags = getattr(image, "tag_v2", {})
    tiles, file = getattr(image, "tile", None), getattr(image, "fp", None)
    if image.mode not in ("RGB", "RGBA") or not tiles or file is None:
        return None
    if max(tags.get(ExifTags.Base.BitsPerSample, [8])) <= 8 and tiles[0].args not in ("RGB;16B", "RGBA;16B"):
        return None
    file.seek(0)
    if tags.get(ExifTags.Base.PlanarConfiguration) == _SEPARATE_PLANES:
        import tifffile

        planes = tifffile.imread(file, key=image.tell())
        samples = turned(np.moveaxis(planes, 0, -1), tags.get(ExifTags.Base.Orientation, 1))
    else:
        content, frame = np.frombuffer(file.read(), np.uint8), image.tell()
        _, frames = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, range=(frame, frame + 1))
        if not frames:
            raise ValueError("its pixels cannot be decoded")
        samples = frames[0][..., [2, 1, 0, 3][: frames[0].shape[2]]]
    if samples.shape[2] > 3 and samples[..., 3].min() == samples[..., 3].max():
        return samples[..., :3]  # full opacity would pass for the scan's white
    return samples


def undithered(image: GreyImage) -> GreyImage:
    """Restore the grey that a black-and-white scan imitates with scattered dots. A thresholded one stays as it is."""
    if cv2.inRange(image[len(image) // 2], 1, 254).any() or cv2.inRange(image, 1, 254).any():
        return image
    black = image == 0
    is_dithered = np.count_nonzero(cv2.erode(image, _SIDES)[black]) > _LEAST_DITHER * np.count_nonzero(black)
    return cv2.GaussianBlur(image, (0, 0), _DITHER_BLUR) if is_dithered else image


def _on_paper(image: Image.Image) -> GreyImage:
    opacity = image.getchannel("A")
    paper = Image.new("L", image.size, 255)
    paper.paste(image.convert("L"), mask=opacity)
    grey, cover = np.array(paper), np.asarray(opacity)
    # White writing on a clear ground would vanish on paper, so its opacity is taken as the ink.
    is_white_writing = grey.min() > _FAINTEST_INK and np.median(cover) == 0
    return 255 - cover if is_white_writing else grey


def from_array(array: np.ndarray) -> GreyImage:
    if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:  # channels first, as PyTorch has them
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not is_picture or array.size == 0 or array.dtype.kind not in "buif":
        raise UserError(
            f"An array of shape {array.shape} and type {array.dtype} is not an image. "
            "Pass numbers of shape (height, width) or (height, width, channels)."
        )
    check_size((array.shape[1], array.shape[0]), "The image array")
    if not np.isfinite(array).all():
        raise UserError("The image array holds NaN or infinity. Replace these values first.")
    pixels = _to_8_bits(array)
    return undithered(pixels) if pixels.ndim == 2 else from_pillow(Image.fromarray(pixels))


def _to_8_bits(array: np.ndarray) -> GreyImage:
    """Scale by the range that the values use, since 8, 10 and 12-bit scans are often kept in wider types."""
    lowest, highest = float(array.min()), float(array.max())
    if array.dtype == np.uint8 and highest > 1:
        return np.ascontiguousarray(array)
    rank = max(array.size - 1 - int(np.ceil(_HOT_SHARE * array.size)), 0)
    # Where all else is nearly one tone, the few bright pixels are the writing.
    if (usual := float(np.partition(array, rank, axis=None)[rank])) > max(2 * lowest, 0):
        highest = usual
    if lowest < 0:
        black, white = lowest, max(highest, 0)
    elif highest < 2:  # a mask, or floats that resampling has pushed a little over 1
        black, white = 0, 1
    else:
        black, white = 0, 2 ** max(8, int(highest).bit_length()) - 1
    scaled = (array.astype(np.float32) - black) * (255 / (white - black))
    return np.ascontiguousarray(scaled.round().clip(0, 255), dtype=np.uint8)
