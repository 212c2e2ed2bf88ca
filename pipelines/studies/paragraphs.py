"""A paragraph reader's tables: by number of stacked lines, on real scans, and by number of words."""

import logging
import multiprocessing
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import recognizer
from recognizer.evaluation.score_tables import Table, score_table
from recognizer.evaluation.stacked_lines import by_line_count, line_count_table
from recognizer.formats import read_dataset
from recognizer.reader import Reader
from recognizer.studies.design import Design, RunSizing, TableDesign
from recognizer.studies.excerpts import excerpts, locate_words
from recognizer.studies.kept_scores import Scorer
from recognizer.studies.runner import Study, StudyModel, write_lines
from recognizer.studies.tabulation import TableRow, measure, tabulate
from synthgen.common.code import code_digest
from synthgen.common.files import digest
from synthgen.shards import MANIFEST

log = logging.getLogger(__name__)


def stacked_table(model: StudyModel, data: Path, split: str, scorer: Scorer) -> tuple[list[dict[str, Any]], Table]:
    # In a process of its own, so that the memory of training is not counted.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        rows = process.submit(_measure, model.folder, data, split).result()
    return rows, line_count_table(rows, scorer.dataset.stand_in)


def scans_table(model: StudyModel, scans: Path, scorer: Scorer) -> tuple[list[Any], Table]:
    scorer = replace(scorer, dataset=read_dataset(scans))
    # Without a language model, the default decoding is the greedy one.
    summaries = {
        score["language_model"]: score for score in (scorer(model, None, way) for way in ("greedy", "default"))
    }
    return list(summaries.values()), score_table([("Attention", summary) for summary in summaries.values()])


def excerpt_tables(
    design: Design,
    recipes: Mapping[str, RunSizing | None],
    models: Mapping[str, Sequence[StudyModel]],
    study: Study,
    scorer: Scorer,
    splits: Sequence[str],
) -> Iterator[tuple[str, list[TableRow], Table]]:
    """Train a model on excerpts of each size, and score it on others like them. Yield titles, rows and tables."""
    if not (wanted := design.excerpts):
        return
    cutter, given = models[wanted.cutter][0], {name: own[0] for name, own in models.items()}
    located = cache(lambda: locate_words(Reader(cutter.folder, scorer.device), study.dataset.records))
    for heading, lines, sizes in (
        ("Inputs of one line", 1, wanted.one_line),
        ("Inputs of two lines", 2, wanted.two_lines),
    ):
        rows: dict[str, list[TableRow]] = {split: [] for split in splits}
        for words in sizes:
            name = f"excerpts-{lines}x{words or 'all'}"
            data = study.place(f"{name}-data", digest(cutter.key, code_digest(excerpts.__module__)))
            if not (data / MANIFEST).exists():
                write_lines(data, study.dataset, list(excerpts(located(), words, lines)))
            dataset = read_dataset(data)
            if not all(dataset.split_sizes[split] for split in ("train", *splits)):
                log.warning("The lines are too few or too short for %s, so it has no row.", name)
                continue
            trained = replace(study, data=data, dataset=dataset).train({name: design.runs[wanted.like]}, recipes, given)
            label = f"{words} word{'s' * (words > 1)} a line" if words else "Whole lines"
            table = TableDesign(title=heading, decodings={"greedy": "Greedy"}, rows={label: name})
            for split in splits:
                rows[split] += measure(table, trained, split, replace(scorer, dataset=dataset))
        for split in filter(rows.get, splits):
            shown = tabulate(table, rows[split])
            notes = ["Each row has its own model and excerpts. The counts below are the first row's.", *shown.notes]
            yield f"{heading} ({split} split)", rows[split], replace(shown, notes=notes)


def _measure(model: Path, data: Path, split: str) -> list[dict[str, Any]]:
    return by_line_count(recognizer.load(model, "cpu"), read_dataset(data), split)
