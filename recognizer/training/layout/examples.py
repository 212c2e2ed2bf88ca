"""Real and synthetic pages in the one form that training cuts its windows from. Lengths are in x-heights."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from recognizer.evaluation.page_truth import TrueLine, TruePage
from recognizer.layout.geometry import REGIONS, Points, along
from recognizer.layout.maps import CELL, LEVEL, SIDEWAYS, SIZE, X_HEIGHT, Mapper, darkness, mapped, scaled
from synthgen.common.types import Floats, GreyImage
from synthgen.pages.sheet import Sheet

STORED_X_HEIGHT = 8  # pixels; a little above the network's, so that most windows are shrunk
MOST_STORED_PIXELS = 12_000_000
POINTS = 12  # along each line
UNKNOWN = -1
X_HEIGHTS_PER_POLYGON = 3.2  # across a usual line, as a first guess
LIFTS = np.arange(-1, 2.05, 0.1)  # of a line's middle above its baseline, which annotators draw high or low
LIFT_SPREAD = 0.3  # of a line's lift around its page's
SAME_LEVEL = 1.3
OWN_REACH = 1.6  # from a line's middle: what the page says of this band is always trusted
SLIVER = 22.0  # unmarked writing at the picture's side that is narrower is the facing page's
SHOW_THROUGH = 0.55  # of the marked writing's darkness; fainter unmarked writing is the back of the sheet


@dataclass(frozen=True, eq=False)
class MappedPage:
    """A page whose usual x-height is `size` pixels. The arrays have an entry for each line."""

    image: GreyImage  # a scan, or else the ink of a synthetic page, where 0 is paper
    size: float
    middles: NDArray[np.float64]  # (lines, POINTS, 2)
    sizes: NDArray[np.float64]  # pixels
    regions: NDArray[np.int_]  # an index of REGIONS, or UNKNOWN
    tops: NDArray[np.int_]  # whether it is level with the top of its table's row: 1, 0 or UNKNOWN
    notes: GreyImage | None = (
        None  # of a scan, for every other pixel: its weight out of 255, and 1 + its region or else 0
    )
    edges: Sequence[float] = ()  # of a synthetic page: columns at which its paper may end


def synthetic_example(sheet: Sheet) -> MappedPage:
    """A scan seldom ends with its sheet, so most pages get more paper around them, except where writing is cut off."""
    rng, ink, size = sheet.rng, sheet.ink, sheet.x_height
    top, bottom, left, right = (size * rng.uniform(2, 14, 4) * (rng.random(4) < 0.4)).astype(int).tolist()
    left, right = left * (not ink[:, 0].any()), right * (not ink[:, -1].any())
    edges = [x + left for x in (*sheet.folds, *[0] * bool(left), *[ink.shape[1]] * bool(right))]
    drawn, lines = sheet.lines, []
    for line in drawn:
        baseline = np.add(line["baseline"], (left, top), dtype=float)
        lines.append(TrueLine("", baseline, baseline, line["block"], line["region"], line.get("row")))
    sizes = np.array([line["x_height"] for line in drawn])
    middles = _lifted(np.array([along(line.baseline, POINTS) for line in lines]), sizes / 2)
    image = np.pad(ink, ((top, bottom), (left, right)))
    return MappedPage(image, size, middles, sizes, _regions(lines), _tops(lines, middles, size), edges=edges)


def scanned_example(page: TruePage, mapper: Mapper, unmarked_weight: float) -> MappedPage:
    """Ground truth gives no x-height, so the network that training starts from estimates it."""
    image = page.pixels()
    baselines = np.array([along(line.baseline, POINTS) for line in page.lines])
    lengths = np.linalg.norm(baselines[:, -1] - baselines[:, 0], axis=1) + 1
    areas = np.array([cv2.contourArea(line.polygon.astype(np.float32)) for line in page.lines])
    most = (MOST_STORED_PIXELS / image.size) ** 0.5
    size = max(_median(areas / lengths, lengths) / X_HEIGHTS_PER_POLYGON, 1)
    for _ in range(3):
        scale = min(X_HEIGHT / size, most)
        maps = mapped(mapper, darkness(scaled(image, scale)))
        at_middles = _sampled(maps[SIZE], _lifted(baselines, size / 2) * scale / CELL)
        sizes = X_HEIGHT * np.exp(np.median(at_middles, axis=1)) / scale
        size = _median(sizes, lengths)
        if abs(np.log(size * scale / X_HEIGHT)) < 0.25:
            break
    scale = min(STORED_X_HEIGHT / size, most)
    image, size, sizes = scaled(image, scale), size * scale, scale * sizes.clip(0.6 * size, 2 * size)
    ink = darkness(image, size)
    middles = _snapped(baselines * scale, sizes, lengths * scale, ink)
    writing = cv2.resize(maps[[LEVEL, SIDEWAYS]].max(axis=0), image.shape[::-1]) > 0
    is_marked = _bands(middles, OWN_REACH * size, image.shape)
    is_unmarked = _unmarked(writing & ~is_marked, ink, middles, size)
    weights = np.where(is_unmarked, round(255 * unmarked_weight), 255).astype(np.uint8)
    zones = is_unmarked * np.uint8(1 + REGIONS.index("other"))  # mostly stamps, letterheads and archivists' marks
    for zone in page.zones:
        if not zone.has_lines and zone.region and zone.region != "main":
            cv2.fillPoly(zones, [(zone.polygon * scale).astype(np.int32)], 1 + REGIONS.index(zone.region))
    weights[zones == 1 + REGIONS.index("margin")] = 0  # a note that nobody transcribed is still a note
    weights[is_marked], zones[is_marked | ~writing] = 255, 0
    tops = _tops(page.lines, middles, size)
    return MappedPage(
        image, size, middles, sizes, _regions(page.lines), tops, np.dstack([weights[::2, ::2], zones[::2, ::2]])
    )


def normals(paths: np.ndarray) -> np.ndarray:
    """Return (lines, 1, 2): the unit vector from the top of each line's letters to their foot."""
    x, y = (paths[:, -1] - paths[:, 0]).T
    return (np.column_stack([-y, x]) / np.maximum(np.hypot(x, y), 1e-6)[:, None])[:, None]


