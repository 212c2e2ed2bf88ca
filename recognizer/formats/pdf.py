"""The pages of a PDF file as pixels."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2

from synthgen.errors import UserError
from synthgen.types import GreyImage

DRAWN_SCALE = 300 / 72  # pixels a point, for a page that is not a scan
LONGEST_DRAWN_SIDE = 5000  # pixels
LEAST_SCAN_COVER = 0.25  # share of the page; a smaller picture is a stamp or a logo
LEAST_SCAN_PIXELS = 10_000  # fewer are a background tint


def count_pages(source: str | os.PathLike[str] | bytes, name: str) -> int:
    with _opened(source, name) as document:
        return len(document)


def render(source: str | os.PathLike[str] | bytes, index: int, name: str, max_pixels: int) -> GreyImage:
    """Draw a page as a viewer shows it, at the resolution of the scan that it holds."""
    # Opened anew for each page, because PDFium keeps every image that it has seen until the document is closed.
    with _opened(source, name) as document:
        page = document[index]
        scale = min(_scale(page), math.sqrt(max_pixels / math.prod(page.get_size())))
        # The size is rounded up, so a scale that is a hair too large would add a row and blur the scan.
        return page.render(scale * (1 - 1e-6), grayscale=True).to_numpy().copy()


def _scale(page: pypdfium2.PdfPage) -> float:
    scales = []
    for picture in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE], max_depth=1):
        left, bottom, right, top = picture.get_bounds()
        area, pixels = (right - left) * (top - bottom), math.prod(picture.get_px_size())
        if area >= LEAST_SCAN_COVER * math.prod(page.get_size()) and pixels >= LEAST_SCAN_PIXELS:
            scales.append(math.sqrt(pixels / area))
    return max(scales, default=min(DRAWN_SCALE, LONGEST_DRAWN_SIDE / max(page.get_size())))


@contextmanager
def _opened(source: str | os.PathLike[str] | bytes, name: str) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(source if isinstance(source, bytes) else Path(source))) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        raise UserError(
            f"{name} is damaged or needs a password ({str(error).rstrip('.')}). Export it again, without a password."
        ) from error
