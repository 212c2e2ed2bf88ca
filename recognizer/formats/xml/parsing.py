"""XML from outside, parsed without entities and without regard to namespaces."""

import io
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from recognizer.formats.xml.outlines import Points, Size
from synthgen.common.errors import UserError

MAX_BYTES = 50_000_000  # a newspaper page with a box for every letter has a fifth of that
SMALLEST_SIZE, FARTHEST_POINT = 0.01, 1e7  # in any unit
MAX_DEPTH = 100  # of nested elements
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_FAULTS = (ParseError, ValueError, LookupError)  # the last two: entities and unknown encodings


def parse_xml(file: Path | bytes, name: str) -> Element:
    """Return the root. Tags lose their namespace, which is all that most versions of a format differ in."""
    try:
        if (len(file) if isinstance(file, bytes) else file.stat().st_size) > MAX_BYTES:
            raise UserError(f"{name} is past the limit of {MAX_BYTES // 10**6} MB for XML. Export one file a page.")
        root: Element = ElementTree.fromstring(file if isinstance(file, bytes) else file.read_bytes())
    except DefusedXmlException as error:
        raise UserError(f"{name} defines entities, which are never expanded. Export it without them.") from error
    except OSError as error:
        raise UserError(f"{name} cannot be opened: {error.strerror}. Check the path and its permissions.") from error
    except _FAULTS as error:
        raise UserError(f"{name} is not valid XML ({error}). Export it again.") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        if not (level := [child for element in level for child in element]):
            return root
    raise UserError(f"{name} is past the limit of {MAX_DEPTH} nested elements. Export it again.")


def root_tag(file: Path) -> str | None:
    """The name of the outermost element, or None if the file does not start as XML."""
    try:
        with file.open("rb") as stream:
            start = io.BytesIO(stream.read(16_384))
        _, root = next(ElementTree.iterparse(start, events=["start"]))
    except (OSError, *_FAULTS):
        return None
    return str(root.tag).rpartition("}")[2]


def number(text: str | None) -> float | None:
    match = _NUMBER.fullmatch((text or "").strip())
    return float(match[0]) if match and abs(float(match[0])) <= FARTHEST_POINT else None


def points(text: str | None, least: int) -> Points | None:
    """Parse `x,y x,y` or `x y x y`. Fewer than `least` different points count as none."""
    numbers = np.array(_NUMBER.findall(text or ""), dtype=float)
    if len(numbers) % 2 or (np.abs(numbers) > FARTHEST_POINT).any():
        return None
    pairs = numbers.reshape(-1, 2)
    return pairs if len(set(map(tuple, pairs.tolist()))) >= least else None


def size(width: str | None, height: str | None) -> Size | None:
    across, down = number(width), number(height)
    return (across, down) if across and down and min(across, down) >= SMALLEST_SIZE else None


def custom_entries(element: Element, name: str) -> list[dict[str, str]]:
    """Parse the entries of one name in PAGE's `custom`, as in `readingOrder {index:0;} structure {type:heading;}`."""
    bodies = re.findall(rf"\b{name}\s*\{{([^{{}}]*)\}}", element.get("custom", ""))
    pairs = ([pair.partition(":") for pair in body.split(";")] for body in bodies)
    return [{key.strip(): value.strip() for key, _, value in entry} for entry in pairs]
