"""The text of a TextLine in PAGE or ALTO, who wrote it, and which of its words are struck through."""

import re
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

from recognizer.formats.xml.parsing import custom_entries, number
from synthgen.labels import clean_label

SOFT_HYPHEN, HYPHENS = "\xad", ("-", "‐", "¬", "=", "⸗")
TOUCHING = 0.1  # the widest gap between the parts of one word, as a share of their height
_OPENING, _CLOSING = "([{“‘„«¿¡", ".,;:!?)]}”’»…"
_STRUCK = "\0"  # stands for each struck character, and can be in no XML file


@dataclass(frozen=True)
class LineText:
    text: str
    unstruck: str
    confidence: float | None = None  # the lowest, if a machine has given any
    is_alternative: bool = False  # PAGE gives a person's text the index 0, and machines the later ones


def line_text(line: Element) -> str:
    """The text of a TextLine, in PAGE or in ALTO."""
    has_strings = line.find("String") is not None
    return (alto_text(line, line.find("SP") is not None) if has_strings else page_text(line)).text


def page_text(line: Element) -> LineText:
    own = _reading(line)
    words = [reading for word in line.findall("Word") if (reading := _reading(word))]
    if not words or (own and own.text.split() != [word.text for word in words]):
        return _cleaned(own or LineText("", ""))
    confidences = [word.confidence for word in words if word.confidence is not None]
    text, unstruck = " ".join(word.text for word in words), " ".join(word.unstruck for word in words)
    if own:
        unstruck = own.unstruck if _STRUCK in own.unstruck else unstruck
        return _cleaned(LineText(text, unstruck, own.confidence, own.is_alternative))
    return _cleaned(LineText(text, unstruck, min(confidences, default=None), any(w.is_alternative for w in words)))


def _reading(element: Element) -> LineText | None:
    """Of several readings, a person's comes first, and then the one with the lowest index."""
    readings = [reading for reading in element.findall("TextEquiv") if reading.findtext("Unicode", "").strip()]
    if not readings:
        return None
    best = min(readings, key=lambda reading: (max(number(reading.get("index")) or 0, 0), "conf" in reading.attrib))
    text = unstruck = best.findtext("Unicode", "")
    for style in custom_entries(element, "textStyle"):  # Transkribus counts characters from the start of the text
        offset, length = number(style.get("offset")), number(style.get("length"))
        if style.get("strikethrough") == "true" and offset is not None and length is not None and offset >= 0:
            start, end = int(offset), int(offset + max(length, 0))
            unstruck = unstruck[:start] + _STRUCK * len(text[start:end]) + unstruck[end:]
    if any(style.get("strikethrough") in ("true", "1") for style in element.findall("TextStyle")):
        unstruck = _STRUCK
    return LineText(text.strip(), unstruck, number(best.get("conf")), (number(best.get("index")) or 0) > 0)


def alto_text(line: Element, has_spaces: bool) -> LineText:
    """`has_spaces` tells whether the file writes an SP between words, which ALTO does not demand."""
    text = unstruck = ""
    parts = [part for part in line if part.tag in ("String", "SP", "HYP")]
    for before, part in pairwise([Element("SP"), *parts]):
        content = part.get("CONTENT", "")
        if part.tag == "HYP":
            text, unstruck = text.rstrip(), unstruck.rstrip()
            content = "" if text.endswith((*HYPHENS, SOFT_HYPHEN)) else content or "-"
        space = " " if part.tag == "SP" or (before.tag != "SP" and _are_apart(before, part, has_spaces)) else ""
        text += space + content
        unstruck += space + (_STRUCK if "strikethrough" in part.get("STYLE", "") else content)
    confidences = [confidence for part in parts if (confidence := number(part.get("WC"))) is not None]
    return _cleaned(LineText(text, unstruck, min(confidences, default=None)))


def _are_apart(left: Element, right: Element, has_spaces: bool) -> bool:
    if right.tag == "HYP":
        return False
    start, width, height = (number(left.get(name)) for name in ("HPOS", "WIDTH", "HEIGHT"))
    if (next_start := number(right.get("HPOS"))) is None or start is None or width is None or height is None:
        return not has_spaces
    # The boxes of slanted words overlap, so without SP only punctuation can be told to belong to its neighbour.
    is_mark = not left.get("CONTENT", "").strip(_OPENING) or not right.get("CONTENT", "").strip(_CLOSING)
    return next_start - start - width > TOUCHING * height or not (has_spaces or is_mark)


def _cleaned(line: LineText) -> LineText:
    # At the end of a line a soft hyphen is a written one. A struck word takes the space before it along.
    unstruck = re.sub(f" {_STRUCK}+(?=[{re.escape(_CLOSING)}])", "", line.unstruck).replace(_STRUCK, "")
    text, unstruck = (clean_label(re.sub(rf"-?{SOFT_HYPHEN}\s*$", "-", each)) for each in (line.text, unstruck))
    return LineText(text, unstruck, line.confidence, line.is_alternative)
