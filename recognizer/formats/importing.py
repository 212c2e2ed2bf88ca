"""Storing any ground truth as shards."""

import logging
from collections.abc import Iterator
from pathlib import Path

from recognizer.formats.detection import read_dataset
from recognizer.formats.parquet import to_row
from recognizer.images.loading import check_image
from recognizer.records import Dataset
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.output import claim_output, mark_finished
from synthgen.shards import OUTPUTS, Row, write_dataset

log = logging.getLogger(__name__)


def import_dataset(data: str | Path, out: str | Path, restart: bool = False, format: str | None = None) -> Dataset:
    """Copy DATA to shards without loss, print how many lines each split has, and return the copy."""
    out = Path(out)
    if out.resolve() == Path(data).resolve():
        raise UserError(f"{out} is both the data and the output. Give --out another folder.")
    dataset = read_dataset(data, format)
    info = {
        "convention": dataset.convention,
        "stand_in": dataset.stand_in,
        "synthetic": dataset.synthetic,
        "has_pages": dataset.has_pages,
        "source_fingerprint": dataset.fingerprint,
    }
    if claim_output(out, "imported lines", info, restart, OUTPUTS):
        log.info("%s holds this data already.", out)
    else:
        write_dataset(out, _rows(dataset, data), info)
        mark_finished(out)
    for name, size in {**(dataset.split_sizes if dataset.has_splits else {}), "total": len(dataset.records)}.items():
        print(f"{name:<5} {size:>9,} {'transcriptions' if dataset.has_pages else 'lines'}")
    return read_dataset(out)


def _rows(dataset: Dataset, data: str | Path) -> Iterator[Row]:
    for row in map(to_row, progress(dataset.records, "Importing", unit="line")):
        try:
            check_image(row.image)
        except UserError as error:
            raise UserError(f"Line {row.id} of {data}: {error}") from error
        yield row
