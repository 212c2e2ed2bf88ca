"""Storing any ground truth as shards."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from recognizer.formats.detection import read_dataset, read_spooled
from recognizer.formats.parquet import to_row
from recognizer.formats.xml.spool import Spool, SpooledLine
from recognizer.images.loading import check_image
from recognizer.records import Dataset
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import cache_dir
from synthgen.common.output import output_folder
from synthgen.shards import OUTPUTS, Row, write_dataset


def import_dataset(data: str | Path, out: str | Path, restart: bool = False, format: str | None = None) -> Dataset:
    """Store ground truth as shards, and print how many lines each split has.

    Args:
        data: Anything that `read_dataset` takes.
        out: A new folder, or one that holds an earlier import.
        restart: Replace an earlier import of other data.
        format: One of `FORMATS`, to read no other.

    Returns:
        The stored copy.

    Example:
        dataset = import_dataset("export.zip", "data/letters")
    """
    out = Path(out)
    if out.resolve() == Path(data).resolve():
        raise UserError(f"{out} is both the data and the output. Give --out another folder.")
    with TemporaryFile(dir=cache_dir("imports")) as file:  # the system's folder for these may be in memory
        dataset = read_spooled(data, format, False, Spool(file))
        info = {
            "convention": dataset.convention,
            "stand_in": dataset.stand_in,
            "synthetic": dataset.synthetic,
            "has_pages": dataset.has_pages,
            "source_fingerprint": dataset.fingerprint,
        }
        with output_folder(out, "imported lines", info, restart, OUTPUTS) as is_finished:
            if not is_finished:
                write_dataset(out, _rows(dataset, data), info)
    for name, size in {**(dataset.split_sizes if dataset.has_splits else {}), "total": len(dataset.records)}.items():
        print(f"{name:<5} {size:>9,} {'transcriptions' if dataset.has_pages else 'lines'}")
    return read_dataset(out)


def _rows(dataset: Dataset, data: str | Path) -> Iterator[Row]:
    for record in progress(dataset.records, "Importing", unit="line"):
        try:
            if isinstance(record.source, bytes):  # files were checked as they were found
                check_image(record.source)
            elif isinstance(record.source, SpooledLine):
                record = replace(record, source=record.source.encoded())
            yield to_row(record)
        except UserError as error:
            raise UserError(f"Line {record.id} of {data}: {error}") from error
