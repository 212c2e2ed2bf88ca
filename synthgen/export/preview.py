"""A contact sheet of a generator's first samples."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write
from synthgen.common.types import GreyImage
from synthgen.drawing.canvas import MOST_PIXELS
from synthgen.generator import Generator
from synthgen.pages.page_generator import PageGenerator

DEFAULT_COUNTS = {"word": 120, "line": 32, "paragraph": 8, "page": 2}
_SHEET_WIDTH = 22  # in line heights: room for two lines of average length
_GAP = 6  # pixels
_SIGNATURE = "synthgen preview"


def preview(generator: Generator | PageGenerator, out: Path, count: int | None = None) -> list[str]:
    """Write the sheet, and return its labels in reading order."""
    if out.suffix.lower() != ".png":
        raise UserError(f"A preview is a PNG image. Give --out a name that ends in .png, not {out.name}.")
    if out.exists() and not _is_sheet(out):
        raise UserError(f"{out} exists and is not an earlier preview, so it is left as it is. Choose another --out.")
    samples, pixels = [], 0
    for index in range(count or DEFAULT_COUNTS[generator.config.unit]):
        samples.append(generator[index])
        pixels += samples[-1].image.size
        if index and pixels > MOST_PIXELS:
            raise UserError(f"The sheet is over the limit of {MOST_PIXELS:,} pixels. Use --count {index} or less.")
    sheet = arrange([sample.image for sample in samples], _SHEET_WIDTH * generator.config.height)
    signature = PngInfo()
    signature.add_text("Software", _SIGNATURE)
    with atomic_write(out) as temporary:
        sheet.save(temporary, "PNG", pnginfo=signature)
    return [sample.text for sample in samples]


def arrange(images: Sequence[GreyImage], width: int) -> Image.Image:
    """Lay images out like words on a page. The sheet grows to hold an image that is wider than `width`."""
    corners = []
    left = top = right = bottom = _GAP
    for image in images:
        if left > _GAP and left + image.shape[1] > width:
            left, top = _GAP, bottom
        corners.append((left, top))
        left += image.shape[1] + _GAP
        right, bottom = max(right, left), max(bottom, top + image.shape[0] + _GAP)
    sheet = Image.new("L", (right, bottom), "white")
    for image, corner in zip(images, corners, strict=True):
        sheet.paste(Image.fromarray(image), corner)
    return sheet


def _is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return b"Software\0" + _SIGNATURE.encode() in file.read(100)  # not through Pillow, which refuses large images