def _lifted(paths: np.ndarray, pixels: np.ndarray | float) -> np.ndarray:
    return paths - normals(paths) * np.reshape(pixels, (-1, 1, 1))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _sampled(values: Floats, points: np.ndarray) -> Floats:
    """Return the values at points (rows, columns, 2)."""
    return cv2.remap(values, (points - 0.5).astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _snapped(baselines: np.ndarray, sizes: np.ndarray, lengths: np.ndarray, ink: Floats) -> np.ndarray:
    """Return the lines' middles: where near its baseline each has most strokes. A ruled line has no strokes."""
    dense = np.array([along(baseline, 20 * POINTS) for baseline in baselines])
    step = normals(baselines)[..., ::-1] * (0.7, -0.7)
    rows = (_lifted(dense, lift * sizes) for lift in LIFTS)
    strokes = np.array([np.abs(_sampled(ink, row + step) - _sampled(ink, row - step)).mean(axis=1) for row in rows])
    profiles = cv2.blur(strokes.T, (9, 1), borderType=cv2.BORDER_CONSTANT)
    usual = LIFTS[(lengths @ profiles).argmax()]
    lifts = LIFTS[(profiles * np.exp(-0.05 * ((LIFTS - usual) / LIFT_SPREAD) ** 2)).argmax(axis=1)]
    return _lifted(baselines, lifts * sizes)


def _bands(middles: np.ndarray, reach: float, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return cv2.polylines(np.zeros(shape, np.uint8), middles.astype(np.int32), False, 1, round(2 * reach) + 1) > 0


def _unmarked(writing: np.ndarray, ink: Floats, middles: np.ndarray, size: float) -> NDArray[np.bool_]:
    """Of what looks like writing and has no line, return the area of all but show-through and the facing page."""
    reach = int(2 * size) | 1
    darkest = cv2.dilate(ink, np.ones((reach // 2 + 1, reach // 2 + 1), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(writing.view(np.uint8), np.ones((reach, 2 * reach), np.uint8))
    )
    members = labels[writing]
    strength = np.bincount(members, darkest[writing], count) / np.maximum(np.bincount(members, None, count), 1)
    lefts, widths = boxes[:, 0], boxes[:, 2]
    is_sliver = ((lefts == 0) | (lefts + widths == ink.shape[1])) & (widths < SLIVER * size)
    return ((strength > SHOW_THROUGH * np.median(_sampled(darkest, middles))) & ~is_sliver)[labels]


def _regions(lines: Sequence[TrueLine]) -> NDArray[np.int_]:
    return np.array([REGIONS.index(line.region) if line.region else UNKNOWN for line in lines])


def _tops(lines: Sequence[TrueLine], middles: np.ndarray, size: float) -> NDArray[np.int_]:
    x, y = (middles[:, -1] - middles[:, 0]).sum(axis=0)
    levels: Points = middles.mean(axis=1) @ [-y, x] / max(np.hypot(x, y), 1) / size
    rows: dict[tuple[int, int], float] = {}
    for line, level in zip(lines, levels, strict=True):
        if line.row is not None:
            rows[line.block, line.row] = min(level, rows.get((line.block, line.row), level))
    anchors = [*rows.values(), *(level for line, level in zip(lines, levels, strict=True) if line.opens_row)]
    if not anchors:
        return np.full(len(lines), UNKNOWN)
    is_top = np.abs(levels[:, None] - anchors).min(axis=1) < SAME_LEVEL
    return np.where([line.region == "table" for line in lines], is_top, UNKNOWN)
