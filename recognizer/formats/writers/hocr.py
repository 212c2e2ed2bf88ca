"""hOCR 1.2, as XHTML."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from recognizer.formats.writers import Leaf, markup
from recognizer.formats.writers.markup import add
from recognizer.transcripts.positions import Box, placed_words
from synthgen.common.bidi import reads_leftward

AREAS = {"main": "ocr_carea", "margin": "ocr_textfloat", "table": "ocr_table", "other": "ocr_textfloat"}
CAPABILITIES = "ocr_page ocr_carea ocr_textfloat ocr_table ocr_par ocr_line ocrx_word ocrp_wconf ocrp_dir"


def write(leaves: Sequence[Leaf]) -> str:
    (leaf,) = leaves
    page, root = leaf.page, Element("html", xmlns="http://www.w3.org/1999/xhtml")
    if page.language:
        root.set("lang", page.language)
    head = add(root, "head")
    add(head, "meta", charset="utf-8")
    add(head, "title", page.name)
    add(head, "meta", **{"name": "ocr-system", "content": markup.CREATOR})
    add(head, "meta", **{"name": "ocr-capabilities", "content": CAPABILITIES})
    image = leaf.image.replace("\\", "\\\\").replace('"', '\\"')
    properties = f'image "{image}"', f"ppageno {page.scan.number - 1}"
    sheet = _part(add(root, "body"), "div", "ocr_page", (0, 0, *page.size), *properties)
    for lines in markup.blocks(page):
        area = _part(sheet, "div", AREAS[lines[0].region], markup.extent(page, lines))
        for group in [cell for *_, cell in markup.cells(lines)] if markup.is_table(lines) else [lines]:
            paragraph = _part(area, "p", "ocr_par", markup.extent(page, group))
            for line in filter(lambda line: line.text, group):
                row = _part(paragraph, "span", "ocr_line", markup.extent(page, [line]))
                if reads_leftward(line.text):
                    row.set("dir", "rtl")
                for word in placed_words(page, line):
                    box = word.box or markup.extent(page, [line])
                    _part(row, "span", "ocrx_word", box, f"x_wconf {round(100 * word.confidence)}").text = word.text
    return markup.serialise(root, "<!DOCTYPE html>\n").replace("></meta>", "/>")


def _part(parent: Element, tag: str, kind: str, box: Box, *properties: str) -> Element:
    return add(parent, tag, **{"class": kind, "title": "; ".join(["bbox {} {} {} {}".format(*box), *properties])})
