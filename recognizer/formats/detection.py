"""Reading DATA, in whichever formats it holds."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from recognizer.formats import FORMATS, hub_parquet, iam, pairs, parquet, pylaia, table
from recognizer.formats.archives import is_archive
from recognizer.formats.choices import DataChoices, current_choices
from recognizer.formats.corrections import checked_lines
from recognizer.formats.corrections.copies import SPREADSHEET, CopiedReadings
from recognizer.formats.file_set import Source, report_skipped
from recognizer.formats.splits.beside import hold_out_beside
from recognizer.formats.splits.naming import HELD_OUT
from recognizer.formats.splits.several import as_split, held_out_by_name, without
from recognizer.formats.xml import ground_truth
from recognizer.formats.xml.ground_truth import ROOTS, AnnotatedPage
from recognizer.formats.xml.spool import Spool
from recognizer.images.loading import IMAGE_SUFFIXES
from recognizer.records import AS_TRANSCRIBED, Dataset
from synthgen.common.errors import UserError
from synthgen.common.files import user_path
from synthgen.common.output import CLAIM
from synthgen.shards import MANIFEST, is_dataset

log = logging.getLogger(__name__)

_READERS: dict[str, Callable[[Source], None]] = {
    "pairs": pairs.read,
    "table": table.read,
    "pylaia": pylaia.read,
    "parquet": hub_parquet.read,
}
_EXPECTED = (
    "PAGE or ALTO XML, NAME.txt or NAME.gt.txt beside each line or page, a CSV, TSV, JSON lines or Parquet table of "
    "images and texts, a PyLaia text table, IAM, or the output of `synthgen render`"
)


def read_dataset(
    path: str | Path, format: str | None = None, for_scoring: bool = False, choices: DataChoices | None = None
) -> Dataset:
    """Read ground truth. What is left out is logged, and what is ambiguous raises a UserError that says how to choose.

    Args:
        path: A folder, a ZIP file, or one XML file, table or text file.
        format: One of `FORMATS`, to read no other.
        for_scoring: Of corrected readings, give only what can be scored without matching text to lines.
            A table that is named alone then takes no splits from the files beside it.
        choices: What the options of the commands say, such as the encoding.

    Returns:
        The records, with their splits if the data has any.

    Example:
        for record in read_dataset("iam/").split("valid"):
            print(record.id, record.text, record.image().shape)
    """
    with (choices or current_choices()).applied():
        return read_spooled(path, format, for_scoring, None)


def read_spooled(path: str | Path, format: str | None, for_scoring: bool, spool: Spool | None) -> Dataset:
    """As `read_dataset`. With a spool, each page is decoded once, for its check and for all its lines."""
    if format is not None and format not in FORMATS:
        raise UserError(f"There is no format called {format!r}. Choose one of {', '.join(FORMATS)}.")
    source = Source(_existing(path, iam.WHERE_TO_GET if format == "iam" else None), spool)
    dataset = _read(source, format, for_scoring)
    if not dataset.records and set(source.skipped) <= {"unreadable tables"} and len(source.faults) == 1:
        raise source.faults[0]
    report_skipped(source.path, source.skipped)
    if not dataset.records:
        raise _nothing_in(source)
    return dataset


def read_datasets(paths: Sequence[str | Path], valid: Dataset | None = None) -> list[Dataset]:
    """Read the DATA arguments of a command that trains. No line that one of them holds out is for training in another.

    Among several, a name such as data/test gives a split. `valid` is the data of `--valid`.
    """
    splits = held_out_by_name(paths)
    for path, split in zip(paths, splits, strict=True):
        if split:
            log.info("%s is not trained on, as its name makes it the %s split.", path, split)
    datasets = [as_split(read_dataset(path), split) for path, split in zip(paths, splits, strict=True)]
    held = [dataset.split(split) for dataset in datasets for split in HELD_OUT]
    if valid is not None:
        held.append(valid.split("valid") if valid.has_splits else valid.records)
    return [without(dataset, chain(*held), path) for path, dataset in zip(paths, datasets, strict=True)]


def read_pages(path: str | Path) -> list[AnnotatedPage]:
    """Read PAGE or ALTO files as ground truth for the layout, so with their regions and their lines without text."""
    source = Source(_existing(path))
    _hide_readings(source)
    pages = ground_truth.annotated_pages(source)
    report_skipped(source.path, source.skipped)
    if not pages:
        causes = f" Left out: {'; '.join(source.skipped)}." if source.skipped else ""
        raise UserError(f"{path} has no usable page.{causes} Give PAGE or ALTO files with their images.")
    return pages


def _existing(path: str | Path, way_out: str | None = None) -> Path:
    path = user_path(path)
    if not path.exists():
        raise UserError(f"{path} does not exist. {way_out or 'Check the spelling and the current folder.'}")
    if (path / CLAIM).exists() and not (path / MANIFEST).exists() and not checked_lines.collection_of(path):
        raise UserError(f"{path} is unfinished, or is not a dataset. Run the command that wrote it again.")
    return path


def _read(source: Source, format: str | None, for_scoring: bool) -> Dataset:
    if format == "shards" or (format is None and parquet.detect(source)):
        return parquet.read(source)
    if format == "iam" or (format is None and iam.detect(source)):
        return iam.read(source)
    for place in _hide_readings(source):
        for record in checked_lines.read(place, source.skip, for_scoring):
            source.add(record, (checked_lines.collection_of(place) or place) / record.id)
    # A page's lines come before its plain text, which then only has to agree with them.
    if roots := [root for name, root in ROOTS.items() if format in (None, name)]:
        ground_truth.read(source, roots)
    for name, read in _READERS.items():
        if format in (None, name):
            read(source)
    inner = _read_inner(source, partial(_read, format=format, for_scoring=for_scoring))
    if not for_scoring:
        hold_out_beside(source)
    if records := source.records():
        source.skip_unlabelled_images()
    elif format is None and not source.skipped and not source.faults and iam.resembles(source):
        return iam.read(source)  # which says what is missing
    synthetic = all(dataset.synthetic for dataset in inner) if inner else _is_rendered(source.root)
    convention = inner[0].convention if len(inner) == 1 else AS_TRANSCRIBED
    return Dataset(records, convention, any(dataset.stand_in for dataset in inner), synthetic)


def _hide_readings(source: Source) -> list[Path]:
    """Keep a model's readings from the readers, and return the places where they may have been corrected."""
    folders = {source.place, *(file.parent for file in source.files)}
    around = checked_lines.collection_of(source.place)
    collections = set(filter(None, map(checked_lines.collection_of, folders)))
    for folder in collections:
        source.hidden |= checked_lines.own_files(folder)
        for scan in checked_lines.scans(folder):
            source.note_image(scan)
    sheets = (file for file in source.with_suffix(".csv") if file.name.startswith(SPREADSHEET))
    source.hidden |= {file for file in sheets if source.peek(file).startswith("scan")}  # copied out of a collection
    copies = CopiedReadings()
    for file in [] if source.choices.accept_machine_text else filter(copies.holds, source.with_suffix(".txt")):
        source.hidden.add(file)
        source.skip(f"copies of a model's readings; {ground_truth.ACCEPT}", source.name(file))
    return sorted(source.place if folder == around else folder for folder in collections)


