import json
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer.cli import main
from recognizer.engines import TorchEngine
from recognizer.models.compact import Compact


@pytest.fixture
def scans(draw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        path = tmp_path / "scans" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(text)).save(path)

    for name, text in {"a/10.png": "great oak", "a/2.png": "a basket", "b/2.png": "go east"}.items():
        save(name, text)
    return save


@pytest.fixture
def read(model):
    return lambda *arguments: CliRunner().invoke(main, ["read", "--model", str(model), *arguments])


def texts_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text().strip() for path in folder.rglob("*.txt")}


def test_paths_pictures_arrays_and_lists_are_read(model, draw, scans, tmp_path):
    reader = recognizer.load(model)
    sources = ["scans/a/2.png", tmp_path / "scans/a/2.png", Image.fromarray(draw("a basket")), draw("a basket")]
    assert [reader.read(source).text for source in sources] == ["a basket"] * 4
    assert [reading.text for reading in reader.read([np.full((40, 300), 255, np.uint8), *sources])][:2] == [
        "",
        "a basket",
    ]
    assert reader.read([]) == []


def test_bad_files_are_named_and_the_others_are_read_in_order(read, scans, tmp_path):
    (tmp_path / "scans/a/3.png").write_text("not an image")
    result = read("scans", "missing.png", "--format", "jsonl")
    readings = [json.loads(line) for line in result.stdout.splitlines()]
    assert [reading["text"] for reading in readings] == ["a basket", "great oak", "go east"]
    assert set(readings[0]) == {"source", "text", "confidence", "language", "pages", "lines"}
    assert "3.png" in result.stderr
    assert "missing.png" in result.stderr
    assert result.exit_code == 1


def test_clutter_is_passed_over_and_a_phones_photo_is_not(read, scans, tmp_path):
    for name in ("Thumbs.db", ".DS_Store", "a/._2.png"):
        (tmp_path / "scans" / name).write_text("clutter")
    result = read("scans")
    assert (result.exit_code, result.stderr, result.stdout) == (0, "", "a basket\ngreat oak\ngo east\n")
    (tmp_path / "scans/photo.HEIC").write_text("a photo")
    assert "photo.HEIC is not an image that can be read. Save it as" in read("scans").stderr


def test_every_page_of_a_tiff_is_read(read, draw, scans):
    first, second = (Image.fromarray(draw(text)) for text in ("a basket", "go east"))
    first.save("two.tif", save_all=True, append_images=[second])
    assert read("two.tif").stdout == "a basket\ngo east\n"


def test_a_page_is_read_as_one_unless_it_is_said_to_be_a_line(read, draw, scans):
    Image.fromarray(np.vstack([draw("a great basket")] * 4)).save("page.png")
    assert read("page.png").stdout == "a great basket\n" * 4
    assert read("page.png", "--unit", "line").stdout.count("\n") == 1


def test_out_mirrors_the_tree_takes_in_new_scans_and_keeps_corrections(read, scans, tmp_path):
    out = tmp_path / "out"
    assert read("scans", "--out", "out").exit_code == 0
    (out / "a/2.txt").write_text("corrected")
    scans("b/2.bmp", "a stork")
    read("scans", "--out", "out")
    expected = {"a/2.txt": "corrected", "a/10.txt": "great oak", "b/2.txt": "go east", "b/2.bmp.txt": "a stork"}
    assert texts_in(out) == expected

    assert "--restart" in read("scans", "--out", "out", "--greedy").stderr
    (tmp_path / "scans/b/2.bmp").unlink()
    scans("a/10.png", "go east")
    read("scans", "--out", "out", "--greedy", "--restart")
    assert texts_in(out) == expected | {"a/10.txt": "go east"}  # a scan that is absent keeps its reading


def test_another_folder_is_not_taken_for_one_already_read(read, scans, tmp_path):
    read("scans/a", "--out", "out")
    result = read("scans/b", "--out", "out")
    assert result.exit_code == 0
    assert sorted(texts_in(tmp_path / "out").values()) == ["a basket", "go east", "great oak"]


def test_out_refuses_a_folder_that_holds_other_files(read, scans):
    assert "holds other files" in read("scans", "--out", "scans").stderr


def test_patterns_and_tildes_need_no_shell(read, scans, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "scans"))
    assert read("~/a/*.png").stdout == "a basket\ngreat oak\n"
    (tmp_path / "scans/b/2.png").rename("~$2.png")
    assert read("~$2.png", "--out=~/texts").exit_code == 0
    assert list(texts_in(tmp_path / "scans/texts").values()) == ["go east"]


@pytest.mark.parametrize("command", ["read", "import", "train", "finetune", "adapt", "fewshot", "train-lm"])
def test_an_empty_argument_is_not_taken_for_the_current_folder(command, scans):
    assert "it is empty" in CliRunner().invoke(main, [command, "", "--out", "out"]).stderr


def test_a_device_that_fills_while_reading_is_reported(read, scans):
    with (
        patch("recognizer.line_reader.open_engine", lambda folder, config, device: TorchEngine(folder, device)),
        patch.object(Compact, "forward", side_effect=torch.OutOfMemoryError),
    ):
        assert "ran out of memory" in read("scans").stderr


def test_finetune_prints_the_error_before_and_after(model, dataset, phrases, tmp_path):
    arguments = [dataset(phrases(8)), "--model", model, "--steps", 1, "--set", "synthetic.share=0", "--out", tmp_path]
    result = CliRunner().invoke(main, ["finetune", *map(str, arguments)])
    run = json.loads((tmp_path / "run.json").read_bytes())
    assert f"8 training lines: {run['cer_before']:.2f}% before, {run['cer_after']:.2f}% after" in result.stdout


@pytest.mark.parametrize("command", sorted(main.commands))
def test_help_has_an_example(command):
    assert f"  recognizer {command} " in CliRunner().invoke(main, [command, "--help"]).stdout


def test_help_needs_neither_numpy_nor_torch():
    code = "import sys, recognizer.cli; sys.exit(bool({'numpy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
