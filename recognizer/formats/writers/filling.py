"""Writing a page back into the XML file that gave its lines, so that regions, ids, tags and comments all stay."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from xml.dom import minidom
from xml.etree.ElementTree import Element

from defusedxml.minidom import parseString

from recognizer.decoding import Word
from recognizer.formats.writers import Leaf, markup
from recognizer.formats.xml.given import given_outlines
from recognizer.formats.xml.marks import is_own_reading, with_status
from recognizer.formats.xml.parsed_page import CORRECTED
from recognizer.formats.xml.parsing import parse_xml
from recognizer.transcripts.positions import box_of, corners_of, moved, placed_words
from recognizer.transcripts.stored_page import Page, PageLine


def can_fill(page: Page, format: str) -> bool:
    if page.given is None or page.given.format != format or page.is_mended:
        return False
    names = {line.id for line in given_outlines(page.given.content, page.name).lines}
    return all(line.id in names for line in page.written_lines)


def filled(
    leaf: Leaf,
    fill: Callable[[Element, PageLine, Sequence[Word]], None],
    replaced: tuple[str, ...],
    before: tuple[str, ...] = (),
) -> str:
    """Return the file with new text in each line that differs from it.

    `fill` makes a line's new children. They take the place of those named in `replaced`, ahead of any in `before`.
    """
    page, given = leaf.page, leaf.page.given
    assert given is not None
    document, lines = parseString(given.content), {line.id: line for line in page.lines}
    elements = document.getElementsByTagNameNS("*", "TextLine")
    source, tree = given_outlines(given.content, page.name), parse_xml(given.content, page.name)
    for element, own, plain in zip(elements, source.lines, tree.iter("TextLine"), strict=True):
        if (line := lines.get(own.id)) is None:
            continue
        # Where our own text has been corrected in an editor, its words and confidences are still the model's.
        is_marked_rightly = not line.text or (
            line.is_done != own.is_machine and is_own_reading(plain, own.text) is not False
        )
        if line.text == own.text and is_marked_rightly:
            continue
        words = [
            replace(word, box=word.box and box_of(moved(corners_of(word.box), given.to_xml)))
            for word in placed_words(page, line)
        ]
        new = Element("TextLine", {"custom": element.getAttribute("custom")} if element.hasAttribute("custom") else {})
        fill(new, line, words)
        if "custom" in new.attrib:
            custom = new.attrib["custom"]
            element.setAttribute(
                "custom", with_status(custom, str(source.status)) if source.status in CORRECTED else custom
            )
        elif element.hasAttribute("custom"):
            element.removeAttribute("custom")
        for old in _children(element, replaced):
            element.removeChild(old)
        following = next(iter(_children(element, before)), None)
        for child in new:
            element.insertBefore(_in_namespace_of(element, child), following)
        _forget_joined_text(element.parentNode)
    _name_image(document, leaf.image)
    return markup.legal(document.toxml("UTF-8").decode())


def _children(parent: minidom.Element, names: tuple[str, ...]) -> list[minidom.Element]:
    return [node for node in parent.childNodes if isinstance(node, minidom.Element) and node.localName in names]


def _forget_joined_text(region: minidom.Element) -> None:
    """A PAGE region may repeat the text of its lines, which would now disagree with them."""
    for joined in _children(region, ("TextEquiv",)):
        region.removeChild(joined)


def _name_image(document: minidom.Document, name: str) -> None:
    for sheet in document.getElementsByTagNameNS("*", "Page"):
        if sheet.hasAttribute("imageFilename"):
            sheet.setAttribute("imageFilename", name)
    for entry in document.getElementsByTagNameNS("*", "fileName")[:1]:
        entry.childNodes[:] = [document.createTextNode(name)]


def _in_namespace_of(model: minidom.Element, source: Element) -> minidom.Element:
    document = model.ownerDocument
    assert document is not None
    copy = document.createElementNS(model.namespaceURI, f"{model.prefix}:{source.tag}" if model.prefix else source.tag)
    for name, value in source.attrib.items():
        copy.setAttribute(name, value)
    if source.text:
        copy.appendChild(document.createTextNode(source.text))
    for child in source:
        copy.appendChild(_in_namespace_of(model, child))
    return copy
