"""The picture that a page's coordinates refer to. Where a scan's file stores other pixels, it has to be made."""

import io
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageOps

from recognizer.images.loading import Scan
from recognizer.images.opening import open_image
from recognizer.transcripts.positions import box_of, corners_of, moved
from recognizer.transcripts.stored_page import Page

COMMON_FORMATS = ("JPEG", "MPO", "PNG", "TIFF", "JPEG2000", "BMP", "GIF", "WEBP", "PPM")
COLOUR_MODES = ("RGB", "CMYK", "P", "YCbCr")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif")
_ORIENTATION = 0x0112
# By EXIF orientation: whether the stored pixels have x and y swapped, and then which of them run backwards.
_STORED = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


def stored_as(scan: Scan) -> tuple[tuple[int, int], int]:
    """Return the size of the pixels in an image file, and their EXIF orientation."""
    with open_image(Path(str(scan.source))) as image:
        # Pillow turns a TIFF file as it opens it, but other programs do not.
        size = (image.tag_v2[256], image.tag_v2[257]) if image.format == "TIFF" else image.size  # type: ignore[attr-defined]
        return size, image.getexif().get(_ORIENTATION, 1)


def is_own_picture(scan: Scan, page: Page) -> bool:
    """Tell whether every program that opens the scan's file sees the pixels that the page's coordinates describe."""
    if scan.is_pdf or scan.count > 1:
        return False
    with open_image(Path(str(scan.source))) as image:
        is_common = image.format in COMMON_FORMATS
    size, orientation = stored_as(scan)
    return is_common and orientation not in _STORED and size == page.size


def to_stored(size: tuple[int, int], stored: tuple[int, int], orientation: int) -> tuple[float, ...]:
    """Return the affine transform from an upright page of this size to the pixels that its file stores."""
    is_swapped, *are_backwards = _STORED.get(orientation, (0, 0, 0))
    rows = []
    for axis, is_backwards in enumerate(are_backwards):
        row, source = [0.0, 0.0, is_backwards * (stored[axis] - 1.0)], axis ^ is_swapped
        row[source] = (-1 if is_backwards else 1) * stored[axis] / size[source]
        rows += row
    return tuple(rows)


def in_stored_pixels(page: Page, scan: Scan) -> Page:
    """Return the page as it lies in its image file, for XML that cannot have an upright picture beside it."""
    size, orientation = stored_as(scan)
    affine = to_stored(page.size, size, orientation)
    lines = [
        replace(
            line,
            polygon=moved(line.polygon, affine),
            baseline=moved(line.baseline, affine),
            words=tuple(replace(w, box=w.box and box_of(moved(corners_of(w.box), affine))) for w in line.words),
        )
        for line in page.lines
    ]
    return replace(page, size=size, lines=tuple(lines))


def upright(scan: Scan, size: tuple[int, int] | None = None) -> Image.Image:
    """Return the page as the model saw it, but in its colours where that is simple. `size` saves a decoding."""
    if (picture := _in_colour(scan)) is None:
        return Image.fromarray(scan.load())
    return picture.resize(size or scan.load().shape[::-1])


def preview(scan: Scan, side: int) -> Image.Image:
    """Return the page upright, and decoded no larger than this side needs where that is quicker."""
    return _in_colour(scan, side) or Image.fromarray(scan.load())


def _in_colour(scan: Scan, side: int | None = None) -> Image.Image | None:
    if scan.is_pdf:
        return None
    with open_image(Path(str(scan.source))) as image:
        image.seek(scan.frame)
        is_quick = bool(side and image.draft(None, (side, side)))
        if not (image.mode in COLOUR_MODES or is_quick) or image.has_transparency_data:
            return None
        picture = ImageOps.exif_transpose(image).convert("RGB")
    picture.info.clear()
    return picture


def copy_suffix(scan: Scan) -> str:
    """A photo stays a JPEG file, at a tenth of the size."""
    return ".jpg" if Path(str(scan.source)).suffix.lower() in PHOTO_SUFFIXES else ".png"


def encoded(scan: Scan, suffix: str = ".png") -> bytes:
    """Return the upright picture as the content of a file."""
    options = {"format": "PNG", "compress_level": 3} if suffix == ".png" else {"format": "JPEG", "quality": 95}
    upright(scan).save(content := io.BytesIO(), **options)  # type: ignore[arg-type]
    return content.getvalue()
