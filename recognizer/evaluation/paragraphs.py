"""How a model's error rate grows with the number of lines that it is shown at once."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from recognizer.evaluation.evaluate import select
from recognizer.evaluation.metrics import score
from recognizer.evaluation.tables import Table
from recognizer.paragraphs import join_lines
from recognizer.preparation import PreparationConfig, find_ink
from recognizer.records import Dataset, Record
from synthgen.console import progress
from synthgen.errors import UserError
from synthgen.types import GreyImage

if TYPE_CHECKING:
    from recognizer.predictor import Reader

MARGIN = 20  # pixels


def by_line_count(
    reader: "Reader",
    dataset: Dataset,
    split: str | None,
    counts: Iterable[int] = range(1, 13),
    paragraphs: int = 40,
    greedy: bool = False,
) -> list[dict[str, Any]]:
    """Score stacks of each number of lines, leaving out the numbers that no page can fill."""
    records, rows = list(select(dataset, split)), []
    for count in progress(list(counts), desc="Reading", unit="size", leave=False):
        if stacks := stacked(records, count, paragraphs):
            readings = reader.read([image for image, _ in stacks], greedy)
            result = score([text for _, text in stacks], [reading.text for reading in readings])
            rows.append({"lines": count, "paragraphs": len(stacks), "cer": result.cer, "wer": result.wer})
    return rows


def stacked(records: Sequence[Record], count: int, most: int) -> list[tuple[GreyImage, str]]:
    """Return images and texts of `count` successive lines of one page, spread over the records with none used twice."""
    if paragraph := next((record for record in records if "\n" in record.text), None):
        raise UserError(f"{paragraph.id} has several lines, so it cannot be stacked. Score such data with `evaluate`.")
    pages = [list(lines) for _, lines in groupby(records, lambda record: record.page)]
    runs = [page[start : start + count] for page in pages for start in range(0, len(page) - count + 1, count)]
    rng, stacks = np.random.default_rng(count), []
    for index in np.linspace(0, len(runs), min(most, len(runs)), endpoint=False, dtype=int):
        ink, _ = join_lines([find_ink(record.image(), PreparationConfig()) for record in runs[index]], rng)
        stacks.append((255 - np.pad(ink, MARGIN), "\n".join(record.text for record in runs[index])))
    return stacks


def line_count_table(rows: Sequence[Mapping[str, Any]], stand_in: bool) -> Table:
    cells = [[str(row["lines"]), str(row["paragraphs"]), f"{row['cer']:.2f}", f"{row['wer']:.2f}"] for row in rows]
    note = "Successive lines of one page, stacked. A line break counts as a space."
    return Table(["Lines", "Paragraphs", "CER %", "WER %"], cells, [note], stand_in)
