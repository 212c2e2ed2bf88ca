"""How a model's error rate grows with the number of lines that it is shown at once."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from recognizer.evaluation.metrics import score
from recognizer.evaluation.score_tables import Table
from recognizer.evaluation.scoring import select
from recognizer.preparation.line import PreparationConfig
from recognizer.preparation.paragraph import join_scans
from recognizer.records import Dataset, Record
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

if TYPE_CHECKING:
    from recognizer.reader import Reader

MARGIN = 20  # pixels
SAMPLING_SECONDS = 0.01
COLUMNS = {
    "Lines": ("lines", "d"),
    "Paragraphs": ("paragraphs", "d"),
    "CER %": ("cer", ".2f"),
    "WER %": ("wer", ".2f"),
    "CPU-seconds each": ("cpu_seconds", ".2f"),
    "Peak MB": ("megabytes", ",.0f"),
}


def by_line_count(
    reader: "Reader",
    dataset: Dataset,
    split: str | None,
    counts: Iterable[int] = range(1, 13),
    paragraphs: int = 40,
    greedy: bool = False,
) -> list[dict[str, Any]]:
    """Score stacks of each number of lines that some page can fill, read one at a time.

    Memory is the whole process's, which seldom falls. So use a new process, and rising counts.
    """
    records, rows = list(select(dataset, split)), []
    reader.read(records[0].image(), greedy)  # loads the compiled code
    for count in progress(list(counts), desc="Reading", unit="size", leave=False):
        if stacks := stacked(records, count, paragraphs):
            start = time.process_time()
            with watched_memory() as megabytes:
                readings = [reader.read(image, greedy).text for image, _ in stacks]
            costs = {"cpu_seconds": (time.process_time() - start) / len(stacks), "megabytes": max(megabytes)}
            result = score([text for _, text in stacks], readings)
            rows.append({"lines": count, "paragraphs": len(stacks), "cer": result.cer, "wer": result.wer} | costs)
    return rows


@contextmanager
def watched_memory() -> Iterator[list[float]]:
    """Yield a list that fills with samples of the process's resident megabytes, until the block ends."""
    process, is_over = psutil.Process(), Event()
    samples = [process.memory_info().rss / 1e6]

    def watch() -> None:
        while not is_over.wait(SAMPLING_SECONDS):
            samples.append(process.memory_info().rss / 1e6)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(watch)
        try:
            yield samples
        finally:
            is_over.set()


def stack_images(images: Sequence[GreyImage], rng: np.random.Generator) -> GreyImage:
    """Set the writing of line images one under another, on white paper."""
    return 255 - np.pad(join_scans(images, PreparationConfig(), rng)[0], MARGIN)


def stacked(records: Sequence[Record], count: int, most: int) -> list[tuple[GreyImage, str]]:
    """Return images and texts of `count` successive lines of one page, spread over the records with none used twice."""
    if paragraph := next((record for record in records if "\n" in record.text), None):
        raise UserError(f"{paragraph.id} has several lines, so it cannot be stacked. Score such data with `evaluate`.")
    pages = [list(lines) for _, lines in groupby(records, lambda record: record.page)]
    runs = [page[start : start + count] for page in pages for start in range(0, len(page) - count + 1, count)]
    rng, stacks = np.random.default_rng(count), []
    for index in np.linspace(0, len(runs), min(most, len(runs)), endpoint=False, dtype=int):
        image = stack_images([record.image() for record in runs[index]], rng)
        stacks.append((image, "\n".join(record.text for record in runs[index])))
    return stacks


def line_count_table(rows: Sequence[Mapping[str, Any]], stand_in: bool) -> Table:
    cells = [[format(row[key], style) for key, style in COLUMNS.values()] for row in rows]
    notes = [
        "Successive lines of one page, stacked. A line break counts as a space.",
        "Time and memory: of a whole process that reads one paragraph at a time on the CPU.",
    ]
    return Table(list(COLUMNS), cells, notes, stand_in)
