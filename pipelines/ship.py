"""Rebuilding the models and the line finder that ship in the package."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from pipelines import open_collections
from pipelines.job import Training
from pipelines.stage import call, copy_model, fingerprint, prepare
from recognizer.storage import WEIGHTS, save_tensors
from recognizer.training.finishing.language_files import write_language_files
from recognizer.training.sieve_training import train_sieve
from synthgen.settings import Settings, load_settings
from synthgen.shards import Row, Shards, write_dataset

RECIPE, WORK = Path("pipelines/shipped"), Path("runs/shipped")
CLONES, PAGES, LINES = WORK / "clones", WORK / "collections/pages", WORK / "collections/lines"
SYNTHETIC, GENERAL, FINDER = Path("recognizer/shipped"), Path("recognizer/general"), Path("recognizer/layout/shipped")
SIEVE = Path("recognizer/preparation/sieve.safetensors")


class ShippedModels(Settings):
    synthetic: Training
    general: list[Training]  # each run starts from the one before
    synthetic_share: float
    finder: Training


def rebuild(stage: str) -> None:
    """Run or resume one stage of pipelines/shipped/dvc.yaml."""
    folder = WORK / stage
    prepare(folder, fingerprint(RECIPE / "dvc.yaml", stage, {}))
    STAGES[stage](folder)


def _sieve(folder: Path) -> None:
    train_sieve(folder / SIEVE.name)
    shutil.copyfile(folder / SIEVE.name, SIEVE)


def _collections(folder: Path) -> None:
    def rows() -> Iterator[Row]:
        for name, collection in open_collections.listed(RECIPE / "collections.yaml").items():
            clone, pages = CLONES / name, folder / PAGES.name / Path(name).name
            open_collections.clone(name, collection, clone)
            open_collections.copy_training_files(collection, clone, pages)
            for row in open_collections.plain_rows(pages):
                row = replace(row, metadata={**row.metadata, "language": collection.language})
                yield from (replace(row, id=f"{row.id}#{copy}") for copy in range(collection.repeats))

    shutil.rmtree(LINES, ignore_errors=True)
    LINES.mkdir(parents=True)
    write_dataset(LINES, rows(), {"synthetic": False, "has_pages": False})


def _synthetic(folder: Path) -> None:
    model = folder / "model"
    training = load_settings(ShippedModels, RECIPE / "params.yaml").synthetic
    lines = f"synth:{RECIPE / 'synthetic-lines.yaml'}"
    call("recognizer", "train", lines, out=model, steps=training.steps, settings=[training.settings])
    _install(model, SYNTHETIC, load_file(model / WEIGHTS))


def _general(folder: Path) -> None:
    model, lines = SYNTHETIC, {"synthetic": {"generator": str(RECIPE / "general-lines.yaml")}}
    for seed, run in enumerate(load_settings(ShippedModels, RECIPE / "params.yaml").general):
        start, model = model, folder / f"run-{seed + 1}"
        settings = [run.settings, lines]
        call("recognizer", "finetune", LINES, model=start, out=model, steps=run.steps, seed=seed, settings=settings)
    transcriptions = defaultdict(list)
    for row in Shards(LINES):
        transcriptions[row.metadata["language"]].append(row.text)
    write_language_files(model, transcriptions)
    first, share = load_file(SYNTHETIC / WEIGHTS), load_settings(ShippedModels, RECIPE / "params.yaml").synthetic_share
    weights = load_file(model / WEIGHTS)
    weights |= {name: own.lerp(first[name].float(), share) for name, own in weights.items() if own.is_floating_point()}
    _install(model, GENERAL, weights)


def _install(model: Path, target: Path, weights: Mapping[str, Tensor]) -> None:
    copy_model(model, target)
    # Matrices in half precision leave room in the wheel for both models.
    halved = {name: weight.half() if weight.ndim > 1 else weight for name, weight in weights.items()}
    save_tensors(target / WEIGHTS, halved)
    checked = model.with_name("checked")
    call("synthgen", "render", count=1000, seed=1, out=checked)
    call("recognizer", "quantize", checked, model=target)


def _finder(folder: Path) -> None:
    training, start, model = (
        load_settings(ShippedModels, RECIPE / "params.yaml").finder,
        folder / "start",
        folder / "model",
    )
    collections = open_collections.listed(RECIPE / "collections.yaml")
    pages = [PAGES / Path(name).name for name, collection in collections.items() if collection.teaches_layout]
    call(sys.executable, "-m", "recognizer.layout", "train", out=start)
    call(
        "recognizer",
        "finetune-layout",
        *pages,
        layout=start,
        out=model,
        steps=training.steps,
        settings=[training.settings],
    )
    copy_model(model, FINDER, config="finder.json")
    call(sys.executable, "-m", "pipelines.finder_graph")


STAGES = {"sieve": _sieve, "collections": _collections, "synthetic": _synthetic, "general": _general, "finder": _finder}
