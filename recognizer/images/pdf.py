"""The pages of a PDF file as pixels."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2

from recognizer.images.loading import check_size
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

VECTOR_SCALE = 300 / 72  # pixels a point, for a page that is not a scan
LONGEST_VECTOR_SIDE = 5000  # pixels
LEAST_SCAN_COVER = 0.25  # share of the page; a smaller picture is a stamp or a logo
LEAST_SCAN_PIXELS = 10_000  # fewer are a background tint


def count_pages(source: str | os.PathLike[str] | bytes, name: str) -> int:
    with _opened(source, name) as document:
        return len(document)


def render(source: str | os.PathLike[str] | bytes, index: int, name: str) -> GreyImage:
    """Draw a page as a viewer shows it, at the resolution of the scan that it holds."""
    # Opened anew for each page, because PDFium keeps every image that it has seen until the document is closed.
    with _opened(source, name) as document:
        page = document[index]
        # The size is rounded up, so a scale that is a hair too large would add a row and blur the scan.
        scale = _scale(page, name) * (1 - 1e-6)
        check_size((math.ceil(scale * page.get_width()), math.ceil(scale * page.get_height())), name)
        return page.render(scale, grayscale=True).to_numpy().copy()


def _scale(page: pypdfium2.PdfPage, name: str) -> float:
    scales = []
    for picture in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        check_size(picture.get_px_size(), name)
        left, bottom, right, top = _bounds_on_page(picture)
        area, pixels = (right - left) * (top - bottom), math.prod(picture.get_px_size())
        if area >= LEAST_SCAN_COVER * math.prod(page.get_size()) and pixels >= LEAST_SCAN_PIXELS:
            scales.append(math.sqrt(pixels / area))
    return max(scales, default=min(VECTOR_SCALE, LONGEST_VECTOR_SIDE / max(page.get_size())))


def _bounds_on_page(picture: pypdfium2.PdfObject) -> tuple[float, float, float, float]:
    """Programs that merge or resize PDF files wrap each page in a form, which has coordinates of its own."""
    bounds, form = picture.get_bounds(), picture.container
    while form is not None:
        bounds, form = form.get_matrix().on_rect(*bounds), form.container
    return bounds


@contextmanager
def _opened(source: str | os.PathLike[str] | bytes, name: str) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(source if isinstance(source, bytes) else Path(source))) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        raise UserError(
            f"{name} is damaged or needs a password ({str(error).rstrip('.')}). Export it again, without a password."
        ) from error
