"""Mending a page's layout by hand. A line whose outline changes has no reading until it is read again."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from recognizer.layout.geometry import Points, Region
from recognizer.results import Corners
from recognizer.transcripts.positions import BASELINE_HEIGHT, box_of, corners_of, direction, outline, text_box
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.bidi import reads_leftward
from synthgen.common.errors import UserError

SMALLEST_SIDE = 6  # pixels of a line
LEAST_SHARED_HEIGHT = 0.25  # of the lower of two parts of one line


def deleted(page: Page, line: PageLine) -> Page:
    return _replacing(page, [line], [])


def moved(page: Page, line: PageLine, by: int) -> Page:
    """Swap the line with the one before or after it. It joins that one's block if it passes into it."""
    lines, number = list(page.lines), page.lines.index(line)
    if not 0 <= number + by < len(lines):
        raise UserError(f"This line is already the {'first' if by < 0 else 'last'}.")
    other = lines[number + by]
    if line.row is not None and (line.block, line.region) == (other.block, other.region):  # they change cells
        line, other = _in_place_of(other, line), _in_place_of(line, other)
    elif line.region == other.region:
        line = replace(line, block=other.block)
    lines[number], lines[number + by] = other, line
    return replace(page.with_lines(lines), is_mended=True)


def in_region(page: Page, line: PageLine, region: Region) -> Page:
    block = next(
        (other.block for other in page.lines if other.region == region), max(ln.block for ln in page.lines) + 1
    )
    return _replacing(page, [line], [replace(line, region=region, block=block, row=None, column=None)])


def drawn(page: Page, corners: Points, line: PageLine | None = None) -> Page:
    """Give a line, or a new one, this outline. The corners run clockwise from the top left of the writing."""
    corners = corners.clip(0, np.subtract(page.size, 1))
    if np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).min() < SMALLEST_SIDE:
        raise UserError("That box is too small for a line. Drag from one corner of the line to the opposite one.")
    baseline = corners[:2] + BASELINE_HEIGHT * (corners[:1:-1] - corners[:2])
    if line is not None:
        return _replacing(page, [line], [_outlined(line, corners, baseline)])
    new, lines = _outlined(PageLine("", ""), corners, baseline), _all_outlined(page)
    if placed := [other for other in lines if other.polygon]:
        axes, middle = _axes(new.baseline), corners.mean(axis=0)
        nearest = min(
            placed, key=lambda other: -cv2.pointPolygonTest(np.array(other.polygon, np.float32), middle.tolist(), True)
        )
        along, down = axes @ (middle - np.mean(nearest.polygon, axis=0))
        is_beside = abs(down) < np.ptp(corners @ axes[1]) / 2
        is_after = (along > 0) != reads_leftward(nearest.text) if is_beside else down > 0
        lines.insert(lines.index(nearest) + int(is_after), _in_place_of(nearest, new))
    else:
        lines.append(new)
    return replace(page.with_lines(lines), is_mended=True, is_line=False)


def split(page: Page, line: PageLine, at: int) -> Page:
    """Split the line, text and outline, before this character of its text."""
    first, second = line.text[:at].strip(), line.text[at:].strip()
    if not first or not second:
        raise UserError("Put the cursor in the text where the line is to be split.")
    state = "read" if line.is_machines else "draft"
    parts = [replace(line, text=first, state=state), replace(line, id="", text=second, state=state)]  # type: ignore[arg-type]
    polygon, baseline = outline(page, line)
    before = text_box(page, line, len(first) - 1, len(first))
    after = text_box(page, line, len(line.text) - len(second), len(line.text) - len(second) + 1)
    if before and after:
        along = direction(baseline) * (-1 if reads_leftward(line.text) else 1)
        edge = np.mean([*corners_of(before), *corners_of(after)], axis=0) @ along
        for number, side in enumerate((1, -1)):
            shape = _clipped(np.array([*polygon, polygon[0]], float), side * along, side * edge)
            foot = _clipped(np.array(baseline, float), side * along, side * edge)
            if len(shape) < 3 or len(foot) < 2:
                raise UserError("The line cannot be split so near its end. Draw its parts instead.")
            parts[number] = _outlined(parts[number], shape, foot)
    return replace(_replacing(page, [line], parts), is_line=False)


def joined(page: Page, line: PageLine) -> Page:
    """Join the line with the next one, which must lie beside it."""
    if line == page.lines[-1]:
        raise UserError("This is the last line, so there is none to join it with.")
    pair = [line, page.lines[page.lines.index(line) + 1]]
    written = [part for part in pair if part.text] or pair
    states = {part.state for part in written}
    placed = [part for part in pair if part.polygon]
    # Two checked parts make a checked line, unless text is thereby put where nobody has seen it.
    state = states.pop() if len(states) == 1 and len(placed) == len(written) == 2 else "draft"
    whole = replace((placed or pair)[0], text=" ".join(part.text for part in written).strip(), state=state)
    if len(placed) == 2:
        along, down = _axes(max(pair, key=lambda part: np.ptp(box_of(part.polygon))).baseline)
        tops, feet = ([extreme(np.dot(part.polygon, down)) for part in pair] for extreme in (np.min, np.max))
        if min(feet) - max(tops) < LEAST_SHARED_HEIGHT * min(np.subtract(feet, tops)):
            raise UserError("Only parts of one written line can be joined, and the next line lies below this one.")
        hull = cv2.convexHull(np.array(pair[0].polygon + pair[1].polygon, np.int32))[:, 0]
        foot = np.array([*pair[0].baseline, *pair[1].baseline], float)
        whole = _outlined(whole, hull, foot[np.argsort(foot @ along)])
    return _replacing(page, pair, [whole])


def _all_outlined(page: Page) -> list[PageLine]:
    shapes = (outline(page, line) for line in page.lines)
    return [replace(line, polygon=shape[0], baseline=shape[1]) for line, shape in zip(page.lines, shapes, strict=True)]


def _replacing(page: Page, old: Sequence[PageLine], new: Sequence[PageLine]) -> Page:
    start = page.lines.index(old[0])
    return replace(page.with_lines([*page.lines[:start], *new, *page.lines[start + len(old) :]]), is_mended=True)


def _in_place_of(model: PageLine, line: PageLine) -> PageLine:
    return replace(line, block=model.block, region=model.region, row=model.row, column=model.column)


def _outlined(line: PageLine, polygon: Points, baseline: Points) -> PageLine:
    shapes = [tuple(map(tuple, np.round(points).astype(int).tolist())) for points in (polygon, baseline)]
    return replace(line, polygon=shapes[0], baseline=shapes[1], words=(), frames=b"")


def _axes(baseline: Corners) -> Points:
    """Return the unit vectors along the writing and down from it."""
    x, y = direction(baseline)
    return np.array([(x, y), (-y, x)])


def _clipped(path: Points, along: Points, edge: float) -> Points:
    """Return the part of a path that lies before `edge`, as measured `along`."""
    beyond, kept = path @ along - edge, []
    for number, point in enumerate(path):
        if number and (beyond[number] > 0) != (beyond[number - 1] > 0):
            kept.append(point + (path[number - 1] - point) * beyond[number] / (beyond[number] - beyond[number - 1]))
        if beyond[number] <= 0:
            kept.append(point)
    return np.array(kept)
