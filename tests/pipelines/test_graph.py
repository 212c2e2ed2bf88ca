import re
import tomllib
from pathlib import Path

import pytest

from pipelines.job import Profile
from synthgen.settings import read_yaml

ROOT = Path(__file__).parents[2]
STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
AFTER_PRETRAINING = {"finetune", "evaluate", "fewshot", "report", "studies"}


def rerun_by(change):
    """The stages that a change to a parameter or a file reaches."""
    reached = set()
    for name, stage in STAGES.items():  # listed in the order in which they run
        keys = [key for entry in stage.get("params", ()) for keys in entry.values() for key in keys]
        changed = [Path(change), *(Path("runs/${profile}", earlier) for earlier in reached)]
        if change in keys or any(path.is_relative_to(dep) for path in changed for dep in stage.get("deps", ())):
            reached.add(name)
    return reached


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ("finetune", {"check", "finetune", "evaluate", "report", "studies"}),
        ("${iam}", {"real", *AFTER_PRETRAINING}),
        ("model", {"check", "pretrain", *AFTER_PRETRAINING}),
        ("${start}", {"pretrain", *AFTER_PRETRAINING}),
        ("pipelines/studies/kang.yaml", {"studies"}),
        ("recognizer/evaluation/templates/page.html", {"evaluate", "report", "studies"}),
        ("recognizer/shipped/config.json", set()),
    ],
)
def test_a_change_reruns_only_what_it_touches(change, stages):
    assert rerun_by(change) == stages


def test_every_key_of_a_profile_is_tracked():
    assert [key for key in Profile.model_fields if not rerun_by(key)] == []


def test_all_code_that_training_runs_is_tracked():
    not_for_training = {"__init__.py", "__main__.py"}
    # The pipeline's data is lines, and it never runs `read`.
    elsewhere = {"evaluation", "layout", "collection", "review", "studies", "transcripts"}
    files = [path.relative_to(ROOT) for path in (ROOT / "recognizer").rglob("*.py") if elsewhere.isdisjoint(path.parts)]
    untracked = {path.name for path in files if "pretrain" not in rerun_by(path)}
    assert untracked <= not_for_training, "Add these to the deps of pretrain in dvc.yaml."


def test_nothing_made_from_iam_is_pushed():
    outs = {name: next(iter(stage["outs"][0].values())) for name, stage in STAGES.items()}
    assert all(outs[name].get("push") is False for name in rerun_by("${iam}"))


def test_every_dep_exists():
    deps = {dep for stage in STAGES.values() for dep in stage.get("deps", ()) if "${" not in dep}
    assert [dep for dep in deps if not (ROOT / dep).exists()] == []


def test_iam_is_checked_before_any_training():
    assert list(STAGES)[:2] == ["check", "real"]


def test_every_direct_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    needed = {re.match(r"[\w-]+", entry)[0] for group in groups for entry in group}
    assert needed <= set(re.findall(r"([\w-]+)==", (ROOT / "constraints.txt").read_text()))


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = [*(ROOT / "recognizer").rglob("*.py"), *(ROOT / "synthgen").rglob("*.py")]
    assert {".".join(file.parent.relative_to(ROOT).parts) for file in files} <= set(listed)
