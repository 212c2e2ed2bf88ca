"""The results table, the HTML report, and the files behind `dvc metrics` and `dvc plots`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipelines.job import PRESETS, Job
from pipelines.stage import write_results
from recognizer import storage
from recognizer.evaluation.charts import Series, line_chart
from recognizer.evaluation.report import fewshot_chart, write_html
from recognizer.evaluation.score_tables import fewshot_table, score_table
from recognizer.formats import read_dataset
from recognizer.training.run_record import RECORD, RunRecord
from synthgen.common.files import write_json
from synthgen.common.sequences import evenly_spaced

SAMPLE_LINES = 6
READINGS = 12
CURVES = {"loss": "training loss", "valid_cer": "validation CER %"}
PHASES = {"pretrain": "Pretraining (synthetic lines)", "finetune": "Fine-tuning"}


def run(job: Job, folder: Path) -> None:
    scores = _read(job.folder("evaluate") / "scores.json")
    readings = _read(job.folder("evaluate") / "readings.json")
    study = _read(job.folder("fewshot") / "study" / "fewshot.json") if job.profile.fewshot else None
    is_pretrained_here = job.params.start == PRESETS
    runs = {
        stage: RunRecord.read(job.model(stage) / RECORD).as_dict()
        for stage in PHASES
        if is_pretrained_here or stage != "pretrain"
    }
    dataset = read_dataset(job.real_lines)

    charts = []
    for stage, phase in PHASES.items():
        for key, label in CURVES.items():
            history = runs[stage]["history"] if stage in runs else []
            curve = [{"step": entry["step"], key: entry[key]} for entry in history if key in entry]
            write_json(folder / f"{stage}-{key}.json", curve)
            if points := [(entry["step"], entry[key]) for entry in curve]:
                charts.append(line_chart(f"{phase}: {label}", "step", [Series(label, points)]))
    write_json(folder / "fewshot.json", _fewshot_curve(study) if study else [])
    write_json(folder / "metrics.json", _metrics(scores))

    model = storage.load_config(job.model("pretrain")).preset + f" from {job.params.start}" * (not is_pretrained_here)
    title = f"Profile {job.params.profile}, model {model}, on {'a stand-in' if dataset.stand_in else 'IAM'}"
    sizes = "{train:,} training, {valid:,} validation and {test:,} test lines.".format(**dataset.split_sizes)
    data = f"{sizes} Fine-tuning may tune its decoding on the validation lines."
    # Without a language model, the default decoding is the greedy one again.
    distinct = {(summary["model"], summary["split"], summary["language_model"]): summary for summary in scores}
    tables = {
        "scores": score_table([(summary["model"], summary) for summary in distinct.values()]),
        "fewshot": fewshot_table(study) if study else None,
    }
    write_html(
        folder / "report.html",
        Path(__file__).with_name("report.html"),
        title=title,
        data=data,
        **tables,
        fewshot_curve=fewshot_chart(study) if study else None,
        learning_curves=charts,
        runs={PHASES[stage]: run for stage, run in runs.items()},
        samples=evenly_spaced(read_dataset(job.synthetic_valid).records, SAMPLE_LINES),
        split=readings["split"],
        readings=[
            (record, [(name, texts[record.id]) for name, texts in readings["models"].items()])
            for record in evenly_spaced(dataset.split(readings["split"]), READINGS)
        ],
    )

    places = f"Report: {folder / 'report.html'}\nModel:  {job.model('finetune')}"
    write_results(folder, "\n\n".join([f"\n{title}\n{data}", *map(str, filter(None, tables.values())), places]))


def _metrics(scores: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    metrics: dict[str, Any] = {"stand_in": scores[0]["stand_in"]}
    for summary in scores:
        rates = {"greedy_cer": summary["cer"]} if summary["greedy"] else {"cer": summary["cer"], "wer": summary["wer"]}
        place = metrics.setdefault(summary["model"], {}).setdefault(summary["split"], {})
        place |= {name: round(rate, 2) for name, rate in rates.items()}
    return metrics


def _fewshot_curve(study: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {"lines": size["lines"], "stand_in": study["stand_in"]}
        | {arm: size[arm]["default"]["cer"] for arm in ("pretrained", "scratch")}
        | {f"{arm}_greedy": size[arm]["greedy"]["cer"] for arm in ("pretrained", "scratch")}
        for size in study["sizes"]
        if size["lines"]
    ]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
