"""Training a study's models. Each has a stamp of its own, so that changing one row leaves the others as they are."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.job import Job
from pipelines.stage import STAMP, call, prepare
from pipelines.studies.design import STAGE_MODELS, Design, Recipe, Run
from recognizer import storage
from recognizer.formats import read_dataset
from recognizer.formats.parquet import to_row
from recognizer.records import Dataset
from recognizer.training.recipe import control_settings
from recognizer.training.run_record import RECORD, RunRecord
from synthgen.common.files import digest
from synthgen.shards import write_dataset


@dataclass(frozen=True)
class Model:
    folder: Path
    is_labelled: bool  # trained on real transcriptions

    @property
    def stamp(self) -> str:
        return (self.folder.parent / STAMP).read_text()

    @property
    def record(self) -> dict[str, Any]:
        return RunRecord.read(self.folder / RECORD).as_dict()


def train_all(job: Job, design: Design, recipes: Mapping[str, Recipe | None], folder: Path) -> dict[str, list[Model]]:
    """Return each run's models, one for each repeat."""
    models = {stage: [Model(job.model(stage), stage == "finetune")] for stage in STAGE_MODELS}
    dataset = read_dataset(job.real_lines)
    for name, run in design.runs.items():
        recipe, models[name] = recipes[run.recipe], []
        assert recipe is not None, "the design holds no run without a recipe"
        for repeat in range(run.repeats):
            seed = job.profile.seed + repeat
            needs = {need: models[need][repeat % len(models[need])] for need in run.needs}
            models[name].append(_train(job, run, recipe, seed, needs, dataset, folder / f"{name}-seed{seed}"))
    return models


def _train(
    job: Job, run: Run, recipe: Recipe, seed: int, needs: Mapping[str, Model], dataset: Dataset, folder: Path
) -> Model:
    data, options = _arguments(job, run, recipe, needs, dataset)
    if run.command != "fuse":
        options |= {"seed": seed, "device": job.profile.device}
    # Pretraining's stamp covers the synthetic lines and all the code that trains.
    stamps = [(job.folder(stage) / STAMP).read_text() for stage in ("real", "pretrain")]
    prepare(
        folder, digest(stamps, [model.stamp for model in needs.values()], run.model_dump(exclude={"repeats"}), options)
    )
    if run.whole_pages:
        data = [_write_whole_pages(dataset, options["lines"] or dataset.split_sizes["train"], seed, folder / "lines")]
    launcher = job.profile.launcher if run.command in ("train", "finetune") else []
    call(*launcher, "recognizer", run.command, *data, out=folder / "model", **options)
    return Model(folder / "model", run.command in ("train", "finetune") and not run.synthetic)


def _arguments(
    job: Job, run: Run, recipe: Recipe, needs: Mapping[str, Model], dataset: Dataset
) -> tuple[list[str | Path], dict[str, Any]]:
    folders = {key: needs[name].folder for key, name in dict(run).items() if key in ("model", "lm") and name}
    settings = [recipe.settings, run.settings]
    if run.command == "fuse":
        return [], folders | {"settings": settings}
    options: dict[str, Any] = {
        "steps": max(1, recipe.steps * run.percent // 100) if recipe.steps else None,
        "lines": max(1, dataset.split_sizes["train"] * run.percent // 100) if run.percent < 100 else None,
    }
    if run.command in ("finetune", "adapt"):
        return [job.real_lines], options | folders | {"settings": [job.synthetic_mix, *settings]}
    options |= {"corpus": job.profile.corpus, "preset": recipe.preset}
    if run.model:
        config, record = storage.load_config(folders["model"]), needs[run.model].record
        options |= {"preset": config.preset, "steps": options["steps"] or record["steps"]}
        inherited = config.model_dump(mode="json", include={"network", "preparation"})
        batches = {"training": {"batch_size": record["settings"]["training"]["batch_size"] // record["processes"]}}
        settings[:0] = control_settings(config.preset, inherited), batches
    if run.encoder:
        settings.append({"encoder_from": needs[run.encoder].folder.as_posix()})
    if run.synthetic:
        return [job.synthetic_lines], options | {"valid": job.synthetic_valid, "settings": settings}
    return [job.real_lines], options | {"settings": settings}


def _write_whole_pages(dataset: Dataset, lines: int, seed: int, folder: Path) -> Path:
    """Only the last page is cut short."""
    pages = defaultdict(list)
    for record in dataset.split("train"):
        pages[record.page or record.group].append(record)
    records = [record for page in np.random.default_rng(seed).permutation(list(pages)) for record in pages[page]]
    write_dataset(
        folder, map(to_row, records[:lines]), {"convention": dataset.convention, "stand_in": dataset.stand_in}
    )
    return folder
