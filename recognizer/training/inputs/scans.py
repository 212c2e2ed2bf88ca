"""The lines of any scans or dataset, without their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recognizer.formats.file_set import report_skipped
from recognizer.formats.splits.training_scans import training_scans
from recognizer.reader import Reader
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.shards import encode_png


def line_images(paths: Sequence[str | Path], reader: Reader) -> Iterator[Record]:
    """Yield each line with an empty text. Pages are cut up only when their turn comes.

    Of a dataset with splits only the training part is taken, so that no scored image is learnt from.
    """
    for path, scans in training_scans(paths):
        unreadable: list[str] = []
        for record in scans:
            try:
                yield from _lines(record, reader) if record.is_page else [replace(record, text="", metadata={})]
            except UserError as error:
                unreadable.append(str(error))
        report_skipped(path, {"unreadable images": unreadable} if unreadable else {})


def _lines(record: Record, reader: Reader) -> Iterator[Record]:
    for scan in record.scans():
        segmented = reader.cut(scan)
        if list(segmented.places) == [None] and scan.count == 1 and not scan.is_pdf:
            yield replace(record, text="", is_page=False, unchecked=(), metadata={})
            continue
        page = f"{record.id}/page {scan.number}"
        for number, image in enumerate(segmented.images, 1):
            yield Record(f"{page}/{number}", "", encode_png(image), record.split, record.writer, page)
