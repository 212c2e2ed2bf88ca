"""Rebuilding the model and the line finder that ship in the package, from synthetic writing alone."""

import sys
from pathlib import Path

from safetensors.torch import load_file

from pipelines.job import Training
from pipelines.stage import call, copy_model, fingerprint, prepare
from recognizer.storage import WEIGHTS, save_tensors
from synthgen.settings import Settings, load_settings

RECIPE = Path("pipelines/shipped")
WORK = Path("runs/shipped")
SHIPPED = Path("recognizer/shipped")
FINDER_WORK = Path("runs/finder")
FINDER = Path("recognizer/layout/shipped")


class ShippedModel(Settings):
    model: str
    training: Training


def rebuild_shipped_model() -> None:
    recipe = load_settings(ShippedModel, RECIPE / "params.yaml")
    prepare(WORK, fingerprint(RECIPE / "dvc.yaml", "ship", {}))
    lines, training, model = f"synth:{RECIPE / 'generator.yaml'}", recipe.training, WORK / "model"
    call(
        "recognizer", "train", lines, preset=recipe.model, out=model, steps=training.steps, settings=[training.settings]
    )
    copy_model(model, SHIPPED)
    # Matrices in half precision leave room in the wheel for a larger network.
    halved = {name: weight.half() if weight.ndim > 1 else weight for name, weight in load_file(model / WEIGHTS).items()}
    save_tensors(SHIPPED / WEIGHTS, halved)


def rebuild_line_finder() -> None:
    prepare(FINDER_WORK, fingerprint(RECIPE / "dvc.yaml", "finder", {}))
    call(sys.executable, "-m", "recognizer.layout", "train", out=FINDER_WORK / "model")
    copy_model(FINDER_WORK / "model", FINDER, config="finder.json")
