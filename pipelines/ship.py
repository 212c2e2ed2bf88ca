"""Rebuilding the model and the line finder that ship in the package, from synthetic writing alone."""

import sys
from pathlib import Path

from pipelines.job import Training
from pipelines.stage import call, copy_model, fingerprint, prepare
from synthgen.settings import Settings, load_settings

RECIPE = Path("pipelines/shipped")
WORK = Path("runs/shipped")
SHIPPED = Path("recognizer/shipped")
FINDER_WORK = Path("runs/finder")
FINDER = Path("recognizer/layout/shipped")


class Recipe(Settings):
    model: str
    rounds: list[Training]  # each goes on from the one before, on new lines


def rebuild_shipped_model() -> None:
    recipe = load_settings(Recipe, RECIPE / "params.yaml")
    prepare(WORK, fingerprint(RECIPE / "dvc.yaml", "ship", {}))
    start = ["train", "--preset", recipe.model]
    for seed, training in enumerate(recipe.rounds):
        model, lines = WORK / f"round-{seed + 1}", f"synth:{RECIPE / 'generator.yaml'}"
        call("recognizer", *start, lines, out=model, steps=training.steps, seed=seed, settings=[training.settings])
        start = ["finetune", "--model", str(model)]
    copy_model(model, SHIPPED)


def rebuild_line_finder() -> None:
    prepare(FINDER_WORK, fingerprint(RECIPE / "dvc.yaml", "finder", {}))
    call(sys.executable, "-m", "recognizer.layout", "train", out=FINDER_WORK / "model")
    copy_model(FINDER_WORK / "model", FINDER, config="finder.json")
