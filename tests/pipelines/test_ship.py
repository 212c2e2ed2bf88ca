"""The recipes of the shipped models."""

import pytest
import torch
from safetensors.torch import load_file

from pipelines import ship
from recognizer import storage
from recognizer.decoding.search_config import SearchConfig
from recognizer.training.recipe import load_recipe
from synthgen.config import GeneratorConfig
from synthgen.settings import as_overrides, load_settings


@pytest.fixture(autouse=True)
def at_root(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)


def test_the_recipes_give_the_networks_and_searches_that_ship():
    recipe, inherited = ship._recipe(), None
    for name in ("synthetic", "general"):
        for run in getattr(recipe, name):
            load_settings(GeneratorConfig, ship.RECIPE / run.lines)
            inherited = load_recipe("compact", as_overrides(run.settings), inherited).model_dump(include={"network"})
        shipped = storage.load_config(storage.NAMED_MODELS[name])
        assert inherited == shipped.model_dump(include={"network"})
        assert SearchConfig(**recipe.decoding[name]) == shipped.decoding


def test_each_run_continues_the_one_before_and_keeps_its_share_of_it(tmp_path, monkeypatch):
    (tmp_path / "lines.yaml").write_text("text: {mean_length: 8}")
    monkeypatch.setattr(ship, "RECIPE", tmp_path)
    settings = {"language_model": False, "training": {"batch_size": 2, "blending": 0}}
    runs = [ship.Run(steps=2, lines="lines.yaml", settings=settings, start_share=share) for share in (0, 0.25)]
    last = ship._trained(runs, tmp_path)
    first, second, kept = (
        load_file(folder / storage.WEIGHTS)["output.weight"]
        for folder in (tmp_path / "run-1", tmp_path / "run-2", last)
    )
    assert not torch.equal(first, second)
    torch.testing.assert_close(kept, 0.25 * first + 0.75 * second)
    assert len(storage.load_config(last).provenance.runs) == 2
