"""Any image file, open file, PIL image or array as 8-bit grey pixels."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image

from recognizer.images import grey
from recognizer.images.opening import ImageFile, explained, name_of, open_binary, open_image
from recognizer.images.sizes import check_size
from recognizer.images.tiff import page_frames
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

ImageLike = ImageFile | IO[bytes] | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".ptif", ".gif", ".bmp", ".webp", ".avif", ".heic", ".heif"}
    | {".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm"}
)
# JPEG XL cannot be decoded, but such a file among the scans must be named, and not passed over.
SCAN_SUFFIXES = IMAGE_SUFFIXES | {".pdf", ".jxl"}
SCAN_KINDS = "PNG, JPEG, TIFF, PDF, HEIC, AVIF, WebP, JPEG 2000, GIF, BMP or PNM"
MAX_PAGES = 10_000  # in one file

_TIFF_STARTS = (b"II", b"MM")
_PICTURE_STARTS = (*_TIFF_STARTS, b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF", b"\0\0\0")  # these may quote a PDF file
_PDF_START, _PDF_REACH = b"%PDF-", 16_384  # bytes; mail and web servers leave their headers in front
_OBLONG_PIXELS, _LEAST_DPI = (1.1, 4.5), 50  # a fax's pixels are up to four times as high as wide
_SEEKING = threading.RLock()  # the pages of a caller's PIL image share its one position


@dataclass(frozen=True, eq=False)
class Scan:
    """One page of a file, or a picture in memory. It is decoded on request, so a long file takes no memory."""

    source: ImageFile | Image.Image | np.ndarray = field(repr=False)
    number: int = 1
    count: int = 1  # of the pages in its file
    frame: int = 0  # its place in the file, where thumbnails count too
    is_pdf: bool = False

    def __str__(self) -> str:
        source = getattr(self.source, "filename", "") or self.source
        return name_of(source) if self.count == 1 else f"Page {self.number} of {name_of(source, 'the image')}"

    def load(self, reduction: int = 1) -> GreyImage:
        """Return the page upright. A JPEG file is decoded up to `reduction` times smaller, which is much quicker."""
        if isinstance(self.source, np.ndarray):
            return grey.from_array(self.source)
        if isinstance(self.source, Image.Image):
            with explained(str(self)), _position_kept(self.source):
                return self._decoded(self.source)
        if self.is_pdf:
            from recognizer.images import pdf  # slow to load

            return grey.undithered(pdf.render(self.source, self.frame, str(self)))
        with open_image(self.source) as image, explained(str(self)):
            image.draft("L", (max(image.width // reduction, 1), max(image.height // reduction, 1)))
            return self._decoded(image)

    def _decoded(self, image: Image.Image) -> GreyImage:
        if image.format == "TIFF":
            image.seek(self.frame)
        check_size(image.size, str(self))
        # A TIFF file comes upright from its decoder.
        tiff_turn = _orientation(image) if image.format == "TIFF" else 1
        pixels = grey.from_pillow(image)
        turn = 1 if image.format == "TIFF" else _orientation(image)
        across, down = _stretch(image)[:: -1 if tiff_turn > 4 else 1]
        if across != down:
            check_size((round(across * pixels.shape[1]), round(down * len(pixels))), str(self))
            pixels = cv2.resize(pixels, None, fx=across, fy=down)
        return grey.turned(pixels, turn)


def load_grey(source: ImageLike) -> GreyImage:
    """Return an image upright and in 8-bit grey.

    Args:
        source: A path, a file's content, an open binary file, a PIL image or a NumPy array.

    Returns:
        A uint8 array of shape (height, width). Of a file with several pages, it is the first.

    Example:
        height, width = load_grey("letter.jpg").shape
    """
    return scans_of(source)[0].load()


def scans_of(source: ImageLike) -> list[Scan]:
    """List the pages of a TIFF or PDF file, or the one picture that any other source holds."""
    if isinstance(source, np.ndarray):
        return [Scan(source)]
    frames: Sequence[int] = [0]  # the further frames of other formats are animation, or a phone's previews
    is_pdf = False
    if isinstance(source, Image.Image):
        frames = [source.tell()]
        # A caller who has turned to a later page wants that page.
        if source.format == "TIFF" and not source.tell():
            with explained(str(Scan(source))), _position_kept(source):
                frames = page_frames(source, MAX_PAGES + 1) if getattr(source, "is_animated", False) else [0]
    else:
        source = _file_or_content(source)
        with explained(name_of(source)), open_binary(source) as file:
            start = file.read(_PDF_REACH)
        if is_pdf := not start.startswith(_PICTURE_STARTS) and _PDF_START in start:
            from recognizer.images import pdf

            frames = range(pdf.count_pages(source, name_of(source)))
        elif start.startswith(_TIFF_STARTS):
            with open_image(source) as image:
                frames = page_frames(image, MAX_PAGES + 1)
    if frames[-1] >= MAX_PAGES:
        raise UserError(
            f"{name_of(source)} has more than the limit of {MAX_PAGES:,} pages. Split it into several files."
        )
    return [Scan(source, number, len(frames), frame, is_pdf) for number, frame in enumerate(frames, 1)]


def _file_or_content(source: ImageFile | IO[bytes]) -> ImageFile:
    if isinstance(source, str | os.PathLike | bytes):
        return source
    if not hasattr(source, "read"):
        raise UserError(f"A {type(source).__name__} is not an image. Pass a path, a PIL image or a NumPy array.")
    with explained("The open file"):
        if hasattr(source, "seekable") and source.seekable():
            source.seek(0)  # as Pillow does, for a buffer that has just been written
        if not isinstance(source.read(0), bytes):
            raise UserError('The file is open as text. Open it with "rb".')
        return source.read()


@contextmanager
def _position_kept(image: Image.Image) -> Iterator[None]:
    with _SEEKING:
        position = image.tell()
        try:
            yield
        finally:
            image.seek(position)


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


def orientation_of(source: ImageFile) -> int:
    """Return a picture's EXIF orientation, which is 1 if it is stored upright."""
    with open_image(source) as image:
        return _orientation(image)


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in grey.TURNS else 1


def _stretch(image: Image.Image) -> tuple[float, float]:
    """Return the factors, across and down, that make the pixels square. An edited image keeps a stale resolution."""
    across, down = map(float, image.info.get("dpi", (0, 0)))
    if image.format and min(across, down) >= _LEAST_DPI:
        finest = max(across, down)
        if _OBLONG_PIXELS[0] <= finest / min(across, down) <= _OBLONG_PIXELS[1]:
            return finest / across, finest / down
    return 1, 1
