"""The few-shot study: a pretrained model against the same network trained from scratch, on nested subsets."""

import json
import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recognizer import storage, training
from recognizer.data.sources import Lines, hold_out, training_records
from recognizer.evaluation.report import write_fewshot_report
from recognizer.evaluation.scoring import evaluate, grouped_by, has_learnt, select
from recognizer.formats import read_dataset
from recognizer.formats.parquet import to_row
from recognizer.models import ARCHITECTURES
from recognizer.reader import Reader
from recognizer.records import Dataset
from recognizer.runtime import ranks
from recognizer.training import RunOptions
from recognizer.training.inputs.page_text import as_lines
from recognizer.training.recipe import control_settings, load_recipe
from recognizer.training.run_record import JsonRecord
from synthgen.common.errors import UserError
from synthgen.common.files import write_json
from synthgen.common.output import output_folder
from synthgen.corpus import load_corpus
from synthgen.shards import write_dataset

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS, REPORT, MODELS, SCORES, LINES = OUTPUTS = "fewshot.json", "fewshot.html", "models", "scores", "lines"
DEFAULT_SIZES = (16, 64, 256)
HELD_OUT_SHARE = 0.2  # of data without splits
ARMS = ("pretrained", "scratch")
DECODINGS = ("greedy", "default")

Scores = Mapping[str, Mapping[str, Any]]  # one model's summary under each decoding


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
    """Run or resume a study, and return the content of its fewshot.json. A size of None is every training line."""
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
    counts = _settle_sizes(sizes, len(training_records(data, dataset)))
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
            return JsonRecord.read(out / RESULTS).as_dict()
        if dataset is not source:
            data = out / LINES
            info = {name: getattr(dataset, name) for name in ("convention", "stand_in", "synthetic")}
            write_dataset(data, map(to_row, dataset.records), info)

        study = _Study(data, dataset, out, model, config.preset, architecture, split, score_lines, options)
        unchanged = study.score("pretrained-0", model)
        results = {
            "format_version": FORMAT_VERSION,
            "split": split if source.has_splits else "held-out",
            "scored_lines": unchanged["default"]["lines"],
            "grouped_by": grouped_by(scored),
            "convention": dataset.convention,
            "stand_in": dataset.stand_in,
            "repeats": repeats,
            "sizes": [
                {"lines": 0, "groups": [0], "steps": 0, "pretrained": _pool([unchanged])},
                *(study.run_size(lines, repeats) for lines in counts),
            ],
        }
        write_fewshot_report(out / REPORT, results)
        write_json(out / RESULTS, results)
    return results


@dataclass(frozen=True)
class _Study:
    data: Path
    dataset: Dataset
    out: Path
    model: Path
    preset: str
    architecture: Mapping[str, Any]
    split: str
    score_lines: int | None
    options: RunOptions

    def run_size(self, lines: int, repeats: int) -> dict[str, Any]:
        scores: dict[str, list[Scores]] = {arm: [] for arm in ARMS}
        groups = []
        for seed in range(self.options.seed, self.options.seed + repeats):
            for arm in ARMS:
                name = f"{arm}-{lines}-seed{seed}"
                log.info("Few-shot run %s.", name)
                run = self.train(arm, lines, seed, self.out / MODELS / name)
                scores[arm].append(self.score(name, self.out / MODELS / name))
            groups.append(run["groups"])
        return {"lines": lines, "groups": groups, "steps": run["steps"]} | {arm: _pool(scores[arm]) for arm in ARMS}

    def train(self, arm: str, lines: int, seed: int, out: Path) -> dict[str, Any]:
        # The seed alone picks the lines, so both arms get the same ones and each subset lies inside the next.
        options = replace(self.options, seed=seed, restart=False)
        if arm == "pretrained":
            return training.finetune([self.data], out, self.model, lines, options)
        control = control_settings(self.preset, self.architecture)
        alike = [f"{section}={json.dumps(values)}" for section, values in control.items()]
        options = replace(options, overrides=[*alike, *options.overrides, "synthetic.share=0"])
        return training.train([self.data], out, options, lines, self.preset)

    def score(self, name: str, model: Path) -> Scores:
        path = self.out / SCORES / f"{name}.json"
        if not path.exists():
            reader = Reader(model, self.options.device)
            evaluations = {
                decoding: evaluate(reader, self.dataset, self.split, decoding == "greedy", self.score_lines)
                for decoding in DECODINGS
            }
            write_json(path, {decoding: evaluation.summary() for decoding, evaluation in evaluations.items()})
        return JsonRecord.read(path).as_dict()


def _with_held_out_pages(data: Path, dataset: Dataset, seed: int) -> Dataset:
    train, valid = hold_out(Lines.of(dataset.records), HELD_OUT_SHARE, seed)
    if not valid:
        raise UserError(f"{data} has no splits, and too few pages to hold some out for scoring. Add more pages.")
    records = [replace(record, split=split) for split, part in (("train", train), ("valid", valid)) for record in part]
    return Dataset(records, dataset.convention, dataset.stand_in, dataset.synthetic)


def _settle_sizes(sizes: Sequence[int | None], available: int) -> list[int]:
    counts = sorted({size or available for size in sizes or [min(size, available) for size in DEFAULT_SIZES]})
    if counts[-1] > available:
        raise UserError(
            f"--sizes asks for {counts[-1]:,} lines, and the data has {available:,} to train on. "
            "Give smaller sizes, or `all`."
        )
    return counts


def _pool(repeats: Sequence[Scores]) -> dict[str, Any]:
    """The mean and standard deviation over the subsets, and each one's own figures."""
    pooled: dict[str, Any] = {}
    for decoding in DECODINGS:
        runs = [{key: scores[decoding][key] for key in ("cer", "wer", "cer_interval")} for scores in repeats]
        pooled[decoding] = {"runs": runs, "language_model": repeats[0][decoding]["language_model"]}
        for rate in ("cer", "wer"):
            values = [run[rate] for run in runs]
            spread = statistics.stdev(values) if len(values) > 1 else None
            pooled[decoding] |= {rate: statistics.mean(values), f"{rate}_spread": spread}
    return pooled
