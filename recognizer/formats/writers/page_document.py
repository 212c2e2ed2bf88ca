"""PAGE XML in the schema of 2013, which Transkribus takes. A page with a table needs that of 2019 for its cells."""

from collections.abc import Sequence
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from recognizer.decoding import Word
from recognizer.formats.writers import Leaf, markup
from recognizer.formats.writers.filling import can_fill, filled
from recognizer.formats.writers.markup import add
from recognizer.formats.xml.marks import PAGE_MARK, page_mark
from recognizer.results import Corners
from recognizer.transcripts.positions import corners_of, placed_words
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.bidi import reads_leftward

NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/{}-07-15"
REGION_TYPES = {"main": "paragraph", "margin": "marginalia", "table": "paragraph", "other": "other"}


def write(leaves: Sequence[Leaf]) -> str:
    (leaf,) = leaves
    if can_fill(leaf.page, "page"):
        return filled(leaf, _fill, replaced=("Word", "TextEquiv"), before=("TextStyle", "UserDefined", "Labels"))
    page, blocks = leaf.page, list(markup.blocks(leaf.page))
    namespace = NAMESPACE.format(2019 if any(map(markup.is_table, blocks)) else 2013)
    root = Element("PcGts", markup.namespaces(namespace, f"{namespace}/pagecontent.xsd"))
    metadata, now = add(root, "Metadata"), datetime.now(UTC).isoformat(timespec="seconds")
    for tag, text in {"Creator": markup.CREATOR, "Created": now, "LastChange": now}.items():
        add(metadata, tag, text)
    sheet = add(root, "Page", imageFilename=leaf.image, imageWidth=page.size[0], imageHeight=page.size[1])
    if blocks:  # the schema allows no empty group
        order = add(add(sheet, "ReadingOrder"), "OrderedGroup", id="reading_order")
    for index, lines in enumerate(blocks):
        name = f"region_{index + 1}"
        add(order, "RegionRefIndexed", index=index, regionRef=name)
        if not markup.is_table(lines):
            kind = REGION_TYPES[lines[0].region]
            custom = f"{_order(index)} structure {{type:{kind};}}"
            _add_lines(_region(sheet, "TextRegion", page, lines, id=name, custom=custom, type=kind), page, lines)
            continue
        table = _region(sheet, "TableRegion", page, lines, id=name, custom=_order(index))
        for number, (row, column, cell) in enumerate(markup.cells(lines)):
            region = _region(table, "TextRegion", page, cell, id=f"{name}_cell_{number + 1}", custom=_order(number))
            add(add(region, "Roles"), "TableCellRole", rowIndex=row, columnIndex=column)
            _add_lines(region, page, cell)
    return markup.serialise(root)


def _region(parent: Element, tag: str, page: Page, lines: Sequence[PageLine], **attributes: str) -> Element:
    region = add(parent, tag, **attributes)
    add(region, "Coords", points=_points(corners_of(markup.extent(page, lines))))
    return region


def _add_lines(region: Element, page: Page, lines: Sequence[PageLine]) -> None:
    if reads_leftward(" ".join(line.text for line in lines)):  # in 2013, a line had no direction of its own
        region.set("readingDirection", "right-to-left")
    if not lines[0].polygon:  # a TextLine must have coordinates
        confidence = None if all(line.is_done for line in lines) else f"{min(line.sureness for line in lines):.3f}"
        add(add(region, "TextEquiv", conf=confidence), "Unicode", "\n".join(line.text for line in lines))
        return
    for number, line in enumerate(lines):
        element = add(region, "TextLine", id=markup.xml_id(line), custom=_order(number))
        add(element, "Coords", points=_points(line.polygon))
        add(element, "Baseline", points=_points(line.baseline))
        _fill(element, line, placed_words(page, line))


def _fill(element: Element, line: PageLine, words: Sequence[Word]) -> None:
    """A confidence marks text as a model's, so what a person has checked gets none."""
    is_unchecked = bool(line.text) and not line.is_done
    confidence = f"{line.confidence:.3f}" if is_unchecked else None
    mark = page_mark(line.text, confidence) if confidence else ""
    if custom := " ".join([PAGE_MARK.sub("", element.get("custom", "")), mark]).strip():
        element.set("custom", custom)
    else:
        element.attrib.pop("custom", None)
    for number, word in enumerate(words, 1):
        if word.box:
            part = add(element, "Word", id=f"{markup.xml_id(line)}_word_{number}")
            add(part, "Coords", points=_points(corners_of(word.box)))
            add(add(part, "TextEquiv", conf=f"{word.confidence:.3f}" if is_unchecked else None), "Unicode", word.text)
    add(add(element, "TextEquiv", conf=confidence), "Unicode", line.text)


def _order(index: int) -> str:
    """Transkribus takes the order from this attribute."""
    return f"readingOrder {{index:{index};}}"


def _points(points: Corners) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
