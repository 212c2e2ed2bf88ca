"""XML from outside, parsed without entities and without regard to namespaces."""

import io
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from synthgen.errors import UserError

_FAULTS = (ParseError, DefusedXmlException, ValueError, LookupError)  # the last two: unknown encodings


def parse_xml(file: Path | bytes, name: str) -> Element:
    """Return the root. Tags lose their namespace, which is all that most versions of a format differ in."""
    try:
        root: Element = ElementTree.fromstring(file if isinstance(file, bytes) else file.read_bytes())
    except _FAULTS as error:
        raise UserError(f"{name} is not valid XML ({error}). Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def root_tag(file: Path) -> str | None:
    """The name of the outermost element, or None if the file does not start as XML."""
    with file.open("rb") as stream:
        start = io.BytesIO(stream.read(16_384))
    try:
        _, root = next(ElementTree.iterparse(start, events=["start"]))
    except _FAULTS:
        return None
    return str(root.tag).rpartition("}")[2]
