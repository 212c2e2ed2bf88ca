"""XML from outside, parsed without entities and without regard to namespaces."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from synthgen.common.errors import UserError
from synthgen.labels import clean_label

MAX_BYTES = 50_000_000  # a newspaper page with a box for every letter has a fifth of that
MAX_LINES = 5000  # on a page
MAX_DEPTH = 100  # of nested elements
_FAULTS = (ParseError, ValueError, LookupError)  # the last two: entities and unknown encodings


def parse_xml(file: Path | bytes, name: str) -> Element:
    """Return the root. Tags lose their namespace, which is all that most versions of a format differ in."""
    try:
        if (len(file) if isinstance(file, bytes) else file.stat().st_size) > MAX_BYTES:
            raise UserError(f"{name} is past the limit of {MAX_BYTES // 10**6} MB for XML. Export one file a page.")
        root: Element = ElementTree.fromstring(file if isinstance(file, bytes) else file.read_bytes())
    except DefusedXmlException as error:
        raise UserError(f"{name} defines entities, which are never expanded. Export it without them.") from error
    except OSError as error:
        raise UserError(f"{name} cannot be opened: {error.strerror}. Check the path and its permissions.") from error
    except _FAULTS as error:
        raise UserError(f"{name} is not valid XML ({error}). Export it again.") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        if not (level := [child for element in level for child in element]):
            return root
    raise UserError(f"{name} is past the limit of {MAX_DEPTH} nested elements. Export it again.")


def root_tag(file: Path) -> str | None:
    """The name of the outermost element, or None if the file does not start as XML."""
    try:
        with file.open("rb") as stream:
            start = io.BytesIO(stream.read(16_384))
        _, root = next(ElementTree.iterparse(start, events=["start"]))
    except (OSError, *_FAULTS):
        return None
    return str(root.tag).rpartition("}")[2]


def line_text(line: Element) -> str:
    """The text of a TextLine, in PAGE or in ALTO."""
    before = {"String": " ", "HYP": ""}
    alto = "".join(before[part.tag] + part.get("CONTENT", "") for part in line if part.tag in before)
    return clean_label(alto or _text_equiv(line) or " ".join(map(_text_equiv, line.findall("Word"))))


def _text_equiv(element: Element) -> str:
    """Of several readings, the one with the lowest index is the transcription."""
    readings = by_index(element.findall("TextEquiv"))
    return readings[0].findtext("Unicode", "").strip() if readings else ""


def by_index(elements: Iterable[Element]) -> list[Element]:
    return sorted(elements, key=lambda element: element.get("index", "").strip().zfill(9))


def lines_by_block(page: Element, order: Sequence[str]) -> list[tuple[int, Element]]:
    """List each TextLine in the order of the file, with the number of the region that holds it.

    Regions whose ids are in `order` come first, each with the regions inside it, such as a table's cells.
    """
    lines = list(page.iter("TextLine"))
    if len(lines) > MAX_LINES:
        raise UserError(f"it is past the limit of {MAX_LINES:,} lines on a page; export one file a page")
    regions = {element.get("id") or element.get("ID"): element for element in page.iter()}
    starts = [*(regions[name] for name in dict.fromkeys(order) if name in regions), page]
    holders = dict.fromkeys(inner for start in starts for inner in start.iter() if inner.find("TextLine") is not None)
    blocks = {line: number for number, holder in enumerate(holders) for line in holder}
    return [(blocks[line], line) for line in lines]
