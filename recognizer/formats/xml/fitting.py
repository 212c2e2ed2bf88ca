"""Bringing the coordinates of an XML file to the pixels of its image, and cutting the lines out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from recognizer.formats.choices import current_choices
from recognizer.formats.xml import outlines
from recognizer.formats.xml.outlines import Outline, Size
from recognizer.formats.xml.parsed_page import Zone
from recognizer.formats.xml.placement import LEAST_LINES, placement
from recognizer.images.grey import turned
from recognizer.images.loading import load_grey, orientation_of, scans_of
from recognizer.images.opening import open_image
from recognizer.layout.cutting import cut
from synthgen.common.files import digest
from synthgen.common.types import GreyImage

log = logging.getLogger(__name__)

ASPECT_TOLERANCE = 0.02  # a page of the same shape is taken to be the same scan at another resolution
PREVIEW_SIDE = 700  # least pixels of the copy on which coordinates are checked
ENOUGH_THICKNESS = 64  # pixels of a line; no network is given more
CLEARLY_BETTER = {True: 0.05, False: 0.25}  # gain in `Placement.own` for a rarer reading, with many lines or few
_UNDONE = {6: 8, 8: 6}  # the other EXIF orientations undo themselves


@dataclass(frozen=True, eq=False)
class FittedPage:
    """Lines with sound polygons, in the pixels of their image."""

    image: Path
    size: tuple[int, int]
    ignores_exif: bool  # whether the XML describes the pixels as they are stored, and not upright
    lines: Sequence[Outline]
    zones: Sequence[Zone] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.image.read_bytes(), [np.asarray(line.polygon).round().tolist() for line in self.lines])

    def pixels(self, reduction: int = 1) -> GreyImage:
        """Return the page. It has `size`, or is up to `reduction` times smaller where that is quicker."""
        pixels = scans_of(self.image)[0].load(reduction)
        return _as_stored(pixels, orientation_of(self.image)) if self.ignores_exif else pixels

    def cut(self) -> list[GreyImage]:
        return self.cut_from(load_grey(self.image))

    def cut_from(self, upright: GreyImage) -> list[GreyImage]:
        """As `cut`, from the image as it has been loaded already, at any size."""
        pixels = _as_stored(upright, orientation_of(self.image)) if self.ignores_exif else upright
        lines = [line.scaled(np.divide(pixels.shape[::-1], self.size)) for line in self.lines]
        return [cut(pixels, np.asarray(line.polygon), line.foot) for line in lines]


def needless_detail(image: Path, stated: Size | None, lines: Sequence[Outline]) -> int:
    """Return how many times smaller a fine scan can be decoded without harm to its smaller writing."""
    with open_image(image) as opened:
        scale = min(max(opened.size) / max(stated or opened.size), 1)
    return max(int(scale * np.percentile([line.thickness for line in lines], 25) // ENOUGH_THICKNESS), 1)


def fit(
    file: Path,
    image: Path,
    stated: Size | None,
    lines: Sequence[Outline],
    zones: Sequence[Zone] = (),
    upright: GreyImage | None = None,
) -> FittedPage | None:
    """Bring the lines that lie on the image to its pixels and repair them, or return None if they do not fit.

    The header may give the size of the scan that the coordinates belong to, or be wrong. The XML's maker may have
    applied an EXIF rotation, or not. The writing decides. `upright` is the image at any size, if it is at hand.
    """
    is_trusted = current_choices().trust_coordinates
    readings = list(_readings(image, stated, lines, zones, upright, is_trusted))
    best, best_own = None, -np.inf
    for page, preview, is_plausible in readings:
        is_judged = len(page.lines) >= LEAST_LINES
        if len(readings) == 1 and is_plausible and (is_trusted or not is_judged):
            best = page
            break
        found = placement([line.scaled(preview.shape[1] / page.size[0]) for line in page.lines], preview)
        is_borne_out = is_plausible or found.lines >= LEAST_LINES
        if (is_trusted or (is_borne_out and not found.misses_ink)) and found.own > best_own:
            best, best_own = page, found.own + CLEARLY_BETTER[is_judged]
    if best is not None and outlines.mostly_stray(lines):
        log.warning("%s: the polygons do not follow the baselines, so lines are cut along the baselines.", file)
    return best


def sizes(stated: Size | None, image: Path) -> str:
    """Name both sizes, for a message about a page that does not fit."""
    with open_image(image) as opened:
        actual = f"{image.name} is {opened.width} by {opened.height} pixels"
    return f"the XML states {f'{stated[0]:g} by {stated[1]:g}' if stated else 'no size'}, and {actual}"


def _readings(
    image: Path,
    stated: Size | None,
    lines: Sequence[Outline],
    zones: Sequence[Zone],
    upright: GreyImage | None,
    is_trusted: bool,
) -> Iterator[tuple[FittedPage, GreyImage, bool]]:
    """Yield each way to read the coordinates, the usual first, with a small picture and whether the header agrees."""
    with open_image(image) as opened:
        stored, is_jpeg = opened.size, opened.format in ("JPEG", "MPO")
    orientation = orientation_of(image)
    if upright is None:
        upright = scans_of(image)[0].load(max(min(stored) // PREVIEW_SIDE, 1))
    for ignores_exif in (False, True) if orientation != 1 else (False,):
        preview = _as_stored(upright, orientation) if ignores_exif else upright
        # A fax's pixels are made square as it is loaded, and its XML may describe it before or after that.
        in_file = stored[::-1] if is_jpeg and orientation > 4 and not ignores_exif else stored
        size = _full_size(preview, in_file) if is_jpeg else (preview.shape[1], preview.shape[0])
        in_file = in_file if is_jpeg or orientation == 1 else size
        agrees = stated is None or _same_shape(stated, size) or _same_shape(stated, in_file)
        extents = [stated or in_file] if agrees else []
        for extent in dict.fromkeys([*extents, in_file]):
            factor = np.divide(size, extent)
            scaled = [line.scaled(factor) for line in lines]
            on_page = [line for line in scaled if line.is_on(size)]
            if on_page and (is_trusted or not outlines.overshoots(scaled, size)):
                regions = [zone.scaled(factor) for zone in zones]
                yield FittedPage(image, size, ignores_exif, outlines.repaired(on_page), regions), preview, agrees


def _full_size(preview: GreyImage, in_file: tuple[int, int]) -> tuple[int, int]:
    if _same_shape(preview.shape[::-1], in_file):
        return in_file
    factor = max(np.divide(in_file, preview.shape[::-1]))
    return round(preview.shape[1] * factor), round(preview.shape[0] * factor)


def _as_stored(upright: GreyImage, orientation: int) -> GreyImage:
    return turned(upright, _UNDONE.get(orientation, orientation))


def _same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= ASPECT_TOLERANCE
