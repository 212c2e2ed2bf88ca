"""PAGE XML, as Transkribus and eScriptorium export it (the 2013 and 2019 schemas)."""

from xml.etree.ElementTree import Element

from recognizer.formats import pages
from recognizer.formats.outlines import Outline
from recognizer.formats.source import Source
from recognizer.records import Dataset
from synthgen.errors import UserError
from synthgen.labels import clean_label

ROOT = "PcGts"


def detect(source: Source) -> bool:
    return pages.has_root(source, ROOT)


def read(source: Source) -> Dataset:
    return pages.read(source, ROOT, _parse)


def _parse(root: Element) -> pages.Layout:
    page = root.find("Page")
    if page is None:
        raise UserError("it has no Page element")
    lines = [
        Outline(
            id=line.get("id", ""),
            text=clean_label(_text(line) or " ".join(map(_text, line.findall("Word")))),
            polygon=pages.points(_attribute(line, "Coords", "points"), 3),
            baseline=pages.points(_attribute(line, "Baseline", "points"), 2),
        )
        for line in page.iter("TextLine")
    ]
    size = pages.size(page.get("imageWidth"), page.get("imageHeight"))
    status = _attribute(root, "Metadata/TranskribusMetadata", "status")
    return pages.Layout(page.get("imageFilename", ""), size, lines, status)


def _text(element: Element) -> str:
    """Of several readings, the one with the lowest index is the transcription."""
    readings = sorted(element.findall("TextEquiv"), key=lambda reading: reading.get("index", "").zfill(9))
    return readings[0].findtext("Unicode", "").strip() if readings else ""


def _attribute(element: Element, path: str, name: str) -> str | None:
    child = element.find(path)
    return None if child is None else child.get(name)
