"""Each line's polygon: the paths above and below it that cross the least ink. Lengths are in x-heights."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.layout.geometry import Points
from recognizer.layout.maps import darkness
from recognizer.layout.tracks import Doubles, Track, neighbours
from recognizer.runtime.jit import kernel
from synthgen.common.types import Floats, GreyImage

ROWS_PER_X_HEIGHT = 8
COLUMNS_PER_STEP = 2  # of a seam
NEAREST, FARTHEST = 0.9, 5.0  # from the middle of the line
USUAL_REACH = (2.8, 2.4)  # above and below, where no other line is near
SHARE_OF_GAP = (0.55, 0.45)  # between two lines' middles; dots and accents lie further out than commas
CLEARANCE = 0.5  # from the middle of the next line
PULL = 0.03  # cost of a step for each x-height that it strays from its place, against 1 for a pixel of ink
CLIMB = 0.01  # cost of a row
PAPER = 0.12  # darkness that costs nothing
MARGIN = 2.5  # at each end, for punctuation that the network passes over
MOUNT = 0.35  # of the paper's brightness; what is darker is as bad to include as ink, however wide it is
WALL, WALL_DARKNESS = 2.5, 0.15  # an edge or a fold is this dark, for this far above and below the middle
WALL_PROBES = 4  # on either side
SMOOTHING = 2.0  # of the middle, along the line
BASELINE = 0.5  # below the middle
TOLERANCE = 0.1  # of the polygon and the baseline
FORBIDDEN = 1e3
DEPTHS = np.arange(NEAREST, FARTHEST, 1 / ROWS_PER_X_HEIGHT)


@dataclass(frozen=True)
class _Strip:
    """A line's own coordinates, in which it is straight and its letters upright."""

    track: Track
    xs: Doubles
    ys: Doubles
    slant: float
    near: Sequence[Track]
    offsets: Doubles  # (near, steps): from its middle down to the others', or 0 where they do not reach

    def place(self, offsets: Doubles, step: int = 1) -> tuple[Doubles, Doubles]:
        pixels = offsets * self.track.size
        return self.xs[::step] - self.slant * pixels, self.ys[::step] + pixels


def outline(tracks: Sequence[Track], page: GreyImage, zoom: float) -> list[tuple[Points, Points]]:
    """Return each track's polygon and baseline. The page is at `zoom` times the tracks' scale."""
    ink = darkness(page, ROWS_PER_X_HEIGHT)
    slant = _slant(ink)
    strips = [_strip(track, near, slant) for track, near in zip(tracks, neighbours(tracks, 2 * FARTHEST), strict=True)]
    ink = np.clip(ink - np.float32(PAPER), 0, 1)
    xs, ys = zoom * np.hstack([[track.xs, track.ys] for track in tracks])
    ink[page < MOUNT * np.percentile(page[_nearest(ys, page.shape[0]), _nearest(xs, page.shape[1])], 75)] = 1
    return [_shape(strip, ink, zoom) for strip in strips]


def _shape(strip: _Strip, ink: Floats, zoom: float) -> tuple[Points, Points]:
    track, size = strip.track, strip.track.size
    above, below = (
        _simplified(*strip.place(_seam(strip, side, ink, zoom), COLUMNS_PER_STEP), size) for side in (-1, 1)
    )
    polygon = np.vstack([above, below[::-1]])
    polygon[:, 0] = polygon[:, 0].clip(_limit(strip, -1, ink, zoom), _limit(strip, 1, ink, zoom))
    xs = np.linspace(track.left, track.right, len(track.xs))
    return polygon, _simplified(xs, np.interp(xs, strip.xs, strip.ys) + BASELINE * size, size)


def _slant(ink: Floats) -> float:
    """Return the lean of the page's strokes in columns per row. Seams that lean alike can pass between them."""
    across, down = (cv2.Sobel(ink, -1, dx, 1 - dx).ravel() for dx in (1, 0))
    return float(np.clip(across @ down / (across @ across + 1e-6), -1, 1))


def _strip(track: Track, near: Sequence[Track], slant: float) -> _Strip:
    margin, step = MARGIN * track.size, track.size / ROWS_PER_X_HEIGHT
    count = COLUMNS_PER_STEP * round((track.length + 2 * margin) / step / COLUMNS_PER_STEP)
    xs = np.linspace(track.left - margin, track.right + margin, count)
    ys = cv2.GaussianBlur(track.at(xs)[None], (0, 1), SMOOTHING * ROWS_PER_X_HEIGHT, borderType=cv2.BORDER_REPLICATE)
    steps = xs[::COLUMNS_PER_STEP]
    offsets = np.empty((len(near), len(steps)))
    for row, other in zip(offsets, near, strict=True):
        _fill_offsets(row, steps, ys[0], other.points, MARGIN * other.size)
    return _Strip(track, xs, ys[0], slant, near, offsets / track.size)


