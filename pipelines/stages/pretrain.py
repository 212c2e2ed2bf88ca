"""A model trained on synthetic lines alone."""

from pathlib import Path

from pipelines.job import Job
from pipelines.stage import call


def run(job: Job, folder: Path) -> None:
    profile, generated = job.profile, job.folder("generate")
    call(
        "recognizer",
        "train",
        generated / "train" if profile.generate.lines else f"synth:{job.generator}",
        valid=generated / "valid",
        out=job.model("pretrain"),
        preset=job.params.model,
        steps=profile.pretrain.steps,
        corpus=profile.corpus,
        seed=profile.seed,
        device=profile.device,
        settings=profile.pretrain.settings,
    )
