"""The generator's settings, synthetic validation lines and, unless they are made on the fly, training lines."""

from pathlib import Path
from typing import Any

from pipelines.job import Job
from pipelines.stage import call
from synthgen.common.files import atomic_write
from synthgen.settings import yaml_text


def run(job: Job, folder: Path) -> None:
    profile = job.profile
    settings: dict[str, Any] = profile.generate.settings | {"seed": profile.seed, "corpus": profile.corpus}
    settings["exclude_fonts"] = [*settings.get("exclude_fonts", ()), *profile.held_out_fonts]
    with atomic_write(job.generator) as temporary:
        temporary.write_text(yaml_text(settings), encoding="utf-8")
    render = "synthgen", "render", "--config", job.generator
    call(*render, count=profile.generate.valid_lines, seed=profile.seed + 1, out=job.synthetic_valid)
    if profile.generate.lines:
        call(*render, count=profile.generate.lines, out=job.synthetic_lines)
