"""ALTO XML, versions 2 to 4."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from recognizer.formats.xml import marks
from recognizer.formats.xml.line_texts import LineText, alto_text
from recognizer.formats.xml.outlines import Outline, Points
from recognizer.formats.xml.parsed_page import LineInTree, ParsedPage, Zone, count_lines, lines_in_tree
from recognizer.formats.xml.parsing import number, points, size
from synthgen.common.errors import UserError

ROOT = "alto"
SURE = 0.9  # a machine's confidence
_CELL = re.compile(r"_row_(\d{1,6})_column_(\d{1,6})$")  # in the ID of a block that we wrote; ALTO has no cells
_UNNAMED = {"TextBlock": "", "ComposedBlock": "", "Illustration": "Illustration", "GraphicalElement": "Graphic"}


def parse(root: Element) -> ParsedPage:
    pages = root.findall("Layout/Page")
    if len(pages) != 1:
        raise UserError(f"it has {len(pages)} pages; export one file a page")
    page = pages[0]
    # Tenths of a millimetre and 1/1200 inch become pixels by the ratio of the page's size to the image's.
    stated = size(page.get("WIDTH"), page.get("HEIGHT"))
    unit = root.findtext("Description/MeasurementUnit", "pixel").strip()
    if stated is None and unit != "pixel":
        raise UserError(f"it measures in {unit} and gives no page size; export it in pixels")
    tags = {tag.get("ID", ""): tag.get("LABEL", "") for tag in root.iterfind("Tags/*")}
    order = [name for member in root.iterfind("ReadingOrder//ElementRef") for name in member.get("REF", "").split()]
    found = lines_in_tree(page, order, lambda element: None)
    has_spaces = page.find(".//SP") is not None
    texts = [alto_text(line.element, has_spaces) for line in found]
    lines = [_outline(*line, tags) for line in zip(found, texts, _by_machine(found, texts), strict=True)]
    zones = [
        Zone(_kind(block, tags) or _UNNAMED[block.tag], polygon, count_lines(block))
        for block in page.iter()
        if block.tag in _UNNAMED and (polygon := _polygon(block)) is not None
    ]
    return ParsedPage(root.findtext("Description/sourceImageInformation/fileName", "").strip(), stated, lines, zones)


def _by_machine(lines: Sequence[LineInTree], texts: Sequence[LineText]) -> list[bool]:
    """ALTO has no status. A proofread page keeps the confidences of the few, sure lines that needed no change."""
    own = [marks.is_own_reading(line.element, text.text) for line, text in zip(lines, texts, strict=True)]
    confidences = [1 if text.confidence is None else text.confidence for text in texts]
    scored = [
        value != 1 for value, text, mark in zip(confidences, texts, own, strict=True) if text.text and mark is None
    ]
    is_proofread = sum(scored) <= len(scored) / 2
    return [
        (confidence != 1 and not (is_proofread and confidence >= SURE)) if mark is None else mark
        for confidence, mark in zip(confidences, own, strict=True)
    ]


def _outline(line: LineInTree, text: LineText, is_machine: bool, tags: Mapping[str, str]) -> Outline:
    kinds = [kind for holder in line.holders if (kind := _kind(holder, tags))]
    cell = _CELL.search(line.holders[0].get("ID", ""))
    return Outline(
        id=line.element.get("ID", ""),
        text=text.text,
        polygon=_polygon(line.element),
        # Before version 4.2 a baseline is a single height, which says nothing that the box does not.
        baseline=points(line.element.get("BASELINE"), 2),
        block=line.block,
        order=line.order,
        unstruck=text.unstruck,
        is_machine=bool(text.text) and is_machine,
        slope=-next((angle for holder in line.holders if (angle := number(holder.get("ROTATION")))), 0),
        kind=_kind(line.element, tags),
        region="table" if "table" in map(str.lower, kinds) else next(iter(kinds), ""),
        row=int(cell[1]) if cell else None,
        column=int(cell[2]) if cell else None,
    )


def _kind(element: Element, tags: Mapping[str, str]) -> str:
    return next(filter(None, map(tags.get, element.get("TAGREFS", "").split())), element.get("TYPE", ""))


def _polygon(element: Element) -> Points | None:
    shape = element.find("Shape/Polygon")
    if shape is not None and (polygon := points(shape.get("POINTS"), 3)) is not None:
        return polygon
    corner = points(f"{element.get('HPOS')} {element.get('VPOS')}", 1)
    extent = size(element.get("WIDTH"), element.get("HEIGHT"))
    return None if corner is None or extent is None else corner[0] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * extent
