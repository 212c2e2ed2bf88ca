"""A paragraph reader's tables: error, time and memory by number of stacked lines, and error on real scans."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import recognizer
from pipelines.studies.runs import Model
from pipelines.studies.tables import Scorer
from recognizer.evaluation.paragraphs import by_line_count, line_count_table, stacked
from recognizer.evaluation.tables import Table, score_table
from recognizer.formats import read_dataset

TIMED_PARAGRAPHS = 3
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def stacked_table(model: Model, split: str, scorer: Scorer) -> tuple[list[dict[str, Any]], Table]:
    job = scorer.job
    rows = by_line_count(recognizer.load(model.folder, job.profile.device), scorer.dataset, split)
    # A spawned process would inherit this one's peak memory. A child of the fork server starts from nothing.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        costs = process.submit(_costs, model.folder, job.real_lines, split, [row["lines"] for row in rows]).result()
    table = line_count_table(rows, scorer.dataset.stand_in)
    cells = [[f"{cost['cpu_seconds']:.2f}", f"{cost['megabytes']:,.0f}"] for cost in costs]
    return [row | cost for row, cost in zip(rows, costs, strict=True)], replace(
        table,
        header=[*table.header, "CPU-seconds each", "Peak MB"],
        rows=[[*row, *more] for row, more in zip(table.rows, cells, strict=True)],
        notes=[*table.notes, "Time and memory: of a whole process that reads one paragraph at a time on the CPU."],
    )


def scans_table(model: Model, scans: Path, scorer: Scorer) -> tuple[list[Any], Table]:
    scorer = replace(scorer, dataset=read_dataset(scans))
    # Without a language model, the default decoding is the greedy one.
    summaries = {
        score["language_model"]: score for score in (scorer(model, None, way) for way in ("greedy", "default"))
    }
    return list(summaries.values()), score_table([("Attention", summary) for summary in summaries.values()])


def _costs(model: Path, data: Path, split: str, counts: list[int]) -> list[dict[str, float]]:
    """The peak never falls, so the counts must rise."""
    reader, records = recognizer.load(model, "cpu"), list(read_dataset(data).split(split))
    reader.read(records[0].image())  # loads the compiled code
    costs = []
    for count in counts:
        images = [image for image, _ in stacked(records, count, TIMED_PARAGRAPHS)]
        start = time.process_time()
        for image in images:
            reader.read(image)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
        costs.append({"cpu_seconds": (time.process_time() - start) / len(images), "megabytes": peak / 1e6})
    return costs
