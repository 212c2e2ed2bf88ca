"""Both models' scores, greedy and with their default decoding, and a few of their readings."""

from pathlib import Path

import recognizer
from pipelines.job import Job
from recognizer.evaluation.report import write_evaluation_report
from recognizer.evaluation.scoring import evaluate_both_ways
from recognizer.formats import read_dataset
from synthgen.common.files import write_json

MODELS = {"pretrained": "pretrain", "finetuned": "finetune"}  # by the stage that trains each


def run(job: Job, folder: Path) -> None:
    # The library is called directly, because each `recognizer evaluate` would pay torch's start-up again.
    dataset = read_dataset(job.real_lines)
    scores, readings = [], {}
    for name, stage in MODELS.items():
        reader = recognizer.load(job.model(stage), device=job.profile.device)
        for split in job.profile.evaluate.splits:
            greedy, default = evaluate_both_ways(reader, dataset, split)
            scores += [{"model": name} | evaluation.summary() for evaluation in (greedy, default)]
            write_evaluation_report(folder / f"{name}-{split}.html", default, f"the {split} split", name)
        readings[name] = {record.id: text for record, text in zip(default.records, default.readings, strict=True)}
    write_json(folder / "readings.json", {"split": default.split, "models": readings})
    write_json(folder / "scores.json", scores)
