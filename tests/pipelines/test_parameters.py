import json
import shutil
from pathlib import Path

import pytest

from pipelines.job import DEFAULT_IAM, PARAMS, PRESETS, PROFILES, STUDIES, check_recipes, configure, load_job
from pipelines.queued_copy import link_original_iam, refuse_other_fonts
from pipelines.stage import EARLIER, call, fingerprint, prepare
from recognizer import storage
from recognizer.training.recipe import load_recipe
from synthgen.common.errors import UserError
from synthgen.common.files import write_json
from synthgen.config import GeneratorConfig
from synthgen.settings import load_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (PROFILES, PRESETS, STUDIES):
        shutil.copytree(ROOT / folder, folder)
    DEFAULT_IAM.mkdir()
    (DEFAULT_IAM / "README.md").touch()
    PARAMS.write_text("# A comment.\nprofile: quick\nmodel: compact\niam: pipelines/iam\nstart: recognizer/presets\n")
    Path("my iam").mkdir()


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / PROFILES).glob("*.yaml")))
def test_every_profile_holds_settings_that_training_takes(name):
    job = load_job(profile=name, iam="my iam")
    stages = filter(None, [job.profile.pretrain, job.profile.finetune, job.profile.fewshot])
    uses = [(job.preset, [stage.settings]) for stage in stages]
    for study, recipes in job.profile.studies.items():
        presets = {"pretrain": job.preset, "finetune": job.preset}
        for key, run in job.design(study).runs.items():
            presets[key] = presets[run.model] if run.model else recipes[run.recipe].preset
            if run.command in ("train", "finetune", "adapt"):
                uses.append((presets[key], [recipes[run.recipe].settings, run.settings]))
    for preset, layers in uses:
        load_recipe(preset, [f"{key}={json.dumps(value)}" for layer in layers for key, value in layer.items()])
    check_recipes(job)
    assert job.folder("pretrain") == Path("runs", name, "pretrain")


def test_fine_tuning_settings_that_the_model_cannot_take_are_refused_before_pretraining():
    job = load_job(profile="cpu", iam="my iam", model="transformer-small")
    del job.profile.pretrain.settings["network"]
    with pytest.raises(UserError, match="only a CTC model"):
        check_recipes(job)


def test_the_paper_profile_switches_off_every_effect_of_the_paper():
    settings = load_job(profile="paper", iam="my iam").profile.generate.settings
    assert set(settings["paper"]) == set(type(load_settings(GeneratorConfig, settings).paper).model_fields)


def test_only_the_empty_default_folder_means_the_stand_in():
    assert not load_job().has_iam
    assert load_job(iam="my iam").has_iam
    (DEFAULT_IAM / "lines.tgz").touch()
    assert load_job().has_iam


@pytest.mark.parametrize(
    ("profile", "iam", "message"),
    [
        ("cpu", "", "cpu profile needs IAM.*lines.tgz.*https://"),
        ("quick", "nowhere", "nowhere does not exist.*https://"),
        ("quick", "pipelines/params.yaml", "is a file"),
        ("quick", ".", "holds the project itself"),
        ("fast", "", "Choose from: cpu, gpu, .*quick"),
    ],
)
def test_bad_parameters_are_refused_and_not_kept(profile, iam, message):
    before = PARAMS.read_text()
    with pytest.raises(UserError, match=message):
        configure(profile, iam)
    assert PARAMS.read_text() == before


def test_an_unknown_model_is_refused():
    with pytest.raises(UserError, match="no model called 'huge'"):
        load_job(model="huge")


def test_a_model_is_kept_until_another_is_named():
    configure("", "", model="transformer-small")
    configure("", "")
    assert load_job().preset == "transformer-small"
    assert load_job(profile="paper", iam="my iam").preset == "transformer"


