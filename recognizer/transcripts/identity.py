"""Knowing a page's scan again, whatever has been done to its name or its file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path, PurePosixPath

import numpy as np

from recognizer.images.loading import SCAN_SUFFIXES, Scan, scans_of
from recognizer.transcripts.stored_page import ScanLink
from synthgen.common.errors import UserError
from synthgen.common.files import find_files
from synthgen.common.types import GreyImage


def content_of(path: Path) -> str:
    """Return a file's digest, or nothing if it cannot be opened."""
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return ""


def scan_content(path: Path) -> str:
    """As `content_of`, but a large file is not hashed again for each of its pages."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ""
    return _stamped_content(path, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(100_000)
def _stamped_content(path: Path, *stamp: int) -> str:
    return content_of(path)


def pixels_of(image: GreyImage) -> str:
    return f"{image.shape[1]}x{image.shape[0]}-{sha256(np.ascontiguousarray(image).data).hexdigest()[:32]}"


def link_to(scan: Scan, place: str, folder: Path) -> ScanLink:
    """Return the link from the collection in `folder` to a page of a file, as yet without its pixels' digest."""
    path, folder = Path(str(scan.source)).resolve(), folder.resolve()
    relative = Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
    return ScanLink(place, scan.number, scan.count, relative, str(path), scan_content(path), path.stat().st_size)


def known_paths(link: ScanLink, folder: Path) -> list[Path]:
    paths = (folder / link.path, folder / (link.absolute or link.path), folder / link.place)
    return list(dict.fromkeys(path.resolve() for path in paths))


class ScanFinder:
    """Finds each page's scan, also after its tree has been rearranged. It never returns other pixels."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._trees: dict[Path, dict[int, list[Path]]] = {}
        self._scans_of = lru_cache(16)(lambda path, content: scans_of(path))
        self._pixels = lru_cache(100_000)(lambda scan: pixels_of(scan.load()))

    def find(self, link: ScanLink) -> Scan:
        for path in self._candidates(link):
            if scan_content(path) == link.content:
                return self._scans_of(path, link.content)[link.number - 1]
        for path in known_paths(link, self._folder) if link.pixels else ():
            with suppress(UserError):
                scans = self._scans_of(path, scan_content(path))
                for scan in sorted(scans, key=lambda scan: abs(scan.number - link.number)):
                    if self._pixels(scan) == link.pixels:
                        return scan
        raise UserError(
            f"The scan {link.place} has moved or changed. Tell where it is now: "
            f"recognizer read SCANS --out {self._folder}"
        )

    def _candidates(self, link: ScanLink) -> Iterator[Path]:
        paths = known_paths(link, self._folder)
        yield from paths
        depth = len(PurePosixPath(link.place).parts)
        for root in (path.parents[depth - 1] for path in paths if depth < len(path.parents)):
            if root not in self._trees and root.is_dir():
                self._trees[root] = defaultdict(list)
                for file in filter(Path.is_file, find_files([root], SCAN_SUFFIXES)):
                    self._trees[root][file.stat().st_size].append(file)
            yield from self._trees.get(root, {}).get(link.length, ())
