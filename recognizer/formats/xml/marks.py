"""The checksum that our XML puts on a model's text. It shows, wherever the file goes, if a person has changed that."""

import re
from xml.etree.ElementTree import Element
from zlib import crc32

from synthgen.labels import clean_label

_MARK = re.compile(r"recognizer(?: \{reading:|_reading_)([0-9a-f]{8})")
PAGE_MARK = re.compile(r"\s*recognizer \{[^}]*\}")


def page_mark(text: str, confidence: str) -> str:
    """Return the entry for the `custom` attribute of a PAGE line, whose `conf` is `confidence`."""
    return f"recognizer {{reading:{_checksum(text)};conf:{confidence};}}"


def with_status(custom: str, status: str) -> str:
    """Note the status that a page had before our model wrote on it, since that status does not vouch for the model."""
    return re.sub(r"(recognizer \{reading:[0-9a-f]{8};)", lambda mark: f"{mark[1]}status:{status};", custom)


def alto_mark(text: str, line_id: str) -> str:
    """Return the ID for the first String of an ALTO line."""
    return f"recognizer_reading_{_checksum(text)}_{line_id}"


def is_own_reading(line: Element, text: str) -> bool | None:
    """Tell whether a TextLine's text is still as our model wrote it. None means that the line has no mark."""
    first = line.find("String")
    mark = _MARK.search(line.get("custom", "") if first is None else first.get("ID", ""))
    return mark[1] == _checksum(text) if mark else None


def _checksum(text: str) -> str:
    # Without spaces, which ALTO's readers and writers place in their own ways.
    return f"{crc32(clean_label(text).replace(' ', '').encode()):08x}"
