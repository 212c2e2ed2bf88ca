import numpy as np
import pytest
import torch

import recognizer
import synthgen
from recognizer import storage
from recognizer.data.batch import stack
from recognizer.evaluation.metrics import score
from recognizer.models import inference
from recognizer.models.compact import Shrink
from recognizer.models.inference import decode_lines
from recognizer.training import RunOptions, finetune
from recognizer.training.finishing.batch_norm import recalibrated, restated


def test_clean_lines_mend_stale_statistics_in_a_copy():
    reader, generator = recognizer.load("synthetic"), synthgen.Generator(seed=5)
    samples = [generator[index] for index in range(96)]
    lines = [reader.prepare(sample.image) for sample in samples]
    network = storage.load_model(reader.folder)[0].eval()
    network.collapse_norm.running_mean += network.collapse_norm.running_var.sqrt()
    stale = network.collapse_norm.running_mean.clone()

    def cer(network):
        readings = decode_lines(network, lines[:16], None)
        return score([sample.text for sample in samples[:16]], [reading.text for reading in readings]).cer

    assert cer(recalibrated(network, lines)) < cer(network) / 2
    assert torch.equal(network.collapse_norm.running_mean, stale)


def test_neither_a_gpu_nor_blank_lines_change_the_statistics(model, draw, monkeypatch):
    network, config = storage.load_model(model)
    lines = [network.prepare(draw("oak " * words), config.preparation) for words in range(1, 17)]
    expected = recalibrated(network, lines).state_dict()
    monkeypatch.setattr(type(network), "device", torch.device("cuda"))
    monkeypatch.setattr(inference, "stack", lambda lines, device: stack(lines, torch.device("cpu")))
    torch.testing.assert_close(recalibrated(network, [*lines, np.zeros_like(lines[0])]).state_dict(), expected)


@pytest.mark.parametrize("is_frozen", [True, False])
def test_frozen_batch_norms_keep_their_statistics_while_the_weights_learn(model, tmp_path, is_frozen):
    settings = [f"training.freeze_batch_norm={is_frozen}", "language_model=false", "training.blending=0"]
    finetune("synth:", tmp_path / "tuned", model, options=RunOptions(steps=2, overrides=settings))
    before, after = (storage.load_model(folder)[0].collapse_norm for folder in (model, tmp_path / "tuned"))
    assert torch.equal(before.running_mean, after.running_mean) == is_frozen
    assert not torch.equal(before.weight, after.weight)


@torch.no_grad()
def test_restated_statistics_are_the_lines_own_and_change_no_reading(model, draw):
    network, config = storage.load_model(model)
    lines = [network.prepare(draw("oak and elm"), config.preparation)[:, :64]] * 4
    network.collapse_norm.running_mean += 3 * network.collapse_norm.running_var.sqrt()
    images, fresh = stack(lines, torch.device("cpu")), restated(network, lines)
    expected = network.eval()(images)
    torch.testing.assert_close(fresh(images), expected, atol=1e-3, rtol=1e-3)
    assert (fresh.train()(images) - expected).abs().mean() < 0.2 * (network.train()(images) - expected).abs().mean()


def test_a_frozen_norm_gives_the_same_maps_and_gradients_in_training():
    torch.manual_seed(0)
    layer, maps = Shrink(3, 4, (2, 1)), torch.randn(2, 3, 8, 12)
    for values in (*layer.norm.parameters(), layer.norm.running_mean, layer.norm.running_var):
        values.data.uniform_(0.5, 2)
    outcomes = []
    for is_training in (False, True):
        layer.train(is_training).norm.eval()
        outcomes.append([output := layer(maps), *torch.autograd.grad(output.square().sum(), [*layer.parameters()])])
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)
