"""The pretrained model, fine-tuned on every training line."""

import logging
from pathlib import Path

from pipelines.job import Job
from pipelines.stage import call
from recognizer.evaluation.score_tables import STAND_IN_NOTICE

log = logging.getLogger(__name__)


def run(job: Job, folder: Path) -> None:
    profile, finetune = job.profile, job.profile.finetune
    call(
        "recognizer",
        "finetune",
        job.real_lines,
        model=job.model("pretrain"),
        out=job.model("finetune"),
        steps=finetune.iam_steps if job.has_iam and finetune.iam_steps else finetune.steps,
        launcher=profile.launcher,
        seed=profile.seed,
        device=profile.device,
        settings=[job.synthetic_mix, finetune.settings],
    )
    if not job.has_iam:
        log.info(STAND_IN_NOTICE)
