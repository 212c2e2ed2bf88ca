"""The one record type that every format of ground truth is read into."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from recognizer.images.loading import Scan, load_grey, scans_of
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

SPLITS = ("train", "valid", "test")
AS_TRANSCRIBED = "labels as transcribed"


class Crop(Protocol):
    """A part of a larger image, cut out when it is first needed."""

    def cut(self) -> GreyImage: ...

    @property
    def digest(self) -> str:
        """Changes with the pixels, and is known without cutting."""


@dataclass(frozen=True)
class Record:
    """A transcribed line, or a page that was transcribed as a whole. Its image is decoded only on request.

    Example:
        record = read_dataset("letters/").records[0]
        print(record.id, record.text, record.split, record.image().shape)
    """

    id: str
    text: str
    source: Path | bytes | Crop = field(repr=False)  # an image file, its content, or a place on a page
    split: str | None = None
    writer: str | None = None
    page: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    is_page: bool = False  # always, if the text has a line break
    unchecked: Sequence[str] = ()  # lines of a page's text that a model wrote, and that nobody has checked

    def __post_init__(self) -> None:
        if "\n" in self.text:
            object.__setattr__(self, "is_page", True)

    @property
    def group(self) -> str:
        """Lines of one group are alike, so intervals are resampled by group."""
        return self.writer or self.page or self.id

    def file_or_pixels(self) -> Path | bytes | GreyImage:
        return self.source if isinstance(self.source, Path | bytes) else self.source.cut()

    def scans(self) -> list[Scan]:
        """One, unless the text is that of a whole TIFF or PDF file."""
        return scans_of(self.file_or_pixels())

    def image(self) -> GreyImage:
        """Return the pixels, upright, as a uint8 array of shape (height, width)."""
        if not self.is_page:
            return load_grey(self.source) if isinstance(self.source, Path | bytes) else self.source.cut()
        scan, *others = self.scans()
        if others:
            raise UserError(f"{self.id} has one text for several pages. Give each page an image and a text.")
        return scan.load()

    def encoded(self) -> bytes:
        """The image as the content of a file, without loss."""
        if isinstance(self.source, Path):
            return self.source.read_bytes()
        from synthgen.shards import encode_png  # it loads Arrow, which reading does without

        return self.source if isinstance(self.source, bytes) else encode_png(self.source.cut())


@dataclass(frozen=True)
class Dataset:
    """The records that `read_dataset` found, and what must be said beside a score on them."""

    records: Sequence[Record] = field(repr=False)
    convention: str = AS_TRANSCRIBED  # printed beside scores
    stand_in: bool = False  # synthetic, and takes the place of real handwriting
    synthetic: bool = False

    @property
    def has_splits(self) -> bool:
        return any(self.split_sizes.values())

    @cached_property
    def has_pages(self) -> bool:
        return any(record.is_page for record in self.records)

    @cached_property
    def split_sizes(self) -> dict[str, int]:
        return {name: len(self.split(name)) for name in SPLITS}

    def split(self, name: str) -> Sequence[Record]:
        """Return the records of one split, which may be none.

        Args:
            name: "train", "valid" or "test".

        Example:
            texts = [record.text for record in dataset.split("valid")]
        """
        if name not in SPLITS:
            raise UserError(f"There is no split called {name!r}. Choose one of {', '.join(SPLITS)}.")
        return self._select(name)

    def _select(self, split: str) -> Sequence[Record]:
        return [record for record in self.records if record.split == split]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any label, split, group or image, and not with the place where the data lies."""
        content = hashlib.sha256()
        for record in self.records:
            image = record.encoded() if isinstance(record.source, Path | bytes) else record.source.digest.encode()
            content.update(json.dumps([record.id, record.text, record.split, record.group, len(image)]).encode())
            content.update(image)
        return content.hexdigest()
