"""What the files beside a table hold out, when that table is named alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from recognizer.formats import pylaia, table
from recognizer.formats.file_set import Source
from recognizer.formats.splits.assigning import LIST_SUFFIXES, SourcedRecord, names_by_row
from recognizer.formats.splits.naming import HELD_OUT
from synthgen.common.files import is_clutter


class _Neighbours(Source):
    """The other tables and lists in a table's folder and in its splits/, read for their splits and not their labels."""

    def __init__(self, named: Path) -> None:
        super().__init__(named.parent)
        self.hidden.add(named)

    @cached_property
    def files(self) -> list[Path]:
        paths = (*self.root.glob("*"), *self.root.glob("[Ss]plit*/*"))
        lists = (path for path in paths if path.suffix.lower() in LIST_SUFFIXES and not is_clutter(path.name))
        return sorted(filter(Path.is_file, lists))

    def label_files(self, *suffixes: str) -> list[Path]:
        return list(filter(self._may_hold_out, self.with_suffix(*suffixes)))

    def _may_hold_out(self, file: Path) -> bool:
        said = self.splits.of_name(file)
        return said is not None and said.split != "train" and not _is_transcription(self, file)

    def text(self, file: Path) -> str:
        return self.peek(file) if self.choices.encoding is None else super().text(file)

    def line(self, image: Path, text: str, origin: Path, **fields: Any) -> None:
        self.used.add(origin)

    def images_in(self, file: Path) -> Iterator[Path]:
        for names in names_by_row(self.peek(file)):
            yield from next(filter(None, (self.images.candidates(file, str(name)) for name in names)), [])


def hold_out_beside(source: Source) -> None:
    """Give the lines of metadata.csv the splits that test.csv or test/ give them. test.csv itself stays whole."""
    named = source.place
    if not named.is_file() or named.suffix.lower() not in LIST_SUFFIXES or _is_transcription(source, named):
        return
    around = _Neighbours(named)
    own = around.splits.of_name(named)
    lines = {record.source: record for record in source.records() if isinstance(record.source, Path)}
    if not lines or (own and own.split in HELD_OUT):
        return
    table.read(around)
    pylaia.read(around)
    for file in set(around.label_files(*LIST_SUFFIXES)) - around.used:
        # A row such as b/1.png must find its own image, or it would hold out the table's a/1.png.
        unlisted = replace(next(iter(lines.values())), page=None)
        known = dict.fromkeys(around.images_in(file), unlisted) | lines
        found = [SourcedRecord(record, [image]) for image, record in known.items()]
        around.splits.take_list(file, around.peek(file), found)
    shared = set.intersection(*map(around.splits.of_folders, lines))  # a folder that holds all lines sets none apart
    for image in lines:
        said = around.splits.stated[image] | (around.splits.of_folders(image) - shared)
        source.splits.stated[image] |= {statement for statement in said if statement.split != "train"}


def _is_transcription(source: Source, file: Path) -> bool:
    return source.images.inside(file.parent, file.name.partition(".")[0]) is not None and file.suffix.lower() == ".txt"
