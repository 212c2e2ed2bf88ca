"""From the paths that `read` was given to the pages that it is to read."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from recognizer.formats.archives import is_archive, unpacked
from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.images.loading import SCAN_KINDS, SCAN_SUFFIXES, Scan, scans_of
from synthgen.common.errors import UserError
from synthgen.common.files import find_files, user_path

if TYPE_CHECKING:
    from recognizer.formats.xml.given import GivenLines

log = logging.getLogger(__name__)

Fail = Callable[[object], None]


@dataclass(frozen=True)
class InputPage:
    input: int  # the number of its file among the inputs, where one may be named twice
    file: Path  # as it was named: the scan, or the XML that gives its lines
    scan: Scan
    given: "GivenLines | None" = None

    def __str__(self) -> str:
        return f"Page {self.scan.number} of {self.file}" if self.scan.count > 1 else str(self.file)


def input_pages(paths: Sequence[str], format: str, reread: bool, fail: Fail) -> Iterator[InputPage]:
    inputs: list[tuple[Path, GivenLines | None]] = []
    for path in paths:
        try:
            inputs += _inputs(path, reread, fail)
        except UserError as error:
            fail(error)
    # Transkribus exports each page in both formats, and only its PAGE file tells which text is a model's.
    chosen: dict[Path, str] = {}
    for lines in (given for _, given in inputs if given):
        if lines.format == "page" and lines.is_doubted:
            chosen[lines.image] = "page"
        elif lines.format == ("alto" if format == "alto" else "page"):
            chosen.setdefault(lines.image, lines.format)
    inputs = [
        (file, given)
        for file, given in inputs
        if not given or (chosen.get(given.image, given.format) == given.format and not given.is_result)
    ]
    described = {given.image for _, given in inputs if given}  # `read export/*` names a scan and its XML apart
    for number, (file, given) in enumerate(inputs):
        try:
            if given:
                yield InputPage(number, file, Scan(given.image), given)
            elif absolute(file) not in described:
                yield from (InputPage(number, file, scan) for scan in scans_of(absolute(file)))
        except UserError as error:
            fail(str(error).replace(str(absolute(file)), str(file)))


def places(paths: Sequence[str], pages: Sequence[InputPage]) -> list[str]:
    """Return each page's file within the tree of inputs.

    The tree starts at the folders that were named, so that an image added later moves no other reading.
    """
    named = [_unpacked(path) for path in paths if user_path(path).exists()]
    parents = {absolute(folder) for folder in (*filter(Path.is_dir, named), *(page.file.parent for page in pages))}
    drives = {parent.drive for parent in parents}
    if len(drives) > 1:  # Windows
        return [
            f"{file.drive[0]}/{file.relative_to(file.anchor).as_posix()}" for file in (absolute(p.file) for p in pages)
        ]
    root = os.path.commonpath(list(parents))
    return [absolute(page.file).relative_to(root).as_posix() for page in pages]


def _unpacked(path: str) -> Path:
    return unpacked(user_path(path)) if user_path(path).is_file() and is_archive(user_path(path)) else user_path(path)


def _inputs(path: str, reread: bool, fail: Fail) -> list[tuple[Path, "GivenLines | None"]]:
    named = _unpacked(path)
    files = find_files([named], {*SCAN_SUFFIXES, ".xml"})
    if not named.is_file():
        files = _outside_collections(files, named.resolve())
    xml = [file for file in files if file.suffix.lower() == ".xml"]
    given, failed = _given(xml, named, reread, len(xml) < len(files), fail) if xml else ({}, set())
    inputs = [(file, given.get(file)) for file in files if file in given or file.suffix.lower() != ".xml"]
    order = {absolute(file): number for number, file in enumerate(files)}
    inputs.sort(key=lambda entry: order.get(entry[1].image if entry[1] else Path(), order[absolute(entry[0])]))
    if not inputs and not named.is_file() and not failed:
        raise UserError(f"{path} holds no images. Give {SCAN_KINDS} files.")
    return inputs


def _outside_collections(files: Sequence[Path], named: Path) -> list[Path]:
    from recognizer.formats.corrections.migration import is_collection

    folders = {folder for file in files for folder in file.parents}
    outputs = {folder for folder in folders if not named.is_relative_to(folder.resolve()) and is_collection(folder)}
    return [file for file in files if outputs.isdisjoint(file.parents)]


def _given(
    files: Sequence[Path], named: Path, reread: bool, has_scans: bool, fail: Fail
) -> tuple[dict[Path, "GivenLines"], set[Path]]:
    """Return the PAGE and ALTO files, and those of them that cannot be used."""
    from recognizer.formats.xml.given import ROOTS, GivenLines
    from recognizer.formats.xml.parsing import root_tag

    images, failed = ImageFinder(named.resolve()), set()
    given: dict[Path, GivenLines] = {}
    for file in files:
        if not named.is_file() and root_tag(file) not in ROOTS:
            continue
        try:
            lines = GivenLines.open(file, images)
        except UserError as error:
            (log.warning if has_scans else fail)(error)
            failed.add(file)
            continue
        # Among scans, a file that holds nothing but a model's text is an earlier result, and not an input.
        is_input = not has_scans or lines.typed or lines.empty or (reread and lines.machine_read)
        given[file] = replace(lines, is_result=not is_input)
    return given, failed
