"""The scores of a study's models, set out as its design asks."""

from collections.abc import Mapping, Sequence
from statistics import mean, stdev
from typing import Any

from recognizer.evaluation.score_tables import TOKENISED_NOTE, Summary, Table, convention_note, span
from recognizer.studies.design import TableDesign
from recognizer.studies.kept_scores import Scorer
from recognizer.studies.runner import StudyModel
from recognizer.training.run_record import RunRecord

TableRow = Mapping[str, Any]


def measure(
    design: TableDesign, models: Mapping[str, Sequence[StudyModel]], split: str, scorer: Scorer
) -> list[TableRow]:
    return [
        {
            "label": label,
            "models": [model.folder.as_posix() for model in models[run]],
            "training": [_training(model.record) for model in models[run] if model.is_labelled],
            "scores": {name: [scorer(model, split, name) for model in models[run]] for name in design.decodings},
        }
        for label, run in design.rows.items()
    ]


def _training(record: RunRecord) -> dict[str, float]:
    return {key: getattr(record, key) for key in ("training_lines", "groups", "steps", "parameters", "epoch_seconds")}


def tabulate(design: TableDesign, rows: Sequence[TableRow]) -> Table:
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
