"""Training, fine-tuning and adapting. Each returns the content of the run's run.json."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthgen.errors import UserError


@dataclass(frozen=True)
class RunOptions:
    """The options that `recognizer train`, `finetune` and `adapt` share."""

    steps: int | None = None
    minutes: float | None = None
    valid: str | Path | None = None
    seed: int = 0
    corpus: Sequence[str] = ()
    device: str = "auto"
    overrides: Sequence[str] = ()  # KEY=VALUE
    restart: bool = False

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise UserError("--steps and --minutes both set the length of the run. Give one of them.")
        for name, length in (("steps", self.steps), ("minutes", self.minutes)):
            if length is not None and not length > 0:
                raise UserError(f"--{name} is {length}. Give a number above 0.")


def train(
    data: Sequence[str | Path],
    out: str | Path,
    options: RunOptions | None = None,
    lines: int | None = None,
    preset: str = "compact",
) -> dict[str, Any]:
    """Train a new model on stored datasets, on "synth:" or "synth:CONFIG.yaml", or on a mix of them."""
    started = time.monotonic()  # before the slow imports, which count towards --minutes
    from recognizer.training.plan import plan_training
    from recognizer.training.run import run

    return run(plan_training(data, preset, lines, options or RunOptions()), Path(out), started)


def finetune(
    data: Sequence[str | Path],
    out: str | Path,
    model: str | Path | None = None,
    lines: int | None = None,
    options: RunOptions | None = None,
) -> dict[str, Any]:
    """Train a copy of a model, or of the shipped one, on transcribed lines with synthetic ones mixed in."""
    started = time.monotonic()
    from recognizer.training.plan import plan_from_model
    from recognizer.training.run import run

    return run(plan_from_model(data, model, lines, options or RunOptions(), "finetune"), Path(out), started)


def adapt(
    images: Sequence[str | Path], out: str | Path, model: str | Path | None = None, options: RunOptions | None = None
) -> dict[str, Any]:
    """Train a copy of a model, or of the shipped one, on its own readings of lines or pages. No label is used."""
    started = time.monotonic()
    from recognizer.training.run import run
    from recognizer.training.unlabelled import plan_adaptation

    return run(plan_adaptation(images, model, options or RunOptions()), Path(out), started)
