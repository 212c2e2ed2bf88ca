"""Parquet shards, as `synthgen render` and `recognizer import` write them. Rows stay on disk until asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import overload

import numpy as np

from recognizer.formats.file_set import Source
from recognizer.records import AS_TRANSCRIBED, SPLITS, Dataset, Record
from synthgen.shards import Row, Shards, is_dataset

_WRITER, _PAGE, _IS_PAGE, _UNCHECKED = "writer_id", "page_id", "is_page", "unchecked"  # keys in a row's metadata


def detect(source: Source) -> bool:
    return is_dataset(source.place)


def read(source: Source) -> Dataset:
    shards = Shards(source.place)
    return _StoredDataset(
        records=_Records(shards, range(len(shards))),
        convention=shards.info.get("convention", AS_TRANSCRIBED),
        stand_in=shards.info.get("stand_in", False),
        synthetic=shards.info.get("synthetic", False),
        shards=shards,
    )


def to_row(record: Record) -> Row:
    fields = {_WRITER: record.writer, _PAGE: record.page, _IS_PAGE: record.is_page, _UNCHECKED: list(record.unchecked)}
    origin = {key: value for key, value in fields.items() if value}
    return Row(record.id, record.encoded(), record.text, record.split, {**record.metadata, **origin})


def _to_record(row: Row) -> Record:
    metadata = dict(row.metadata)
    writer, page = metadata.pop(_WRITER, None), metadata.pop(_PAGE, None)
    is_page, unchecked = bool(metadata.pop(_IS_PAGE, False)), tuple(metadata.pop(_UNCHECKED, ()))
    return Record(row.id, row.text, row.image, row.split, writer, page, metadata, is_page, unchecked)


class _Records(Sequence[Record]):
    def __init__(self, shards: Shards, rows: range | np.ndarray) -> None:
        self._shards = shards
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | Sequence[Record]:
        if isinstance(index, slice):
            return _Records(self._shards, self._rows[index])
        return _to_record(self._shards[int(self._rows[index])])

    def __iter__(self) -> Iterator[Record]:
        is_whole = isinstance(self._rows, range) and self._rows == range(len(self._shards))
        return map(_to_record, self._shards) if is_whole else super().__iter__()


@dataclass(frozen=True)
class _StoredDataset(Dataset):
    """Answers from the manifest and the split column, without reading every image."""

    shards: Shards = field(kw_only=True, repr=False)

    @cached_property
    def fingerprint(self) -> str:
        return str(self.shards.info.get("source_fingerprint", self.shards.fingerprint))

    @cached_property
    def has_pages(self) -> bool:
        return self.shards.info.get("has_pages", False) or any("\n" in text for text in self.shards.column("text"))

    @cached_property
    def _splits(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(SPLITS)}
        return np.fromiter((numbers.get(name, -1) for name in self.shards.column("split")), np.int8)

    def _select(self, split: str) -> Sequence[Record]:
        return _Records(self.shards, np.flatnonzero(self._splits == SPLITS.index(split)))
