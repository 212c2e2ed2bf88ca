"""Splits among several DATA arguments, as the shell gives them for `finetune data/*`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from recognizer.formats.file_set import report_skipped
from recognizer.formats.image_lookup import absolute
from recognizer.formats.splits.assigning import LIST_SUFFIXES
from recognizer.formats.splits.naming import DOUBTFUL, HELD_OUT, doubt_about, meaning
from recognizer.records import Dataset, Record
from synthgen.common.files import digest, user_path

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
    """Leave out the training lines that are held out too, or are copies of such: all/ may hold those of test/."""
    if dataset.synthetic:  # which may be very long
        return dataset
    files, by_text = set(), defaultdict(list)
    for record in held_out:
        by_text[record.text].append(record)
        if isinstance(record.source, Path):
            files.add(record.source.resolve())
    contents = cache(lambda text: set(map(_content, by_text[text])))

    def is_repeat(record: Record) -> bool:
        is_held_file = isinstance(record.source, Path) and record.source.resolve() in files
        return is_held_file or (record.text in by_text and _content(record) in contents(record.text))

    training = (pair for pair in enumerate(dataset.records if by_text else ()) if pair[1].split not in HELD_OUT)
    verdicts = {number: record.id if is_repeat(record) else None for number, record in training}
    repeated = {number: line for number, line in verdicts.items() if line is not None}
    if len(repeated) in (0, len(verdicts)):  # the same data twice can only be meant
        return dataset
    report_skipped(name, {"lines that are held out too": list(repeated.values())})
    records = [record for number, record in enumerate(dataset.records) if number not in repeated]
    return Dataset(records, dataset.convention, dataset.stand_in)


def _content(record: Record) -> str:
    return digest(record.encoded()) if isinstance(record.source, Path | bytes) else record.source.digest
