"""The pipeline's parameters: params.yaml, and the profile that it names."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from pipelines.studies.design import Recipe, load_design
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, is_clutter, read_text, user_path
from synthgen.settings import Settings, load_settings, yaml_text

log = logging.getLogger(__name__)

PARAMS = Path("pipelines/params.yaml")
PROFILES = Path("pipelines/profiles")
PRESETS = Path("recognizer/presets")
DEFAULT_PROFILE = "quick"
# DVC cannot depend on an empty path, so "no IAM" is a folder that holds no data.
DEFAULT_IAM = Path("pipelines/iam")

Split = Literal["train", "valid", "test"]


class Params(Settings):
    profile: str
    model: str
    iam: Path
    start: Path  # PRESETS to pretrain `model`, or a pretrained model


class Generate(Settings):
    lines: NonNegativeInt  # 0 draws on the fly during pretraining
    valid_lines: PositiveInt
    settings: dict[str, Any]  # of the generator


class Training(Settings):
    steps: PositiveInt
    settings: dict[str, Any]  # as --set takes them


class Finetune(Training):
    iam_steps: PositiveInt | None = None  # replaces `steps` with IAM, in a profile that has a stand-in too


class Evaluate(Settings):
    splits: list[Split] = Field(min_length=1)


class Fewshot(Settings):
    sizes: list[PositiveInt] = Field(min_length=1)
    steps: PositiveInt | None  # None grows with the size
    repeats: PositiveInt
    split: Literal["valid", "test"]
    score_lines: PositiveInt | None  # None scores the whole split
    settings: dict[str, Any]


class Profile(Settings):
    seed: NonNegativeInt
    device: str
    launcher: list[str]  # words that come before `recognizer train` and `recognizer finetune`
    fixed_model: str | None  # replaces `model`, in a profile that is about one architecture
    corpus: list[str]
    held_out_fonts: list[str]
    stand_in: dict[Split, PositiveInt] | None  # lines in each split; None needs IAM
    generate: Generate
    pretrain: Training
    finetune: Finetune
    evaluate: Evaluate
    fewshot: Fewshot | None
    studies: dict[str, dict[str, Recipe | None]]
    paragraph_scans: Path | None


@dataclass(frozen=True)
class Job:
    """What one run of the pipeline is asked to do, and where its stages put their results."""

    params: Params
    profile: Profile

    @property
    def has_iam(self) -> bool:
        return self.params.iam != DEFAULT_IAM or any(
            path.name != "README.md" and not is_clutter(path.name) for path in DEFAULT_IAM.glob("*")
        )

    @property
    def preset(self) -> str:
        return self.profile.fixed_model or self.params.model

    def study(self, name: str) -> Path:
        return self.folder("studies") / name

    def folder(self, stage: str) -> Path:
        return Path("runs", self.params.profile, stage)

    def model(self, stage: str) -> Path:
        return self.folder(stage) / "model"

    @property
    def real_lines(self) -> Path:
        return self.folder("real") / "lines"

    @property
    def generator(self) -> Path:
        """The settings of all synthetic lines that training sees."""
        return self.folder("generate") / "generator.yaml"

    @property
    def synthetic_lines(self) -> str | Path:
        return self.folder("generate") / "train" if self.profile.generate.lines else f"synth:{self.generator}"

    @property
    def synthetic_valid(self) -> Path:
        return self.folder("generate") / "valid"

    @property
    def synthetic_mix(self) -> dict[str, Any]:
        """The setting that keeps the held-out fonts out of the lines that fine-tuning mixes in."""
        return {"synthetic.generator": self.generator.as_posix()}


def load_job(**changes: str | Path) -> Job:
    """Read the parameters, refusing at once what would otherwise fail after hours."""
    params = load_settings(Params, PARAMS, changes)
    for kind, name, folder in (("profile", params.profile, PROFILES), ("model", params.model, PRESETS)):
        known = sorted(path.stem for path in folder.glob("*.yaml"))
        if name not in known:
            raise UserError(f"There is no {kind} called {name!r} in {folder}/. Choose from: {', '.join(known)}.")
    job = Job(params, load_settings(Profile, PROFILES / f"{params.profile}.yaml"))
    if not params.iam.is_dir():
        fault = "is a file" if params.iam.exists() else "does not exist"
        raise _iam_error(f"The IAM folder {params.iam} {fault}.")
    if Path.cwd().is_relative_to(params.iam.resolve()):
        raise _iam_error(f"The IAM folder {params.iam} holds the project itself, and IAM needs a folder of its own.")
    if not job.has_iam and job.profile.stand_in is None:
        raise _iam_error(f"The {params.profile} profile needs IAM, and none was given.")
    if not job.has_iam and not job.profile.held_out_fonts:
        raise UserError(f"The {params.profile} profile's stand-in has no fonts. Name some under held_out_fonts.")
    if (scans := job.profile.paragraph_scans) and not scans.is_dir():
        raise UserError(f"There is no folder {scans}. Correct paragraph_scans in the profile, or set it to null.")
    if params.start != PRESETS:
        _check_start(job)
    for name, recipes in job.profile.studies.items():
        load_design(name, recipes)
    return job


def _check_start(job: Job) -> None:
    from recognizer.storage import load_config  # only now, because it imports torch

    start, fixed = job.params.start, job.profile.fixed_model
    config = load_config(start)
    if start.resolve().is_relative_to(job.folder("").resolve()):
        raise UserError(f"{start} lies in the folder that this run replaces. Copy it elsewhere, and start from that.")
    if config.provenance.real_data:
        raise UserError(f"{start} has seen real handwriting, so it cannot stand for pretraining. Start from another.")
    if fixed and config.preset != fixed:
        raise UserError(f"{start} is a {config.preset} model, and this profile is about {fixed}. Leave out START.")


def configure(profile: str, iam: str, start: str = "", model: str = "") -> None:
    """Write checked parameters into params.yaml, keeping its comments. Empty is the default, or the present model."""
    params = load_job(
        profile=profile or DEFAULT_PROFILE,
        iam=user_path(iam or DEFAULT_IAM),
        start=user_path(start or PRESETS),
        **({"model": model} if model else {}),
    ).params
    text = read_text(PARAMS)
    for key, given in params:
        value = given.as_posix() if isinstance(given, Path) else given
        line = yaml_text({key: value}).strip()
        if line not in text.splitlines():
            log.info("Setting `%s` in %s.", line, PARAMS)
            # Indented lines continue a long value, which DVC folds when it writes this file.
            text = re.sub(rf"^{key}:.*(\n +\S.*)*", line.replace("\\", r"\\"), text, flags=re.MULTILINE)
    with atomic_write(PARAMS) as temporary:
        temporary.write_bytes(text.encode())


def _iam_error(fault: str) -> UserError:
    from recognizer.formats.iam import WHERE_TO_GET  # only now, because it imports NumPy

    return UserError(f"{fault} {WHERE_TO_GET} Then run `make run IAM=FOLDER`, or set `iam` in {PARAMS}.")
