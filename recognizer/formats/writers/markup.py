"""What the writers of XML share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from xml.etree import ElementTree

from recognizer.transcripts.positions import Box, box_of, outline
from recognizer.transcripts.stored_page import Page, PageLine

CREATOR = "recognizer"
# Not even escaped. File names can hold them.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_ID = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


def blocks(page: Page) -> Iterator[list[PageLine]]:
    """Yield the lines of each block. Lines that have no place, and so no polygon, are blocks apart."""
    lines = [
        replace(line, polygon=shape[0], baseline=shape[1]) for line in page.lines if (shape := outline(page, line))
    ]
    lines = [line for line in lines if line.text or (line.polygon and not page.is_line)]
    return (list(block) for _, block in groupby(lines, lambda line: (line.block, line.region, bool(line.polygon))))


def is_table(block: Sequence[PageLine]) -> bool:
    return block[0].region == "table" and bool(block[0].polygon) and all(line.row is not None for line in block)


def cells(table: Sequence[PageLine]) -> Iterator[tuple[int, int, list[PageLine]]]:
    """Yield the row, column and lines of each cell."""
    for (row, column), lines in groupby(table, lambda line: (line.row or 0, line.column or 0)):
        yield row, column, list(lines)


def extent(page: Page, lines: Sequence[PageLine]) -> Box:
    """Return the box round the lines, or the whole page if they have no place."""
    polygons = [line.polygon for line in lines if line.polygon]
    return box_of(*polygons) if polygons else (0, 0, max(page.size[0] - 1, 1), max(page.size[1] - 1, 1))


def xml_id(line: PageLine) -> str:
    """Another program's id may not be one that a schema allows."""
    return line.id if _PLAIN_ID.fullmatch(line.id) else f"l_{line.id.encode().hex()}"


def namespaces(namespace: str, schema: str) -> dict[str, str]:
    """Return the root's attributes. eScriptorium tells the version of a file by its schemaLocation."""
    instance = "http://www.w3.org/2001/XMLSchema-instance"
    return {"xmlns": namespace, "xmlns:xsi": instance, "xsi:schemaLocation": f"{namespace} {schema}"}


def add(parent: ElementTree.Element, tag: str, text: str | None = None, /, **attributes: object) -> ElementTree.Element:
    """Append a child. Attributes that are None are left out."""
    values = {name: str(value) for name, value in attributes.items() if value is not None}
    child = ElementTree.SubElement(parent, tag, values)
    child.text = text
    return child


def serialise(root: ElementTree.Element, doctype: str = "") -> str:
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode", short_empty_elements=not doctype)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}{legal(xml)}'


def legal(xml: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", xml)
