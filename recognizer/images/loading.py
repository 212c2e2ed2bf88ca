"""Any image file, PIL image or array as 8-bit grey pixels."""

import io
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

ImageFile = str | os.PathLike[str] | bytes
ImageLike = ImageFile | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".gif", ".bmp", ".webp"}
    | {".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm"}
)
# The last four cannot be decoded, but a phone's photos among the scans must be named, and not passed over.
SCAN_SUFFIXES = IMAGE_SUFFIXES | {".pdf", ".heic", ".heif", ".avif", ".jxl"}
SCAN_KINDS = "PNG, JPEG, TIFF, PDF, WebP, JPEG 2000, GIF, BMP or PNM"
MAX_PIXELS = 170_000_000  # an A2 sheet at 600 dpi has 139 million
MAX_SIDE = 100_000  # pixels; a scroll of four metres at 600 dpi
MAX_PAGES = 10_000  # in one file

# Named, because some of Pillow's other decoders start outside programs.
_DECODERS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "JPEG2000", "PPM")
_DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
# Pillow's decoders raise all of these.
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, EOFError, LookupError, ArithmeticError, struct.error)
_FAINTEST_INK = 192  # grey level
_LEAST_DITHER = 0.05  # share of the black pixels that have no black one at any side
_DITHER_BLUR = 1.0  # pixels
_SIDES = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_TIFF_THUMBNAIL = 1  # bit of the NewSubfileType tag
_PDF_START, _TIFF_STARTS = b"%PDF-", (b"II", b"MM")


@dataclass(frozen=True, eq=False)
class Scan:
    """One page of a file, or a picture in memory. It is decoded on request, so a long file takes no memory."""

    source: ImageLike = field(repr=False)
    number: int = 1
    count: int = 1  # of the pages in its file
    frame: int = 0  # its place in the file, where thumbnails count too
    is_pdf: bool = False

    def __str__(self) -> str:
        return _name(self.source) if self.count == 1 else f"Page {self.number} of {_name(self.source, 'the image')}"

    def load(self) -> GreyImage:
        if isinstance(self.source, np.ndarray | Image.Image) or not (self.frame or self.is_pdf):
            return load_grey(self.source)
        if self.is_pdf:
            from recognizer.images import pdf

            return _undithered(pdf.render(self.source, self.frame, str(self)))
        with open_image(self.source) as image, _explained(str(self)):
            image.seek(self.frame)
            return _from_pillow(image, str(self))


def load_grey(source: ImageLike) -> GreyImage:
    """Return the image upright and in 8-bit grey. Of a file with several pages, return the first."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        with _explained(name := getattr(source, "filename", "") or _name(source)):
            return _from_pillow(source, name)
    with open_image(source) as image:
        return _from_pillow(image, _name(source))


def scans_of(source: ImageLike) -> list[Scan]:
    """List the pages of a TIFF or PDF file, or the one picture that any other source holds."""
    if not isinstance(source, str | os.PathLike | bytes):
        return [Scan(source)]
    with (
        _explained(_name(source)),
        io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
    ):
        start = file.read(len(_PDF_START))
    if is_pdf := start == _PDF_START:
        from recognizer.images import pdf

        frames: Sequence[int] = range(pdf.count_pages(source, _name(source)))
    else:
        # The further frames of other formats are animation, or a phone's previews and depth maps.
        frames = _tiff_frames(source) if start.startswith(_TIFF_STARTS) else [0]
    if frames[-1] >= MAX_PAGES:
        raise UserError(f"{_name(source)} has more than the limit of {MAX_PAGES:,} pages. Split it into several files.")
    return [Scan(source, number, len(frames), frame, is_pdf) for number, frame in enumerate(frames, 1)]


def _tiff_frames(source: ImageFile) -> list[int]:
    frames = [0]
    with open_image(source) as image:
        for frame in range(1, MAX_PAGES + 1):
            try:
                image.seek(frame)
            except EOFError:
                break
            except _DAMAGE:  # the pages before it can still be read, and loading this one says what is wrong
                return [*frames, frame]
            if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _TIFF_THUMBNAIL:
                frames.append(frame)
    return frames


def _name(source: ImageLike, otherwise: str = "The image") -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def check_image(source: ImageFile) -> tuple[int, int] | None:
    """Raise the error that loading would raise, and more cheaply for a lone picture, whose size is returned."""
    scans = scans_of(source)
    if scans[0].is_pdf or len(scans) > 1:
        for scan in scans:
            scan.load()
        return None
    with open_image(source) as image:
        size = image.size
        if image.format == "PNG":
            image.verify()
        else:
            image.draft("L", (1, 1))
            image.load()
    return size


@contextmanager
def open_image(source: ImageFile) -> Iterator[Image.Image]:
    """Open a file without decoding it. A fault, now or while decoding, becomes an error that names the file."""
    if not isinstance(source, str | os.PathLike | bytes):
        raise UserError(f"A {type(source).__name__} is not an image. Pass a path, a PIL image or a NumPy array.")
    file = io.BytesIO(source) if isinstance(source, bytes) else Path(source)
    with _explained(_name(source)), Image.open(file, formats=_DECODERS) as image:
        check_size(image.size, _name(source))
        yield image


def check_size(size: tuple[int, int], name: str) -> None:
    width, height = size
    if width * height > MAX_PIXELS or max(size) > MAX_SIDE:
        raise _too_large(f"{name}, at {width:,} by {height:,} pixels,")
    if not width * height:
        raise UserError(f"{name} has no pixels. Crop or export it again.")


def _too_large(name: str) -> UserError:
    return UserError(
        f"{name} is past the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side. Scale it down or cut it up."
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        # Pillow warns of large images and of odd metadata. What matters of either becomes an error here.
        with warnings.catch_warnings(action="ignore"):
            yield
    except FileNotFoundError as error:
        raise UserError(f"{name} does not exist. Check the path.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise UserError(f"{name} cannot be opened: {error.strerror}. Check the path and its permissions.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"{name} is not an image that can be read. Save it as PNG, JPEG or TIFF.") from error
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except _DAMAGE as error:
        raise UserError(f"{name} is damaged or incomplete ({error}). Copy or export it again.") from error


def _from_pillow(image: Image.Image, name: str) -> GreyImage:
    check_size(image.size, name)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        return _to_8_bits(np.nan_to_num(np.asarray(image), posinf=0, neginf=0))
    if image.mode == "LAB":
        return np.array(image.getchannel("L"))
    if image.has_transparency_data:
        return _on_paper(image.convert("RGBA"))
    return _undithered(np.array(image if image.mode == "L" else image.convert("L")))


def _undithered(image: GreyImage) -> GreyImage:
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


def _from_array(array: np.ndarray) -> GreyImage:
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
    return _undithered(pixels) if pixels.ndim == 2 else load_grey(Image.fromarray(pixels))


def _to_8_bits(array: np.ndarray) -> GreyImage:
    """Scale by the range that the values use, since 8, 10 and 12-bit scans are often kept in wider types."""
    lowest, highest = float(array.min()), float(array.max())
    if array.dtype == np.uint8 and highest > 1:
        return np.ascontiguousarray(array)
    if lowest < 0:
        black, white = lowest, max(highest, 0)
    elif highest < 2:  # a mask, or floats that resampling has pushed a little over 1
        black, white = 0, 1
    else:
        black, white = 0, 2 ** max(8, int(highest).bit_length()) - 1
    scaled = (array.astype(np.float32) - black) * (255 / (white - black))
    return np.ascontiguousarray(scaled.round().clip(0, 255), dtype=np.uint8)
