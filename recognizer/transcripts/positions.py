"""Where a line's present words lie on the page, though a person may have changed every one of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from recognizer.decoding import Word
from recognizer.results import Corners
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.bidi import reads_leftward

Box = tuple[int, int, int, int]  # left, top, right, bottom
BASELINE_HEIGHT = 0.72  # share of a plain rectangle round a line that lies above its baseline


def box_of(*outlines: Sequence[Sequence[float]] | NDArray[np.float64]) -> Box:
    points = np.vstack(outlines).round().astype(int)
    return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())


def corners_of(box: Box) -> Corners:
    """Return the corners clockwise from the top left."""
    left, top, right, bottom = box
    return (left, top), (right, top), (right, bottom), (left, bottom)


def moved(points: Corners | NDArray[np.float64], affine: Sequence[float]) -> Corners:
    """Apply an affine transform, given as its two rows. XML allows no coordinate below 0."""
    matrix = np.reshape(affine, (2, 3))
    places = np.reshape(points, (-1, 2)) @ matrix[:, :2].T + matrix[:, 2]
    return tuple(map(tuple, places.round().clip(0).astype(int).tolist()))


def outline(page: Page, line: PageLine) -> tuple[Corners, Corners]:
    """Return a line's polygon and baseline. A scan of one line is outlined by its own edges."""
    if line.polygon or not page.is_placed(line):
        return line.polygon, line.baseline
    right, bottom = page.size[0] - 1, page.size[1] - 1
    foot = round(BASELINE_HEIGHT * bottom)
    return corners_of((0, 0, right, bottom)), ((0, foot), (right, foot))


def direction(baseline: Corners) -> NDArray[np.float64]:
    """Return the unit vector along a baseline, towards the writing's right."""
    along = np.subtract(baseline[-1], baseline[0], dtype=float)
    return along / np.hypot(*along) if along.any() else np.array([1.0, 0.0])


def carried(places: Sequence[float], source: str, target: str) -> NDArray[np.float64]:
    """Return the places in `target` that match these places in `source`. Places count characters."""
    edits = Levenshtein.opcodes(source.lower(), target.lower())
    knots = [(0, 0), *((edit.src_end, edit.dest_end) for edit in edits)]
    return np.interp(places, *np.transpose(knots))


def placed_words(page: Page, line: PageLine) -> list[Word]:
    """Return the words of the line's text. They have boxes unless the line has no place."""
    if line.text == line.reading and all(word.box for word in line.words):
        return [Word(word.text, 1.0, word.box) for word in line.words] if line.is_done else list(line.words)
    texts = line.text.split()
    confidences = {} if line.is_done else {word.text: word.confidence for word in line.words}
    ends = np.cumsum([len(text) + 1 for text in texts]) - 1
    boxes = (text_box(page, line, end - len(text), end) for text, end in zip(texts, ends.tolist(), strict=True))
    return [Word(text, confidences.get(text, line.sureness), box) for text, box in zip(texts, boxes, strict=True)]


def text_box(page: Page, line: PageLine, start: float, stop: float) -> Box | None:
    """Return the box of the characters of the line's text from `start` up to `stop`."""
    polygon, baseline = outline(page, line)
    if not polygon:
        return None
    known = [(word.text, word.box) for word in line.words if word.box] or [(line.text, box_of(polygon))]
    reading = " ".join(text for text, _ in known)
    if reading != line.text:
        # Just inside the ends, since a word may follow one that the model read and a person took out.
        start, stop = carried([start + 0.01, stop - 0.01], line.text, reading)
    stop = max(stop, start + 0.5)
    along = direction(baseline)
    axis = int(abs(along[1]) > abs(along[0]))
    parts, offset = [], 0
    for text, box in known:
        shares = np.clip(np.subtract([start, stop], offset) / max(len(text), 1), 0, 1)
        offset += len(text) + 1
        corners = np.reshape(box, (2, 2)).astype(float)
        is_forward = (along[axis] > 0) != reads_leftward(text)
        corners[:, axis] = np.interp(shares if is_forward else 1 - shares, (0, 1), corners[:, axis])
        distance = max(offset - len(text) - 1 - stop, start - offset + 1)
        parts.append((shares[1] - shares[0] > 0.05, distance, corners))
    # A word that the model passed over lies beside the nearest one that it read.
    covered = [corners for is_covered, _, corners in parts if is_covered] or [min(parts, key=lambda p: p[1])[2]]
    left, top, right, bottom = box_of(*covered)
    return left, top, max(right, left + 1), max(bottom, top + 1)
