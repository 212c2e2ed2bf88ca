"""What PAGE and ALTO share: from a page's XML and its image to one record a line."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import numpy as np
from PIL import ExifTags

from recognizer.formats import outlines
from recognizer.formats.outlines import Outline, Points, Size
from recognizer.formats.source import Source
from recognizer.formats.xml import parse_xml, root_tag
from recognizer.images import load_grey, open_image
from recognizer.records import Dataset, Record
from synthgen.console import progress
from synthgen.errors import UserError
from synthgen.files import digest
from synthgen.types import GreyImage

log = logging.getLogger(__name__)

CORRECTED = ("GT", "FINAL", "DONE")  # Transkribus's marks for pages that a person has checked
ASPECT_TOLERANCE = 0.02  # a page of the same shape is taken to be the same scan at another resolution
PAGES_KEPT = 64  # in memory, as cut lines
PREVIEW_SIDE = 700  # least pixels of the copy on which coordinates are checked
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")


@dataclass(frozen=True)
class Layout:
    """What one XML file says about its page."""

    image_name: str
    size: Size | None  # in the unit of the coordinates
    lines: Sequence[Outline]
    status: str | None = None


@dataclass(frozen=True, eq=False)
class _Page:
    image: Path
    ignores_exif: bool
    lines: Sequence[Outline]
    digest: str


@dataclass(frozen=True)
class _Line:
    page: _Page
    index: int

    def cut(self) -> GreyImage:
        return _cut_lines(self.page)[self.index].copy()

    @property
    def digest(self) -> str:
        return self.page.digest


@lru_cache(PAGES_KEPT)
def _cut_lines(page: _Page) -> list[GreyImage]:
    with open_image(page.image) as image:
        if page.ignores_exif:
            del image.getexif()[ExifTags.Base.Orientation]
        pixels = load_grey(image)
    return [outlines.cut(pixels, line) for line in page.lines]


def points(text: str | None, least: int) -> Points | None:
    """Parse `x,y x,y` or `x y x y`. Fewer than `least` different points count as none."""
    numbers = np.array(_NUMBER.findall(text or ""), dtype=float)
    if len(numbers) % 2:
        return None
    pairs = numbers.reshape(-1, 2)
    return pairs if len(set(map(tuple, pairs))) >= least else None


def size(width: str | None, height: str | None) -> Size | None:
    pair = points(f"{width} {height}", 1)
    return (pair[0, 0], pair[0, 1]) if pair is not None and pair.min() > 0 else None


def has_root(source: Source, tag: str) -> bool:
    return any(root_tag(file) == tag for file in source.with_suffix(".xml"))


def read(source: Source, tag: str, parse: Callable[[Element], Layout]) -> Dataset:
    """Read the XML files whose outermost element is `tag`. Others, such as a METS file, are passed over."""
    layouts: dict[Path, Layout] = {}
    for file in source.with_suffix(".xml"):
        try:
            if (root := parse_xml(file, "it")).tag == tag:
                layouts[file] = parse(root)
        except UserError as error:
            source.skip("unreadable XML files", f"{source.name(file)} ({error})")
    has_corrected = any(layout.status in CORRECTED for layout in layouts.values())

    records: list[Record] = []
    for file, layout in progress(layouts.items(), "Checking pages", unit="page", leave=False):
        image = _find_image(source, file, layout.image_name)
        if image:
            source.note_image(image)
        if has_corrected and layout.status not in CORRECTED:
            source.skip(f"pages not marked as corrected ({', '.join(CORRECTED)})", source.name(file))
        elif image is None:
            reason = "pages whose image is neither beside the XML file nor in the folder above"
            source.skip(reason, f"{source.name(file)} (names {layout.image_name or 'no image'})")
        else:
            try:
                records += _records(source, file, image, layout)
            except UserError as error:
                source.skip("pages with an unreadable image", error)
    source.skip_unlabelled_images()
    return Dataset(records)


def _find_image(source: Source, file: Path, name: str) -> Path | None:
    # The name inside the file goes stale when a pair is renamed, and may then belong to another page.
    return source.images.near(file, file.stem) or source.images.near(file, PureWindowsPath(name).name)


def _records(source: Source, file: Path, image: Path, layout: Layout) -> list[Record]:
    name = source.name(file).removesuffix(file.suffix)
    lines = []
    for number, line in enumerate(layout.lines, 1):
        line = replace(line, id=f"{name}/{line.id or number}")
        if not line.text:
            source.skip("lines without text", line.id)
        elif line.polygon is None and line.baseline is None:
            source.skip("lines without coordinates", line.id)
        else:
            lines.append(line)
    if not layout.lines:
        source.skip("pages without lines", source.name(file))
    if not lines or not (page := _fitted_page(source, file, image, layout.size, lines)):
        return []
    split = source.split_of(file)
    return [Record(line.id, line.text, _Line(page, index), split, page=name) for index, line in enumerate(page.lines)]


def _fitted_page(source: Source, file: Path, image: Path, stated: Size | None, lines: list[Outline]) -> _Page | None:
    """Bring the lines to the image's pixels and repair them, or leave the page out if they do not fit."""
    preview, actual, ignores_exif = _preview(image, stated)
    fits = stated is None or _same_shape(stated, actual)
    lines = [line.scaled(np.divide(actual, stated or actual)) for line in lines]
    on_page = [line for line in lines if line.is_on(actual)]
    usable = outlines.repaired(on_page) if on_page else []
    if (
        not fits
        or outlines.overshoots(lines, actual)
        or outlines.misses_ink([line.scaled(preview.shape[1] / actual[0]) for line in usable], preview)
    ):
        source.skip("pages whose coordinates do not fit their image", source.name(file))
        return None
    for line in lines:
        if line not in on_page:
            source.skip("lines that lie off their page", line.id)
    if outlines.mostly_stray(on_page):
        log.warning("%s: the polygons do not follow the baselines, so lines are cut along the baselines.", file)
    geometry = [np.asarray(line.polygon).round().tolist() for line in usable]
    return _Page(image, ignores_exif, usable, digest(image.read_bytes(), geometry))


def _preview(path: Path, stated: Size | None) -> tuple[GreyImage, Size, bool]:
    """A quickly decoded copy, the full size, and whether the XML's maker ignored an EXIF rotation."""
    with open_image(path) as image:
        stored = image.size
        image.draft("L", (PREVIEW_SIDE, PREVIEW_SIDE))
        preview = load_grey(image)
        if preview.shape[::-1] == image.size:
            return preview, stored, False
        if stated is None or not _same_shape(stated, stored):
            return preview, stored[::-1], False
        del image.getexif()[ExifTags.Base.Orientation]
        return load_grey(image), stored, True


def _same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= ASPECT_TOLERANCE
