"""ALTO 4.2, the first version whose baselines have points. Regions carry the SegmOnto names that eScriptorium uses."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from recognizer.decoding import Word
from recognizer.formats.writers import Leaf, markup
from recognizer.formats.writers.filling import can_fill, filled
from recognizer.formats.writers.markup import add
from recognizer.formats.xml.marks import alto_mark
from recognizer.results import Corners
from recognizer.transcripts.positions import Box, box_of, corners_of, placed_words
from recognizer.transcripts.stored_page import Page, PageLine

NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
SCHEMA = "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
ZONES = {"main": "MainZone", "margin": "MarginTextZone", "table": "TableZone", "other": "CustomZone"}


def write(leaves: Sequence[Leaf]) -> str:
    (leaf,) = leaves
    if can_fill(leaf.page, "alto"):
        return filled(leaf, _fill, replaced=("String", "SP", "HYP"))
    page, root = leaf.page, Element("alto", markup.namespaces(NAMESPACE, SCHEMA))
    description = add(root, "Description")
    add(description, "MeasurementUnit", "pixel")
    add(add(description, "sourceImageInformation"), "fileName", leaf.image)
    tags = add(root, "Tags")
    for region, zone in ZONES.items():
        add(tags, "OtherTag", ID=f"zone_{region}", LABEL=zone, DESCRIPTION=f"block type {zone}")
    width, height = page.size
    sheet = add(add(root, "Layout"), "Page", ID="page", PHYSICAL_IMG_NR=page.scan.number, WIDTH=width, HEIGHT=height)
    space = add(sheet, "PrintSpace", HPOS=0, VPOS=0, WIDTH=width, HEIGHT=height)
    for index, lines in enumerate(markup.blocks(page), 1):
        if not markup.is_table(lines):
            _add_block(space, f"region_{index}", page, lines)
            continue
        table = add(space, "ComposedBlock", ID=f"region_{index}", TYPE="table", **_place(markup.extent(page, lines)))
        for number, (row, column, cell) in enumerate(markup.cells(lines), 1):
            _add_block(table, f"region_{index}_cell_{number}_row_{row}_column_{column}", page, cell)
    return markup.serialise(root)


def _add_block(parent: Element, name: str, page: Page, lines: Sequence[PageLine]) -> None:
    block = _outlined(parent, "TextBlock", name, corners_of(markup.extent(page, lines)))
    block.set("TAGREFS", f"zone_{lines[0].region}")
    for line in lines:
        element = _outlined(block, "TextLine", markup.xml_id(line), line.polygon)
        if line.baseline:
            element.set("BASELINE", _points(line.baseline))
        _fill(element, line, placed_words(page, line))


def _fill(element: Element, line: PageLine, words: Sequence[Word]) -> None:
    """A confidence marks text as a model's, so what a person has checked gets none."""
    for number, word in enumerate(words):
        if number:
            add(element, "SP")
        name = None if number or line.is_done else alto_mark(line.text, markup.xml_id(line))
        confidence = None if line.is_done else f"{word.confidence:.3f}"
        add(element, "String", ID=name, CONTENT=word.text, WC=confidence, **(_place(word.box) if word.box else {}))
    if not words:  # the schema wants one
        add(element, "String", CONTENT="")


def _outlined(parent: Element, tag: str, name: str, polygon: Corners) -> Element:
    if not polygon:
        return add(parent, tag, ID=name)
    element = add(parent, tag, ID=name, **_place(box_of(polygon)))
    add(add(element, "Shape"), "Polygon", POINTS=_points(polygon))
    return element


def _place(box: Box) -> dict[str, int]:
    left, top, right, bottom = box
    return {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}


def _points(points: Corners) -> str:
    return " ".join(f"{x} {y}" for x, y in points)
