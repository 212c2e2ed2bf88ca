"""Pages that were transcribed as a whole, cut into labelled lines for training."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from recognizer.formats.file_set import report_skipped
from recognizer.reader import Reader
from recognizer.records import Dataset, Record
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.shards import encode_png

log = logging.getLogger(__name__)

MOST_PAGES_TIMES_CHARACTERS = 3_000_000  # about 50 full pages under one text, which take a gigabyte to match


@dataclass(frozen=True)
class _CutDataset(Dataset):
    pages: Dataset = field(kw_only=True, repr=False)

    @cached_property
    def fingerprint(self) -> str:
        """That of the pages, so that `evaluate` knows them for the data that a model has learnt from."""
        return self.pages.fingerprint


def as_lines(
    dataset: Dataset,
    name: str | Path,
    model: str | Path | None = None,
    device: str = "auto",
    whole: Collection[str] = ("test",),
) -> Dataset:
    """Replace each page, unless its split is to stay `whole`, with the lines that the model matches to its text."""
    if not dataset.has_pages:
        return dataset
    reader = Reader(model, device)
    if not reader.engine.has_frames:  # only CTC scores every stretch of a text in one pass
        reader = Reader(None, device)
    records: list[Record] = []
    skipped: dict[str, list[str]] = {}
    for record in progress(dataset.records, "Matching text to lines", unit="page", leave=False):
        try:
            records += _lines(record, reader, skipped) if record.is_page and record.split not in whole else [record]
        except UserError as error:
            skipped.setdefault("unreadable images", []).append(str(error))
    report_skipped(name, skipped)
    if not records:
        raise UserError(
            f"No line of {name} matches its page's text. Check that each text belongs to its image, or first "
            "fine-tune on a few transcribed lines in this script and pass that model as --model."
        )
    log.info("%s: %s lines have a label.", name, f"{len(records):,}")
    return _CutDataset(records, dataset.convention, dataset.stand_in, dataset.synthetic, pages=dataset)


def checked_pages(dataset: Dataset, name: str | Path) -> Dataset:
    """For a model that learns from whole pages, leave out those that may still hold a machine's lines."""
    unchecked = {record.id for record in dataset.records if record.unchecked} if dataset.has_pages else ()
    if not unchecked:
        return dataset
    reason = "pages with machine-read lines that may not have been checked; copy a finished one beside its scan"
    report_skipped(name, {reason: sorted(unchecked)})
    if not (records := [record for record in dataset.records if record.id not in unchecked]):
        raise UserError(f"{name} has no page that is known to be corrected throughout. See the warning above.")
    return _CutDataset(records, dataset.convention, dataset.stand_in, dataset.synthetic, pages=dataset)


def _lines(page: Record, reader: Reader, skipped: dict[str, list[str]]) -> list[Record]:
    from recognizer.decoding.alignment import align_text  # compiled code, which lines do without

    scans = page.scans()
    if len(scans) * len(page.text) > MOST_PAGES_TIMES_CHARACTERS:
        skipped.setdefault("files with too many pages for one text; split them", []).append(page.id)
        return []
    segmentations = [reader.cut(scan) for scan in scans]
    cuts = [(segmented.number, image) for segmented in segmentations for image in segmented.images]
    width, height = segmentations[0].size
    if "\n" not in page.text and len(segmentations) == len(cuts) == 1 and width >= height and not scans[0].is_pdf:
        return [replace(page, is_page=False, unchecked=())]  # one line, with much paper round it
    log_probs = reader.engine.log_probs([reader.prepare(image) for _, image in cuts])
    labels = align_text(log_probs, reader.config.alphabet, page.text)
    if not any(labels):
        skipped.setdefault("pages whose text matches none of their lines", []).append(page.id)
        return []
    lines = []
    for number, ((leaf, image), label) in enumerate(zip(cuts, labels, strict=True), 1):
        line_id = f"{page.id}/{number}"
        if label is None:
            skipped.setdefault("lines that match their page's text poorly", []).append(line_id)
        elif _is_unchecked(label, page):
            skipped.setdefault("machine-read lines that may not have been checked", []).append(line_id)
        else:
            group = f"{page.id}/page {leaf}" if len(segmentations) > 1 else page.page or page.id
            lines.append(Record(line_id, label, encode_png(image), page.split, page.writer, group))
    return lines


def _is_unchecked(label: str, page: Record) -> bool:
    """Matching may move a word from one line to the next, so a label that is mostly the machine's counts too."""
    unchecked = page.unchecked
    if f" {label} " in f" {' '.join(unchecked)} ":
        return True
    if label in page.text.split("\n"):
        return False
    text = masked = " {} ".format(page.text.replace("\n", " "))
    for line in sorted(unchecked, key=len, reverse=True):
        masked = re.sub(f"(?<= ){re.escape(line)}(?= )", "\0" * len(line), masked)
    start = text.index(f" {label} ") + 1
    return masked.count("\0", start, start + len(label)) > len(label) / 2
