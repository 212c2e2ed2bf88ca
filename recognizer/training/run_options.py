"""The options of a run, which cost nothing to import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from synthgen.common.errors import UserError

Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class RunOptions:
    """The options that `recognizer train`, `finetune` and `adapt` share.

    Each field but `on_progress` is the command-line option of its name, and `overrides` is `--set`.

    Example:
        >>> RunOptions(minutes=10, overrides=["training.batch_size=32"])
    """

    steps: int | None = None
    minutes: float | None = None
    valid: str | Path | None = None
    seed: int = 0
    corpus: Sequence[str] = ()
    device: str = "auto"
    overrides: Sequence[str] = ()  # KEY=VALUE
    restart: bool = False
    on_progress: Callable[[float], None] | None = None  # given the share of the steps that is done, after each
    language: str = "auto"

    def __post_init__(self) -> None:
        for name in ("corpus", "overrides"):
            object.__setattr__(self, name, listed(getattr(self, name)))
        if self.steps is not None and self.minutes is not None:
            raise UserError("--steps and --minutes both set the length of the run. Give one of them.")
        for name, length in (("steps", self.steps), ("minutes", self.minutes)):
            if length is not None and not length > 0:
                raise UserError(f"--{name} is {length}. Give a number above 0.")


def listed(paths: Paths) -> Sequence[str | Path]:
    """A string is a sequence too, and its first character may name the root folder."""
    return [paths] if isinstance(paths, str | Path) else paths
