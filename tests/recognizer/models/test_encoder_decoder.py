import json

import numpy as np
import pytest
import torch

import recognizer
from recognizer.alphabet import Alphabet
from recognizer.data.batch import stack
from recognizer.decoding.autoregressive import END
from recognizer.decoding.language import LanguageModel
from recognizer.models import build_network, transformer
from recognizer.models.base import Search
from recognizer.training import RunOptions, train
from recognizer.training.recipe import PRESETS, load_recipe
from synthgen.common.errors import UserError
from synthgen.settings import read_yaml

CPU = torch.device("cpu")
TINY = ["network.cnn={channels: [4, 8, 8], features: 16, mixers: 1}", "network.features=16"]
SWITCHES = ["visual_temporal_encoding", "text_temporal_encoding", "visual_self_attention", "language_self_attention"]
VARIANTS = [
    *((preset,) for preset in ("transformer", "transformer-small", "seq2seq", "seq2seq-small")),
    *(("transformer", f"network.{switch}=false") for switch in SWITCHES),
]


def tiny(preset, *overrides):
    torch.manual_seed(0)
    return build_network(load_recipe(preset, [*TINY, *overrides]).network, 32, Alphabet("abc ")).eval()


def images(*widths, device=CPU):
    return stack([np.random.default_rng(width).integers(0, 256, (32, width), np.uint8) for width in widths], device)


@pytest.fixture(scope="module", params=VARIANTS, ids=" ".join)
def network(request):
    return tiny(*request.param)


@torch.inference_mode()
def test_the_decoder_cannot_see_ahead(network):
    first, second = (network(images(90), network.tokens([text])[0])[0][0] for text in ("abc ab", "abcbba"))
    assert torch.equal(first[:4], second[:4])
    assert not torch.allclose(first[4], second[4])


@torch.inference_mode()
def test_cached_steps_equal_the_whole_prefix_as_readings_fork_and_lines_finish(network, monkeypatch):
    monkeypatch.setattr(transformer, "CACHE_GROWTH", 4)
    widths, prefixes = [90, 41, 64], torch.full((3, 1, 1), END)  # (lines, readings, length)
    steps = network.start(images(*widths))
    for length in range(1, 7):
        cached = steps.step(prefixes[..., -1]).log_softmax(2)
        for width, readings, scores in zip(widths, prefixes, cached, strict=True):
            logits, _ = network(images(*[width] * len(readings)), readings)
            torch.testing.assert_close(scores, logits[:, -1].log_softmax(1))
        lines = torch.tensor([0, 2]) if length == 3 else torch.arange(len(widths))
        rows = lines[:, None] * prefixes.shape[1] + torch.randint(prefixes.shape[1], (len(lines), 3))
        steps.keep(lines if length == 3 else None, rows.flatten())
        widths = [widths[line] for line in lines]
        prefixes = torch.cat([prefixes.flatten(0, 1)[rows], torch.randint(1, 5, (*rows.shape, 1))], 2)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("preset", ["transformer-small", "seq2seq-small"])
@torch.inference_mode()
def test_padding_does_not_change_the_joint_search(preset, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    network, device = tiny(preset).to(device), torch.device(device)
    search = Search("abc ", LanguageModel.from_text("a cab abc ba " * 9), network.default_search)
    together = network.decode(images(70, 23, 41, device=device), search)
    alone = [network.decode(images(width, device=device), search)[0] for width in (70, 23, 41)]
    assert search.config.beam > 1 and search.config.ctc_weight and all(reading.text for reading in alone)
    assert [reading.text for reading in together] == [reading.text for reading in alone]


def test_attention_is_a_distribution_over_the_line_for_each_character(network):
    weights = network.attention(images(41), "abc a")
    assert weights.shape == (5, 1, 16)
    torch.testing.assert_close(weights[..., :11].sum((1, 2)), torch.ones(5))


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_switch_changes_the_network(switch):
    whole, ablated = tiny("transformer"), tiny("transformer", f"network.{switch}=false")
    assert not ablated.load_state_dict(whole.state_dict(), strict=False).missing_keys
    arguments = images(64), whole.tokens(["abc"])[0]
    assert not torch.allclose(whole(*arguments)[0], ablated(*arguments)[0])


@pytest.mark.parametrize("preset", ["transformer", "seq2seq"])
@torch.inference_mode()
def test_only_its_width_limits_the_length_of_a_line(preset):
    network = tiny(preset)
    network.output.bias.data[1] = 100
    assert network.decode(images(600), None)[0].text == "a" * 150


@pytest.mark.parametrize(
    ("override", "message"), [("network.heads=3", "multiple of heads"), ("network.ctc_share=0", "set guidance=0")]
)
def test_settings_that_do_not_fit_together_are_refused(override, message):
    with pytest.raises(UserError, match=message):
        load_recipe("transformer-small", [override])


@pytest.mark.parametrize(("preset", "millions"), [("transformer", 95.4), ("seq2seq", 37.6)])
def test_the_papers_presets_train_save_and_reload_at_full_size(preset, millions, dataset, draw, tmp_path):
    options = RunOptions(steps=2, device="cpu", overrides=["training.batch_size=2", "optimizer.warmup_steps=1"])
    run = train([dataset(["go", "at"])], tmp_path, options, preset=preset)
    reader = recognizer.load(tmp_path, "cpu")
    assert round(run["parameters"] / 1e6, 1) == millions
    assert run["history"][1]["loss"] < run["history"][0]["loss"]
    assert reader.search is None and reader.network.ctc is None
    assert json.loads((tmp_path / "config.json").read_bytes())["preparation"]["height"] == 64
    assert 0 < reader.read(draw("a"), unit="line").confidence < 1
    (tmp_path / "model.safetensors").unlink()  # pytest keeps the folders of its last runs


def test_the_narrow_preset_differs_from_the_papers_only_in_size():
    sizes = {"resnet", "features", "heads", "hidden", "encoder_blocks", "decoder_blocks"}
    paper, narrow = (read_yaml(PRESETS / f"{name}.yaml") for name in ("transformer", "transformer-narrow"))
    narrow["train"]["network"] = {k: v for k, v in narrow["train"]["network"].items() if k not in sizes}
    assert narrow == paper


@torch.inference_mode()
def test_the_untrained_resnet_sees_every_row_of_a_line():
    network, lines = build_network(load_recipe("transformer-narrow").network, 64, Alphabet()).eval(), np.eye(64)
    frames = network.cnn(stack([np.tile(255 * line[:, None], 32).astype(np.uint8) for line in lines], CPU))
    assert frames.flatten(1).any(1).all()


@pytest.mark.parametrize(("preset", "sizes"), [("transformer-narrow", "features: 192"), ("seq2seq", "features: 16")])
@torch.inference_mode()
def test_untrained_attention_moves_from_left_to_right(preset, sizes):
    weights = tiny(preset, f"network={{{sizes}}}").attention(images(256), "abc abc abc")[:, 0]
    middles = (3 * weights.log()).softmax(1) @ torch.arange(64.0)  # of the peaks
    assert np.corrcoef(middles, range(11))[0, 1] > 0.9
    assert middles[-1] > middles[0] + 5
