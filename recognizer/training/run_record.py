"""run.json: what a finished run says of itself."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from synthgen.common.errors import UserError
from synthgen.common.files import write_json

RECORD = "run.json"
_REMEDY = "Put it back, or repeat the command that made it, with --restart."


class JsonRecord(BaseModel):
    """A result in a JSON file, which people may edit and later releases may add keys to."""

    model_config = ConfigDict(frozen=True, strict=True, extra="allow")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            key = ""
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{path} {f'has no valid {key!r}' if key else 'is missing or damaged'}. {_REMEDY}")

    def as_dict(self) -> dict[str, Any]:
        """Return the content of the file, which has no key for what does not apply to the run."""
        return self.model_dump(exclude_unset=True)

    def write(self, path: Path) -> None:
        write_json(path, self.as_dict())


class HistoryEntry(JsonRecord):
    step: int
    loss: float
    valid_cer: float | None = None


class _TrainingRecord(JsonRecord):
    steps: int
    lines_seen: int
    seconds: float
    parameters: int
    history: list[HistoryEntry]


class RunRecord(_TrainingRecord):
    """Of `train`, `finetune` and `adapt`."""

    training_lines: int
    synthetic_share: float
    step_seconds: float
    groups: int  # writers or pages that the training lines span
    valid_lines: int
    valid_cer: float | None  # greedy
    device: str
    processes: int
    trained_share: float  # of the saved weights; the rest are the starting model's
    scored_on: Literal["validation", "training"] | None = None
    scored_lines: int | None = None
    cer_before: float | None = None
    cer_after: float | None = None
    adapted: bool | None = None
    settings: dict[str, Any]

    @property
    def epoch_seconds(self) -> float:
        return self.step_seconds * self.training_lines / (self.lines_seen * (1 - self.synthetic_share))


class LstmRecord(_TrainingRecord):
    """Of `train-lm`."""

    real_data: bool
    inputs: dict[str, Any]
