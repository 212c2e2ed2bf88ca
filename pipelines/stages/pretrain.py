"""A model trained on synthetic lines alone, here or before."""

from pathlib import Path

from pipelines.job import PRESETS, Job
from pipelines.stage import call, copy_model


def run(job: Job, folder: Path) -> None:
    if job.params.start != PRESETS:
        copy_model(job.params.start, job.model("pretrain"))
        return
    profile = job.profile
    call(
        "recognizer",
        "train",
        job.synthetic_lines,
        valid=job.synthetic_valid,
        out=job.model("pretrain"),
        preset=job.preset,
        steps=profile.pretrain.steps,
        corpus=profile.corpus,
        launcher=profile.launcher,
        seed=profile.seed,
        device=profile.device,
        settings=[profile.pretrain.settings],
    )
