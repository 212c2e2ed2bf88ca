"""PAGE and ALTO files as ground truth: from each page's XML and its image to one record a line."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from recognizer.formats.file_set import Source, disagreement
from recognizer.formats.xml import alto, pagexml
from recognizer.formats.xml.fitting import FittedPage, fit, needless_detail, sizes
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.parsed_page import CORRECTED, ParsedPage
from recognizer.formats.xml.parsing import parse_xml, root_tag
from recognizer.images.loading import scans_of
from recognizer.records import Crop, Record
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

log = logging.getLogger(__name__)

ROOTS = {"page": pagexml.ROOT, "alto": alto.ROOT}
PAGES_KEPT = 128  # in memory, as cut lines
ACCEPT = "--accept-machine-text takes them"
_PARSERS = {pagexml.ROOT: pagexml.parse, alto.ROOT: alto.parse}


@dataclass(frozen=True)
class AnnotatedPage:
    """A page with all the lines and regions that its XML gives, whether they have text or not."""

    name: str
    split: str | None
    page: FittedPage


@dataclass(frozen=True)
class _XmlFile:
    path: Path
    root: str
    page: ParsedPage

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.page.lines)


@dataclass(frozen=True)
class _LineOnPage:
    page: FittedPage
    reduction: int
    index: int

    def cut(self) -> GreyImage:
        return _cut_lines(self.page, self.reduction)[self.index].copy()

    @property
    def digest(self) -> str:
        return self.page.digest


@lru_cache(PAGES_KEPT)
def _cut_lines(page: FittedPage, reduction: int) -> list[GreyImage]:
    return page.cut_from(scans_of(page.image)[0].load(reduction))


def read(source: Source, roots: Collection[str]) -> None:
    """Read the XML files with these outermost elements. Others, such as a METS file, are passed over."""
    struck = 0
    for file, image in _pages(source, roots):
        lines = [line for line in _placed_lines(source, file) if _has_label(source, line)]
        for line, crop in _crops(source, file, image, lines) if lines else ():
            text = line.text if source.choices.keep_struck_text else line.unstruck
            struck += text != line.text
            if line.lacks_direction:
                source.skip("upright lines with neither a baseline nor a stated rotation", line.id)
            else:
                record = Record(line.id, text, crop, page=source.stem(file.path))
                source.add(record, file.path, image)
    if struck:
        log.info("%s: struck words are left out of %s labels. --keep-struck-text keeps them.", source.path, struck)


def annotated_pages(source: Source) -> list[AnnotatedPage]:
    pages = []
    for file, image in _pages(source, _PARSERS):
        with _image_checked(source):
            if (lines := _placed_lines(source, file)) and (page := _fitted(source, file, image, lines)):
                pages.append(page)
                source.add(Record(source.stem(file.path), "", image), file.path, image)
    return [AnnotatedPage(record.id, record.split, page) for record, page in zip(source.records(), pages, strict=True)]


def _pages(source: Source, roots: Collection[str]) -> Iterator[tuple[_XmlFile, Path]]:
    files = list(_parsed(source, roots))
    reviewed = {file.path.parent for file in files if file.page.status in CORRECTED}
    by_image = defaultdict(list)
    for file in files:
        if image := source.images.of_page(file.path, file.page.image_name):
            source.note_image(image)
            by_image[image].append(file)
        else:
            name = f"{source.name(file.path)} (names {file.page.image_name or 'no image'})"
            source.skip("pages whose image is neither beside the XML file nor in the folder above", name)
    for image, versions in progress(by_image.items(), "Checking pages", unit="page", leave=False):
        file = _chosen(source, image, versions)
        if file.text.strip():
            source.claim(image, file.text, file.path)
        if file.page.status:  # a person's change to our own reading shows on any page
            is_doubted = file.page.status not in CORRECTED and not _typed(file)
        else:
            is_doubted = file.path.parent in reviewed
        if is_doubted and not source.choices.accept_machine_text:
            source.skip(f"pages not marked as corrected ({', '.join(CORRECTED)}); {ACCEPT}", source.name(file.path))
        else:
            yield file, image


def _parsed(source: Source, roots: Collection[str]) -> Iterator[_XmlFile]:
    for path in source.label_files(".xml"):
        if root_tag(path) in (*roots, None):
            try:
                if (root := parse_xml(path, "it")).tag in roots:
                    yield _XmlFile(path, root.tag, _PARSERS[root.tag](root))
            except UserError as error:
                source.skip("unreadable XML files", f"{source.name(path)} ({error})")


def _typed(file: _XmlFile) -> bool:
    return any(line.text and not line.is_machine for line in file.page.lines)


def _chosen(source: Source, image: Path, versions: Sequence[_XmlFile]) -> _XmlFile:
    """Transkribus exports a page as both PAGE and ALTO, and only the PAGE file tells if it has been corrected."""
    unreviewed = {file.path.stem for file in versions if file.page.status not in (None, *CORRECTED)}
    versions = [file for file in versions if file.root == pagexml.ROOT or file.path.stem not in unreviewed]
    versions = sorted(versions, key=lambda file: (file.root != pagexml.ROOT, not _typed(file)))
    distinct: list[_XmlFile] = []
    for file in versions:
        if all(disagreement(file.text, other.text) for other in distinct):
            distinct.append(file)
    chosen, *rivals = [file for file in distinct if _typed(file)] or sorted(distinct, key=lambda f: not f.text.strip())[
        :1
    ]
    if rivals:
        raise source.conflict(image, chosen.path, rivals[0].path)
    for file in distinct:
        if file is not chosen:
            source.skip("XML files of a page that another file transcribes", source.name(file.path))
    return chosen


def _placed_lines(source: Source, file: _XmlFile) -> list[Outline]:
    """The lines that have coordinates, in reading order and under their names in the dataset."""
    if not file.page.lines:
        source.skip("pages without lines", source.name(file.path))
    lines, name = [], source.stem(file.path)
    for number, line in enumerate(file.page.lines, 1):
        line = replace(line, id=f"{name}/{line.id or number}")
        if line.polygon is None and line.baseline is None:
            source.skip("lines without coordinates", line.id)
        else:
            lines.append(line)
    return sorted(lines, key=lambda line: line.order)


def _has_label(source: Source, line: Outline) -> bool:
    if not line.text:
        source.skip("lines without text", line.id)
    elif line.is_machine and not source.choices.accept_machine_text:
        source.skip(f"lines that a machine has read; {ACCEPT}", line.id)
    elif not line.unstruck and not source.choices.keep_struck_text:
        source.skip("lines that are struck through", line.id)
    else:
        return source.fits(line.id, line.text, is_page=False)
    return False


@contextmanager
def _image_checked(source: Source) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        source.skip("pages with an unreadable image", error)


def _crops(source: Source, file: _XmlFile, image: Path, lines: Sequence[Outline]) -> list[tuple[Outline, Crop]]:
    """Lines are cut when they are first needed or, if all will be, from the pixels that the page is checked on."""
    with _image_checked(source):
        reduction = needless_detail(image, file.page.size, lines)
        upright = scans_of(image)[0].load(reduction) if source.spool else None
        if (page := _fitted(source, file, image, lines, upright)) is None:
            return []
        if source.spool is None or upright is None:
            return [(line, _LineOnPage(page, reduction, index)) for index, line in enumerate(page.lines)]
        crops = [source.spool.add(pixels, page.digest) for pixels in page.cut_from(upright)]
        return list(zip(page.lines, crops, strict=True))
    return []


def _fitted(
    source: Source, file: _XmlFile, image: Path, lines: Sequence[Outline], upright: GreyImage | None = None
) -> FittedPage | None:
    page = fit(file.path, image, file.page.size, lines, file.page.zones, upright)
    if page is None:
        reason = "pages whose coordinates do not fit their image; --trust-coordinates keeps them"
        source.skip(reason, f"{source.name(file.path)} ({sizes(file.page.size, image)})")
        return None
    on_page = {line.id for line in page.lines}
    for line in lines:
        if line.id not in on_page:
            source.skip("lines that lie off their page", line.id)
    return page
