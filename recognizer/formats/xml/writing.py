"""What the PAGE and ALTO writers share."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.etree import ElementTree

import numpy as np
from defusedxml.minidom import parseString

from recognizer.formats.xml.outlines import ABOVE_BASELINE
from recognizer.results import Corners, PageReading, TextLine
from synthgen.common.errors import UserError

CREATOR = "recognizer"
_NOT_IN_XML = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
)  # not even escaped; file names can hold them


def blocks(page: PageReading) -> Iterator[list[TextLine]]:
    """Yield the lines of each block. A scan that was read as one line is outlined by its own edges."""
    lines = [line for line in page.lines if line.polygon or line.text]
    if len(lines) > 1 and not lines[0].polygon:
        raise UserError("a paragraph model does not tell where its lines lie. Use --format text or jsonl.")
    right, bottom = page.size[0] - 1, page.size[1] - 1
    foot = round(ABOVE_BASELINE * bottom)
    edges: dict[str, Any] = {"polygon": box(((0, 0), (right, bottom))), "baseline": ((0, foot), (right, foot))}
    lines = [line if line.polygon else replace(line, **edges) for line in lines]
    return (list(block) for _, block in groupby(lines, key=lambda line: line.block))


def box(*outlines: Corners) -> Corners:
    """Return the corners of the rectangle round the outlines, clockwise from the top left."""
    points = np.vstack(outlines)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return (left, top), (right, top), (right, bottom), (left, bottom)


def namespaces(namespace: str, schema: str) -> dict[str, str]:
    """Return the root's attributes. eScriptorium tells the version of a file by its schemaLocation."""
    instance = "http://www.w3.org/2001/XMLSchema-instance"
    return {"xmlns": namespace, "xmlns:xsi": instance, "xsi:schemaLocation": f"{namespace} {schema}"}


def add(parent: ElementTree.Element, tag: str, text: str | None = None, **attributes: object) -> ElementTree.Element:
    child = ElementTree.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    child.text = text
    return child


def serialise(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _valid(ElementTree.tostring(root, encoding="unicode"))


def _valid(xml: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", xml)


def filled(file: Path, texts: dict[int, TextLine], fill_line: Callable[[minidom.Element, TextLine], None]) -> str:
    """Return the file with text in the lines of these numbers. A DOM keeps comments, prefixes and unknown elements."""
    document = parseString(file.read_bytes())
    elements = document.getElementsByTagNameNS("*", "TextLine")
    for number, line in texts.items():
        fill_line(elements[number], line)
    return _valid(document.toxml("UTF-8").decode())


def child(parent: minidom.Element, name: str, before: tuple[str, ...] = ()) -> minidom.Element:
    """Return the first child of this name, made if need be, in front of those that the schema puts after it."""
    children = [node for node in parent.childNodes if isinstance(node, minidom.Element)]
    if found := [node for node in children if node.localName == name]:
        return found[0]
    assert parent.ownerDocument is not None
    new = parent.ownerDocument.createElementNS(
        parent.namespaceURI, f"{parent.prefix}:{name}" if parent.prefix else name
    )
    parent.insertBefore(new, next((node for node in children if node.localName in before), None))
    return new
