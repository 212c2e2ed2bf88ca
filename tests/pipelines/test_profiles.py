"""Every profile but `quick`, which CI runs whole, for two steps of each run on a few synthetic lines."""

import json
import shutil
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pipelines import stage
from pipelines.job import PARAMS, PRESETS, PROFILES, STUDIES, load_job
from pipelines.studies.study import run_study
from synthgen.settings import read_yaml, yaml_text

ROOT = Path(__file__).parents[2]
STAGES = [name for name, entry in read_yaml(ROOT / "dvc.yaml")["stages"].items() if " stage " in entry["cmd"]]
SHORT_LINES = {"mean_length": 8}
RESNET = {"resnet": {"channels": [4, 4, 4, 4], "blocks": [1, 1, 1, 1]}, "features": 16}
# Only widths and depths, so that each profile's own switches still decide what runs.
SMALL_NETWORKS = {
    "compact": {"channels": [4, 4, 4], "features": 8, "mixers": 1},
    "transformer": RESNET | {"hidden": 16, "encoder_blocks": 1, "decoder_blocks": 1},
    "seq2seq": RESNET | {"attention_units": 8},
}


def merged(base, changes):
    return base | {
        key: merged(base.get(key) or {}, new) if isinstance(new, dict) else new for key, new in changes.items()
    }


def shortened(run, preset=None):
    settings = {"training": {"batch_size": 2, "validations": 1}}
    if preset in SMALL_NETWORKS:
        settings["network"] = SMALL_NETWORKS[preset]
    return merged(run, {"steps": 2, "settings": settings})


def shortened_study(name, recipes):
    design = read_yaml(STUDIES / f"{name}.yaml")
    if "excerpts" in design:
        design["excerpts"] |= {"one_line": [1], "two_lines": [1]}
    commands = {run["recipe"]: run["command"] for run in design["runs"].values()}
    (STUDIES / f"{name}.yaml").write_text(
        json.dumps(merged(design, {"runs": {run: {"repeats": 1} for run in design["runs"]}}))
    )
    for key, recipe in recipes.items():
        if recipe is not None and commands[key] != "fuse":
            recipes[key] = shortened(recipe, recipe.get("preset"))
        if recipe is not None and commands[key] == "train-lm":
            recipes[key]["settings"]["units"] = 8
    return recipes


def shortened_profile(profile):
    Path("corpus.txt").write_text("The quick brown fox jumps over the lazy dog, and runs off into the wood.\n" * 20)
    changes = {
        "device": "cpu",
        "corpus": ["corpus.txt"],
        "held_out_fonts": ["bundled:caveat"],
        "stand_in": {"train": 6, "valid": 2, "test": 2},
        "generate": {
            "lines": min(profile["generate"]["lines"], 8),
            "valid_lines": 2,
            "settings": {"text": SHORT_LINES},
        },
        "pretrain": shortened(profile["pretrain"], profile["fixed_model"] or "compact"),
        "finetune": shortened(profile["finetune"]),
        "fewshot": profile["fewshot"] and shortened(profile["fewshot"] | {"sizes": [2]}),
        "studies": {name: shortened_study(name, recipes) for name, recipes in profile["studies"].items()},
    }
    return merged(profile, changes) | {"evaluate": {"splits": profile["evaluate"]["splits"][-1:]}}


def run_here(command, stdout):
    """Spare each command the start of Python and torch."""
    tool, *words = command[2:]
    return SimpleNamespace(returncode=import_module(f"{tool}.cli").main(words, standalone_mode=False))


@pytest.mark.parametrize("name", sorted({path.stem for path in (ROOT / PROFILES).glob("*.yaml")} - {"quick"}))
def test_a_profile_runs_from_its_first_stage_to_its_tables(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stage, "subprocess", SimpleNamespace(run=run_here))
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(1)
    for folder in (PROFILES, PRESETS, STUDIES):
        shutil.copytree(ROOT / folder, folder)
    Path("pipelines/iam").mkdir()
    PARAMS.write_text(f"{{profile: {name}, model: compact, iam: pipelines/iam, start: recognizer/presets}}")
    (PROFILES / f"{name}.yaml").write_text(yaml_text(shortened_profile(read_yaml(PROFILES / f"{name}.yaml"))))

    job = load_job()
    for part in STAGES:
        stage.prepare(job.folder(part), part)
        import_module(f"pipelines.stages.{part}").run(job, job.folder(part))
    assert json.loads((job.folder("report") / "metrics.json").read_bytes())["finetuned"]["test"]["cer"] > 0
    for study in job.profile.studies:
        printed = run_study(job, study)
        assert [label for table in job.design(study).tables for label in table.rows if label not in printed] == []
