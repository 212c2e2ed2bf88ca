"""Training, fine-tuning and adapting. Each returns the content of the run's run.json."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthgen.common.errors import UserError

Paths = str | Path | Sequence[str | Path]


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
        for name in ("corpus", "overrides"):
            object.__setattr__(self, name, _listed(getattr(self, name)))
        if self.steps is not None and self.minutes is not None:
            raise UserError("--steps and --minutes both set the length of the run. Give one of them.")
        for name, length in (("steps", self.steps), ("minutes", self.minutes)):
            if length is not None and not length > 0:
                raise UserError(f"--{name} is {length}. Give a number above 0.")


def _listed(paths: Paths) -> Sequence[str | Path]:
    """A string is a sequence too, and its first character may name the root folder."""
    return [paths] if isinstance(paths, str | Path) else paths


def train(
    data: Paths,
    out: str | Path,
    options: RunOptions | None = None,
    lines: int | None = None,
    preset: str = "compact",
) -> dict[str, Any]:
    """Train a new model on stored datasets, on "synth:" or "synth:CONFIG.yaml", or on a mix of them."""
    started = time.monotonic()  # before the slow imports, which count towards --minutes
    from recognizer.training.plan import plan_training
    from recognizer.training.run import run

    return run(plan_training(_listed(data), preset, lines, options or RunOptions()), Path(out), started)


def finetune(
    data: Paths,
    out: str | Path,
    model: str | Path | None = None,
    lines: int | None = None,
    options: RunOptions | None = None,
) -> dict[str, Any]:
    """Train a copy of a model, or of the shipped one, on transcribed lines with synthetic ones mixed in."""
    started = time.monotonic()
    from recognizer.training.plan import plan_from_model
    from recognizer.training.run import run

    return run(plan_from_model(_listed(data), model, lines, options or RunOptions(), "finetune"), Path(out), started)


def adapt(
    images: Paths, out: str | Path, model: str | Path | None = None, options: RunOptions | None = None
) -> dict[str, Any]:
    """Train a copy of a model, or of the shipped one, on its own readings of lines or pages. No label is used."""
    started = time.monotonic()
    from recognizer.training.run import run
    from recognizer.training.unlabelled import plan_adaptation

    options = options or RunOptions()
    plan = plan_adaptation(_listed(images), model, options)
    # Finding the lines of large scans could use up the default time, and leave none for learning.
    return run(plan, Path(out), started if options.minutes or options.steps else time.monotonic())