def _read_inner(source: Source, read: Callable[[Source], Dataset]) -> list[Dataset]:
    """Read the ZIP files and shards in a folder. Beside other ground truth, they are usually copies of that."""
    archives = [file for file in source.with_suffix(".zip") if is_archive(file) and not is_archive(source.path)]
    shards = filter(is_dataset, dict.fromkeys(file.parent for file in source.with_suffix(".parquet")))
    places = [place for place in (*archives, *shards) if place.name != "splits.zip" and place != source.root]
    if source.has_records:
        for place in places:
            source.skip("ZIP files and shards beside other ground truth; name them as DATA", source.name(place))
        return []
    datasets = []
    for place in places:
        inner, prefix = Source(place, source.spool), source.name(place).removesuffix(".zip")
        datasets.append(read(inner))
        for number, record in enumerate(datasets[-1].records):
            row = place.with_name(f"{place.name} row {number}")
            source.splits.take_row(place, record.split, row)
            source.add(replace(record, id=f"{prefix}/{record.id}", page=record.page and f"{prefix}/{record.page}"), row)
        for reason, names in inner.skipped.items():
            source.skipped[reason] += [f"{prefix}/{name}" for name in names]
    return datasets


def _nothing_in(source: Source) -> UserError:
    if checked_lines.UNCORRECTED in source.skipped:
        return UserError(f"{source.path} holds a model's readings, and no usable correction. Correct some of them.")
    if source.skipped:
        causes = "; ".join(source.skipped)
        return UserError(f"{source.path} has no usable line. Left out: {causes}.")
    if source.choices.labels_from:
        return UserError(f"No ground truth in {source.path} matches --labels-from. Give a file's name, or a pattern.")
    if books := source.with_suffix(".xlsx", ".xls", ".ods"):
        return UserError(f"{books[0]} is a spreadsheet. Save its sheet of labels as CSV, in UTF-8.")
    found = "images but no transcriptions" if source.with_suffix(*IMAGE_SUFFIXES) else "no ground truth"
    return UserError(f"{source.path} holds {found} in a known format. Give {_EXPECTED}.")


def _is_rendered(folder: Path) -> bool:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["info"]["synthetic"] is True
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # no manifest, or some other program's
        return False
