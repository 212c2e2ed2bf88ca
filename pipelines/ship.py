"""Rebuilding the models and the line finder that ship in the package."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file

from pipelines import open_collections
from pipelines.job import Training
from pipelines.stage import call, copy_model, fingerprint, prepare
from recognizer.decoding.search_config import SearchConfig
from recognizer.storage import CONFIG, WEIGHTS, load_config, load_model, save_tensors
from recognizer.training.finishing.blending import blended
from recognizer.training.finishing.language_files import write_language_files
from recognizer.training.sieve_training import train_sieve
from synthgen.common.files import write_json
from synthgen.settings import Settings, load_settings
from synthgen.shards import Row, Shards, write_dataset

RECIPE, WORK = Path("pipelines/shipped"), Path("runs/shipped")
CLONES, PAGES, LINES = WORK / "clones", WORK / "collections/pages", WORK / "collections/lines"
SYNTHETIC, GENERAL, FINDER = Path("recognizer/shipped"), Path("recognizer/general"), Path("recognizer/layout/shipped")
SIEVE = Path("recognizer/preparation/sieve.safetensors")


class Run(Training):
    lines: str  # the config of its synthetic lines, in RECIPE
    start_share: float = 0.0  # of the weights that it started from, which are averaged back in


class ShippedModels(Settings):
    synthetic: list[Run]  # each run starts from the one before
    general: list[Run]
    decoding: dict[str, dict[str, float]]  # by model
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
    _install(_trained(_recipe().synthetic, folder), SYNTHETIC, _recipe().decoding["synthetic"])


def _general(folder: Path) -> None:
    model = _trained(_recipe().general, folder, SYNTHETIC, LINES)
    transcriptions = defaultdict(list)
    for row in Shards(LINES):
        transcriptions[row.metadata["language"]].append(row.text)
    write_language_files(model, transcriptions)
    _install(model, GENERAL, _recipe().decoding["general"])


def _recipe() -> ShippedModels:
    return load_settings(ShippedModels, RECIPE / "params.yaml")


def _trained(runs: Sequence[Run], folder: Path, start: Path | None = None, real_lines: Path | None = None) -> Path:
    """Carry out the runs in turn, and return the folder of the last model."""
    for seed, run in enumerate(runs):
        out, kept = folder / f"run-{seed + 1}", folder / f"model-{seed + 1}"
        call(
            "recognizer",
            "finetune" if start else "train",
            real_lines or "synth:",
            model=start,
            out=out,
            steps=run.steps,
            seed=seed,
            settings=[run.settings, {"synthetic": {"generator": str(RECIPE / run.lines)}}],
        )
        kept.mkdir(exist_ok=True)
        copy_model(out, kept)
        if start and run.start_share:
            network = blended(load_model(out)[0], load_model(start)[0], 1 - run.start_share)
            save_tensors(kept / WEIGHTS, network.state_dict())
        start = kept
    assert start, "the recipe has no run"
    return start


def _install(model: Path, target: Path, decoding: Mapping[str, float]) -> None:
    copy_model(model, target)
    # Matrices in half precision leave room in the wheel for both models.
    weights = load_file(model / WEIGHTS)
    save_tensors(target / WEIGHTS, {name: each.half() if each.ndim > 1 else each for name, each in weights.items()})
    search = SearchConfig.model_validate(decoding)  # the run's own follows the punctuation of French labels
    write_json(target / CONFIG, load_config(target).model_copy(update={"decoding": search}).model_dump(mode="json"))
    checked = model.with_name("checked")
    call("synthgen", "render", count=1000, seed=1, out=checked)
    call("recognizer", "quantize", checked, model=target)


def _finder(folder: Path) -> None:
    training, start, model = _recipe().finder, folder / "start", folder / "model"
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
