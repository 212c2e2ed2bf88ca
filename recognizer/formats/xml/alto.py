"""ALTO XML, versions 2 to 4. It is written in version 4.2, the first whose baselines have points."""

from typing import Any
from xml.dom import minidom
from xml.etree.ElementTree import Element

import numpy as np

from recognizer.formats.file_set import Source
from recognizer.formats.xml import ground_truth, writing
from recognizer.formats.xml.outlines import Outline, Points
from recognizer.formats.xml.parsing import line_text, lines_by_block
from recognizer.formats.xml.writing import add
from recognizer.records import Dataset
from recognizer.results import Corners, PageReading, TextLine
from synthgen.common.errors import UserError

ROOT = "alto"
NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
SCHEMA = "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"


def detect(source: Source) -> bool:
    return ground_truth.has_root(source, ROOT)


def read(source: Source) -> Dataset:
    return ground_truth.read(source, ROOT, parse)


def parse(root: Element) -> ground_truth.Layout:
    found = root.findall("Layout/Page")
    if len(found) != 1:
        raise UserError(f"it has {len(found)} pages; export one file a page")
    # Tenths of a millimetre and 1/1200 inch become pixels by the ratio of the page's size to the image's.
    size = ground_truth.size(found[0].get("WIDTH"), found[0].get("HEIGHT"))
    unit = root.findtext("Description/MeasurementUnit", "pixel").strip()
    if size is None and unit != "pixel":
        raise UserError(f"it measures in {unit} and gives no page size; export it in pixels")
    order = [name for member in root.iterfind("ReadingOrder//ElementRef") for name in member.get("REF", "").split()]
    lines = [
        # Before version 4.2 a baseline is a single height, which says nothing that the box does not.
        Outline(
            line.get("ID", ""), line_text(line), _polygon(line), ground_truth.points(line.get("BASELINE"), 2), block
        )
        for block, line in lines_by_block(found[0], order)
    ]
    return ground_truth.Layout(root.findtext("Description/sourceImageInformation/fileName", "").strip(), size, lines)


def _polygon(line: Element) -> Points | None:
    shape = line.find("Shape/Polygon")
    if shape is not None and (polygon := ground_truth.points(shape.get("POINTS"), 3)) is not None:
        return polygon
    corner = ground_truth.points(f"{line.get('HPOS')} {line.get('VPOS')}", 1)
    size = ground_truth.size(line.get("WIDTH"), line.get("HEIGHT"))
    return None if corner is None or size is None else corner[0] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size


def write(reading: PageReading, image_name: str) -> str:
    root = Element(ROOT, writing.namespaces(NAMESPACE, SCHEMA))
    description = add(root, "Description")
    add(description, "MeasurementUnit", "pixel")
    add(add(description, "sourceImageInformation"), "fileName", image_name)
    width, height = reading.size
    page = add(add(root, "Layout"), "Page", ID="page", PHYSICAL_IMG_NR=reading.number, WIDTH=width, HEIGHT=height)
    space = add(page, "PrintSpace", HPOS=0, VPOS=0, WIDTH=width, HEIGHT=height)
    for index, lines in enumerate(writing.blocks(reading), 1):
        block = _outlined(space, "TextBlock", f"r{index}", writing.box(*(line.polygon for line in lines)))
        for number, line in enumerate(lines, 1):
            element = _outlined(block, "TextLine", f"r{index}l{number}", line.polygon)
            element.set("BASELINE", _points(line.baseline))
            # One String for the whole line, as eScriptorium writes it: words have no boxes of their own.
            add(element, "String", CONTENT=line.text, WC=f"{line.confidence:.3f}", **_box(line.polygon))
    return writing.serialise(root)


def fill_line(element: minidom.Element, line: TextLine) -> None:
    string = writing.child(element, "String", before=("SP", "HYP"))
    string.setAttribute("CONTENT", line.text)
    string.setAttribute("WC", f"{line.confidence:.3f}")
    for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT"):
        if element.hasAttribute(name):
            string.setAttribute(name, element.getAttribute(name))


def _outlined(parent: Element, tag: str, name: str, polygon: Corners) -> Element:
    element = add(parent, tag, ID=name, **_box(polygon))
    add(add(element, "Shape"), "Polygon", POINTS=_points(polygon))
    return element


def _box(polygon: Corners) -> dict[str, Any]:
    (left, top), _, (right, bottom), _ = writing.box(polygon)
    return {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}


def _points(points: Corners) -> str:
    return " ".join(f"{x} {y}" for x, y in points)
