"""The line finder: bring the writing to the size that the network knows, trace its lines, order and outline them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from recognizer.layout.finder_files import SHIPPED, load_mapper
from recognizer.layout.geometry import FoundLines, Line, Points
from recognizer.layout.maps import (
    CELL,
    END,
    LEVEL,
    SIDEWAYS,
    SIZE,
    START,
    X_HEIGHT,
    activated,
    darkness_and_contrast,
    mapped,
)
from recognizer.layout.order import Block, in_blocks, in_notes
from recognizer.layout.scaled_page import ScaledPage
from recognizer.layout.seams import ROWS_PER_X_HEIGHT, outline
from recognizer.layout.slivers import without_slivers
from recognizer.layout.tracks import FAINTEST_RIDGE, SURE, Track, page_slope, trace
from synthgen.common.types import Floats, GreyImage

MOST_PIXELS = 8_000_000  # for the network; bounds the memory
MOST_LOOKS = 4  # after the first that shows writing
SIZE_TOLERANCE = 1.2  # the ratio to X_HEIGHT within which another look is not worth its time
MOST_TILT = 0.08  # radians; a page that leans more is turned level
LEAST_WRITING = 3.0  # square x-heights of sure line, to judge the size by
LEAST_NOTE = 4.0  # evidence for a line across the page's direction
NOTE_ENDING = 0.3  # the network marks no ends of such lines, so only narrow gaps in them are closed
FAINT = 0.35  # of the paper's brightness
CLEAR, CLOSER, MOST_CLOSER_LOOKS = 0.3, 2.0, 2  # a first look of less clarity is followed by one so many times as large
TALLEST_LINE = 20  # x-heights; a taller picture is a page even if it has one line
LARGEST_BLANK_LINE = 400  # pixels on the shorter side; a smaller picture with no line in it may hold one letter
SCRAP = 0.2  # of a line's length
ROW_DISTANCE, EDGE, SHORTEST_ROW = 2.2, 1.0, 3.0  # x-heights: between rows, from the picture's edge, and of length
ZOOM = ROWS_PER_X_HEIGHT / X_HEIGHT


@dataclass(frozen=True)
class _View:
    """What the network makes of the page at one scale."""

    scale: float
    ink: Floats
    contrast: float
    maps: Floats

    @cached_property
    def _bands(self) -> Floats:
        return self.maps[LEVEL] + self.maps[SIDEWAYS]

    @property
    def clarity(self) -> float:
        """The share of the bands that the network is sure of."""
        return float((self._bands > SURE).sum() / max((self._bands > FAINTEST_RIDGE).sum(), 1))

    @cached_property
    def angle(self) -> float:
        """The direction of most lines, in radians clockwise, up to a quarter turn each way."""
        smooth = cv2.GaussianBlur(self._bands, (0, 0), 1.5)
        across, down = (cv2.Scharr(smooth, -1, dx, 1 - dx).ravel() for dx in (1, 0))
        return float(np.arctan2(-2 * across @ down, down @ down - across @ across) / 2)

    @cached_property
    def size(self) -> float | None:
        """The usual x-height in pixels, if there is writing."""
        sizes = self.maps[SIZE][self._bands > SURE]
        # Weighed by length and not by area, or a heading would outvote the text.
        if (CELL**2 / sizes**2).sum() < LEAST_WRITING:
            return None
        return float(np.quantile(sizes, 0.5, weights=1 / sizes, method="inverted_cdf"))

    def sideways_tracks(self) -> list[Track]:
        """Return the lines that run up or down, in the page turned a quarter clockwise."""
        if np.count_nonzero(self.maps[SIDEWAYS] > SURE) * CELL**2 < LEAST_NOTE * X_HEIGHT**2:
            return []
        maps = np.rot90(self.maps, -1, axes=(1, 2)).copy()
        maps[LEVEL], maps[[START, END]] = maps[SIDEWAYS], NOTE_ENDING
        return [track for track in trace(maps) if track.evidence >= LEAST_NOTE]


class LineFinder:
    """Finds the lines of a page, with their regions and in reading order.

    Args:
        device: `cpu`, `cuda` or `cuda:N`.
        folder: A finder from `recognizer finetune-layout`, instead of the shipped one.

    Example:
        for line in LineFinder().find(load_grey("scan.jpg")):
            print(line.region, line.baseline)
    """

    def __init__(self, device: object = "cpu", folder: Path | str = SHIPPED) -> None:
        self.mapper = load_mapper(Path(folder), str(device))

    def find(self, image: GreyImage) -> list[Line]:
        """Return the lines of a grey image, in reading order and in its own pixels."""
        return self.survey(image).lines

    def survey(self, image: GreyImage, upside_down: bool = False, pages_only: bool = False) -> FoundLines:
        """Return the lines of a grey image, and whether it is a page, lies sideways or has unread ink.

        A sideways page is taken to have its top on the right, or the left if `upside_down`. With `pages_only`,
        a picture of one line gives no lines, which saves outlining it.
        """
        page = ScaledPage(image)
        page.turns = 2 * upside_down
        view = self._levelled(page)
        tracks = without_slivers(trace(view.maps), view.ink) if view else []
        if view is None or not tracks:
            is_page = min(image.shape) > LARGEST_BLANK_LINE
            return FoundLines([], sideways=False, is_page=is_page, has_unread_ink=page.has_ink())
        sideways = bool(page.turns % 2)
        is_page = _is_page(tracks, len(view.ink), sideways)
        if pages_only and not is_page:
            return FoundLines([], sideways, is_page)
        zoomed = page.at(ZOOM * view.scale)
        blocks, notes = in_blocks(tracks), in_notes(view.sideways_tracks())
        shapes = _outlined(blocks, zoomed, lambda points: page.original(points, view.scale))
        if notes:
            height = CELL * view.maps.shape[1]
            rows = round(ZOOM * height)
            turned = np.rot90(np.pad(zoomed, ((0, max(rows - len(zoomed), 0)), (0, 0)), "edge")[:rows], -1).copy()
            shapes |= _outlined(
                notes, turned, lambda xy: page.original(xy[:, ::-1] * (1, -1) + (0, height), view.scale)
            )
        ordered = sorted([*blocks, *notes], key=lambda block: block.region == "other")
        lines = [
            Line(*shapes[track], number, block.region, *(block.cells[index] if block.cells else ()))
            for number, block in enumerate(ordered)
            for index, track in enumerate(block.tracks)
        ]
        upright = tuple(number for number, block in enumerate(ordered) if block in notes)
        return FoundLines(lines, sideways, is_page, is_faint=view.contrast < FAINT, sideways_blocks=upright)

    def _levelled(self, page: ScaledPage) -> _View | None:
        """Look at the page until its writing is level and of the right size."""
        view = self._first_look(page)
        for _ in range(MOST_LOOKS):
            if view is None or view.size is None:
                return None
            scale, angle = min(view.scale * X_HEIGHT / view.size, page.scale_for(MOST_PIXELS)), view.angle
            if abs(angle) > MOST_TILT:
                quarters, rest = divmod(page.tilt + angle + np.pi / 4, np.pi / 2)
                page.turns ^= int(quarters) % 2
                page.tilt = tilt if abs(tilt := rest - np.pi / 4) > MOST_TILT else 0.0
            elif 1 / SIZE_TOLERANCE < scale / view.scale < SIZE_TOLERANCE:
                break
            view = self._look(page, scale)
        return view

    def _first_look(self, page: ScaledPage) -> _View | None:
        """Seen from too far, the columns of a dense table blur into what looks like sideways lines."""
        views = (self._look(page, scale) for scale in page.first_scales)
        view = next((view for view in views if view.size), None)
        if (view is None or view.clarity < CLEAR / 2) and not page.is_flat:  # the network is weakest on a diagonal
            page.tilt = np.pi / 4
            if (diagonal := self._look(page, page.first_scales[0])).size and diagonal.clarity > CLEAR:
                return diagonal
            page.tilt = 0.0
        for _ in range(MOST_CLOSER_LOOKS):
            if view is None or CLOSER * view.scale > page.scale_for(MOST_PIXELS):
                break
            if view.clarity > CLEAR and abs(view.angle) < np.pi / 4:
                break
            closer = self._look(page, CLOSER * view.scale)
            if not closer.size or (closer.clarity < view.clarity and closer.size > X_HEIGHT):
                break
            view = closer
        return view

    def _look(self, page: ScaledPage, scale: float) -> _View:
        ink, contrast = darkness_and_contrast(page.at(scale))
        return _View(scale, ink, contrast, activated(mapped(self.mapper, ink)))


def _outlined(
    blocks: Sequence[Block], zoomed: GreyImage, in_scan: Callable[[Points], Points]
) -> dict[Track, tuple[Points, Points]]:
    tracks = [track for block in blocks for track in block.tracks]
    shapes = zip(tracks, outline(tracks, zoomed, ZOOM), strict=True)
    return {track: (in_scan(polygon), in_scan(baseline)) for track, (polygon, baseline) in shapes}


def _is_page(tracks: Sequence[Track], height: float, sideways: bool) -> bool:
    """What lies at the very edge of a cut line is a piece of its neighbour, and does not count."""
    main, slope = max(tracks, key=lambda track: track.length), page_slope(tracks)
    if sideways:
        return len(tracks) > 1 or main.length > 3 * SHORTEST_ROW * main.size
    rows = [
        track
        for track in tracks
        if abs(track.level(slope) - main.level(slope)) > ROW_DISTANCE * main.size
        and EDGE * main.size < track.ys.mean() < height - EDGE * main.size
        and track.length > SHORTEST_ROW * main.size
    ]
    return height > TALLEST_LINE * main.size or len(rows) > 1 or any(not _is_scrap(row, main) for row in rows)


def _is_scrap(row: Track, main: Track) -> bool:
    """A short line of its own, such as a paragraph's last or a signature, lies towards one end."""
    return row.length < SCRAP * main.length < min(row.left - main.left, main.right - row.right)
