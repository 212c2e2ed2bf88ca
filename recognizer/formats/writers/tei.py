"""TEI P5: the text with its page and line beginnings, each pointing to its zone in the facsimile."""

from collections.abc import Sequence
from itertools import groupby
from urllib.parse import quote
from xml.etree.ElementTree import Element

from recognizer.formats.writers import Leaf, markup
from recognizer.formats.writers.markup import add
from recognizer.transcripts.stored_page import PageLine

RESPONSIBLE = {"model": "Read by a handwriting model, and not checked", "person": "Typed or checked by a person"}
BLOCKS = {"margin": ("note", {"place": "margin"}), "other": ("fw", {})}


def write(leaves: Sequence[Leaf]) -> str:
    root, title = Element("TEI", xmlns="http://www.tei-c.org/ns/1.0"), leaves[0].page.scan.place
    description = add(add(root, "teiHeader"), "fileDesc")
    titles = add(description, "titleStmt")
    add(titles, "title", title)
    for name, role in RESPONSIBLE.items():
        statement = add(titles, "respStmt", **{"xml:id": name})
        add(statement, "resp", role)
        add(statement, "name", markup.CREATOR if name == "model" else "Not recorded")
    add(add(description, "publicationStmt"), "p", "Unpublished transcription.")
    add(add(description, "sourceDesc"), "p", f"The scan {title}.")
    facsimile, body = add(root, "facsimile"), add(add(root, "text"), "body")
    for index, leaf in enumerate(leaves, 1):
        page, name = leaf.page, f"page_{index}"
        surface = add(facsimile, "surface", ulx=0, uly=0, lrx=page.size[0], lry=page.size[1], **{"xml:id": name})
        add(surface, "graphic", url=quote(leaf.image, errors="replace"))
        division = add(body, "div", type="page", n=page.scan.number, **{"xml:lang": page.language})
        add(division, "pb", n=page.scan.number, facs=f"#{name}")
        for block in markup.blocks(page):
            if not (lines := [line for line in block if line.text]):
                continue
            if markup.is_table(lines):
                _add_table(division, surface, lines)
            else:
                tag, attributes = BLOCKS.get(lines[0].region, ("ab", {}))
                _add_lines(add(division, tag, **attributes), surface, lines)
    return markup.serialise(root)


def _add_table(parent: Element, surface: Element, lines: Sequence[PageLine]) -> None:
    table = add(parent, "table")
    for _, cells in groupby(markup.cells(lines), lambda cell: cell[0]):
        row = add(table, "row")
        for _, column, cell in cells:
            while len(row) < column:
                add(row, "cell")
            _add_lines(add(row, "cell"), surface, cell)


def _add_lines(parent: Element, surface: Element, lines: Sequence[PageLine]) -> None:
    for line in lines:
        name = f"{surface.get('xml:id')}_line_{len(surface)}"
        if line.polygon:
            add(surface, "zone", points=" ".join(f"{x},{y}" for x, y in line.polygon), **{"xml:id": name})
        add(parent, "lb", facs=f"#{name}" if line.polygon else None)
        certainty = None if line.is_done else f"{line.confidence:.3f}"
        add(parent, "seg", line.text, resp="#person" if line.is_done else "#model", cert=certainty)
