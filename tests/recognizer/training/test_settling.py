import torch

import recognizer
import synthgen
from recognizer import storage
from recognizer.evaluation.metrics import score
from recognizer.predictor import decode_lines
from recognizer.training.settling import settled


def test_clean_lines_mend_stale_statistics_in_a_copy():
    reader, generator = recognizer.load(), synthgen.Generator(seed=5)
    samples = [generator[index] for index in range(96)]
    lines = [reader.prepare(sample.image) for sample in samples]
    network = storage.load_model(reader.folder)[0].eval()
    network.collapse_norm.running_mean += network.collapse_norm.running_var.sqrt()
    stale = network.collapse_norm.running_mean.clone()

    def cer(network):
        readings = decode_lines(network, lines[:16], None)
        return score([sample.text for sample in samples[:16]], [reading.text for reading in readings]).cer

    assert cer(settled(network, lines)) < cer(network) / 2
    assert torch.equal(network.collapse_norm.running_mean, stale)
