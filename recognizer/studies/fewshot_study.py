"""The few-shot study: a pretrained model against the same network trained from scratch, on nested subsets."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recognizer import storage
from recognizer.data.sources import Lines, hold_out, training_records
from recognizer.evaluation.report import write_fewshot_report
from recognizer.evaluation.score_tables import Summary
from recognizer.evaluation.scoring import grouped_by, has_learnt, select
from recognizer.formats import read_dataset
from recognizer.models import ARCHITECTURES
from recognizer.reader import Reader
from recognizer.records import Dataset
from recognizer.runtime import ranks
from recognizer.studies.design import RunSizing, StudyRun
from recognizer.studies.kept_scores import Scorer
from recognizer.studies.runner import Study, StudyModel, write_lines
from recognizer.training import RunOptions
from recognizer.training.inputs.page_text import as_lines
from recognizer.training.recipe import load_recipe
from recognizer.training.run_record import JsonRecord
from synthgen.common.errors import UserError
from synthgen.common.files import write_json
from synthgen.common.output import output_folder
from synthgen.corpus import load_corpus

FORMAT_VERSION = 1
RESULTS, REPORT, MODELS, SCORES, LINES = OUTPUTS = "fewshot.json", "fewshot.html", "models", "scores", "lines"
DEFAULT_SIZES = (16, 64, 256)
HELD_OUT_SHARE = 0.2  # of data without splits
ARMS = ("pretrained", "scratch")
DECODINGS = ("greedy", "default")

START = "start"


class _FewshotRecord(JsonRecord):
    format_version: int
    split: str
    scored_lines: int
    grouped_by: str
    convention: str
    stand_in: bool
    repeats: int
    sizes: list[dict[str, Any]]


def run_study(
    data: Path,
    out: Path,
    model: Path | None = None,
    sizes: Sequence[int | None] = (),
    repeats: int = 1,
    split: str | None = None,
    score_lines: int | None = None,
    options: RunOptions | None = None,
) -> dict[str, Any]:
    """Run or resume a study, and return the content of its fewshot.json. A size of None is every training line.

    The other arguments are those of `recognizer fewshot`.
    """
    ranks.refuse_several("recognizer fewshot")
    options = options or RunOptions()
    model = storage.model_folder(model)
    config = storage.load_config(model)
    architecture = config.model_dump(mode="json", include={"network", "preparation"})
    load_recipe(config.preset, options.overrides, architecture)  # refuses a misspelt key before --out is claimed
    if model.resolve().is_relative_to(out.resolve()) or data.resolve().is_relative_to(out.resolve()):
        raise UserError(f"{out} holds the study's own model or data. Give --out another folder.")

    source = read_dataset(data)
    if has_learnt(Reader(model, "cpu"), source, source.records):
        raise UserError(
            f"{model} was trained on labels of {data}, so it would know more than the study gives it. "
            "Give --model the one that it started from."
        )
    dataset = source if source.has_splits or split else _with_held_out_pages(data, source, options.seed)
    if not ARCHITECTURES[config.network.architecture].reads_paragraphs:
        dataset = as_lines(dataset, data, model, options.device, whole=("valid", "test"))
    split = split or "valid"
    scored = select(dataset, split)
    counts = _line_counts(sizes, len(training_records(data, dataset)))
    settings = {
        "data": source.fingerprint,
        "model": storage.fingerprint(model),
        "corpus": load_corpus(options.corpus).digest if options.corpus else None,
        "sizes": counts,
        "repeats": repeats,
        "split": split,
        "score_lines": score_lines,
        "steps": options.steps,
        "seed": options.seed,
        "set": options.overrides,
    }
    with output_folder(out, "a few-shot study", settings, options.restart, OUTPUTS) as is_finished:
        if is_finished:
            return _FewshotRecord.read(out / RESULTS).as_dict()
        if dataset is not source:
            data = write_lines(out / LINES, dataset, dataset.records)
        start = StudyModel(model, storage.fingerprint(model))
        study = Study(out / MODELS, data, dataset, options, options)
        models = study.train(_runs(counts, repeats), {"all": RunSizing()}, {START: start})
        scorer = Scorer(dataset, out / SCORES, options.device, score_lines)

        def score(model: StudyModel, decoding: str) -> Summary:
            return scorer(model, split, decoding)

        results = {
            "format_version": FORMAT_VERSION,
            "split": split if source.has_splits else "held-out",
            "scored_lines": score(start, "default")["lines"],
            "grouped_by": grouped_by(scored),
            "convention": dataset.convention,
            "stand_in": dataset.stand_in,
            "repeats": repeats,
            "sizes": [
                {"lines": 0, "groups": [0], "steps": 0, "pretrained": _pool([start], score)},
                *(_size(lines, models, score) for lines in counts),
            ],
        }
        write_fewshot_report(out / REPORT, results)
        write_json(out / RESULTS, results)
    return results


def _runs(counts: Sequence[int], repeats: int) -> dict[str, StudyRun]:
    runs: dict[str, StudyRun] = {}
    for lines in counts:
        tuned = StudyRun(command="finetune", recipe="all", model=START, lines=lines, repeats=repeats)
        control = {"command": "train", "model": f"pretrained-{lines}", "settings": {"synthetic.share": 0}}
        runs |= {f"pretrained-{lines}": tuned, f"scratch-{lines}": tuned.model_copy(update=control)}
    return runs


def _size(
    lines: int, models: Mapping[str, Sequence[StudyModel]], score: Callable[[StudyModel, str], Summary]
) -> dict[str, Any]:
    records = [model.record for model in models[f"pretrained-{lines}"]]
    arms = {arm: _pool(models[f"{arm}-{lines}"], score) for arm in ARMS}
    return {"lines": lines, "groups": [record.groups for record in records], "steps": records[-1].steps} | arms


def _with_held_out_pages(data: Path, dataset: Dataset, seed: int) -> Dataset:
    train, valid = hold_out(Lines.of(dataset.records), HELD_OUT_SHARE, seed)
    if not valid:
        raise UserError(f"{data} has no splits, and too few pages to hold some out for scoring. Add more pages.")
    records = [replace(record, split=split) for split, part in (("train", train), ("valid", valid)) for record in part]
    return Dataset(records, dataset.convention, dataset.stand_in, dataset.synthetic)


def _line_counts(sizes: Sequence[int | None], available: int) -> list[int]:
    counts = sorted({size or available for size in sizes or [min(size, available) for size in DEFAULT_SIZES]})
    if counts[-1] > available:
        raise UserError(
            f"--sizes asks for {counts[-1]:,} lines, and the data has {available:,} to train on. "
            "Give smaller sizes, or `all`."
        )
    return counts


def _pool(models: Sequence[StudyModel], score: Callable[[StudyModel, str], Summary]) -> dict[str, Any]:
    """The mean and standard deviation over the subsets, and each one's own figures."""
    repeats = [{decoding: score(model, decoding) for decoding in DECODINGS} for model in models]
    pooled: dict[str, Any] = {}
    for decoding in DECODINGS:
        runs = [{key: scores[decoding][key] for key in ("cer", "wer", "cer_interval")} for scores in repeats]
        pooled[decoding] = {"runs": runs, "language_model": repeats[0][decoding]["language_model"]}
        for rate in ("cer", "wer"):
            values = [run[rate] for run in runs]
            spread = statistics.stdev(values) if len(values) > 1 else None
            pooled[decoding] |= {rate: statistics.mean(values), f"{rate}_spread": spread}
    return pooled
