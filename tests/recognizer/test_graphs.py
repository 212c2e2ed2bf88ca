"""ONNX graphs read as their torch networks do, and a stale one is never used."""

import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from click.testing import CliRunner

import recognizer
from recognizer import deployment, storage
from recognizer.cli import onnx as commands
from recognizer.engines import GraphEngine, TorchEngine, graph_input, line_graph_name
from recognizer.layout import finder_files
from recognizer.runtime.graphs import graph_name, stored_graph
from recognizer.runtime.onnx_export import on_device
from recognizer.runtime.quantizing import LARGEST_LEVEL, rounded
from synthgen.common.errors import UserError
from synthgen.common.files import cache_dir


@pytest.fixture
def own(model, tmp_path):
    return shutil.copytree(model, tmp_path / "own")


@pytest.fixture(scope="module")
def inks():
    rng = np.random.default_rng(0)
    return [rng.integers(0, 256, (32, width), np.uint8) for width in (1, 17, 64, 131, 700)]


def test_a_graph_scores_as_a_padded_batch_does(model, inks):
    graph = recognizer.load(model).engine
    assert isinstance(graph, GraphEngine)
    for alone, batched in zip(graph.log_probs(inks), TorchEngine(model, "cpu").log_probs(inks), strict=True):
        np.testing.assert_allclose(alone, batched, atol=1e-3)


def test_new_weights_never_meet_the_old_graph(own, draw):
    name = line_graph_name(own, (reader := recognizer.load(own)).config)
    assert reader.read(draw("go east")).text == "go east"
    shutil.copy(cache_dir("graphs") / name, own)
    network, config = storage.load_model(own)
    network.output.bias.data[0] = 1000  # the blank
    storage.save_model(own, network, config)
    assert recognizer.load(own).read(draw("go east")).text == ""


def test_a_damaged_graph_is_named_and_not_used(own, draw, caplog):
    path = own / line_graph_name(own, storage.load_reading_config(own))
    path.write_bytes(b"half a graph")
    assert recognizer.load(own).read(draw("go east")).text == "go east"
    assert path.name in caplog.text


@pytest.mark.parametrize("name", storage.NAMED_MODELS)
def test_a_shipped_model_brings_a_current_graph_that_agrees_with_its_network(name, draw):
    reader = recognizer.load(name)
    assert [path.name for path in reader.folder.glob("*.onnx")] == [line_graph_name(reader.folder, reader.config)]
    lines = [reader.prepare(draw("The quick brown fox, 1896"))]
    (graph,), (network,) = reader.engine.log_probs(lines), TorchEngine(reader.folder, "cpu").log_probs(lines)
    assert np.abs(np.exp(graph) - np.exp(network)).sum(axis=1).mean() < 0.05


def test_the_line_finder_brings_a_current_graph_that_agrees_with_its_network():
    folder = finder_files.SHIPPED
    name = graph_name(folder / finder_files.WEIGHTS, finder_files.network_settings(folder))
    assert [path.name for path in folder.glob("*.onnx")] == [name]
    ink = np.random.default_rng(0).random((1, 1, 44, 204), np.float32)  # not the shape that was traced
    exact = on_device(finder_files.build_network(folder), "cpu")(ink)
    np.testing.assert_allclose(stored_graph(folder, name)(ink), exact, atol=1e-2)


def test_one_line_waits_for_no_heavy_library_and_reads_as_compiled_code_does(draw, tmp_path):
    cv2.imwrite(tmp_path / "line.png", draw("a great basket"))
    script = (
        "import sys, recognizer; print(recognizer.load('synthetic').read(sys.argv[1]).lines[0].text)\n"
        "print(*{'torch', 'numba', 'scipy', 'pyarrow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "line.png"], text=True)
    import numba  # noqa: F401 (once it is loaded, kernels are compiled)

    assert printed.splitlines() == [recognizer.load("synthetic").read(tmp_path / "line.png").text, ""]


def test_an_exported_file_reads_in_another_program(model, draw, tmp_path):
    arguments = ["--model", str(model), "--out", str(tmp_path / "model.onnx")]
    assert CliRunner().invoke(commands.export_onnx, arguments).exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    symbols = ["", *session.get_modelmeta().custom_metadata_map["alphabet"]]
    (scores,) = session.run(["log_probs"], {"ink": graph_input(recognizer.load(model).prepare(draw("go east")))})
    path = scores[0].argmax(axis=1)
    assert "".join(symbols[column] for column in path[np.diff(path, prepend=-1) != 0]).strip() == "go east"
    with pytest.raises(UserError, match="exists"):
        deployment.export_onnx(model, tmp_path / "model.onnx")


def test_8_bits_are_kept_only_where_they_cost_little(own, dataset, draw, inks, monkeypatch):
    monkeypatch.setattr(deployment, "EXAMPLE_LINES", 4)
    arguments = [str(dataset(["great oak", "a basket", "go east"])), "--model", str(own)]
    (exact,) = recognizer.load(own).engine.log_probs(inks[-1:])
    with monkeypatch.context() as strict:
        strict.setattr(deployment, "MOST_COST", -100)
        assert CliRunner().invoke(commands.quantize, arguments).exit_code == 1
    assert not list(own.glob("*.onnx"))
    assert "now reads in 8 bits" in CliRunner().invoke(commands.quantize, arguments).output
    reader = recognizer.load(own)
    assert reader.read(draw("a stork")).text == "a stork"
    assert not np.allclose(reader.engine.log_probs(inks[-1:])[0], exact, atol=1e-3)


def test_rounding_with_feedback_changes_outputs_less_than_plain_rounding():
    generator = torch.Generator().manual_seed(0)
    weights, inputs = torch.randn(16, 50, generator=generator), torch.rand(400, 50, generator=generator) + 1
    step = weights.abs().amax(1, keepdim=True) / LARGEST_LEVEL
    careful, plain = rounded(weights, inputs.T @ inputs), (weights / step).round() * step
    torch.testing.assert_close(careful / step, (careful / step).round(), atol=1e-3, rtol=0)
    torch.testing.assert_close(careful.abs().amax(1), weights.abs().amax(1))
    assert (inputs @ (careful - weights).T).norm() < 0.6 * (inputs @ (plain - weights).T).norm()
