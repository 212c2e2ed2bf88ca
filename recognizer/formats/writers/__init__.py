"""A collection's pages in each output format. A writer is imported when it is used, since some are slow to load."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recognizer.images.loading import Scan
    from recognizer.transcripts.stored_page import Page


@dataclass(frozen=True)
class OutputFormat:
    module: str
    suffix: str
    names_image: bool = False
    holds_document: bool = False  # all the pages of a PDF or TIFF file go into one file
    is_editable: bool = False  # what a person changes in such a file is taken into the collection


OUTPUT_FORMATS = {
    "text": OutputFormat("plain_text", ".txt", is_editable=True),
    "jsonl": OutputFormat("json_lines", ".jsonl", is_editable=True),
    "page": OutputFormat("page_document", ".xml", names_image=True, is_editable=True),
    "alto": OutputFormat("alto_document", ".xml", names_image=True, is_editable=True),
    "pdf": OutputFormat("searchable_pdf", ".pdf", holds_document=True),
    "hocr": OutputFormat("hocr", ".hocr", names_image=True),
    "tei": OutputFormat("tei", ".tei.xml", names_image=True, holds_document=True),
}


@dataclass(frozen=True)
class Leaf:
    """A page on its way into a file."""

    page: "Page"
    image: str = ""  # the name by which the file refers to the page's picture
    scan: "Scan | None" = None  # for PDF, which holds the picture itself


def rendered(format: str, leaves: Sequence[Leaf]) -> bytes:
    """Return the content of one file."""
    content = import_module(f"{__name__}.{OUTPUT_FORMATS[format].module}").write(leaves)
    return content if isinstance(content, bytes) else f"{content}\n".encode(errors="backslashreplace")