@kernel
def _fill_offsets(offsets: Doubles, steps: Doubles, ys: Doubles, other: Doubles, margin: float) -> None:
    """At each step, the pixels down to another track's points, or 0 beyond its margin."""
    offsets[:] = np.interp(steps, other[0], other[1]) - ys[::COLUMNS_PER_STEP]
    offsets[(steps <= other[0, 0] - margin) | (steps >= other[0, -1] + margin)] = 0


def _seam(strip: _Strip, side: int, ink: Floats, zoom: float) -> Doubles:
    """Return the offset of the cheapest path at each step."""
    pixels = (zoom * side * strip.track.size * DEPTHS).astype(np.float32)
    xs, ys = ((zoom * values - 0.5).astype(np.float32)[:, None] for values in (strip.xs, strip.ys))
    dark = cv2.remap(ink, xs - np.float32(strip.slant) * pixels, ys + pixels, cv2.INTER_LINEAR)
    return side * DEPTHS[_cheapest(dark, side * strip.offsets, SHARE_OF_GAP[side > 0], USUAL_REACH[side > 0])]


def _limit(strip: _Strip, side: int, ink: Floats, zoom: float) -> float:
    """Return the column that a polygon's end must not pass: the sheet's edge, or half way to the next line along."""
    track = strip.track
    x, y = track.ends[side > 0]
    wall = _wall(ink, zoom * x, zoom * y, side, zoom * track.size) / zoom
    ends = (other.ends[side < 0] for other in strip.near)
    gaps = [side * (at - x) / 2 for at, row in ends if abs(row - y) < WALL * track.size and side * (at - x) > 0]
    return x + side * min([wall, *gaps])


@kernel
def _wall(ink: Floats, x: float, y: float, side: int, size: float) -> float:
    """Return the pixels from (x, y) to just before an edge or a fold, or else as far as a polygon may reach."""
    height, width = ink.shape
    farthest = int(np.ceil(FARTHEST * size)) - 1
    for step in range(int(BASELINE * size) + 1, farthest + 1):
        is_wall = True
        for probe in range(-WALL_PROBES, WALL_PROBES + 1):
            row, darkest = min(max(int(y + probe * WALL * size / WALL_PROBES), 0), height - 1), 0.0
            for near in range(step - 1, step + 2):
                darkest = max(darkest, ink[row, min(max(int(x + side * near), 0), width - 1)])
            is_wall &= darkest > WALL_DARKNESS
        if is_wall:
            return step - size / ROWS_PER_X_HEIGHT
    return farthest


def _nearest(places: np.ndarray, count: int) -> np.ndarray:
    return places.astype(int).clip(0, count - 1)


@kernel
def _cheapest(dark: Floats, distances: Doubles, share_of_gap: float, reach: float) -> NDArray[np.int64]:
    """Return a seam's depth at each step. `dark` is (columns, depths), and `distances` (other lines, steps)."""
    steps, depths = distances.shape[1], len(DEPTHS)
    totals, climbs = np.zeros(depths), np.zeros(depths)
    sources, path = np.zeros((steps, depths), np.int64), np.zeros(steps, np.int64)
    for step in range(steps):
        room = np.inf  # to the next line's middle
        for distance in distances[:, step]:
            room = distance if NEAREST < distance < room else room
        place, deepest, source = min(share_of_gap * room, reach), max(room - CLEARANCE, NEAREST), sources[step]
        for depth in range(depths):
            source[depth] = depth
            if depth and step and totals[depth - 1] + climbs[depth] < totals[depth]:
                totals[depth], source[depth] = totals[depth - 1] + climbs[depth], source[depth - 1]
        for depth in range(depths - 2, -1, -1):
            if step and totals[depth + 1] + climbs[depth + 1] < totals[depth]:
                totals[depth], source[depth] = totals[depth + 1] + climbs[depth + 1], source[depth + 1]
        for depth in range(depths):
            darkest = 0.0
            for column in range(COLUMNS_PER_STEP * step, COLUMNS_PER_STEP * (step + 1)):
                darkest = max(darkest, dark[column, depth])
            totals[depth] += darkest + PULL * abs(DEPTHS[depth] - place) + FORBIDDEN * (DEPTHS[depth] > deepest)
            climbs[depth] = darkest + CLIMB
    path[-1] = totals.argmin()
    for step in range(steps - 1, 0, -1):
        path[step - 1] = sources[step, path[step]]
    return path


def _simplified(xs: Doubles, ys: Doubles, size: float) -> Points:
    points = np.column_stack([xs, ys])
    return cv2.approxPolyDP(points.astype(np.float32), TOLERANCE * size, closed=False)[:, 0].astype(float)
