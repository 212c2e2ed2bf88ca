"""Rebuilding the model and the line finder that ship in the package, from synthetic writing alone."""

import sys
from pathlib import Path

from pipelines.job import Training
from pipelines.stage import call, copy_model, fingerprint, prepare
from synthgen.settings import load_settings

RECIPE = Path("pipelines/shipped")
WORK = Path("runs/shipped")
SHIPPED = Path("recognizer/shipped")
FINDER_WORK = Path("runs/finder")
FINDER = Path("recognizer/layout/shipped")


class Recipe(Training):
    model: str
    seed: int


def rebuild_shipped_model() -> None:
    recipe = load_settings(Recipe, RECIPE / "params.yaml")
    prepare(WORK, fingerprint(RECIPE / "dvc.yaml", "ship", {}))
    model = WORK / "model"
    call(
        "recognizer",
        "train",
        f"synth:{RECIPE / 'generator.yaml'}",
        out=model,
        preset=recipe.model,
        steps=recipe.steps,
        seed=recipe.seed,
        settings=[recipe.settings],
    )
    copy_model(model, SHIPPED)


def rebuild_line_finder() -> None:
    prepare(FINDER_WORK, fingerprint(RECIPE / "dvc.yaml", "finder", {}))
    call(sys.executable, "-m", "recognizer.layout", "train", out=FINDER_WORK / "model")
    copy_model(FINDER_WORK / "model", FINDER, config="finder.json")
