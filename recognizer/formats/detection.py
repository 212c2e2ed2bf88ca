"""Telling which format DATA is in, and reading it."""

import json
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from recognizer.formats import FORMATS, iam, pairs, parquet, pylaia, table
from recognizer.formats.file_set import UNCORRECTED, Source, report_skipped
from recognizer.formats.xml import alto, pagexml
from recognizer.images.loading import IMAGE_SUFFIXES
from recognizer.records import Dataset
from synthgen.common.errors import UserError
from synthgen.common.files import user_path
from synthgen.common.output import CLAIM
from synthgen.shards import MANIFEST

_READERS = dict(zip(FORMATS, (parquet, iam, pagexml, alto, pairs, table, pylaia), strict=True))
_EXPECTED = (
    "PAGE or ALTO XML, NAME.txt or NAME.gt.txt beside each line or page, a CSV, TSV or JSON lines table of "
    "images and texts, a PyLaia text table, IAM, or the output of `synthgen render`"
)


def read_dataset(path: str | Path, format: str | None = None, for_scoring: bool = False) -> Dataset:
    """Read a file or folder of ground truth. Its format is detected unless `format` insists on one.

    Of a model's corrected readings, training gets the lines that are surely right, and scoring the finished pages.
    """
    path = user_path(path)
    if format is not None and format not in FORMATS:
        raise UserError(f"There is no format called {format!r}. Choose one of {', '.join(FORMATS)}.")
    if not path.exists():
        way_out = iam.WHERE_TO_GET if format == "iam" else "Check the spelling and the current folder."
        raise UserError(f"{path} does not exist. {way_out}")
    if (path / CLAIM).exists() and not (path / MANIFEST).exists():
        raise UserError(f"{path} is unfinished, or is not a dataset. Run the command that wrote it again.")

    source = Source(path, for_scoring)
    reader = _READERS[format] if format else _detect(source)
    dataset: Dataset = reader.read(source)
    report_skipped(path, source.skipped)
    if not dataset.records:
        causes = f" Left out: {'; '.join(source.skipped)}." if source.skipped else ""
        raise UserError(f"{path} has no usable line.{causes} Each line needs an image and a transcription.")
    return dataset if reader is parquet else _completed(dataset, source)


def _detect(source: Source) -> ModuleType:
    for module in _READERS.values():
        if module.detect(source):
            return module
    if source.skipped:
        report_skipped(source.path, source.skipped)
        way_out = "Correct some of its files" if UNCORRECTED in source.skipped else "See the warning above"
        raise UserError(f"{source.path} holds a model's readings, and no usable correction. {way_out}.")
    for module in (table, iam, pagexml):
        if module.resembles(source):
            return module  # whose reader says what is wrong
    found = "images but no transcriptions" if source.with_suffix(*IMAGE_SUFFIXES) else "no ground truth"
    raise UserError(f"{source.path} holds {found} in a known format. Give {_EXPECTED}.")


def _completed(dataset: Dataset, source: Source) -> Dataset:
    records = dataset.records
    if dataset.has_splits:  # lines that are not set aside are for training
        records = [record if record.split else replace(record, split="train") for record in records]
    return replace(dataset, records=records, synthetic=_is_rendered(source.root))


def _is_rendered(folder: Path) -> bool:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["info"]["synthetic"] is True
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # no manifest, or some other program's
        return False
