import math
from unittest.mock import patch

import numpy as np
import pytest
import torch

from recognizer import storage
from recognizer.data.batch import Batch, stack
from recognizer.models.compact import Compact
from recognizer.training import train
from recognizer.training.loop.gradients import Gradients
from recognizer.training.recipe import TrainingConfig
from synthgen.common.errors import UserError

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def lines(dataset, phrases):
    return dataset(phrases(24, seed=1))


def losses(run):
    return [entry["loss"] for entry in run["history"]]


def test_micro_batches_add_up_to_the_whole_batch(model, monkeypatch):
    monkeypatch.setattr("recognizer.training.loop.gradients.has_bfloat16", lambda device: False)
    rng = np.random.default_rng(0)
    images = stack([rng.integers(0, 255, (32, width), np.uint8) for width in (50, 64, 80)], torch.device("cpu"))
    results = []
    for size in (None, 2):
        network = storage.load_model(model)[0].eval()  # batch statistics would differ
        loss = Gradients(network, TrainingConfig(batch_size=3, micro_batch=size)).compute(
            Batch(images, ["a", "so", "a basket"])
        )
        results.append([loss, *(weight.grad for weight in network.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("place", ["loss", "decode"])
def test_a_run_out_of_memory_resumes_with_the_setting_it_names(place, lines, options, tmp_path, caplog):
    method, steps = getattr(Compact, place), []

    def limited(network, given, **search):
        steps.append(given)
        if len(getattr(given, "images", given).widths) > 4 and (place == "decode" or len(steps) > 2):
            raise torch.OutOfMemoryError
        return method(network, given, **search)

    caplog.set_level("INFO")
    with patch.object(Compact, place, limited):
        with pytest.raises(UserError, match=r"out of memory.*training\.micro_batch=N, below its present 8"):
            train([lines], tmp_path, options("training.checkpoint_seconds=0", valid=lines))
        assert train([lines], tmp_path, options("training.micro_batch=4", valid=lines))["steps"] == 3
    assert "Resuming at step 2" in caplog.text


def test_weights_spoilt_by_a_gradient_never_reach_the_checkpoint(lines, options, tmp_path):
    loss = Compact.loss

    def spoilt(network, batch):
        network.output.bias.register_hook(lambda gradient: gradient * math.nan)
        return loss(network, batch)

    with patch.object(Compact, "loss", spoilt), pytest.raises(UserError, match="diverged at step 1"):
        train([lines], tmp_path, options("training.checkpoint_seconds=0"))
    assert not (tmp_path / storage.CHECKPOINT).exists()


def test_compiled_blocks_train_as_plain_ones_and_are_saved_alike(lines, options, tmp_path):
    graphs = []
    plain = train([lines], tmp_path / "plain", options(valid=lines))
    # Tracing is what this project can get wrong. Generating code would take minutes.
    with torch.compiler.set_stance(force_backend=lambda graph, inputs: graphs.append(graph) or graph):
        compiled = train([lines], tmp_path / "compiled", options("training.compile=true", valid=lines))
    assert graphs
    assert losses(compiled) == pytest.approx(losses(plain), rel=1e-3)
    assert storage.load_model(tmp_path / "compiled")[1] == storage.load_config(tmp_path / "plain")


@needs_cuda
@pytest.mark.parametrize("change", ["training.compile=false", "training.compile=true", "optimizer.rule=adam"])
def test_a_gpu_trains_as_a_cpu_does(change, lines, options, tmp_path):
    on_cpu = train([lines], tmp_path / "cpu", options(change, "training.compile=false"))
    on_gpu = train([lines], tmp_path / "cuda", options(change, device="cuda"))
    assert losses(on_gpu) == pytest.approx(losses(on_cpu), rel=0.05)


@needs_cuda
def test_a_full_gpu_is_reported(lines, options, tmp_path):
    def greedy_for_memory(network, batch):
        return torch.empty(2**46, device=network.device)

    with patch.object(Compact, "loss", greedy_for_memory), pytest.raises(UserError, match="micro_batch"):
        train([lines], tmp_path, options(device="cuda"))
