import math
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from recognizer.alphabet import Alphabet
from recognizer.decoding import autoregressive
from recognizer.decoding.autoregressive import END, Blend, Fusion, Steps, read
from recognizer.decoding.autoregressive_scores import CtcSteps, NgramSteps
from recognizer.decoding.language import LanguageModel
from recognizer.decoding.lm.lstm import FLOOR, CharacterLstm, LstmSteps


class Scripted(Steps):
    """A decoder whose log-probabilities are a function of the line's number and the tokens so far."""

    def __init__(self, script, lines=1):
        self.script, self.memory, self.state = script, [torch.arange(lines)], [torch.zeros(lines, 0, dtype=int)]

    def step(self, tokens):
        self.state = [torch.cat([self.state[0], tokens.reshape(-1, 1)], 1)]
        owners = self.memory[0].repeat_interleave(tokens.shape[1]).tolist()
        rows = [self.script(line, tuple(row[1:])) for line, row in zip(owners, self.state[0].tolist(), strict=True)]
        return torch.stack(rows).unflatten(0, tokens.shape)


def random_script(seed):
    def script(line, prefix):
        generator = torch.Generator().manual_seed(hash((seed, line, prefix)) % 2**32)
        return (2 * torch.randn(3, generator=generator) - torch.tensor([2, 0, 0])).log_softmax(0)

    return script


def spelling(text, symbols, sureness):
    tokens = [*(symbols.index(character) + 1 for character in text), END]

    def script(line, prefix):
        probabilities = torch.full((1 + len(symbols),), (1 - sureness(len(prefix))) / len(symbols))
        probabilities[tokens[min(len(prefix), len(text))]] = sureness(len(prefix))
        return probabilities.log()

    return script


def followed(steps, tokens):
    """Return the log-probabilities of every token before each of `tokens`, for the first line."""
    return torch.stack([steps.step(torch.tensor([[token]]))[0, 0] for token in [END, *tokens[:-1]]])


def test_a_wide_beam_finds_the_best_text_of_each_line_in_a_batch(monkeypatch):
    monkeypatch.setattr(autoregressive, "END_MARGIN", math.inf)
    decoder, language, limits = random_script(0), random_script(1), [4, 2, 5, 3, 4, 5]

    def score(line, text):
        tokens = [*("ab".index(character) + 1 for character in text), END]
        prefixes = [(tuple(tokens[:length]), token) for length, token in enumerate(tokens)]
        return sum(decoder(line, prefix)[token] + 0.5 * language(line, prefix)[token] for prefix, token in prefixes)

    texts = [["".join(text) for size in range(limit + 1) for text in product("ab", repeat=size)] for limit in limits]
    best = [max(texts[line], key=lambda text: score(line, text)) for line in range(6)]
    wide, greedy = (
        [
            h.text
            for h in read(Scripted(decoder, 6), torch.tensor(limits), "ab", beam, Fusion(Scripted(language, 6), 0.5, 0))
        ]
        for beam in (100, 1)
    )
    assert wide == best != greedy


@pytest.mark.parametrize("beam", [1, 4])
def test_decoding_ends_even_if_the_decoder_never_does(beam):
    endless = Scripted(lambda line, prefix: torch.tensor([-50.0, 0.0, -9.0]), 3)
    assert [h.text for h in read(endless, torch.tensor([3, 0, 7]), "ab", beam)] == ["aaa", "", "aaaaaaa"]


@pytest.mark.parametrize("beam", [1, 4])
def test_a_long_and_doubtful_line_is_not_cut_short(beam):
    text = " ".join(["abba"] * 40)  # far less likely, as a whole, than ending at once
    assert read(Scripted(spelling(text, "ab ", lambda _: 0.8)), torch.tensor([500]), "ab ", beam)[0].text == text


def test_a_longer_reading_has_time_to_collect_its_bonus():
    after = {(): [0, 0.6, 0.4], (2,): [0, 0, 1.0], (2, 2): [0, 0, 1.0]}  # "a" is likelier than "bbb", and ends first
    decoder = Scripted(lambda line, prefix: torch.tensor(after.get(prefix, [1.0, 0, 0])).clamp(min=1e-9).log())
    indifferent = Fusion(Scripted(lambda line, prefix: torch.zeros(3)), 1.0, bonus=0.5)
    assert read(decoder, torch.tensor([9]), "ab", 2, indifferent)[0].text == "bbb"


def test_doubt_falls_on_its_own_word_and_white_space_is_tidied():
    script = spelling(" ab  ba \nb ", "ab \n", lambda position: 0.5 if position == 6 else 0.999)
    (reading,) = read(Scripted(script), torch.tensor([20]), "ab \n")
    assert reading.text == "ab ba\nb"
    assert [(word.text, round(word.confidence, 1)) for word in reading.words] == [("ab", 1), ("ba", 0.5), ("b", 1)]


@pytest.mark.parametrize("tokens", [[], [1], [2, 2, 1], [1, 3, 3, 3, 2]])
def test_ctc_steps_multiply_to_the_probability_of_the_text_whatever_the_padding(tokens):
    log_probs = (3 * torch.randn(1, 12, 4, generator=torch.Generator().manual_seed(0))).log_softmax(2)
    steps = followed(CtcSteps(log_probs, [9]), [*tokens, END])
    loss = F.ctc_loss(log_probs[0], torch.tensor(tokens, dtype=int), (9,), (len(tokens),), reduction="sum")
    assert steps[range(len(steps)), [*tokens, END]].sum().item() == pytest.approx(-loss.item(), abs=1e-4)
    torch.testing.assert_close(steps.exp().sum(1), torch.ones(len(steps)))


def test_ctc_keeps_a_lost_decoder_from_ending_early_or_looping():
    texts = ["ab ba" * 30, "b", "ba ab"]
    paths = [torch.tensor([column for c in text for column in ("ab ".index(c) + 1, 0)]) for text in texts]
    log_probs = (12.0 * F.one_hot(torch.nn.utils.rnn.pad_sequence(paths, True))).log_softmax(2)
    lost = Scripted(lambda line, prefix: torch.tensor([0.0 if line == 0 else -5, -1, -3, -3]), 3)
    frames = [len(path) for path in paths]
    joint = Blend((0.4, lost), (0.6, CtcSteps(log_probs, frames)))
    assert [reading.text for reading in read(joint, torch.tensor(frames), "ab ", 3)] == texts


def test_ngram_steps_give_the_models_own_probabilities(phrases):
    general, personal = (LanguageModel.from_text(" ".join(phrases(60, seed))).general for seed in (0, 1))
    model, symbols, text = LanguageModel(general, personal, 0.3), "abegkorst é7", f"{phrases(1)[0]} é7 go"
    tokens = [*(symbols.index(character) + 1 for character in text), END]
    steps = followed(NgramSteps(model, symbols, 1), tokens)[range(len(tokens)), tokens]
    np.testing.assert_allclose(steps.exp(), model.probabilities(f"{text} ", symbols), rtol=1e-5)


@torch.inference_mode()
def test_lstm_steps_give_the_models_own_probabilities_in_another_alphabet():
    model, symbols, tokens = CharacterLstm(Alphabet(" abc"), 8), "ωcb a", [5, 3, 4, 2, END]
    steps = followed(LstmSteps(model, symbols, 1), tokens)[range(len(tokens)), tokens]
    unfloored = (steps.exp() - FLOOR / (1 + len(symbols))) / (1 - FLOOR)
    assert -unfloored.log().sum().item() == pytest.approx(model.negative_log_likelihood(["ab c"]).item(), rel=1e-5)
