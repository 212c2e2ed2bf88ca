"""XML from outside, parsed without entities and without regard to namespaces."""

import io
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from synthgen.errors import UserError
from synthgen.labels import clean_label

_FAULTS = (ParseError, DefusedXmlException, ValueError, LookupError)  # the last two: unknown encodings


def parse_xml(file: Path | bytes, name: str) -> Element:
    """Return the root. Tags lose their namespace, which is all that most versions of a format differ in."""
    try:
        root: Element = ElementTree.fromstring(file if isinstance(file, bytes) else file.read_bytes())
    except OSError as error:
        raise UserError(f"{name} cannot be opened: {error.strerror}. Check the path and its permissions.") from error
    except _FAULTS as error:
        raise UserError(f"{name} is not valid XML ({error}). Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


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
    readings = sorted(element.findall("TextEquiv"), key=lambda reading: reading.get("index", "").zfill(9))
    return readings[0].findtext("Unicode", "").strip() if readings else ""


def lines_by_block(page: Element) -> Iterator[tuple[int, Element]]:
    """Yield each TextLine in the order of the file, with the number of the region that holds it."""
    holders = (element for element in page.iter() if element.find("TextLine") is not None)
    blocks = {line: number for number, holder in enumerate(holders) for line in holder}
    return ((blocks[line], line) for line in page.iter("TextLine"))
