from copy import deepcopy

import pytest
import torch
from torch import nn

from recognizer import storage
from recognizer.training import train
from recognizer.training.loop.optimizer import Average, Optimizer, OptimizerConfig

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = nn.Conv2d(2, 3, 2), nn.Conv2d(3, 20, 2)

    def hidden_matrices(self):
        return [self.first.weight, self.second.weight]

    def backpropagate(self, is_deep=True):
        maps = self.first(torch.linspace(-1, 2, 32).view(1, 2, 4, 4).to(self.first.bias))
        (self.second(maps) if is_deep else maps).square().sum().backward()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(("rule", "oracle"), [("adam", torch.optim.Adam), ("rmsprop", torch.optim.RMSprop)])
def test_a_rule_equals_torchs_even_when_some_weights_sit_out(rule, oracle, device):
    network = Network().to(device, memory_format=torch.channels_last)
    twin, betas = deepcopy(network), (0.9, 0.999 if rule == "adam" else 0.99)
    ours = Optimizer(network, OptimizerConfig(rule=rule, betas=betas, weight_decay=0, max_gradient_norm=None))
    theirs = oracle(twin.parameters(), lr=0.01)
    for is_deep in (False, True, False, True):
        network.backpropagate(is_deep)
        twin.backpropagate(is_deep)
        ours.step(0.01)
        theirs.step()
        theirs.zero_grad()
    torch.testing.assert_close(network.state_dict(), twin.state_dict())


def test_muon_ignores_memory_layout_and_spares_a_weight_without_a_gradient():
    networks = Network(), Network().to(memory_format=torch.channels_last)
    for network in networks:
        optimizer = Optimizer(network, OptimizerConfig())
        for is_deep in (True, False):
            before = deepcopy(network)
            network.backpropagate(is_deep)
            optimizer.step(0.01)
            assert torch.equal(network.second.weight, before.second.weight) != is_deep
    torch.testing.assert_close(*(network.state_dict() for network in networks))


def test_the_rate_halves_by_epochs_of_the_stored_lines(dataset, phrases, options, tmp_path, monkeypatch):
    rates, step = [], Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, rate: rates.append(rate) or step(self, rate))
    schedule = "optimizer={learning_rate: 0.02, rate_factor: 2, warmup_steps: 1, decay_share: 0, halving_epochs: 2}"
    train([dataset(phrases(16))], tmp_path, options(schedule, steps=9))
    assert rates == [0.04] * 4 + [0.02] * 4 + [0.01]


def test_the_average_forgets_the_start_and_then_follows_slowly():
    network = Network()
    average = Average(network, steps=4)
    for step, value, expected in [(0, 1.0, 1.0), (100, 5.0, 2.0)]:
        nn.init.constant_(network.first.bias, value)
        average.update(step)
        assert average.network.first.bias.tolist() == [expected] * 3


def test_the_average_is_saved_and_leaves_training_as_it_is(dataset, phrases, options, tmp_path):
    lines = dataset(phrases(16))
    plain = train([lines], tmp_path / "plain", options())
    averaged = train([lines], tmp_path / "averaged", options("optimizer.average_steps=5"))
    assert plain["history"] == averaged["history"]
    assert len({(tmp_path / name / storage.WEIGHTS).read_bytes() for name in ("plain", "averaged")}) == 2
