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

from recognizer.formats.file_set import Source
from recognizer.formats.image_lookup import ImageFinder
from recognizer.formats.xml import outlines
from recognizer.formats.xml.outlines import Outline, Points, Size
from recognizer.formats.xml.parsing import parse_xml, root_tag
from recognizer.formats.xml.placement import placement
from recognizer.images.loading import load_grey, open_image
from recognizer.layout.cutting import cut
from recognizer.records import Dataset, Record
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.types import GreyImage

log = logging.getLogger(__name__)

CORRECTED = ("GT", "FINAL", "DONE")  # Transkribus's marks for pages that a person has checked
ASPECT_TOLERANCE = 0.02  # a page of the same shape is taken to be the same scan at another resolution
PAGES_KEPT = 64  # in memory, as cut lines
PREVIEW_SIDE = 700  # least pixels of the copy on which coordinates are checked
SMALLEST_SIZE, FARTHEST_POINT = 0.01, 1e7  # in any unit
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """What one XML file says about its page."""

    image_name: str
    size: Size | None  # in the unit of the coordinates
    lines: Sequence[Outline]
    status: str | None = None


@dataclass(frozen=True, eq=False)
class Page:
    """Lines with sound polygons, in the pixels of their image."""

    image: Path
    size: tuple[int, int]
    ignores_exif: bool
    lines: Sequence[Outline]
    digest: str

    def cut(self) -> list[GreyImage]:
        with open_image(self.image) as image:
            if self.ignores_exif:
                del image.getexif()[ExifTags.Base.Orientation]
            pixels = load_grey(image)
        return [cut(pixels, np.asarray(line.polygon), line.foot) for line in self.lines]


@dataclass(frozen=True)
class _Line:
    page: Page
    index: int

    def cut(self) -> GreyImage:
        return _cut_lines(self.page)[self.index].copy()

    @property
    def digest(self) -> str:
        return self.page.digest


_cut_lines = lru_cache(PAGES_KEPT)(Page.cut)


def points(text: str | None, least: int) -> Points | None:
    """Parse `x,y x,y` or `x y x y`. Fewer than `least` different points count as none."""
    numbers = np.array(_NUMBER.findall(text or ""), dtype=float)
    if len(numbers) % 2 or (np.abs(numbers) > FARTHEST_POINT).any():
        return None
    pairs = numbers.reshape(-1, 2)
    return pairs if len(set(map(tuple, pairs))) >= least else None


def size(width: str | None, height: str | None) -> Size | None:
    pair = points(f"{width} {height}", 1)
    return (
        (pair[0, 0], pair[0, 1]) if pair is not None and pair.shape == (1, 2) and pair.min() >= SMALLEST_SIZE else None
    )


def has_root(source: Source, tag: str | None) -> bool:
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
        if correction := source.corrections.get(file):  # a page of a PDF or TIFF file has its picture beside it
            image: Path | None = source.images.inside(file.parent, file.stem) or correction.scan
        else:
            image = find_image(source.images, file, layout.image_name)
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


def find_image(images: ImageFinder, file: Path, name: str) -> Path | None:
    # The name inside the file goes stale when a pair is renamed, and may then belong to another page.
    return images.near(file, file.stem) or images.near(file, PureWindowsPath(name).name)


def _records(source: Source, file: Path, image: Path, layout: Layout) -> list[Record]:
    name = source.name(file).removesuffix(file.suffix)
    unchecked = source.corrections[file].unchecked if file in source.corrections else ()
    lines = []
    for number, line in enumerate(layout.lines, 1):
        line = replace(line, id=f"{name}/{line.id or number}")
        if not line.text:
            source.skip("lines without text", line.id)
        elif line.polygon is None and line.baseline is None:
            source.skip("lines without coordinates", line.id)
        elif source.fits(line.id, line.text, is_page=False):
            lines.append(line)
    if not layout.lines:
        source.skip("pages without lines", source.name(file))
    if not lines:
        return []
    if (page := fit(file, image, layout.size, lines)) is None:
        source.skip("pages whose coordinates do not fit their image", source.name(file))
        return []
    on_page = {line.id for line in page.lines}
    for line in lines:
        if line.id not in on_page:
            source.skip("lines that lie off their page", line.id)
    records = []
    for index, line in enumerate(page.lines):
        if line.text in unchecked:
            source.skip("machine-read lines that may not have been checked", line.id)
        else:
            records.append(Record(line.id, line.text, _Line(page, index), source.split_of(file), page=name))
    return records


def fit(file: Path, image: Path, stated: Size | None, lines: list[Outline]) -> Page | None:
    """Bring the lines that lie on the image to its pixels and repair them, or return None if they do not fit."""
    preview, actual, ignores_exif = _preview(image, stated)
    fits = stated is None or _same_shape(stated, actual)
    lines = [line.scaled(np.divide(actual, stated or actual)) for line in lines]
    on_page = [line for line in lines if line.is_on(actual)]
    usable = outlines.repaired(on_page) if on_page else []
    if (
        not fits
        or outlines.overshoots(lines, actual)
        or (usable and placement([line.scaled(preview.shape[1] / actual[0]) for line in usable], preview).misses_ink)
    ):
        return None
    if outlines.mostly_stray(on_page):
        log.warning("%s: the polygons do not follow the baselines, so lines are cut along the baselines.", file)
    geometry = [np.asarray(line.polygon).round().tolist() for line in usable]
    return Page(image, actual, ignores_exif, usable, digest(image.read_bytes(), geometry))


def _preview(path: Path, stated: Size | None) -> tuple[GreyImage, tuple[int, int], bool]:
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
