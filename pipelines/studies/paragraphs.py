"""A paragraph reader's tables: error, time and memory by number of stacked lines, and error on real scans."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import recognizer
from recognizer.evaluation.score_tables import Table, score_table
from recognizer.evaluation.stacked_lines import by_line_count, line_count_table
from recognizer.formats import read_dataset
from recognizer.studies.engine import StudyModel
from recognizer.studies.scorer import Scorer


def stacked_table(model: StudyModel, data: Path, split: str, scorer: Scorer) -> tuple[list[dict[str, Any]], Table]:
    # A spawned process would inherit this one's peak memory. A child of the fork server starts from nothing.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        rows = process.submit(_measure, model.folder, data, split).result()
    return rows, line_count_table(rows, scorer.dataset.stand_in)


def scans_table(model: StudyModel, scans: Path, scorer: Scorer) -> tuple[list[Any], Table]:
    scorer = replace(scorer, dataset=read_dataset(scans))
    # Without a language model, the default decoding is the greedy one.
    summaries = {
        score["language_model"]: score for score in (scorer(model, None, way) for way in ("greedy", "default"))
    }
    return list(summaries.values()), score_table([("Attention", summary) for summary in summaries.values()])


def _measure(model: Path, data: Path, split: str) -> list[dict[str, Any]]:
    return by_line_count(recognizer.load(model, "cpu"), read_dataset(data), split)
