"""A model's folder may come from anybody, and its config may have been edited by hand."""

import json
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import safetensors.numpy
import torch

import recognizer
from recognizer import storage
from synthgen.common.errors import UserError


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("saved") / "model", tmp_path / "model"))


def read(folder):
    line = cv2.putText(np.full((40, 200), 255, np.uint8), "oak", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, 0)
    return recognizer.load(folder, "cpu").read(line)


def change_config(folder, key, value):
    section = config = json.loads((folder / storage.CONFIG).read_bytes())
    *sections, name = key.split(".")
    for part in sections:
        section = section[part]
    section[name] = value
    (folder / storage.CONFIG).write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("preparation.height", 2**20, "preparation.height"),
        ("preparation.margin", 10**8, "preparation.margin"),
        ("preparation.spreads", 1e-9, "preparation.spreads"),
        ("preparation.bend", 1e8, "preparation.bend"),
        ("decoding.beam", 10**8, "decoding.beam"),
        ("decoding.wieght", 0.5, "no setting decoding.wieght"),
        ("network.architecture", "os.system", "architecture"),
        ("network.features", 33, "does not fit"),
        ("alphabet", "abca", "each once"),
        ("alphabet", "ab\ud800", "alphabet"),
        ("alphabet", "abc", "does not fit"),
        ("provenance.runs", [{"data": 5}], "provenance.runs"),
    ],
)
def test_an_absurd_setting_is_named(folder, key, value, message):
    change_config(folder, key, value)
    with pytest.raises(UserError, match=message):
        read(folder)


def test_a_config_from_a_text_editor_is_read_or_its_fault_is_placed(folder):
    path, before = folder / storage.CONFIG, storage.load_config(folder)
    text = path.read_text("utf-8")
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(text, encoding, newline="\r\n")
        assert storage.load_config(folder) == before
    path.write_text(text.replace('"compact",', '"compact"', 1), "utf-8")
    with pytest.raises(UserError, match=r"not valid JSON: .* line 4"):
        storage.load_config(folder)


def test_a_network_larger_than_its_file_is_not_built_to_the_end(folder):
    layers = []
    with pytest.raises(UserError, match="does not fit"):
        storage.load_weights(
            folder / storage.WEIGHTS, lambda: [layers.append(torch.nn.Linear(99, 99)) for _ in range(99)]
        )
    assert len(layers) < 5


@pytest.mark.parametrize(
    ("file", "name", "change"),
    [
        ("model", "", lambda table: table * np.nan),
        ("model", "", lambda table: table + np.float32(1e30)),
        ("language", "general.arc_links", lambda table: table | np.uint32(1 << 30)),
        ("language", "general.backoff_links", lambda table: table | np.uint32(1 << 30)),
        ("language", "general.first_arc", lambda table: table[::-1].copy()),
        ("language", "general.arc_labels", lambda table: table[:-1]),
        ("language", "general.vocabulary", lambda table: np.tile(table, 2)),
        ("language", "general.arc_links", lambda table: table.astype(np.int32)),
        ("language", "personal_share", lambda table: table * np.nan),
    ],
)
def test_a_damaged_table_never_reaches_the_compiled_search(folder, file, name, change):
    path = folder / f"{file}.safetensors"
    tensors = safetensors.numpy.load_file(path)
    name = name or max(tensors, key=lambda key: tensors[key].size)
    safetensors.numpy.save_file(tensors | {name: change(tensors[name])}, path)
    with pytest.raises(UserError, match=f"{file}.safetensors is .*damaged"):
        read(folder)


@pytest.mark.parametrize("file", ["model.safetensors", "language.safetensors", "config.json"])
def test_a_pickle_is_never_run(folder, file):
    class Maker:
        def __reduce__(self):
            return Path.touch, (folder / "made",)

    (folder / file).write_bytes(pickle.dumps(Maker()))
    with pytest.raises(UserError, match=file):
        read(folder)
    assert not (folder / "made").exists()
