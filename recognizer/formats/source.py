"""What every reader starts from: the files that the user named, and a tally of what is left out."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from recognizer.formats.finder import ImageFinder
from recognizer.images import IMAGE_SUFFIXES, check_image
from recognizer.records import Record
from synthgen.errors import UserError
from synthgen.files import find_files
from synthgen.labels import clean_label

log = logging.getLogger(__name__)

SUFFIXES = IMAGE_SUFFIXES | {".xml", ".txt", ".csv", ".tsv", ".jsonl", ".uttlist", ".tgz", ".gz", ".tar", ".zip"}
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "tr"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "va"], "valid"),
    **dict.fromkeys(["test", "testing", "te"], "test"),
}
NAMES_SHOWN = 5


def label(text: str) -> str:
    """Clean a transcription. That of a paragraph keeps its line breaks."""
    return "\n".join(filter(None, map(clean_label, text.splitlines())))


def some_of(names: Iterable[object]) -> str:
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - NAMES_SHOWN:,} more" if len(listed) > NAMES_SHOWN else ""
    return ", ".join(listed[:NAMES_SHOWN]) + rest


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Absolute, so that records outlive a change of folder and `.` has a folder above it.
        self._place = Path(os.path.abspath(path))  # noqa: PTH100 (Path.resolve would follow links away from the images)
        self.root = self._place if path.is_dir() else self._place.parent
        self.skipped: dict[str, list[str]] = defaultdict(list)  # names by reason
        self._named_images: set[Path] = set()
        self._lines: set[Path] = set()
        self.images = ImageFinder(self.root)

    @cached_property
    def files(self) -> list[Path]:
        return find_files([self._place], SUFFIXES)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.name.lower().endswith(suffixes)]

    def name(self, file: Path) -> str:
        """The file's name within the dataset, the same wherever the dataset lies."""
        return file.relative_to(self.root).as_posix() if file.is_relative_to(self.root) else file.name

    def split_of(self, file: Path) -> str | None:
        """The split that a file's folder names, as in `train/0001.png`. A file that is named outright is read whole."""
        if self.root != self._place:
            return None
        folders = self.name(file).lower().split("/")[:-1]
        return next((SPLIT_NAMES[folder] for folder in folders if folder in SPLIT_NAMES and len(folder) > 2), None)

    def _split_of_table(self, table: Path) -> str | None:
        """The split that a table's name gives, as in `val.txt`."""
        if table == self._place:
            return None
        named = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", table.stem.lower()) if word in SPLIT_NAMES}
        return named.pop() if len(named) == 1 else self.split_of(table)

    def skip(self, reason: str, name: object) -> None:
        self.skipped[reason].append(str(name))

    def note_image(self, image: Path) -> None:
        """Remember that a transcription names this image, so that the others can be reported."""
        self._named_images.add(image)

    def line(self, image: Path, text: str, split: str | None = None, **fields: Any) -> list[Record]:
        """The record of a line that has an image file to itself, or none if it is unusable."""
        name, text = self.name(image), label(text)
        self.note_image(image)
        if not text:
            self.skip("images with an empty transcription", name)
            return []
        if image in self._lines:
            self.skip("repeated transcriptions of one image", name)
            return []
        try:
            check_image(image)
        except UserError as error:
            self.skip("unreadable images", error)
            return []
        self._lines.add(image)
        line_id = name.removesuffix(image.suffix)
        return [Record(line_id, text, image, split or self.split_of(image), **fields)]

    def listed_line(self, table: Path, name: str, text: str, split: str | None = None, **fields: Any) -> list[Record]:
        """As `line`, for an image that a table names."""
        split = split or self._split_of_table(table)
        images = self.images.candidates(table, name)
        if len(images) > 1 and split:
            images = [image for image in images if self.split_of(image) == split]
        if len(images) == 1:
            return self.line(images[0], text, split, **fields)
        self.skip("transcriptions whose image is missing or has namesakes", f"{name} in {self.name(table)}")
        return []

    def skip_unlabelled_images(self) -> None:
        for image in self.with_suffix(*IMAGE_SUFFIXES):
            if image not in self._named_images:
                self.skip("images without a transcription", self.name(image))

    def report(self) -> None:
        for reason, names in self.skipped.items():
            log.warning("%s: left out %s (%s): %s", self.path, reason, f"{len(names):,}", some_of(names))
