"""What every reader starts from: the files that the user named, and a tally of what is left out."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.formats.ledger import LEDGER, Ledger, content_of, lines_in
from recognizer.formats.spreadsheet import SPREADSHEET, uncorrected_texts
from recognizer.formats.text_files import MAX_LINE_CHARACTERS, MAX_PAGE_CHARACTERS, label
from recognizer.images.loading import IMAGE_SUFFIXES, Scan, check_image, load_grey, scans_of
from recognizer.layout.units import may_be_page
from recognizer.records import IS_PAGE, UNCHECKED, Record
from synthgen.common.errors import UserError
from synthgen.common.files import find_files
from synthgen.common.types import GreyImage

log = logging.getLogger(__name__)

SUFFIXES = IMAGE_SUFFIXES | {".xml", ".txt", ".csv", ".tsv", ".jsonl", ".uttlist", ".tgz", ".gz", ".tar", ".zip"}
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "tr"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "va"], "valid"),
    **dict.fromkeys(["test", "testing", "te"], "test"),
}
NAMES_SHOWN = 5
UNCORRECTED = "machine readings that have not been corrected"
UNFINISHED = "pages whose corrections stop before the end; copy a finished one beside its scan"
MOST_CHARACTERS_PER_HEIGHT = 6  # along a line's image; a longer text must run over several lines


def some_of(names: Iterable[object]) -> str:
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - NAMES_SHOWN:,} more" if len(listed) > NAMES_SHOWN else ""
    return ", ".join(listed[:NAMES_SHOWN]) + rest


def report_skipped(data: str | Path, skipped: Mapping[str, Sequence[str]]) -> None:
    for reason, names in skipped.items():
        log.warning("%s: left out %s (%s): %s", data, reason, f"{len(names):,}", some_of(names))


@dataclass(frozen=True)
class Correction:
    """A file that `read --out` wrote and a person has changed."""

    scan: Path
    digest: str  # of the scan, and of the page's number in it
    page: int
    unchecked: Sequence[str]


@dataclass(frozen=True)
class _OnePage:
    scan: Scan
    digest: str

    def cut(self) -> GreyImage:
        return self.scan.load()


class Source:
    def __init__(self, path: Path, for_scoring: bool = False) -> None:
        self.path, self._for_scoring = path, for_scoring
        # Absolute, so that records outlive a change of folder and `.` has a folder above it.
        self._place = absolute(path)
        self.root = self._place if path.is_dir() else self._place.parent
        self.skipped: dict[str, list[str]] = defaultdict(list)  # names by reason
        self._named_images: set[Path] = set()
        self._lines: set[Path] = set()
        self.images = ImageFinder(self.root)
        self.corrections: dict[Path, Correction] = {}  # among `files`
        self._ledgers: dict[Path, Ledger | None] = {}
        self._content_of, self._scans_of = cache(content_of), cache(scans_of)
        self._uncorrected_texts = cache(uncorrected_texts)

    @cached_property
    def files(self) -> list[Path]:
        """All that may be ground truth, which a model's own readings never are."""
        return [file for file in find_files([self._place], SUFFIXES) if not self._is_machine_made(file)]

    def _ledger(self, folder: Path) -> Ledger | None:
        if folder not in self._ledgers:
            if (folder / LEDGER).is_file():
                self._ledgers[folder] = Ledger(folder)
            else:
                self._ledgers[folder] = self._ledger(folder.parent) if folder != folder.parent else None
        return self._ledgers[folder]

    def _is_machine_made(self, file: Path) -> bool:
        if (ledger := self._ledger(file.parent)) is None:
            return self._is_copied_reading(file)
        if file.match(f"{SPREADSHEET}*.csv"):
            return True
        if (entry := ledger.entries.get(file.relative_to(ledger.folder).as_posix())) is None:
            return False
        try:
            lines = lines_in(file)
        except UserError as error:
            self.skip("unreadable transcriptions", error)
            return True
        entry, scan = ledger.as_edited(entry, lines), ledger.scan(entry)
        self.note_image(scan)
        if not entry.is_corrected(lines):
            self.skip(UNCORRECTED, self.name(file))
        elif file.suffix == ".jsonl":
            self.skip("corrections in JSON lines; correct text, PAGE or ALTO files instead", self.name(file))
        elif self._content_of(scan) != entry.source_content:
            reason = (
                "corrections whose scan has moved (read it into this folder again) "
                "or changed (copy the correction beside it, and give that folder)"
            )
            self.skip(reason, f"{self.name(file)} ({scan})")
        elif self._for_scoring and not entry.is_finished(lines):
            self.skip(UNFINISHED, self.name(file))
        else:
            # A score without the lines that needed no change would be too bad.
            unchecked = () if self._for_scoring else entry.unchecked(lines)
            self.corrections[file] = Correction(scan, f"{entry.source_content}/{entry.page}", entry.page, unchecked)
        return file not in self.corrections

    def _is_copied_reading(self, file: Path) -> bool:
        """A folder's contents are usually copied without the hidden ledger, but with the spreadsheet."""
        if file.suffix not in (".txt", ".xml"):
            return False
        for folder in file.parents:
            if (words := self._uncorrected_texts(folder).get(file)) is None:
                continue
            with suppress(UserError):  # the format's reader names it
                if " ".join(lines_in(file)).split() == words:
                    self.skip(UNCORRECTED, self.name(file))
                    return True
        return False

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

    def split_of_table(self, table: Path) -> str | None:
        """The split that a table's name gives, as in `val.txt`."""
        if table == self._place:
            return None
        named = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", table.stem.lower()) if word in SPLIT_NAMES}
        return named.pop() if len(named) == 1 else self.split_of(table)

    def skip(self, reason: str, name: object) -> None:
        self.skipped[reason].append(str(name))

    def fits(self, name: str, text: str, is_page: bool) -> bool:
        """Tell whether a label is within its limit, and count it if not."""
        limit, unit = (MAX_PAGE_CHARACTERS, "page") if is_page else (MAX_LINE_CHARACTERS, "line")
        if len(text) > limit:
            self.skip(f"transcriptions past the limit of {limit:,} characters for a {unit}", name)
        return len(text) <= limit

    def note_image(self, image: Path) -> None:
        """Remember that a transcription names this image, so that the others can be reported."""
        self._named_images.add(image)

    def line(self, image: Path, text: str, split: str | None = None, **fields: Any) -> list[Record]:
        """The record of a line or page that has an image file to itself, or none if it is unusable."""
        name, text = self.name(image), label(text)
        self.note_image(image)
        if not text:
            self.skip("images with an empty transcription", name)
            return []
        if image in self._lines:
            self.skip("repeated transcriptions of one image", name)
            return []
        try:
            is_page = _is_page(image, text)
        except UserError as error:
            self.skip("unreadable images", error)
            return []
        if not self.fits(name, text, is_page):
            return []
        self._lines.add(image)
        line_id = name.removesuffix(image.suffix)
        if is_page:
            fields["page"] = fields.get("page") or line_id
            fields["metadata"] = {**fields.get("metadata", {}), IS_PAGE: True}
        return [Record(line_id, text, image, split or self.split_of(image), **fields)]

    def corrected(self, file: Path, text: str) -> list[Record]:
        """The record of a text file in `corrections`."""
        correction, name = self.corrections[file], self.name(file).removesuffix(file.suffix)
        if not (text := label(text)):
            self.skip("images with an empty transcription", name)
            return []
        scans = self._scans_of(correction.scan)
        image = _OnePage(scans[correction.page - 1], correction.digest) if len(scans) > 1 else correction.scan
        is_page = len(scans) > 1 or _is_page(correction.scan, text)
        if not self.fits(name, text, is_page):
            return []
        if not is_page:
            return [Record(name, text, image, self.split_of(file))]
        metadata = {IS_PAGE: True, UNCHECKED: correction.unchecked}
        return [Record(name, text, image, self.split_of(file), page=name, metadata=metadata)]

    def listed_line(self, table: Path, name: str, text: str, split: str | None = None, **fields: Any) -> list[Record]:
        """As `line`, for an image that a table names."""
        split = split or self.split_of_table(table)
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


def _is_page(image: Path, text: str) -> bool:
    size = check_image(image)
    if size is None or "\n" in text:
        return True
    return len(text) > MOST_CHARACTERS_PER_HEIGHT * max(size[0] / size[1], 1) and may_be_page(load_grey(image))
