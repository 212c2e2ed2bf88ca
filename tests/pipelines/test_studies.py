"""A small study from end to end."""

import json
import shutil
from collections import Counter
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pipelines import stage
from pipelines.job import PARAMS, PRESETS, PROFILES, STAGE_MODELS, STUDIES, load_job
from pipelines.studies.study import run_study
from recognizer import storage
from recognizer.cli import main
from recognizer.evaluation.score_tables import STAND_IN_NOTICE
from recognizer.formats import read_dataset
from recognizer.studies.design import RunSizing, load_design
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.settings import read_yaml, yaml_text
from synthgen.shards import Row, encode_png, write_dataset

ROOT = Path(__file__).parents[2]
QUICK = {"language_model": False, "training": {"batch_size": 2, "validations": 1}, "synthetic": {"share": 0}}
STUDY = """
runs:
  tuned: {command: finetune, model: pretrain, recipe: few, percent: 50, repeats: 2, whole_pages: true}
  control: {command: train, model: tuned, recipe: control, percent: 50}
tables:
  - {title: Few, decodings: {greedy: Greedy}, cost: true, rows: {None: pretrain, Tuned: tuned, Control: control}}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (PROFILES, PRESETS, STUDIES):
        shutil.copytree(ROOT / folder, folder)
    Path("pipelines/iam").mkdir()
    PARAMS.write_text("{profile: quick, model: compact, iam: pipelines/iam, start: recognizer/presets}")
    (STUDIES / "small.yaml").write_text(STUDY)
    monkeypatch.setattr(stage, "subprocess", SimpleNamespace(run=run_here))


def run_here(command, stdout):
    return SimpleNamespace(returncode=main(command[3:], standalone_mode=False))


def job_with(control):
    profile = read_yaml(ROOT / PROFILES / "quick.yaml")
    network = {"channels": [4, 4, 4], "features": 8, "mixers": 1}
    profile |= {
        "device": "cpu",
        "pretrain": {"steps": 1, "settings": QUICK | {"network": network}},
        "studies": {"small": {"few": {"steps": 4, "settings": QUICK}, "control": {"settings": QUICK | control}}},
    }
    (PROFILES / "quick.yaml").write_text(yaml_text(profile))
    return load_job()


def test_a_study_tabulates_its_runs_and_trains_again_only_what_changed():
    job, generator = job_with({}), Generator(fonts=["bundled:caveat"], unit="word")
    for name in ("real", "pretrain", "finetune"):
        stage.prepare(job.folder(name), name)
    rows = [
        Row(str(i), encode_png(generator[i].image), generator[i].text, split, {"page_id": f"page{i // 3}"})
        for i, split in enumerate(["train"] * 15 + ["valid"] * 6)
    ]
    write_dataset(job.real_lines, rows, {"stand_in": True})
    for folder in (job.synthetic_lines, job.synthetic_valid):
        write_dataset(folder, [Row("a", rows[0].image, rows[0].text)], {"synthetic": True})
    import_module("pipelines.stages.pretrain").run(job, job.folder("pretrain"))
    printed = run_study(job, "small")

    folder = job.study("small")
    _, tuned, control = json.loads((folder / "tables.json").read_bytes())["Few (valid split)"]
    assert [(run["training_lines"], run["steps"]) for run in tuned["training"] + control["training"]] == [(7, 2)] * 3
    assert storage.load_config(Path(control["models"][0])).network.features == 8
    subsets = [
        Counter(line.page for line in read_dataset(path).records) for path in folder.glob("runs/tuned*/model-lines")
    ]
    assert [sorted(pages.values()) for pages in subsets] == [[1, 3, 3]] * 2
    assert subsets[0] != subsets[1]
    rates = [score["cer"] for score in tuned["scores"]["greedy"]]
    for output in (printed, (folder / "tables.html").read_text("utf-8")):
        assert f"{np.mean(rates):.2f} ± {np.std(rates, ddof=1):.2f}" in output
        assert STAND_IN_NOTICE in output

    def written():
        return {path.parts[-3]: path.stat().st_mtime_ns for path in folder.glob("runs/*/model/model.safetensors")}

    before = written()
    run_study(job_with({"optimizer": {"learning_rate": 0.1}}), "small")
    assert [name for name, time in written().items() if time != before[name]] == ["control-seed0"]


def test_a_null_recipe_leaves_out_its_runs_and_all_that_builds_on_them():
    design = load_design(STUDIES / "small.yaml", {"few": None, "control": RunSizing()}, STAGE_MODELS)
    assert (design.runs, design.tables[0].rows) == ({}, {"None": "pretrain"})


def test_a_faulty_study_is_refused():
    (STUDIES / "typo.yaml").write_text(STUDY.replace("Control: control", "Control: contrl"))
    both = {"few": RunSizing(), "control": RunSizing()}
    for name, recipes, message in [
        ("typo", both, "'contrl' before it is defined"),
        ("small", {"few": RunSizing()}, "exactly these recipes: control, few"),
    ]:
        with pytest.raises(UserError, match=message):
            load_design(STUDIES / f"{name}.yaml", recipes, STAGE_MODELS)
    with pytest.raises(UserError, match=r"no study called 'large'.*bluche"):
        load_job().design("large")
