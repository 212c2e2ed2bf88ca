"""PAGE XML, as Transkribus and eScriptorium export it (the 2013 and 2019 schemas). It is written in that of 2013."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from xml.dom import minidom
from xml.etree.ElementTree import Element

from recognizer.formats.file_set import Source
from recognizer.formats.xml import ground_truth, writing
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.parsing import by_index, line_text, lines_by_block
from recognizer.formats.xml.writing import add
from recognizer.records import Dataset
from recognizer.results import Corners, PageReading, TextLine
from synthgen.common.errors import UserError

ROOT = "PcGts"
NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15"


def detect(source: Source) -> bool:
    return ground_truth.has_root(source, ROOT)


def resembles(source: Source) -> bool:
    """Whether there is a file that is named as XML and does not start as XML."""
    return ground_truth.has_root(source, None)


def read(source: Source) -> Dataset:
    return ground_truth.read(source, ROOT, parse)


def parse(root: Element) -> ground_truth.Layout:
    page = root.find("Page")
    if page is None:
        raise UserError("it has no Page element")
    lines = [
        Outline(
            id=line.get("id", ""),
            text=line_text(line),
            polygon=ground_truth.points(_attribute(line, "Coords", "points"), 3),
            baseline=ground_truth.points(_attribute(line, "Baseline", "points"), 2),
            block=block,
        )
        for block, line in lines_by_block(page, list(_reading_order(page.findall("ReadingOrder"))))
    ]
    size = ground_truth.size(page.get("imageWidth"), page.get("imageHeight"))
    status = _attribute(root, "Metadata/TranskribusMetadata", "status")
    return ground_truth.Layout(page.get("imageFilename", ""), size, lines, status)


def _reading_order(members: Iterable[Element]) -> Iterator[str]:
    """Yield the ids of the regions. Groups nest, and the index of a member counts, not its place in the file."""
    for member in by_index(members):
        if not len(member) and (name := member.get("regionRef")):
            yield name
        yield from _reading_order(member)


def _attribute(element: Element, path: str, name: str) -> str | None:
    child = element.find(path)
    return None if child is None else child.get(name)


def write(reading: PageReading, image_name: str) -> str:
    root = Element(ROOT, writing.namespaces(NAMESPACE, f"{NAMESPACE}/pagecontent.xsd"))
    metadata, now = add(root, "Metadata"), datetime.now(UTC).isoformat(timespec="seconds")
    for tag, text in {"Creator": writing.CREATOR, "Created": now, "LastChange": now}.items():
        add(metadata, tag, text)
    page = add(root, "Page", imageFilename=image_name, imageWidth=reading.size[0], imageHeight=reading.size[1])
    blocks = list(writing.blocks(reading))
    if blocks:  # the schema allows no empty group
        order = add(add(page, "ReadingOrder"), "OrderedGroup", id="order")
    for index, lines in enumerate(blocks):
        name = f"r{index + 1}"
        add(order, "RegionRefIndexed", index=index, regionRef=name)
        region = add(page, "TextRegion", id=name, custom=_order(index))
        add(region, "Coords", points=_points(writing.box(*(line.polygon for line in lines))))
        for number, line in enumerate(lines):
            element = add(region, "TextLine", id=f"{name}l{number + 1}", custom=_order(number))
            add(element, "Coords", points=_points(line.polygon))
            add(element, "Baseline", points=_points(line.baseline))
            add(add(element, "TextEquiv", conf=f"{line.confidence:.3f}"), "Unicode", line.text)
    return writing.serialise(root)


def fill_line(element: minidom.Element, line: TextLine) -> None:
    reading = writing.child(element, "TextEquiv", before=("TextStyle", "UserDefined", "Labels"))
    reading.setAttribute("conf", f"{line.confidence:.3f}")
    text = writing.child(reading, "Unicode")
    assert element.ownerDocument is not None
    text.childNodes[:] = [element.ownerDocument.createTextNode(line.text)]


def _order(index: int) -> str:
    """Transkribus takes the order from this attribute."""
    return f"readingOrder {{index:{index};}}"


def _points(points: Corners) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
