"""The pretrained model against one trained from scratch, on few labels."""

from pathlib import Path

from pipelines.job import Job
from pipelines.stage import call


def run(job: Job, folder: Path) -> None:
    profile, fewshot = job.profile, job.profile.fewshot
    if fewshot is None:
        return
    call(
        "recognizer",
        "fewshot",
        job.real_lines,
        model=job.model("pretrain"),
        out=folder / "study",
        sizes=",".join(map(str, fewshot.sizes)),
        steps=fewshot.steps,
        repeats=fewshot.repeats,
        split=fewshot.split,
        score_lines=fewshot.score_lines,
        corpus=profile.corpus,
        seed=profile.seed,
        device=profile.device,
        settings=[job.synthetic_mix, fewshot.settings],
    )
