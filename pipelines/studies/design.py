"""What a study's file holds, and the recipes with which a profile sizes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from synthgen.common.errors import UserError
from synthgen.settings import Settings, load_settings

STUDIES = Path("pipelines/studies")
STAGE_MODELS = ("pretrain", "finetune")  # every study can name these

Decoding = Literal["default", "greedy"]


class Recipe(Settings):
    preset: str | None = None  # of a `train` run that has no model
    steps: PositiveInt | None = None  # for all the training lines; a share of them gets that share of the steps
    settings: dict[str, Any] = Field(default_factory=dict)


class Run(Settings):
    command: Literal["train", "finetune", "adapt", "train-lm", "fuse"]
    recipe: str
    model: str | None = None  # to start from; `train` is its control from scratch, by default with the same batches
    encoder: str | None = None  # the model whose encoder `train` starts from
    lm: str | None = None  # for `fuse`
    synthetic: bool = False  # learn from pretraining's lines, not from the real ones
    percent: int = Field(default=100, ge=1, le=100)  # of the real training lines
    whole_pages: bool = False  # take that many lines page by page, as a person would transcribe them
    repeats: PositiveInt = 1  # each with the next seed, and so with another subset
    settings: dict[str, Any] = Field(default_factory=dict)

    @property
    def needs(self) -> list[str]:
        return [name for name in (self.model, self.encoder, self.lm) if name]


class TableDesign(Settings):
    title: str
    decodings: dict[Decoding, str] = Field(min_length=1)  # each one's heading
    cost: bool = False  # show parameters and time per epoch
    rows: dict[str, str]  # each label's run


class Design(Settings):
    runs: dict[str, Run]
    tables: list[TableDesign]
    paragraphs: str | None = None  # the run to score by number of stacked lines, and on scans of paragraphs


def load_design(name: str, recipes: Mapping[str, Recipe | None]) -> Design:
    """Read a study, and leave out each run whose recipe is null, with all that builds on it."""
    path = STUDIES / f"{name}.yaml"
    if not path.is_file():
        known = ", ".join(sorted(path.stem for path in STUDIES.glob("*.yaml")))
        raise UserError(f"There is no study called {name!r} in {STUDIES}/. Choose from: {known}.")
    design = load_settings(Design, path)
    if set(recipes) != (wanted := {run.recipe for run in design.runs.values()}):
        raise UserError(f"Under studies.{name}, the profile needs exactly these recipes: {', '.join(sorted(wanted))}.")

    is_kept = dict.fromkeys(STAGE_MODELS, True)

    def kept(run: str) -> bool:
        if run not in is_kept:
            raise UserError(f"{path} uses {run!r} before it is defined. Add it higher up under `runs`.")
        return is_kept[run]

    for key, run in design.runs.items():
        is_kept[key] = all([recipes[run.recipe], *map(kept, run.needs)])
    tables = [
        table.model_copy(update={"rows": {label: run for label, run in table.rows.items() if kept(run)}})
        for table in design.tables
    ]
    return Design(
        runs={key: run for key, run in design.runs.items() if is_kept[key]},
        tables=[table for table in tables if table.rows],
        paragraphs=design.paragraphs if design.paragraphs and kept(design.paragraphs) else None,
    )
