from itertools import groupby, product

import numpy as np
import pytest
import torch

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, stack
from recognizer.decoding.autoregressive import END, read
from recognizer.decoding.paths import character_frames
from recognizer.models.mdlstm import paragraph_network
from recognizer.models.mdlstm.decoder import SHARPNESS, AttentionTargets
from recognizer.models.mdlstm.guide import guide_along_lines, known_lines, sought, text_columns
from recognizer.models.mdlstm.paragraph_network import MdlstmAttention, MdlstmAttentionConfig

CPU = torch.device("cpu")
TEXTS, MIDDLES = ["ab a\nbb", "ba"], [[16.0, 44.0], []]


def new_network(**settings):
    torch.manual_seed(0)
    encoder = {"units": (2, 3, 4), "channels": (3, 4), "features": 6}
    config = MdlstmAttentionConfig(encoder=encoder, keys=2, attention_units=3, state_units=5, **settings)
    return MdlstmAttention(config, 32, Alphabet("ab \nאב"))


def images(*shapes):
    return stack([np.random.default_rng(shape).integers(0, 256, shape, np.uint8) for shape in shapes], CPU)


def gradients(network, batch):
    return torch.autograd.grad(network.loss(batch).total, list(network.parameters()))


def test_a_batch_costs_what_its_paragraphs_do_alone():
    network, shapes = new_network(conditioned=True, truncation=3, practice=4), [(61, 70), (32, 45)]
    together = network.loss(Batch(images(*shapes), TEXTS, MIDDLES)).total
    alone = [network.loss(Batch(images(shapes[i]), [TEXTS[i]], [MIDDLES[i]])).total for i in range(2)]
    torch.testing.assert_close(together, sum(alone))


