"""What every reader starts from and adds to: the files that the user named, their records, and what is left out."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from recognizer.formats.archives import unpacked
from recognizer.formats.choices import current_choices
from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.formats.splits.assigning import LIST_SUFFIXES, SourcedRecord, SplitEvidence
from recognizer.formats.splits.naming import ChoiceNeeded
from recognizer.formats.text_files import MAX_LINE_CHARACTERS, MAX_PAGE_CHARACTERS, TextFiles, label
from recognizer.formats.xml.spool import Spool
from recognizer.images.loading import IMAGE_SUFFIXES, check_image, load_grey
from recognizer.layout.units import may_be_page
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.common.files import find_files, printable

log = logging.getLogger(__name__)

SUFFIXES = IMAGE_SUFFIXES | {*LIST_SUFFIXES, ".xml", ".parquet", ".xlsx", ".xls", ".ods", ".tgz", ".gz", ".tar", ".zip"}
NAMES_SHOWN = 5
MOST_CHARACTERS_PER_HEIGHT = 6  # along a line's image; a longer text must run over several lines


def some_of(names: Iterable[object]) -> str:
    listed = [str(name) for name in names]
    if current_choices().list_left_out:
        return "".join(f"\n  {name}" for name in listed)
    rest = f" and {len(listed) - NAMES_SHOWN:,} more (see --list-left-out)" if len(listed) > NAMES_SHOWN else ""
    return ", ".join(listed[:NAMES_SHOWN]) + rest


def report_skipped(data: str | Path, skipped: Mapping[str, Sequence[str]]) -> None:
    for reason, names in skipped.items():
        log.warning("%s: left out %s (%s): %s", data, reason, f"{len(names):,}", some_of(names))


def disagreement(text: str, other: str) -> bool:
    """Whether two exports of a page have other letters. Each format orders, spaces and hyphenates in its own way."""
    return Counter(filter(str.isalnum, text)) != Counter(filter(str.isalnum, other))


class Source:
    """One DATA argument. Readers of any format add to it, so all of them meet the same checks."""

    def __init__(self, path: Path, spool: Spool | None = None) -> None:
        self.path, self.spool, self.choices = path, spool, current_choices()
        # Absolute, so that records outlive a change of folder and `.` has a folder above it.
        self.place = absolute(unpacked(path))
        self.root = self.place if self.place.is_dir() else self.place.parent
        self.skipped: dict[str, list[str]] = defaultdict(list)  # names by reason
        self.faults: list[UserError] = []  # of tables, to be raised if nothing else can be read
        self.images, self.splits = ImageFinder(self.root), SplitEvidence(self.place)
        self.hidden: set[Path] = set()  # a model's readings, which are no ground truth
        self.used: set[Path] = set()  # the text files that labels have been read from
        self._found: dict[object, SourcedRecord] = {}
        self._named_images: set[Path] = set()
        self._claims: dict[Path, tuple[str, Path]] = {}  # by image: its text, and the file that gives it

    @cached_property
    def files(self) -> list[Path]:
        return find_files([self.place], SUFFIXES) if self.place.exists() else []

    @cached_property
    def _texts(self) -> TextFiles:
        return TextFiles(self.with_suffix(*LIST_SUFFIXES), self.choices.encoding)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.name.lower().endswith(suffixes) and file not in self.hidden]

    def label_files(self, *suffixes: str) -> list[Path]:
        """The files with these endings that `--labels-from` allows."""
        patterns = [pattern.replace("\\", "/").strip("/") for pattern in self.choices.labels_from]
        return [
            file
            for file in self.with_suffix(*suffixes)
            if not patterns or any(_matches(f"{self.root.name}/{self.name(file)}", pattern) for pattern in patterns)
        ]

    def text(self, file: Path) -> str:
        return self._texts.read(file)

    def peek(self, file: Path) -> str:
        """The text, to tell what kind of file it is. Accents may be wrong, and an unreadable file is empty."""
        return self._texts.peek(file)

    def name(self, file: Path) -> str:
        """The file's name within the dataset, the same wherever the dataset lies."""
        return printable(file.relative_to(self.root).as_posix() if file.is_relative_to(self.root) else file.name)

    def stem(self, file: Path) -> str:
        return self.name(file.with_suffix(""))

    def skip(self, reason: str, name: object) -> None:
        self.skipped[reason].append(printable(str(name)))

    def fits(self, name: str, text: str, is_page: bool) -> bool:
        """Tell whether a label is within its limit, and count it if not."""
        limit, unit = (MAX_PAGE_CHARACTERS, "page") if is_page else (MAX_LINE_CHARACTERS, "line")
        if len(text) > limit:
            self.skip(f"transcriptions past the limit of {limit:,} characters for a {unit}", name)
        return len(text) <= limit

    def is_page(self, image: Path | bytes, text: str, name: str) -> bool | None:
        """Tell whether a text is that of a whole page. If it or its image is unusable, count it and return None."""
        try:
            size = check_image(image)
            is_page = size is None or "\n" in text
            if size and not is_page and len(text) > MOST_CHARACTERS_PER_HEIGHT * max(size[0] / size[1], 1):
                is_page = may_be_page(load_grey(image))
        except UserError as error:
            self.skip("unreadable images", error if isinstance(image, Path) else f"{name} ({error})")
            return None
        return is_page if self.fits(name, text, is_page) else None

    def note_image(self, image: Path) -> None:
        """Remember that a transcription names this image, so that the others can be reported."""
        self._named_images.add(image)

    def is_unnoted(self, image: Path) -> bool:
        return image not in self._named_images

    def claim(self, image: Path, text: str, origin: Path) -> None:
        """Note a page's text. No other file then gives it a label, and one that differs is an error."""
        self._claims[image] = text, origin

    def conflict(self, image: Path, origin: Path, other: Path) -> ChoiceNeeded:
        first, second = self.name(origin), self.name(other)
        patterns = (name if origin.suffix == other.suffix != ".xml" else _like(name) for name in (first, second))
        return ChoiceNeeded(
            f"In {self.path}, {first} and {second} give {self.name(image)} different texts. Choose with "
            "--labels-from, which takes a name or a pattern, such as " + " or ".join(map('"{}"'.format, patterns)) + "."
        )

    def add(self, record: Record, *files: Path) -> None:
        """Keep a record. Its split comes from `files`, of which the last is its image, if it has one."""
        self._found[object()] = SourcedRecord(record, files)

    def line(self, image: Path, text: str, origin: Path, **fields: Any) -> None:
        """Keep a line or page that has an image file to itself, unless it is unusable. `origin` gave its text."""
        name, text = self.name(image), label(text)
        self.note_image(image)
        self.used.add(origin)
        if image in self._claims:
            if text:
                self._repeated(image, text, origin, fields)
            return
        if not text:
            return self.skip("images with an empty transcription", name)
        self.claim(image, text, origin)
        if (is_page := self.is_page(image, text, name)) is not None:
            fields["page"] = fields.get("page") or (self.stem(image) if is_page else None)
            self._found[image] = SourcedRecord(
                Record(self.stem(image), text, image, is_page=is_page, **fields), [image]
            )

    def _repeated(self, image: Path, text: str, origin: Path, fields: Mapping[str, Any]) -> None:
        first, first_origin = self._claims[image]
        if not (disagreement(text, first) if first_origin.suffix.lower() == ".xml" else text.split() != first.split()):
            if found := self._found.get(image):  # train.csv may name the writers that metadata.csv does not
                more = {key: value for key, value in fields.items() if value and not getattr(found.record, key)}
                self._found[image] = SourcedRecord(replace(found.record, **more), found.files)
        elif origin != first_origin:
            raise self.conflict(image, first_origin, origin)
        elif self._found.pop(image, None):
            self.skip("images that one table gives different texts", self.name(image))

    def listed_image(self, table: Path, name: str, split: str | None = None) -> Path | None:
        """Find the image that a row names, and note the split that its cell or its table gives."""
        images = self.images.candidates(table, name)
        if len(images) > 1 and (named := {each.split for each in self.splits.of_row(table, split)}):
            images = [image for image in images if named & {each.split for each in self.splits.of_folders(image)}]
        if len(images) != 1:
            self.skip("transcriptions whose image is missing or has namesakes", f"{name} in {self.name(table)}")
            return None
        self.splits.take_row(table, split, images[0])
        return images[0]

    def skip_unlabelled_images(self) -> None:
        for image in filter(self.is_unnoted, self.with_suffix(*IMAGE_SUFFIXES)):
            self.skip("images without a transcription", self.name(image))

    @property
    def has_records(self) -> bool:
        return bool(self._found)

    def records(self) -> list[Record]:
        """All that was kept, with its splits."""
        found = list(self._found.values())
        for file in self.with_suffix(*LIST_SUFFIXES):
            is_list = file not in self.used and self.splits.of_name(file)
            if is_list and not self.images.inside(file.parent, file.name.partition(".")[0]):
                self.splits.take_list(file, self.peek(file), found)
        return self.splits.records(found)


def _matches(name: str, pattern: str) -> bool:
    return any(fnmatch(f"/{name}", form) for form in (f"*/{pattern}", f"*/{pattern}/*")) or name.endswith(f"/{pattern}")


def _like(name: str) -> str:
    """A pattern for the files of one kind in one folder."""
    return re.sub(r"[^/]*?((\.gt)?\.\w+)$", r"*\1", name)
