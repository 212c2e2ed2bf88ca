"""Splits among several DATA arguments, as the shell gives them for `finetune data/*`."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from recognizer.formats.file_set import report_skipped
from recognizer.formats.image_lookup import absolute
from recognizer.formats.splits.assigning import LIST_SUFFIXES
from recognizer.formats.splits.naming import DOUBTFUL, HELD_OUT, doubt_about, meaning
from recognizer.records import Dataset, Record
from synthgen.common.files import user_path

DEEPEST = 3  # levels below the folder that the paths share; further apart, /home/dev is no validation set


def held_out_by_name(paths: Sequence[str | Path]) -> list[str | None]:
    """Return the split, other than training, that each path's name gives it. A lone path is taken as it is."""
    places = [absolute(user_path(path)) for path in paths]
    if len(set(places)) < 2:
        return [None] * len(places)
    shared = len(set.intersection(*(set(place.parents) for place in places)))
    # In data/*/lines and data/*/*.xml, it is a folder above that tells them apart.
    telling = [
        [place, *(place.parents[: len(place.parts) - shared - 1] if 0 < len(place.parts) - shared <= DEEPEST else ())]
        for place in places
    ]
    names = {
        place: place.name if place.is_dir() else place.stem
        for place in set(chain(*telling))
        if place.is_dir() or place.suffix.lower() in (*LIST_SUFFIXES, ".zip", ".parquet")
    }
    said = {place: meaning(name, names.values(), place.is_dir()) for place, name in names.items()}
    splits = []
    for each in telling:
        split = next((said[place] for place in each if said.get(place) in HELD_OUT), None)
        if split is None and (doubtful := next((place for place in each if said.get(place) == DOUBTFUL), None)):
            raise doubt_about(doubtful.name)
        splits.append(split)
    return splits


def as_split(dataset: Dataset, split: str | None) -> Dataset:
    """Put all of a dataset in a held-out split, if one is given."""
    if split is None:
        return dataset
    records = [record if record.split in HELD_OUT else replace(record, split=split) for record in dataset.records]
    return Dataset(records, dataset.convention, dataset.stand_in, dataset.synthetic)


def without(dataset: Dataset, held_out: Iterable[Record], name: str | Path) -> Dataset:
    """Leave out the training lines that are among those held out elsewhere, as metadata.csv has those of test.csv."""
    if not isinstance(dataset.records, list):  # shards share no file with other data, and may be very long
        return dataset
    held = set(map(_identity, held_out))
    is_kept = [record.split in HELD_OUT or not held or _identity(record) not in held for record in dataset.records]
    if all(is_kept) or not any(is_kept):  # the same data twice can only be meant
        return dataset
    repeated = [record.id for record, kept in zip(dataset.records, is_kept, strict=True) if not kept]
    report_skipped(name, {"lines that other data holds out": repeated})
    return replace(dataset, records=[record for record, kept in zip(dataset.records, is_kept, strict=True) if kept])


def _identity(record: Record) -> Hashable:
    if isinstance(record.source, Path):
        return record.source.resolve()
    return record.source if isinstance(record.source, bytes) else (record.source.digest, record.text)
