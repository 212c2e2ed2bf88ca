"""Each record's split, from all that columns, tables, lists and folders say about its files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePosixPath

from recognizer.formats.choices import NO_SPLIT, current_choices
from recognizer.formats.image_lookup import name_key
from recognizer.formats.splits.naming import DOUBTFUL, HELD_OUT, ChoiceNeeded, doubt_about, meaning
from recognizer.records import Record

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".lst", ".list", ".uttlist")
_SPEAKS = re.compile("tr|va|te|dev|out", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    split: str  # or DOUBTFUL
    name: str  # of the folder or table that says so
    is_weak: bool = False  # a validation list may well name images in train/


@dataclass(frozen=True)
class SourcedRecord:
    """A record and the files that it comes from."""

    record: Record
    files: Sequence[Path]


class SplitEvidence:
    """Names count only inside `root`, so that of a file or folder that is named outright gives no split."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.stated: dict[Path, set[Statement]] = defaultdict(set)  # by image
        self._names_in = cache(self._list)
        self.of_name, self._of_folder = cache(self._of_name), cache(self._statements_on)

    @staticmethod
    def _list(folder: Path) -> list[str]:
        """Only names that speak of a split can make a sibling's clear, and a folder may hold a million others."""
        names = (path.name if path.is_dir() else path.stem for path in folder.iterdir() if _SPEAKS.search(path.name))
        return list(names)

    def _of_name(self, path: Path) -> Statement | None:
        if path == self._root or not path.is_relative_to(self._root):
            return None
        is_folder = path.is_dir()
        name = path.name if is_folder else path.stem
        split = meaning(name, self._names_in(path.parent), is_folder)
        return Statement(split, path.name, is_weak=is_folder and split == "train") if split else None

    def of_folders(self, file: Path) -> set[Statement]:
        return self._of_folder(file.parent)

    def _statements_on(self, folder: Path) -> set[Statement]:
        return {statement for each in (folder, *folder.parents) if (statement := self.of_name(each))}

    def of_row(self, table: Path, split: str | None) -> set[Statement]:
        """What a table's name and folders say about a row, and its own cell. That may set some of train.csv aside."""
        said = {*self.of_folders(table), *filter(None, [self.of_name(table)])}
        if split is None or current_choices().split_names.get(table.name) == NO_SPLIT:
            return said
        return {Statement(split, table.name), *(each for each in said if each.split != "train")}

    def take_row(self, table: Path, split: str | None, image: Path) -> None:
        if said := self.of_row(table, split):
            self.stated[image] |= said

    def take_list(self, file: Path, text: str, found: Sequence[SourcedRecord]) -> None:
        """Apply a file such as test.txt that names images, XML files or pages, with or without labels."""
        if (statement := self.of_name(file)) is None:
            return
        by_key: dict[str, set[tuple[Path, Path]]] = defaultdict(set)  # what is named, and the file to put it down to
        for each in found:
            for named in (*each.files, *([Path(each.record.page)] if each.record.page else [])):
                by_key[_key(named.name)].add((named, each.files[-1]))
        for names in names_by_row(text):
            if name := next((name for name in names if _key(name.name) in by_key), None):
                agreement = {pair: _shared_folders(name, pair[0]) for pair in by_key[_key(name.name)]}
                most = max(agreement.values())
                for (_, image), count in agreement.items():
                    if count == most:
                        self.stated[image].add(statement)

    def records(self, found: Sequence[SourcedRecord]) -> list[Record]:
        """Return the records with their splits. Where some have one, the others are for training."""
        said = [
            {statement for file in each.files for statement in (*self.stated.get(file, ()), *self.of_folders(file))}
            for each in found
        ]
        # A name that all lines share sets none apart, and nothing in a held-out folder can leak.
        shared = set.intersection(*said) if said else set()
        is_held_out = meaning(self._root.name, is_folder=True) in HELD_OUT
        splits = []
        for each, statements in zip(found, said, strict=True):
            doubts = {statement for statement in statements if statement.split == DOUBTFUL}
            split = _agreed(each.record.id, statements - doubts)
            is_settled = split in HELD_OUT or any(not other.is_weak for other in statements - doubts)
            if doubts - shared and not is_settled and not is_held_out:
                raise doubt_about(min(statement.name for statement in doubts - shared))
            splits.append(split)
        rest = "train" if any(splits) else None
        return [replace(each.record, split=split or rest) for each, split in zip(found, splits, strict=True)]


def _agreed(name: str, statements: Iterable[Statement]) -> str | None:
    ordered = sorted(statements, key=lambda statement: (statement.is_weak, statement.name))
    for first, other in pairwise(ordered):
        if other.split != first.split and not other.is_weak:
            raise ChoiceNeeded(
                f"{first.name} puts {name} in the {first.split} split, and {other.name} in the {other.split} split. "
                f'Take it out of one, or pass --split-name "{first.name}=none" or "{other.name}=none".'
            )
    return ordered[0].split if ordered else None


def names_by_row(text: str) -> Iterator[list[PurePosixPath]]:
    """Yield what may be a file's name in each row. Cells with a suffix come first, as the first may be a row number."""
    for row in text.replace("\\\\", "/").replace("\\", "/").split("\n"):
        if cells := [cell.strip() for cell in re.split('[\t,;|"]', row) if cell.strip()]:
            with_suffix = [cell for cell in cells if re.search(r"\w\.[A-Za-z]\w{1,3}$", cell)]
            yield list(map(PurePosixPath, [*with_suffix, cells[0], cells[0].split()[0]]))


def _key(name: str) -> str:
    return name_key(re.sub(r"(\.gt)?\.(xml|txt|pdf)$", "", name, flags=re.IGNORECASE))


def _shared_folders(name: PurePosixPath, file: Path) -> int:
    pairs = zip(reversed(name.parent.parts), reversed(file.parent.parts), strict=False)
    return next((count for count, pair in enumerate([*pairs, (0, 1)]) if pair[0] != pair[1]), 0)
