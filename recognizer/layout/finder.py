"""The line finder: bring the writing to the size that the network knows, trace its lines, order and outline them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from recognizer.layout.finder_files import SHIPPED, load_mapper
from recognizer.layout.geometry import Line, Points, Survey
from recognizer.layout.maps import CELL, LEVEL, SIDE_MULTIPLE, SIDEWAYS, SIZE, X_HEIGHT, Mapper, darkness
from recognizer.layout.order import in_blocks
from recognizer.layout.seams import ROWS_PER_X_HEIGHT, outline
from recognizer.layout.tracks import SURE, Track, page_slope, trace
from synthgen.common.types import Floats, GreyImage

FIRST_LOOKS = (160_000, 900_000, 20_000)  # pixels in all: for a usual page, a dense or nearly empty one, and a word
MOST_PIXELS = 8_000_000  # for the network; bounds the memory
LONGEST_SIDE = 7000  # pixels, for the network; keeps the seams within what OpenCV can warp
MOST_ENLARGEMENT = 2.5
MOST_LOOKS = 4  # after the first that shows writing
SIZE_TOLERANCE = 1.25  # the ratio to X_HEIGHT within which another look is not worth its time
MOST_SLOPE = 0.08  # of the lines; a page that leans more is turned level
FLATTEST_SPREAD = 1.5  # width over height; a flatter picture has fewer lines, so the first look at it is smaller
LEAST_WRITING = 3.0  # square x-heights of sure line, to judge the size by
POLARITY_WINDOW, POLARITY_CLIP = 15, 40  # pixels, grey levels
TALLEST_LINE = 20  # x-heights; a taller picture is a page even if it has one line
LARGEST_BLANK_LINE = 400  # pixels on the shorter side; a smaller picture with no line in it may hold one letter
SCRAP = 0.2  # of a line's length
ROW_DISTANCE, EDGE, SHORTEST_ROW = 2.2, 1.0, 3.0  # x-heights: between rows, from the picture's edge, and of length


@dataclass(frozen=True)
class _View:
    """What the network makes of the page at one scale."""

    scale: float
    maps: Floats  # (3, rows, columns): two probabilities, and the x-height in pixels

    @property
    def sideways(self) -> bool:
        level, sideways = (np.count_nonzero(self.maps[kind] > SURE) for kind in (LEVEL, SIDEWAYS))
        return bool(sideways > level)

    @property
    def slope(self) -> float:
        smooth = cv2.GaussianBlur(self.maps[LEVEL], (0, 0), 1.5)
        across, down = (cv2.Sobel(smooth, -1, dx, 1 - dx).ravel() for dx in (1, 0))
        return float(-(across @ down) / (down @ down + 1e-6))

    @property
    def size(self) -> float | None:
        """The usual x-height in pixels, if there is writing."""
        sizes = self.maps[SIZE][self.maps[:SIZE].max(axis=0) > SURE]
        # Weighed by length and not by area, or a heading would outvote the text.
        if (CELL**2 / sizes**2).sum() < LEAST_WRITING:
            return None
        return float(np.quantile(sizes, 0.5, weights=1 / sizes, method="inverted_cdf"))


class _Page:
    """A scan as dark writing on light paper, at any scale and turn."""

    def __init__(self, image: GreyImage) -> None:
        self._halves = [image]
        self.turns = 0  # quarters, anticlockwise
        self.tilt = 0.0  # radians, anticlockwise, after those
        self._is_negative = False
        usual, *others = FIRST_LOOKS
        flatness = max(image.shape[1] / image.shape[0] / FLATTEST_SPREAD, 1)
        self.first_scales = list(dict.fromkeys(self.scale_for(pixels) for pixels in (usual / flatness, *others)))
        small = self.at(self.first_scales[0])
        # Strokes are the rare pixels far from their surroundings. Unlike a mean, the median ignores a border's edge.
        detail = np.clip(
            small - cv2.medianBlur(small, POLARITY_WINDOW).astype(np.float32), -POLARITY_CLIP, POLARITY_CLIP
        )
        self._is_negative = bool((detail * detail * detail).sum() > 0)

    def scale_for(self, pixels: float) -> float:
        image = self._halves[0]
        return min((pixels / image.size) ** 0.5, LONGEST_SIDE / max(image.shape), MOST_ENLARGEMENT)

    def at(self, scale: float) -> GreyImage:
        halvings = max(int(-np.log2(scale)), 0)  # many times quicker than shrinking by any other ratio
        while len(self._halves) <= halvings:
            self._halves.append(_scaled(self._halves[-1], 0.5))
        image = _scaled(self._halves[halvings], scale * 2**halvings)
        image = np.ascontiguousarray(np.rot90(255 - image if self._is_negative else image, self.turns))
        if not self.tilt:
            return image
        turn, corner, size = self._levelling(scale)
        transform, paper = np.column_stack([turn, -corner]), float(np.median(image[::4, ::4]))
        return cv2.warpAffine(image, transform, size, flags=cv2.INTER_CUBIC, borderValue=paper)

    def _levelling(self, scale: float) -> tuple[Points, Points, list[int]]:
        """Return the rotation by `tilt`, and the top left corner and the size of the page after it."""
        turn = np.array([[np.cos(self.tilt), np.sin(self.tilt)], [-np.sin(self.tilt), np.cos(self.tilt)]])
        height, width = np.rot90(self._halves[0], self.turns).shape
        corners = scale * np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn.T
        return turn, corners.min(axis=0), (np.ptp(corners, axis=0).astype(int) + 1).tolist()

    def original(self, points: Points, scale: float) -> Points:
        """Return where points of `self.at(scale)` lie in the scan."""
        height, width = self._halves[0].shape
        turn, corner, _ = self._levelling(scale)
        x, y = ((points + corner) @ turn).T / scale
        turned = [(x, y), (width - y, x), (width - x, height - y), (y, height - x)][self.turns]
        return np.column_stack(turned).clip(0, (width - 1, height - 1))


class LineFinder:
    def __init__(self, device: object = "cpu", folder: Path = SHIPPED, mapper: Mapper | None = None) -> None:
        self.mapper = mapper or load_mapper(Path(folder), str(device))

    def find(self, image: GreyImage) -> list[Line]:
        return self.survey(image).lines

    def survey(self, image: GreyImage, upside_down: bool = False) -> Survey:
        """Find the lines. A sideways page is taken to have its top on the right, or the left if `upside_down`."""
        page = _Page(image)
        page.turns = 2 * upside_down
        view = self._settle(page)
        tracks = trace(view.maps[LEVEL], view.maps[SIZE], CELL) if view else []
        if view is None or not tracks:
            return Survey([], sideways=False, is_page=min(image.shape) > LARGEST_BLANK_LINE)
        blocks = in_blocks(tracks)
        zoom = ROWS_PER_X_HEIGHT / X_HEIGHT
        zoomed = page.at(zoom * view.scale)
        shapes = outline([track for block in blocks for track in block], zoomed, zoom)
        numbers = [number for number, block in enumerate(blocks) for _ in block]
        lines = [
            Line(page.original(polygon, view.scale), page.original(baseline, view.scale), number)
            for (polygon, baseline), number in zip(shapes, numbers, strict=True)
        ]
        sideways = bool(page.turns % 2)
        return Survey(lines, sideways, _is_page(tracks, len(zoomed) / zoom, sideways))

    def _settle(self, page: _Page) -> _View | None:
        """Look at the page until its writing is level and of the right size."""
        views = (self._look(page, scale) for scale in page.first_scales)
        view = next((view for view in views if view.size), None)
        for _ in range(MOST_LOOKS):
            if view is None or (size := view.size) is None:
                return None
            scale = min(view.scale * X_HEIGHT / size, page.scale_for(MOST_PIXELS))
            if view.sideways:
                page.turns ^= 1
            elif abs(slope := view.slope) > MOST_SLOPE:
                page.tilt += np.arctan(slope)
            elif 1 / SIZE_TOLERANCE < scale / view.scale < SIZE_TOLERANCE:
                break
            view = self._look(page, scale)
        return view

    def _look(self, page: _Page, scale: float) -> _View:
        ink = darkness(page.at(scale))
        padded = np.pad(ink, [(0, -side % SIDE_MULTIPLE) for side in ink.shape], "edge")
        maps = self.mapper(padded)[: SIZE + 1]
        maps = np.concatenate([0.5 + 0.5 * np.tanh(maps[:SIZE] / 2), X_HEIGHT * np.exp(maps[SIZE:])])
        rows, columns = (-(-side // CELL) for side in ink.shape)
        return _View(scale, np.ascontiguousarray(maps[:, :rows, :columns]))


def _scaled(image: GreyImage, scale: float) -> GreyImage:
    if min(image.shape) * scale < 1:  # nothing would be left
        return image[:1, :1]
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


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
