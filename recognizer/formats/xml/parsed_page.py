"""What one PAGE or ALTO file says about its page, in the same terms for both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from recognizer.formats.xml.outlines import Outline, Points, Size
from synthgen.common.errors import UserError

MAX_LINES = 5000  # on a page
CORRECTED = ("GT", "FINAL", "DONE")  # Transkribus's marks for pages that a person has checked


@dataclass(frozen=True, eq=False)
class Zone:
    """A region of a page. It may hold no line, as a stamp or a picture does."""

    kind: str  # as the file names it, such as "MarginTextZone"
    polygon: Points
    lines: int  # within it, at any depth

    def scaled(self, factor: Points | float) -> "Zone":
        return replace(self, polygon=self.polygon * factor)


@dataclass(frozen=True)
class ParsedPage:
    image_name: str
    size: Size | None  # in the unit of the coordinates
    lines: Sequence[Outline]  # in the order of the file; each has its place in the reading order
    zones: Sequence[Zone] = ()
    status: str | None = None  # Transkribus's


@dataclass(frozen=True)
class LineInTree:
    element: Element
    holders: Sequence[Element]  # from the innermost to the page
    block: int
    order: int


def lines_in_tree(page: Element, order: Sequence[str], index: Callable[[Element], float | None]) -> list[LineInTree]:
    """List each TextLine in the order of the file, with its place in the reading order.

    Regions whose ids are in `order` come first, each with the regions inside it, such as a table's cells. Otherwise
    siblings go by their `index`, where all of them have one.
    """
    lines = list(page.iter("TextLine"))
    if len(lines) > MAX_LINES:
        raise UserError(f"it is past the limit of {MAX_LINES:,} lines on a page; export one file a page")

    def walk(element: Element, holders: tuple[Element, ...]) -> Iterator[tuple[Element, tuple[Element, ...]]]:
        children = [child for child in element if next(child.iter("TextLine"), None) is not None]
        if None not in map(index, children):
            children.sort(key=lambda child: index(child) or 0)
        for child in children:
            if child.tag == "TextLine":
                yield child, (element, *holders)
            yield from walk(child, (element, *holders))

    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(order))}

    def rank(holders: Sequence[Element]) -> int:
        return min(ranks.get(holder.get("id") or holder.get("ID") or "", len(ranks)) for holder in holders)

    walked = sorted(walk(page, ()), key=lambda pair: rank(pair[1]))
    blocks = {holder: number for number, holder in enumerate(dict.fromkeys(holders[0] for _, holders in walked))}
    walked.sort(key=lambda pair: blocks[pair[1][0]])
    found = {line: LineInTree(line, holders, blocks[holders[0]], place) for place, (line, holders) in enumerate(walked)}
    return [found[line] for line in lines]


def count_lines(region: Element) -> int:
    return sum(1 for _ in region.iter("TextLine"))