def test_freeing_each_window_keeps_the_gradients_and_truncation_cuts_them(monkeypatch):
    batch = Batch(images((61, 70), (32, 45)), TEXTS, MIDDLES)
    freed, whole = (gradients(new_network(truncation=steps), batch) for steps in (3, 30))
    monkeypatch.setattr(paragraph_network, "_without_graph", lambda loss, sources: loss)
    torch.testing.assert_close(freed, gradients(new_network(truncation=3), batch), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(freed[0], whole[0], rtol=1e-3)


def test_the_loss_survives_autocast_a_blank_label_and_unknown_places():
    network, batch = new_network(), Batch(images((61, 70), (32, 45), (32, 32)), [*TEXTS, ""])
    with torch.autocast("cpu", torch.bfloat16):
        total = network.loss(batch).total
    total.backward()
    assert total.item() == pytest.approx(network.loss(batch).total.item(), rel=0.05)
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


def guide_for(batch):
    network = new_network()
    lines = map(torch.from_numpy, (*known_lines(batch, batch.extent, network.alphabet), text_columns(batch, 8)))
    return guide_along_lines(network.lines, *network.lines.encoder(batch.images), 32, *lines)


def test_the_guide_changes_direction_with_the_script():
    columns = guide_for(Batch(images((32, 256)), ["אבא ab ב"])).columns[0]
    assert columns.diff().sign().tolist() == [-1, -1, -1, -1, 1, -1, -1, -1]


def test_the_guide_stays_where_a_text_is_known_to_lie():
    guide = guide_for(Batch(images((32, 256), (32, 256)), ["ab", "aab"], spans=[(0.5, 0.56), (0.98, 1)]))
    assert (guide.columns[0, :2].tolist(), guide.columns[1, :3].tolist()) == ([16, 17], [28, 30, 31])
    assert guide.ctc_loss < 1000


def test_the_guide_runs_along_each_line_in_turn():
    guide = guide_for(Batch(images((61, 70), (61, 45)), [TEXTS[0], "a\nb"], MIDDLES))
    np.testing.assert_allclose(guide.rows[0], [[0.5, 0.5, 0, 0]] * 5 + [[0, 0, 0.9, 0.1]] * 3, atol=1e-6)
    assert (np.diff(guide.columns[0, :4]) > 0).all()
    assert not guide.rows[1].any()


@pytest.mark.parametrize("labels", [(1, 2), (2, 2), (1,), (1, 2, 1)])
def test_characters_are_placed_on_the_likeliest_path(labels):
    log_probs = np.log(np.random.default_rng(labels).dirichlet([1, 1, 1], 6)).astype(np.float32)
    paths = [path for path in product(range(3), repeat=6) if tuple(k for k, _ in groupby(path) if k) == labels]
    best = max(paths, key=lambda path: log_probs[range(6), path].sum())
    starts = [frame for frame in range(6) if best[frame] and best[frame] != (0, *best)[frame]]
    ends = [frame + 1 for frame in range(6) if best[frame] and best[frame] != (*best, 0)[frame + 1]]
    assert character_frames(log_probs, labels).tolist() == (np.add(starts, ends) / 2).tolist()


@torch.inference_mode()
@pytest.mark.parametrize(("conditioned", "beam"), [(False, 1), (False, 3), (True, 1), (True, 3)])
def test_decoding_ends_though_the_network_never_does_and_ignores_padding(conditioned, beam):
    network, shapes = new_network(conditioned=conditioned).eval(), [(40, 30), (75, 64), (32, 50)]
    network.decoder.output.bias[END] = -50

    def decode(batch):
        return read(network.start(batch), torch.tensor(network.limits(batch)), "abcdef", beam)

    texts = [hypothesis.text for hypothesis in decode(images(*shapes))]
    assert texts == [decode(images(shape))[0].text for shape in shapes]
    assert list(map(len, texts)) == network.limits(images(*shapes))


@torch.inference_mode()
def test_attention_that_is_stuck_ends_the_reading_early():
    network, batch = new_network().eval(), images((96, 320))
    network.decoder.output.bias[END : END + 2] = torch.tensor([-50, 5])
    network.decoder.score *= 1000
    network.decoder.context.weight.zero_()
    assert 0 < len(network.decode(batch, None)[0].text) < network.limits(batch)[0] / 4


@torch.inference_mode()
def test_decoding_takes_the_steps_that_training_does():
    network, batch = new_network(conditioned=True, ctc_weight=0, guide_weight=0).eval(), images((61, 70))
    steps, (tokens, targets) = network.start(batch), network.tokens(TEXTS[:1])
    total = sum(steps.step(token.view(1, 1))[0, 0, target] for token, target in zip(tokens[0], targets[0], strict=True))
    torch.testing.assert_close(-total, network.loss(Batch(batch, TEXTS[:1])).total)
    assert network.attention(batch, TEXTS[0]).shape == (len(TEXTS[0]), 61, 96 // 8)


@pytest.mark.parametrize(("is_sought", "is_lost"), [(True, False), (True, True), (False, False)])
def test_attention_is_led_unless_it_seeks_its_character_and_is_not_lost(is_sought, is_lost):
    network, batch = new_network(), images((32, 64))
    features, sizes = network.lines.encoder(batch)
    decoder, memory = network.decoder, network.remember(features, sizes)
    due, start = torch.eye(16)[None, 5:6], decoder.begin(memory)
    targets = AttentionTargets(torch.tensor([[END]]), torch.tensor([[is_sought]]), due, torch.full_like(due, is_lost))
    state, _, misses = decoder.follow(memory, sizes, start, targets)
    own = decoder.look(memory.keys, memory.padding, sizes, start)
    expected = (SHARPNESS * own).softmax(1) if is_sought and not is_lost else due[0]
    torch.testing.assert_close(state.attention, expected)
    torch.testing.assert_close(misses, -own[0, 5] * is_sought)


def test_a_guided_passage_is_sought_at_every_line_start_and_few_other_places():
    text = "\n".join(["a" * 42] * 12)
    guided, unguided, short = sought([text, text, "ab"], np.array([True, False, True]), practice=16, length=len(text))
    assert guided[::43].all()
    assert 16 <= guided.sum() <= 16 + 12
    assert unguided.all()
    assert np.flatnonzero(short).tolist() == [0, 1, 2]


@torch.inference_mode()
@pytest.mark.parametrize("coverage", [False, True])
def test_coverage_lets_attention_know_what_it_has_read(coverage):
    network = new_network(coverage=coverage)
    features, sizes = network.lines.encoder(images((64, 64)))
    memory = network.remember(features, sizes)
    fresh = network.decoder.begin(memory)
    states = fresh, fresh._replace(coverage=(torch.arange(32.0) < 8).float()[None])
    assert torch.equal(*(network.decoder.look(memory.keys, memory.padding, sizes, s) for s in states)) != coverage
