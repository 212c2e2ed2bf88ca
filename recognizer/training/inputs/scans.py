"""The lines of any scans or dataset, without their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recognizer.data.sources import training_records
from recognizer.formats import iam, parquet, pylaia, table
from recognizer.formats.detection import read_dataset
from recognizer.formats.file_set import Source, report_skipped
from recognizer.images.loading import SCAN_KINDS, SCAN_SUFFIXES
from recognizer.reader import Reader
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.common.files import find_files, user_path
from synthgen.shards import encode_png


def line_images(paths: Sequence[str | Path], reader: Reader) -> Iterator[Record]:
    """Yield each line with an empty text. Pages are cut up only when their turn comes.

    Of a dataset with splits only the training part is taken, so that no scored image is learnt from.
    """
    for path in paths:
        unreadable: list[str] = []
        for record in _records(user_path(path)):
            try:
                yield from _lines(record, reader) if record.is_page else [replace(record, text="", metadata={})]
            except UserError as error:
                unreadable.append(str(error))
        report_skipped(path, {"unreadable images": unreadable} if unreadable else {})


class _Scans(Source):
    """Transcribed or not, every scan counts."""

    def line(self, image: Path, text: str = "", split: str | None = None, **fields: Any) -> list[Record]:
        self.note_image(image)
        return [Record(self.name(image), "", image, split or self.split_of(image), is_page=True)]


def _records(path: Path) -> Sequence[Record]:
    files = [file for file in find_files([path], SCAN_SUFFIXES) if file.suffix.lower() in SCAN_SUFFIXES]
    source = _Scans(path)
    # Only a table, and a dataset of its own kind, can put images in a split that their folder does not name.
    is_own_kind = path.exists() and (parquet.detect(source) or iam.detect(source))
    if not is_own_kind and (table.has_splits(source) or (not files and table.detect(source))):
        listed = table.read(source).records
        report_skipped(path, source.skipped)
        return _for_training(listed, path)
    if is_own_kind or (path.exists() and pylaia.detect(source)) or (not files and source.files):
        dataset = read_dataset(path)
        if dataset.has_splits:
            return training_records(path, dataset)
        if not files:
            return dataset.records
    return _for_training([record for file in files for record in source.line(file.absolute())], path)


def _for_training(scans: Sequence[Record], path: Path) -> Sequence[Record]:
    if not scans:
        raise UserError(f"{path} holds no images to learn from. Give {SCAN_KINDS} files.")
    held = {scan.source for scan in scans if scan.split not in (None, "train")}
    if not (records := {scan.source: scan for scan in scans if scan.source not in held}):
        raise UserError(f"{path} has only validation or test images, which are never learnt from. Give other scans.")
    return list(records.values())


def _lines(record: Record, reader: Reader) -> Iterator[Record]:
    for scan in record.scans():
        cutting = reader.cut(scan)
        if list(cutting.places) == [None] and scan.count == 1 and not scan.is_pdf:
            yield replace(record, text="", is_page=False, unchecked=(), metadata={})
            continue
        page = f"{record.id}/page {scan.number}"
        for number, image in enumerate(cutting.images, 1):
            yield Record(f"{page}/{number}", "", encode_png(image), record.split, record.writer, page)
