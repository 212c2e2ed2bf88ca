"""ALTO XML, versions 2 to 4."""

from xml.etree.ElementTree import Element

import numpy as np

from recognizer.formats import pages
from recognizer.formats.outlines import Outline, Points
from recognizer.formats.source import Source
from recognizer.records import Dataset
from synthgen.errors import UserError
from synthgen.labels import clean_label

ROOT = "alto"


def detect(source: Source) -> bool:
    return pages.has_root(source, ROOT)


def read(source: Source) -> Dataset:
    return pages.read(source, ROOT, _parse)


def _parse(root: Element) -> pages.Layout:
    found = root.findall("Layout/Page")
    if len(found) != 1:
        raise UserError(f"it has {len(found)} pages; export one file a page")
    # Tenths of a millimetre and 1/1200 inch become pixels by the ratio of the page's size to the image's.
    size = pages.size(found[0].get("WIDTH"), found[0].get("HEIGHT"))
    unit = root.findtext("Description/MeasurementUnit", "pixel").strip()
    if size is None and unit != "pixel":
        raise UserError(f"it measures in {unit} and gives no page size; export it in pixels")
    lines = [
        # Before version 4.2 a baseline is a single height, which says nothing that the box does not.
        Outline(line.get("ID", ""), _text(line), _polygon(line), pages.points(line.get("BASELINE"), 2))
        for line in found[0].iter("TextLine")
    ]
    return pages.Layout(root.findtext("Description/sourceImageInformation/fileName", "").strip(), size, lines)


def _text(line: Element) -> str:
    before = {"String": " ", "HYP": ""}
    return clean_label("".join(before[part.tag] + part.get("CONTENT", "") for part in line if part.tag in before))


def _polygon(line: Element) -> Points | None:
    shape = line.find("Shape/Polygon")
    if shape is not None and (polygon := pages.points(shape.get("POINTS"), 3)) is not None:
        return polygon
    corner = pages.points(f"{line.get('HPOS')} {line.get('VPOS')}", 1)
    size = pages.size(line.get("WIDTH"), line.get("HEIGHT"))
    return None if corner is None or size is None else corner[0] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
