"""Training the runs of a study, in order. Each is an ordinary command with a folder of its own, and so resumes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from recognizer import storage, training
from recognizer.formats.parquet import to_row
from recognizer.records import Dataset, Record
from recognizer.studies.design import Command, RunSizing, StudyRun
from recognizer.training import RunOptions, fusion
from recognizer.training.recipe import control_settings
from recognizer.training.run_record import RECORD, RunRecord
from synthgen.common.files import digest
from synthgen.settings import as_overrides
from synthgen.shards import write_dataset

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyModel:
    folder: Path
    key: str  # changes with all that the model was made from
    is_labelled: bool = False  # trained on real transcriptions

    @property
    def record(self) -> RunRecord:
        return RunRecord.read(self.folder / RECORD)


@dataclass(frozen=True)
class Invocation:
    """The arguments of one `recognizer` command, but for its --out."""

    command: Command
    options: RunOptions
    data: str | Path | None = None
    model: Path | None = None
    lm: Path | None = None
    preset: str | None = None
    lines: int | None = None


@dataclass(frozen=True)
class Study:
    """Makes its models in `folder`, in this process. A subclass can place or launch them otherwise."""

    folder: Path
    data: Path  # the real lines, with splits
    dataset: Dataset  # the same, read
    options: RunOptions  # for runs that start from nothing
    tuning_options: RunOptions  # for runs that continue a model
    synthetic: tuple[str | Path, Path | None] = ("synth:", None)  # lines to train and to validate on

    def train(
        self, runs: Mapping[str, StudyRun], recipes: Mapping[str, RunSizing | None], given: Mapping[str, StudyModel]
    ) -> dict[str, list[StudyModel]]:
        """Return the given models and each run's, one for each repeat."""
        models = {name: [model] for name, model in given.items()}
        for name, run in runs.items():
            recipe, models[name] = recipes[run.recipe], []
            assert recipe is not None, "a design holds no run without a recipe"
            for repeat in range(run.repeats):
                needs = {need: models[need][repeat % len(models[need])] for need in run.needs}
                models[name].append(self._train(name, run, recipe, self.options.seed + repeat, needs))
        return models

    def place(self, name: str, key: str) -> Path:
        """Return the folder for a run's model."""
        return self.folder / name

    def launch(self, invocation: Invocation, out: Path) -> None:
        data, options = [invocation.data] if invocation.data else [], invocation.options
        model, lines = invocation.model, invocation.lines
        match invocation:
            case Invocation(command="train"):
                training.train(data, out, options, lines, invocation.preset or "compact")
            case Invocation(command="finetune"):
                training.finetune(data, out, model, lines, options)
            case Invocation(command="adapt"):
                training.adapt(data, out, model, options)
            case Invocation(command="train-lm"):
                fusion.train_lstm(data, out, lines, options)
            case Invocation(model=Path() as network, lm=Path() as lstm):
                fusion.fuse(network, lstm, out, options.overrides)

    def _train(
        self, name: str, run: StudyRun, recipe: RunSizing, seed: int, needs: Mapping[str, StudyModel]
    ) -> StudyModel:
        log.info("Study run %s, seed %d.", name, seed)
        call = self._invocation(run, recipe, seed, needs)
        options = {key: value for key, value in vars(call.options).items() if not callable(value)}
        key = digest([model.key for model in needs.values()], vars(call) | {"options": options}, run.whole_pages)
        out = self.place(f"{name}-seed{seed}", key)
        if run.whole_pages:
            call = replace(
                call, data=_write_whole_pages(self.dataset, call.lines, seed, out.with_name(f"{out.name}-lines"))
            )
        self.launch(call, out)
        return StudyModel(out, key, run.command in ("train", "finetune") and not run.synthetic)

    def _invocation(self, run: StudyRun, recipe: RunSizing, seed: int, needs: Mapping[str, StudyModel]) -> Invocation:
        model, lstm, encoder = (needs[name].folder if name else None for name in (run.model, run.lm, run.encoder))
        own = as_overrides(recipe.settings, run.settings, {"encoder_from": encoder.as_posix()} if encoder else {})
        if run.command == "fuse":
            return Invocation("fuse", RunOptions(overrides=own), model=model, lm=lstm)
        is_tuning = run.command in ("finetune", "adapt")
        base = self.tuning_options if is_tuning else self.options
        steps = max(1, recipe.steps * run.percent // 100) if recipe.steps else base.steps
        # The seed alone picks the lines, so a control gets its model's, and each subset lies inside the next.
        options = replace(base, steps=steps, seed=seed, overrides=[*base.overrides, *own], restart=False)
        share = max(1, self.dataset.split_sizes["train"] * run.percent // 100) if run.percent < 100 else None
        call = Invocation(run.command, options, self.data, lines=run.lines or share)
        if is_tuning:
            return replace(call, model=model)
        call = _as_control(call, needs[run.model]) if run.model else replace(call, preset=recipe.preset)
        if run.synthetic:
            return replace(call, data=self.synthetic[0], options=replace(call.options, valid=self.synthetic[1]))
        return call


def _as_control(call: Invocation, model: StudyModel) -> Invocation:
    """Give a run from scratch the network, augmentation and batches of a model's, and by default its steps."""
    config, record = storage.load_config(model.folder), model.record
    inherited = config.model_dump(mode="json", include={"network", "preparation"})
    batches = {"training": {"batch_size": record.settings["training"]["batch_size"] // record.processes}}
    overrides = [*as_overrides(control_settings(config.preset, inherited), batches), *call.options.overrides]
    options = replace(call.options, steps=call.options.steps or record.steps, overrides=overrides)
    return replace(call, preset=config.preset, options=options)


def write_lines(folder: Path, dataset: Dataset, records: Sequence[Record]) -> Path:
    """Store some records of a dataset, so that a command can be given them."""
    write_dataset(
        folder, map(to_row, records), {key: getattr(dataset, key) for key in ("convention", "stand_in", "synthetic")}
    )
    return folder


def _write_whole_pages(dataset: Dataset, lines: int | None, seed: int, folder: Path) -> Path:
    """Only the last page is cut short."""
    pages = defaultdict(list)
    for record in dataset.split("train"):
        pages[record.page or record.group].append(record)
    records = [record for page in np.random.default_rng(seed).permutation(list(pages)) for record in pages[page]]
    return write_lines(folder, dataset, records[:lines])