def test_only_a_fitting_model_of_synthetic_lines_can_stand_for_pretraining():
    config = json.loads((storage.SHIPPED / storage.CONFIG).read_bytes())
    for folder, is_real in (("fit", False), ("runs/quick/pretrain/model", False), ("tuned", True)):
        config["provenance"]["real_data"] = is_real
        write_json(Path(folder, storage.CONFIG), config)
    assert load_job(start="fit").params.start == Path("fit")
    for message, changes in {
        "has seen real handwriting": {"start": "tuned"},
        "this run replaces": {"start": "runs/quick/pretrain/model"},
        "is about transformer": {"start": "fit", "profile": "paper", "iam": "my iam"},
    }.items():
        with pytest.raises(UserError, match=message):
            load_job(**changes)


@pytest.mark.parametrize("folder", ["my iam", "it's #1", "2024", "Händ"])
def test_configure_keeps_any_path_and_restores_the_file(folder):
    before = PARAMS.read_text()
    Path(folder).mkdir(exist_ok=True)
    configure("cpu", folder)
    assert dict(load_job().params) == {"profile": "cpu", "model": "compact", "iam": Path(folder), "start": PRESETS}
    configure("", "")
    assert PARAMS.read_text() == before


def test_a_stage_resumes_only_while_its_params_and_deps_are_the_same():
    Path("dvc.yaml").write_text('stages: {train: {params: [{settings.yaml: [steps]}], deps: ["${iam}"]}}')
    settings, checkpoint = Path("settings.yaml"), Path("out/checkpoint")

    def resumes():
        prepare(checkpoint.parent, fingerprint(Path("dvc.yaml"), "train", {"iam": "my iam"}))
        found = checkpoint.exists()
        checkpoint.touch()
        return found

    settings.write_text("{steps: 1, other: 1}")
    assert [resumes(), resumes()] == [False, True]
    settings.write_text("{steps: 1, other: 2}")
    Path("my iam/__pycache__").mkdir()
    assert resumes()
    settings.write_text("{steps: 2, other: 2}")
    assert not resumes()
    for content in ("first", "other"):
        Path("my iam/lines.txt").write_text(content)
        assert not resumes()


def test_a_model_is_moved_aside_when_its_inputs_change_and_comes_back_with_them():
    folder = Path("runs/quick/pretrain")
    weights = folder / "model" / storage.WEIGHTS
    prepare(folder, "before the edit")
    weights.parent.mkdir()
    weights.write_text("hours of training")
    prepare(folder, "after the edit")
    assert not weights.exists()
    assert [path.read_text() for path in EARLIER.rglob(storage.WEIGHTS)] == ["hours of training"]
    prepare(folder, "before the edit")
    assert weights.read_text() == "hours of training"
    assert not any(EARLIER.iterdir())


def test_a_profile_with_an_alias_is_refused_because_dvc_would_ignore_a_change_to_it():
    text = (PROFILES / "quick.yaml").read_text().replace("settings: {}", "settings: &none {}", 1)
    (PROFILES / "quick.yaml").write_text(text.replace("studies: {}", "studies: *none"))
    with pytest.raises(UserError, match=r"alias \*none on line"):
        load_job()


def test_the_synthetic_model_can_be_named_as_the_start():
    configure("", "", start="synthetic")
    assert load_job().params.start == storage.model_folder("synthetic")


def test_a_queued_experiment_finds_the_iam_that_git_did_not_copy(monkeypatch, tmp_path):
    original = tmp_path / "original"
    (original / DEFAULT_IAM).mkdir(parents=True)
    (original / DEFAULT_IAM / "lines.tgz").write_text("lines")
    monkeypatch.setenv("DVC_ROOT", str(original))
    link_original_iam()
    assert load_job().has_iam
    assert (DEFAULT_IAM / "lines.tgz").read_text() == "lines"


def test_a_tool_runs_from_this_folder_and_not_from_path(capfd):
    Path("synthgen").mkdir()
    Path("synthgen/__init__.py").touch()
    Path("synthgen/__main__.py").write_text("print('this clone')")
    call("synthgen", "render")
    assert "this clone" in capfd.readouterr().err


def test_fonts_of_another_clone_are_refused():
    Path("fonts").mkdir()
    with pytest.raises(UserError, match="other fonts"):
        refuse_other_fonts()
