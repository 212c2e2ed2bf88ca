"""The pages of a PDF file as pixels."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2

from recognizer.images.opening import ImageFile, explained, open_binary
from recognizer.images.sizes import check_size
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

VECTOR_SCALE = 300 / 72  # pixels a point, for a page that is not a scan
LONGEST_VECTOR_SIDE = 5000  # pixels
LEAST_SCAN_COVER = 0.25  # share of the page; a smaller picture is a stamp or a logo
LEAST_SCAN_PIXELS = 10_000  # fewer are a background tint
HEADER, HEADER_REACH = b"%PDF-", 1024  # bytes, within which PDFium looks for a file's start

_PDFIUM = threading.RLock()  # PDFium crashes if two threads call it at once, even for different files


def count_pages(source: ImageFile, name: str) -> int:
    with _opened(source, name) as document:
        return len(document)


def render(source: ImageFile, index: int, name: str) -> GreyImage:
    """Draw a page as a viewer shows it, at the resolution of the scan that it holds."""
    # Opened anew for each page, because PDFium keeps every image that it has seen until the document is closed.
    with _opened(source, name) as document:
        page = document[index]
        # The size is rounded up, so a scale that is a hair too large would add a row and blur the scan.
        scale = _scale(page, name) * (1 - 1e-6)
        check_size((math.ceil(scale * page.get_width()), math.ceil(scale * page.get_height())), name)
        with closing(page.render(scale, grayscale=True)) as bitmap:  # here, and not in whichever thread collects it
            return bitmap.to_numpy().copy()


def _scale(page: pypdfium2.PdfPage, name: str) -> float:
    scans: list[float] = []
    others: list[float] = []
    for picture in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        check_size(picture.get_px_size(), name)
        left, bottom, right, top = _bounds_on_page(picture)
        area, pixels = (right - left) * (top - bottom), math.prod(picture.get_px_size())
        if area and pixels >= LEAST_SCAN_PIXELS:
            is_scan = area >= LEAST_SCAN_COVER * math.prod(page.get_size())
            (scans if is_scan else others).append(math.sqrt(pixels / area))
    vector = min(VECTOR_SCALE, LONGEST_VECTOR_SIDE / max(page.get_size()))
    # Compressors keep the paper as a coarse picture, and the writing above it: as finer pictures, as the mask of a
    # second picture, whose own size PDFium does not tell, or as paths, as a pen on a tablet does too.
    has_paths = next(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_PATH]), None) is not None
    if len(scans) != 1 or (has_paths and scans[0] < vector / 2):
        return max([vector, *scans])
    return max([*scans, *(min(scale, vector) for scale in others)])


def _bounds_on_page(picture: pypdfium2.PdfObject) -> tuple[float, float, float, float]:
    """Programs that merge or resize PDF files wrap each page in a form, which has coordinates of its own."""
    bounds, form = picture.get_bounds(), picture.container
    while form is not None:
        bounds, form = form.get_matrix().on_rect(*bounds), form.container
    return bounds


@contextmanager
def _opened(source: ImageFile, name: str) -> Iterator[pypdfium2.PdfDocument]:
    # Python opens the file, since PDFium takes no name that is not UTF-8.
    with _PDFIUM, explained(name), open_binary(source) as file:
        is_near = HEADER in file.read(HEADER_REACH)
        file.seek(0)
        content = file if is_near else b"".join(file.read().partition(HEADER)[1:])
        try:
            with closing(pypdfium2.PdfDocument(content)) as document:
                yield document
        except pypdfium2.PdfiumError as error:
            cause = str(error).rstrip(".")
            raise UserError(
                f"{name} is damaged or needs a password ({cause}). Export it again, without a password."
            ) from error
