"""The lines of any scans or dataset, without their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recognizer.formats import read_dataset
from recognizer.predictor import Reader
from recognizer.records import Record


def line_images(paths: Sequence[str | Path], reader: Reader) -> Iterator[Record]:
    """Yield each line with an empty text."""
    for path in paths:
        dataset = read_dataset(path)
        for record in dataset.split("train") if dataset.has_splits else dataset.records:
            yield replace(record, text="", metadata={})
