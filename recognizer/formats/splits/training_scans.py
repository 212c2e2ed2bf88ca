"""The scans that a model may adapt to: all of a folder or dataset, but for those that are held out."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recognizer.formats import hub_parquet, iam, parquet, pylaia, table
from recognizer.formats.archives import unpacked
from recognizer.formats.detection import read_dataset
from recognizer.formats.file_set import Source
from recognizer.formats.image_lookup import absolute
from recognizer.formats.splits.beside import hold_out_beside
from recognizer.formats.splits.naming import HELD_OUT
from recognizer.formats.splits.several import held_out_by_name
from recognizer.images.loading import SCAN_KINDS, SCAN_SUFFIXES
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.common.files import find_files, user_path

log = logging.getLogger(__name__)


def training_scans(paths: Sequence[str | Path]) -> Iterator[tuple[str | Path, Sequence[Record]]]:
    """Yield each path with its scans, so that no image that is scored later is learnt from."""
    splits = held_out_by_name(paths)
    if all(splits):
        raise UserError("These are only validation or test images, which are never learnt from. Give other scans.")
    for path, split in zip(paths, splits, strict=True):
        if split:
            log.info("%s is left out, as its name makes it the %s split.", path, split)
        else:
            yield path, _scans(user_path(path))


class _Unlabelled(Source):
    """Transcribed or not, every scan counts. Tables are read only for the images and splits that they give."""

    def text(self, file: Path) -> str:
        return self.peek(file) if self.choices.encoding is None else super().text(file)

    def line(self, image: Path, text: str, origin: Path, **fields: Any) -> None:
        if self.is_unnoted(image):
            self.note_image(image)
            self.add(Record(self.name(image), "", image, is_page=True), origin, image)


def _scans(path: Path) -> Sequence[Record]:
    source = _Unlabelled(path)
    files = [absolute(file) for file in find_files([unpacked(path)], SCAN_SUFFIXES)]
    files = [file for file in files if file.suffix.lower() in SCAN_SUFFIXES]
    if not path.exists():  # a pattern that no shell has expanded
        files = [file for file, split in zip(files, held_out_by_name(files), strict=True) if not split]
    if path.exists() and (parquet.detect(source) or iam.detect(source) or hub_parquet.detect(source)):
        dataset = read_dataset(path)
        records = dataset.split("train") if dataset.has_splits else dataset.records
    else:
        if path.exists():
            table.read(source)
            pylaia.read(source)
        # Where tables give splits, another scan may be the page that held-out lines were cut from.
        if not (source.has_records and source.splits.stated):
            for file in source.with_suffix(".xml"):  # it may lie in test/ while its image does not
                if image := source.images.near(file, file.stem):
                    source.line(image, "", file)
            for file in files:
                source.line(file, "", file)
        hold_out_beside(source)
        if not (scans := source.records()):
            raise UserError(f"{path} holds no images to learn from. Give {SCAN_KINDS} files.")
        order: dict[object, int] = {file: number for number, file in enumerate(files)}
        records = sorted((scan for scan in scans if scan.split not in HELD_OUT), key=lambda s: order.get(s.source, 0))
    if not records:
        raise UserError(f"{path} has only validation or test images, which are never learnt from. Give other scans.")
    return records
