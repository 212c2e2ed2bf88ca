"""The pipeline's parameters: params.yaml, and the profile that it names."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt
from ruamel.yaml import YAML, AliasEvent

from recognizer.studies.design import Design, RunSizing, load_design
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, is_clutter, read_text, user_path
from synthgen.settings import Settings, as_overrides, load_settings

log = logging.getLogger(__name__)

PARAMS = Path("pipelines/params.yaml")
PROFILES = Path("pipelines/profiles")
PRESETS = Path("recognizer/presets")
STUDIES = Path("pipelines/studies")
STAGE_MODELS = ("pretrain", "finetune")  # every study can name these
DEFAULT_PROFILE = "quick"
# DVC cannot depend on an empty path, so "no IAM" is a folder that holds no data.
DEFAULT_IAM = Path("pipelines/iam")

Split = Literal["train", "valid", "test"]


class Params(Settings):
    profile: str = Field(description="The file in pipelines/profiles/ that holds the other parameters.")
    model: str = Field(description="The preset to pretrain.")
    iam: Path = Field(description="The folder that holds IAM.")
    start: Path = Field(description="A pretrained model's folder, or recognizer/presets to pretrain one.")


class Generate(Settings):
    lines: NonNegativeInt = Field(description="Synthetic training lines to store. With 0, they are made on the fly.")
    valid_lines: PositiveInt = Field(description="Synthetic lines on which pretraining validates.")
    settings: dict[str, Any] = Field(description="Generator settings for all synthetic training lines.")


class Training(Settings):
    steps: PositiveInt = Field(description="Training steps of this stage.")
    settings: dict[str, Any] = Field(description="Training settings of this stage, as nested keys.")


class Finetune(Training):
    iam_steps: PositiveInt | None = Field(default=None, description="Replaces `steps` when IAM is given.")


class Evaluate(Settings):
    splits: list[Split] = Field(min_length=1, description="Which of train, valid and test are scored.")


class Fewshot(Settings):
    sizes: list[PositiveInt] = Field(min_length=1, description="Numbers of labelled lines to learn from.")
    steps: PositiveInt | None = Field(description="Steps of each few-shot run. With null they grow with the size.")
    repeats: PositiveInt = Field(description="Subsets of each size.")
    split: Literal["valid", "test"] = Field(description="The split that few-shot models are scored on.")
    score_lines: PositiveInt | None = Field(description="How many lines of that split are scored. Null is all.")
    settings: dict[str, Any] = Field(description="Training settings of every few-shot run, as nested keys.")


class Profile(Settings):
    seed: NonNegativeInt = Field(description="The random seed of every stage.")
    device: str = Field(description="Where to train and read: auto, cpu, cuda or cuda:N.")
    launcher: list[str] = Field(
        description="A command that starts each training run, such as torchrun and its options."
    )
    fixed_model: str | None = Field(description="A preset that replaces `model`, in a profile about one architecture.")
    corpus: list[str] = Field(description="Text for synthetic lines and language models. DVC tracks only these names.")
    held_out_fonts: list[str] = Field(description="Fonts that only the stand-in for IAM uses.")
    stand_in: dict[Split, PositiveInt] | None = Field(
        description="Lines in each split of the stand-in. Null needs IAM."
    )
    generate: Generate
    pretrain: Training
    finetune: Finetune
    evaluate: Evaluate
    fewshot: Fewshot | None
    studies: dict[str, dict[str, RunSizing | None]] = Field(description="The studies to run, each with its recipes.")
    paragraph_scans: Path | None = Field(
        description="A folder of scanned paragraphs, each beside its .gt.txt, to score."
    )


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

    def design(self, study: str) -> Design:
        return load_design(_named_file("study", study, STUDIES), self.profile.studies[study], STAGE_MODELS)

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
    profile = _named_file("profile", params.profile, PROFILES)
    _named_file("model", params.model, PRESETS)
    job = Job(params, load_settings(Profile, profile))
    _refuse_aliases(profile)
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
    for name in job.profile.studies:
        job.design(name)
    return job


def check_recipes(job: Job) -> None:
    """Refuse settings that the model cannot take, which would otherwise show only after pretraining."""
    from recognizer.storage import load_config  # only now, because it imports torch
    from recognizer.training.recipe import load_recipe

    is_pretrained = job.params.start != PRESETS
    preset = load_config(job.params.start).preset if is_pretrained else job.preset
    if not is_pretrained:
        load_recipe(preset, as_overrides(job.profile.pretrain.settings))
    load_recipe(preset, as_overrides(job.profile.finetune.settings), inherited={})
    if job.profile.fewshot:
        load_recipe(preset, as_overrides(job.profile.fewshot.settings), inherited={})


def _named_file(kind: str, name: str, folder: Path) -> Path:
    known = sorted(path.stem for path in folder.glob("*.yaml"))
    if name not in known:
        raise UserError(f"There is no {kind} called {name!r} in {folder}/. Choose from: {', '.join(known)}.")
    return folder / f"{name}.yaml"


def _check_start(job: Job) -> None:
    from recognizer.storage import load_config  # only now, because it imports torch

    start, fixed = job.params.start, job.profile.fixed_model
    config = load_config(start)
    if start.resolve().is_relative_to(job.folder("").resolve()):
        raise UserError(f"{start} lies in the folder that this run replaces. Copy it elsewhere, and start from that.")
    if config.provenance.real_data:
        raise UserError(f"{start} has seen real handwriting, so it cannot stand for pretraining. Use START=synthetic.")
    if fixed and config.preset != fixed:
        raise UserError(f"{start} is a {config.preset} model, and this profile is about {fixed}. Leave out START.")


def configure(profile: str, iam: str, start: str = "", model: str = "") -> None:
    """Write checked parameters into params.yaml, keeping its comments. Empty is the default, or the present model."""
    params = load_job(
        profile=profile or DEFAULT_PROFILE,
        iam=user_path(iam or DEFAULT_IAM),
        start=_start_folder(start) if start else PRESETS,
        **({"model": model} if model else {}),
    ).params
    yaml = YAML(pure=True)  # this mode keeps comments
    yaml.width = sys.maxsize
    document = yaml.load(read_text(PARAMS))
    for key, given in params:
        value = given.as_posix() if isinstance(given, Path) else given
        if document.get(key) != value:
            log.info("Setting %s to %s in %s.", key, value, PARAMS)
            document[key] = value
    with atomic_write(PARAMS) as temporary, temporary.open("wb") as file:
        yaml.dump(document, file)


def _start_folder(start: str) -> Path:
    """DVC can depend only on a path, so a shipped model's name becomes its folder in this clone."""
    from recognizer.storage import model_folder

    folder = model_folder(start)
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd() / "recognizer") else folder


def _refuse_aliases(path: Path) -> None:
    if alias := next(
        (event for event in YAML(pure=True).parse(read_text(path)) if isinstance(event, AliasEvent)), None
    ):
        raise UserError(
            f"{path} has the alias *{alias.anchor} on line {alias.start_mark.line + 1}. `dvc exp run -S` cannot "
            "change a value that an alias shares, and would ignore the change. Write the values out."
        )


def _iam_error(fault: str) -> UserError:
    from recognizer.formats.iam import WHERE_TO_GET  # only now, because it imports NumPy

    return UserError(f"{fault} {WHERE_TO_GET} Then run `make run IAM=FOLDER`, or set `iam` in {PARAMS}.")
