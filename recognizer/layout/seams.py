"""Each line's polygon: the paths above and below it that cross the least ink. Lengths are in x-heights."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from recognizer.layout.geometry import Points
from recognizer.layout.maps import darkness
from recognizer.layout.tracks import Doubles, Track, neighbours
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
SMOOTHING = 2.0  # of the middle, along the line
BASELINE = 0.5  # below the middle
TOLERANCE = 0.1  # of the polygon and the baseline
FORBIDDEN = 1e3
LINES_AT_ONCE = 128  # bounds the memory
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
    shapes, strips = {}, sorted(strips, key=lambda strip: len(strip.xs))
    for first in range(0, len(strips), LINES_AT_ONCE):
        chunk = strips[first : first + LINES_AT_ONCE]
        seams = iter(_cheapest([_costs(strip, side, ink, zoom) for strip in chunk for side in (-1, 1)]))
        for strip in chunk:
            track, size = strip.track, strip.track.size
            above, below = (strip.place(side * DEPTHS[next(seams)], COLUMNS_PER_STEP) for side in (-1, 1))
            polygon = np.vstack([_simplified(*above, size), _simplified(*below, size)[::-1]])
            polygon[:, 0] = polygon[:, 0].clip(_limit(strip, -1, ink, zoom), _limit(strip, 1, ink, zoom))
            xs = np.linspace(track.left, track.right, len(track.xs))
            shapes[track] = polygon, _simplified(xs, np.interp(xs, strip.xs, strip.ys) + BASELINE * size, size)
    return [shapes[track] for track in tracks]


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
    reaches = [
        ((other.left - MARGIN * other.size < steps) & (steps < other.right + MARGIN * other.size)) for other in near
    ]
    offsets = np.reshape([other.at(steps) for other in near], (-1, len(steps))) - ys[0, ::COLUMNS_PER_STEP]
    return _Strip(track, xs, ys[0], slant, near, offsets * np.reshape(reaches, offsets.shape) / track.size)


def _costs(strip: _Strip, side: int, ink: Floats, zoom: float) -> Floats:
    """Return (steps, 2, depths): the cost of going along at each depth, and of climbing through it."""
    xs, ys = ((zoom * values - 0.5).astype(np.float32) for values in strip.place(side * DEPTHS[:, None]))
    dark = cv2.remap(ink, xs, ys, cv2.INTER_LINEAR).T
    dark = np.maximum.reduce([dark[first::COLUMNS_PER_STEP] for first in range(COLUMNS_PER_STEP)])
    distances = side * strip.offsets
    room = distances.min(axis=0, initial=np.inf, where=distances > NEAREST)[:, None]  # to the next line's middle
    place = np.minimum(SHARE_OF_GAP[side > 0] * room, USUAL_REACH[side > 0])
    is_barred = np.maximum(room - CLEARANCE, NEAREST) < DEPTHS
    along = dark + PULL * np.abs(DEPTHS - place) + FORBIDDEN * is_barred
    return np.stack([along, dark + CLIMB], axis=1, dtype=np.float32)


def _limit(strip: _Strip, side: int, ink: Floats, zoom: float) -> float:
    """Return the column that a polygon's end must not pass: the sheet's edge, or half way to the next line along."""
    track = strip.track
    x, y = track.xs[-(side > 0)], track.ys[-(side > 0)]
    steps = np.arange(0, FARTHEST * track.size, 1 / zoom)
    rows = _nearest(zoom * (y + np.linspace(-WALL, WALL, 9) * track.size), ink.shape[0])
    dark = cv2.dilate(ink[rows[:, None], _nearest(zoom * (x + side * steps), ink.shape[1])], np.ones((1, 3), np.uint8))
    walls = steps[(dark.min(axis=0) > WALL_DARKNESS) & (steps > BASELINE * track.size)]
    ends = [(other.xs[-(side < 0)], other.ys[-(side < 0)]) for other in strip.near]
    gaps = [side * (at - x) / 2 for at, row in ends if abs(row - y) < WALL * track.size and side * (at - x) > 0]
    return float(x + side * min([steps[-1], *(walls[:1] - 1), *gaps]))


def _nearest(places: np.ndarray, count: int) -> np.ndarray:
    return places.astype(int).clip(0, count - 1)


def _cheapest(costs: Sequence[Floats]) -> list[np.ndarray]:
    """Return the depth at each step of every seam. All go forward together, as NumPy is slow on small arrays."""
    steps = max(map(len, costs))
    along, climbs = np.zeros((2, steps, len(costs), len(DEPTHS)), np.float32)
    for index, cost in enumerate(costs):
        along[: len(cost), index], climbs[: len(cost), index] = cost[:, 0], cost[:, 1].cumsum(axis=1)
    totals = along  # filled in place: the least cost of reaching each depth at each step
    for step in range(1, steps):
        before, climb = totals[step - 1], climbs[step - 1]
        outward = np.minimum.accumulate(before - climb, axis=1) + climb
        inward = np.minimum.accumulate((before + climb)[:, ::-1], axis=1)[:, ::-1] - climb
        totals[step] += np.minimum(outward, inward)
    lengths, every = np.array([len(cost) for cost in costs]), np.arange(len(costs))
    depths = np.zeros((steps + 1, len(costs)), int)
    for step in reversed(range(steps)):
        climb = np.abs(climbs[step] - climbs[step, every, depths[step + 1], None]) * (step + 1 < lengths)[:, None]
        depths[step] = (totals[step] + climb).argmin(axis=1)
    return [depths[:length, index] for index, length in enumerate(lengths)]


def _simplified(xs: Doubles, ys: Doubles, size: float) -> Points:
    points = np.column_stack([xs, ys])
    return cv2.approxPolyDP(points.astype(np.float32), TOLERANCE * size, closed=False)[:, 0].astype(float)
