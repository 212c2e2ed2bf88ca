"""Scoring a study's models, and setting the scores out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import recognizer
from pipelines.job import Job
from pipelines.stage import contents
from pipelines.studies.design import TableDesign
from pipelines.studies.runs import Model
from recognizer.evaluation.score_tables import TOKENISED_NOTE, Summary, Table, convention_note, span
from recognizer.evaluation.scoring import evaluate
from recognizer.records import Dataset
from synthgen.common.files import digest, write_json

SCORING_CODE = Path("recognizer/evaluation")

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Scorer:
    """Keeps each score, so that an interrupted study reads nothing twice."""

    job: Job
    dataset: Dataset
    folder: Path

    def __call__(self, model: Model, split: str | None, decoding: str) -> Summary:
        key = digest(model.stamp, self.dataset.fingerprint, split, decoding, list(contents(SCORING_CODE)))
        path = self.folder / f"{key}.json"
        if not path.exists():
            reader = recognizer.load(model.folder, self.job.profile.device)
            write_json(path, evaluate(reader, self.dataset, split, decoding == "greedy").summary())
        return json.loads(path.read_bytes())


def measure(design: TableDesign, models: Mapping[str, Sequence[Model]], split: str, scorer: Scorer) -> list[Row]:
    return [
        {
            "label": label,
            "models": [model.folder.as_posix() for model in models[run]],
            "training": [_training(model.record) for model in models[run] if model.is_labelled],
            "scores": {name: [scorer(model, split, name) for model in models[run]] for name in design.decodings},
        }
        for label, run in design.rows.items()
    ]


def _training(record: Mapping[str, Any]) -> dict[str, float]:
    epochs = record["lines_seen"] * (1 - record["synthetic_share"]) / record["training_lines"]
    figures = {key: record[key] for key in ("training_lines", "groups", "steps", "parameters")}
    return figures | {"epoch_seconds": record["step_seconds"] / epochs}


def tabulate(design: TableDesign, rows: Sequence[Row]) -> Table:
    first = next(iter(rows[0]["scores"].values()))[0]
    columns = {"": [row["label"] for row in rows]}
    spanned = {} if first["grouped_by"] == "line" else {f"{first['grouped_by'].capitalize()}s": "groups"}
    shown = {"Labels": "training_lines", **spanned, "Steps": "steps"}
    if design.cost:
        shown |= {"Parameters": "parameters", "Seconds per epoch": "epoch_seconds"}
    if any(row["training"] for row in rows):
        columns |= {name: [span([run[key] for run in row["training"]]) for row in rows] for name, key in shown.items()}
    for decoding, heading in design.decodings.items():
        scores = [row["scores"][decoding] for row in rows]
        columns |= {f"{heading} {rate.upper()} %": [_rate(runs, rate) for runs in scores] for rate in ("cer", "wer")}
        if first["tokenised"]:
            tokenised = [mean(run["tokenised"]["cer"] for run in runs) for runs in scores]
            columns[f"{heading} tokenised CER %"] = [f"{cer:.2f}" for cer in tokenised]

    notes = [
        f"Scored on {first['lines']:,} {first['split']} lines. {convention_note(first)}",
        f"In brackets: 95% interval, resampled by {first['grouped_by']}.",
    ]
    if (repeats := max(len(row["models"]) for row in rows)) > 1:
        notes.append(f"±: standard deviation over {repeats} subsets. The brackets then span all their intervals.")
    if first["tokenised"]:
        notes.append(TOKENISED_NOTE)
    return Table(list(columns), list(zip(*columns.values(), strict=True)), notes, first["stand_in"])


def _rate(runs: Sequence[Summary], rate: str) -> str:
    values = [run[rate] for run in runs]
    bounds = [bound for run in runs for bound in run[f"{rate}_interval"] or ()]
    spread = f" ± {stdev(values):.2f}" if len(values) > 1 else ""
    return f"{mean(values):.2f}{spread}" + (f" [{min(bounds):.1f}, {max(bounds):.1f}]" if bounds else "")
