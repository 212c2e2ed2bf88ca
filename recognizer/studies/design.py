"""What a study is: some runs that build on given models, tables of their scores, and recipes that size the runs."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from synthgen.common.errors import UserError
from synthgen.settings import Settings, load_settings

Command = Literal["train", "finetune", "adapt", "train-lm", "fuse"]
Decoding = Literal["default", "greedy"]


class RunSizing(Settings):
    preset: str | None = Field(default=None, description="The preset of a `train` run that names no model.")
    steps: PositiveInt | None = Field(
        default=None, description="Steps for all the training lines. A run on a share of them gets that share."
    )
    settings: dict[str, Any] = Field(default_factory=dict, description="Training settings, as nested keys.")


class StudyRun(Settings):
    command: Command = Field(description="The `recognizer` command that makes the model.")
    recipe: str = Field(description="The entry in the profile that gives the run its steps and settings.")
    model: str | None = Field(
        default=None, description="The run to start from. With `train`, the run to match from scratch as a control."
    )
    encoder: str | None = Field(default=None, description="The run whose encoder `train` starts from.")
    lm: str | None = Field(default=None, description="The `train-lm` run that `fuse` adds to the model.")
    synthetic: bool = Field(default=False, description="Whether to learn from synthetic lines instead of real ones.")
    percent: int = Field(default=100, ge=1, le=100, description="Percentage of the real training lines to learn from.")
    lines: PositiveInt | None = Field(default=None, description="A number of training lines, instead of a percentage.")
    whole_pages: bool = Field(default=False, description="Whether lines are taken page by page, as people transcribe.")
    repeats: PositiveInt = Field(default=1, description="How often to run, each time with the next seed and subset.")
    settings: dict[str, Any] = Field(default_factory=dict, description="Training settings that override the recipe's.")

    @property
    def needs(self) -> list[str]:
        return [name for name in (self.model, self.encoder, self.lm) if name]


class TableDesign(Settings):
    title: str = Field(description="The table's heading.")
    decodings: dict[Decoding, str] = Field(min_length=1, description="The column heading for `default` or `greedy`.")
    cost: bool = Field(default=False, description="Whether to show parameters and seconds per epoch.")
    rows: dict[str, str] = Field(description="Each row's label, and the run that it shows.")


class ExcerptDesign(Settings):
    cutter: str = Field(description="The CTC run that finds the words of each line.")
    like: str = Field(description="The run that is repeated on the excerpts of each size.")
    one_line: list[PositiveInt | None] = Field(description="Words in each excerpt of one line. null is the whole line.")
    two_lines: list[PositiveInt | None] = Field(description="Words on each line of an excerpt of two lines.")


class Design(Settings):
    runs: dict[str, StudyRun] = Field(description="The study's runs by name, each after those that it builds on.")
    tables: list[TableDesign] = Field(description="The tables of scores.")
    paragraphs: str | None = Field(default=None, description="A run to score on stacked lines and scanned paragraphs.")
    excerpts: ExcerptDesign | None = Field(default=None, description="Tables of models that read only a few words.")


def load_design(path: Path, recipes: Mapping[str, RunSizing | None], given: Collection[str]) -> Design:
    """Read a study that builds on the `given` models. Leave out runs whose recipe is null, and all built on them."""
    design = load_settings(Design, path)
    if set(recipes) != (wanted := {run.recipe for run in design.runs.values()}):
        names = ", ".join(sorted(wanted))
        raise UserError(f"Under studies.{path.stem}, the profile needs exactly these recipes: {names}.")

    is_kept = dict.fromkeys(given, True)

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
    kept_runs = {key: run for key, run in design.runs.items() if is_kept[key]}
    paragraphs = design.paragraphs if design.paragraphs and kept(design.paragraphs) else None
    excerpts = (
        design.excerpts if design.excerpts and kept(design.excerpts.cutter) and kept(design.excerpts.like) else None
    )
    shown = [table for table in tables if table.rows]
    return design.model_copy(
        update={"runs": kept_runs, "tables": shown, "paragraphs": paragraphs, "excerpts": excerpts}
    )
