"""PAGE XML, as Transkribus and eScriptorium export it: the 2013 and 2019 schemas."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

from recognizer.formats.xml import marks
from recognizer.formats.xml.line_texts import LineText, page_text
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.parsed_page import CORRECTED, LineInTree, ParsedPage, Zone, count_lines, lines_in_tree
from recognizer.formats.xml.parsing import custom_entries, number, points, size
from synthgen.common.errors import UserError

ROOT = "PcGts"
_ROUNDING = 1e-6  # of a confidence that an editor has held in single precision
_UNNAMED = {"TextRegion": "", "TableRegion": "table"}  # the kinds of regions that state none


def parse(root: Element) -> ParsedPage:
    page = root.find("Page")
    if page is None:
        raise UserError("it has no Page element")
    status = _attribute(root, "Metadata/TranskribusMetadata", "status")
    order = list(_reading_order(page.findall("ReadingOrder")))
    zones = [
        Zone(_kind(region) or _UNNAMED.get(region.tag, region.tag), polygon, count_lines(region))
        for region in page.iter()
        if region.tag.endswith("Region") and (polygon := points(_points_of(region, "Coords"), 3)) is not None
    ]
    lines = [_outline(line, status) for line in lines_in_tree(page, order, _index)]
    stated = size(page.get("imageWidth"), page.get("imageHeight"))
    return ParsedPage(page.get("imageFilename", ""), stated, lines, zones, status)


def _outline(line: LineInTree, status: str | None) -> Outline:
    element, text = line.element, page_text(line.element)
    is_machine = bool(text.text) and _is_machine(element, text, status)
    row, column = _cell(line.holders)
    is_in_table = any(holder.tag in ("TableRegion", "TableCell") for holder in line.holders)
    # Both angles say how far to turn the writing clockwise to make it level. The innermost statement counts.
    angles = (
        next((angle for holder in line.holders if (angle := number(holder.get(name))) is not None), 0)
        for name in ("orientation", "readingOrientation")
    )
    return Outline(
        id=element.get("id", ""),
        text=text.text,
        polygon=points(_points_of(element, "Coords"), 3),
        baseline=points(_points_of(element, "Baseline"), 2),
        block=line.block,
        order=line.order,
        unstruck=text.unstruck,
        is_machine=is_machine,
        may_be_typed=is_machine and not _is_machine(element, text, None),
        slope=-sum(angles),
        kind=_kind(element),
        region="table" if is_in_table else next(filter(None, map(_kind, line.holders[:-1])), ""),
        row=row,
        column=column,
    )


def _is_machine(line: Element, text: LineText, status: str | None) -> bool:
    is_own, own_marks = marks.is_own_reading(line, text.text), custom_entries(line, "recognizer")
    # A corrected status vouches for the line, unless the page had it before our model filled the line.
    if status in CORRECTED and all(mark.get("status") != status for mark in own_marks):
        return False
    if is_own is None:
        return status is not None or text.is_alternative or text.confidence not in (None, 1)
    # An editor keeps or drops our confidence when a person types. Another model brings its own.
    kept = [1, *(value for mark in own_marks if (value := number(mark.get("conf"))) is not None)]
    is_rescored = text.confidence is not None and all(abs(text.confidence - value) > _ROUNDING for value in kept)
    return is_own or is_rescored or text.is_alternative


def _cell(holders: Sequence[Element]) -> tuple[int | None, int | None]:
    """Transkribus has an element of its own for a cell, and the 2019 schema a role."""
    for holder in holders:
        row = number(holder.get("row") or _attribute(holder, "Roles/TableCellRole", "rowIndex"))
        column = number(holder.get("col") or _attribute(holder, "Roles/TableCellRole", "columnIndex"))
        if row is not None and column is not None:
            return int(row), int(column)
    return None, None


def _kind(element: Element) -> str:
    return element.get("type") or _custom(element, "structure", "type") or ""


def _index(element: Element) -> float | None:
    return number(_custom(element, "readingOrder", "index") or element.get("index"))


def _custom(element: Element, name: str, key: str) -> str | None:
    return next((entry.get(key) for entry in custom_entries(element, name)), None)


def _reading_order(members: Iterable[Element]) -> Iterator[str]:
    """Yield the ids of the regions. Groups nest, and the index of a member counts, not its place in the file."""
    for member in sorted(members, key=lambda member: number(member.get("index")) or 0):
        if not len(member) and (name := member.get("regionRef")):
            yield name
        yield from _reading_order(member)


def _points_of(element: Element, tag: str) -> str:
    """Before 2013 each point was an element."""
    listed = (f"{point.get('x')},{point.get('y')}" for point in element.iterfind(f"{tag}/Point"))
    return _attribute(element, tag, "points") or " ".join(listed)


def _attribute(element: Element, path: str, name: str) -> str | None:
    child = element.find(path)
    return None if child is None else child.get(name)
