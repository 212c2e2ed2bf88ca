"""Rebuilding the model that ships in the package, from synthetic lines alone."""

import shutil
from pathlib import Path

from pipelines.job import Training
from pipelines.stage import call, fingerprint, prepare
from synthgen.files import atomic_write
from synthgen.settings import load_settings

RECIPE = Path("pipelines/shipped")
WORK = Path("runs/shipped")
SHIPPED = Path("recognizer/shipped")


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
        settings=recipe.settings,
    )
    # A folder without config.json is never taken for a model, so an interrupted copy cannot mix two of them.
    (SHIPPED / "config.json").unlink(missing_ok=True)
    for file in [*model.glob("*.safetensors"), model / "config.json"]:
        with atomic_write(SHIPPED / file.name) as temporary:
            shutil.copyfile(file, temporary)
