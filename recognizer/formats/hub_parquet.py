"""Any Parquet file with a column of images and one of texts, as the Hugging Face Hub has them."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from recognizer.formats.columns import Columns, columns_of, label_headings, named_cells, split_of
from recognizer.formats.file_set import Source
from recognizer.formats.text_files import label
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.shards import is_dataset


def detect(source: Source) -> bool:
    return bool(_files(source))


def _files(source: Source) -> list[Path]:
    return [file for file in source.label_files(".parquet") if not is_dataset(file.parent)]


def read(source: Source) -> None:
    for file in _files(source):
        try:
            _read(source, file)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{file} is damaged or incomplete, or is a Git LFS pointer. Download it again.") from error


def _read(source: Source, file: Path) -> None:
    with file.open("rb") as stream, pq.ParquetFile(stream) as table:
        headings = table.schema_arrow.names
        if not (columns := columns_of(headings)) or not columns["text"]:
            fault = UserError(f"{file} has no columns of images and texts. {label_headings()}")
            source.faults.append(fault)
            return source.skip("unreadable tables", fault)
        number = 0
        for batch in table.iter_batches(batch_size=256):
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                _add(source, file, number := number + 1, headings, columns, cells)


def _add(source: Source, file: Path, number: int, headings: list[str], columns: Columns, cells: Any) -> None:
    images = [cells[place] for place in columns["image"]]
    content = next((data for image in images if isinstance(data := _part(image, "bytes"), bytes)), None)
    path = next((name for image in images if isinstance(name := _part(image, "path"), str)), "")
    row = named_cells(file, headings, {**columns, "image": []}, cells) | {"image": path or f"row {number}"}
    split, writer, page = split_of(file, row), row.get("writer") or None, row.get("page") or None
    name, text = f"{source.stem(file)}/{number}", label(row["text"])
    if content is None:
        if image := source.listed_image(file, row["image"], split):
            source.line(image, text, file, writer=writer, page=page)
    elif not text:
        source.skip("images with an empty transcription", name)
    elif (is_page := source.is_page(content, text, name)) is not None:
        place = file.with_name(f"{file.name} row {number}")
        source.splits.take_row(file, split, place)
        source.add(Record(name, text, content, is_page=is_page, writer=writer, page=page), place)


def _part(image: Any, key: str) -> Any:
    return image.get(key) if isinstance(image, dict) else image
