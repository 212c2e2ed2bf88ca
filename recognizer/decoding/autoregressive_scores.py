"""CTC and the n-gram model, recast as models of the next character so that they can advise an attention decoder."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recognizer.alphabet import Alphabet
from recognizer.decoding.autoregressive import END, Steps, running_text
from recognizer.decoding.greedy import BLANK
from recognizer.decoding.kernels import PROBABILITY_MASK, Index, Tables
from recognizer.decoding.language import LanguageModel
from recognizer.decoding.lm.ngram import PROBABILITIES, PROBABILITY_BITS
from recognizer.runtime.jit import kernel

NEGLIGIBLE = 1e-30  # share of a prefix's probability; skipping smaller ones leaves a few frames of work for each step

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class CtcSteps(Steps):
    """P(next token | prefix, image) under CTC: the ratio of two prefix probabilities (Watanabe et al., 2017)."""

    def __init__(self, log_probs: Tensor, frames: Sequence[int]) -> None:
        """`log_probs` is (lines, frames, 1 + symbols), with the blank first."""
        lines, longest, _ = log_probs.shape
        self.memory = [log_probs.cpu().double().exp().clamp_(min=NEGLIGIBLE), torch.tensor(frames)]
        self.state = [torch.zeros(lines, 2, longest + 1, dtype=torch.float64), torch.full((lines,), END)]

    def step(self, tokens: Tensor) -> Tensor:
        probabilities, frames = (tensor.numpy() for tensor in self.memory)
        paths, last = (tensor.numpy() for tensor in self.state)
        following = np.zeros((len(paths), probabilities.shape[2]))
        _ctc_step(probabilities, frames, paths, last, tokens.flatten().numpy(force=True), following)
        return _logarithms(following + NEGLIGIBLE, tokens)


class NgramSteps(Steps):
    def __init__(self, language_model: LanguageModel, symbols: str, lines: int) -> None:
        spaced = symbols if " " in symbols else symbols + " "
        *self.tables, self.floor = language_model.tables(spaced)
        self.columns = np.array(Alphabet(spaced).encode(running_text(symbols))) + 1  # of each token
        self.memory, self.state = [], [torch.zeros(lines, dtype=torch.int64) for _ in self.tables]

    def step(self, tokens: Tensor) -> Tensor:
        columns = self.columns[tokens.flatten().numpy(force=True)]
        following = np.full((len(columns), len(self.tables[0].labels)), self.floor)
        for tables, states in zip(self.tables, self.state, strict=True):
            _ngram_step(tables, states.numpy(), columns, following)
        return _logarithms(following[:, self.columns], tokens)


def _logarithms(probabilities: Floats, tokens: Tensor) -> Tensor:
    return torch.from_numpy(np.log(probabilities.astype(np.float32))).view(*tokens.shape, -1).to(tokens.device)


@kernel
def _ctc_step(
    probabilities: Floats, frames: Integers, paths: Floats, last: Integers, tokens: Integers, following: Floats
) -> None:
    """Add a token to each prefix, and fill in the probability of each token that may follow.

    `paths[row, :, t]` are the probabilities that the first t frames spell the prefix and end in a blank, and in ink,
    as shares of the probability that the line starts with the prefix.
    """
    for row in range(len(tokens)):
        line, token = row // (len(tokens) // len(frames)), tokens[row]
        blank, inked, scores = paths[row, 0], paths[row, 1], following[row]
        _extend(probabilities[line, : frames[line]], blank, inked, last[row], token)
        last[row] = token
        repeated = 0.0
        for time in range(frames[line]):
            frame, mass = probabilities[line, time], blank[time] + inked[time]
            if mass > NEGLIGIBLE:
                repeated += blank[time] * frame[token]
                for column in range(len(frame)):
                    scores[column] += mass * frame[column]
        scores[token] = repeated
        scores[END] = blank[frames[line]] + inked[frames[line]]


@kernel
def _extend(probabilities: Floats, blank: Floats, inked: Floats, last: int, token: int) -> None:
    """Run CTC's forward recursion for a prefix with one more token, in place. END stands for the empty prefix."""
    entering, total = np.empty(len(probabilities)), NEGLIGIBLE**3
    for time in range(len(probabilities)):
        mass = blank[time] if token == last else blank[time] + inked[time]  # a doubled letter needs a blank between
        entering[time] = 0.0 if token == END else mass * probabilities[time, token]
        total += entering[time]
    blank[0], inked[0] = 1.0 if token == END else 0.0, 0.0
    for time in range(len(probabilities)):
        blank[time + 1], inked[time + 1] = 0.0, entering[time] / total
        mass = blank[time] + inked[time]
        if mass > NEGLIGIBLE:  # also keeps out the subnormal numbers, on which CPUs are very slow
            blank[time + 1] = mass * probabilities[time, BLANK]
            inked[time + 1] += inked[time] * probabilities[time, token]


@kernel
def _ngram_step(tables: Tables, states: Integers, columns: Integers, following: Floats) -> None:
    """Move each state on by its column, and add the probability of every column that may follow."""
    probabilities, targets = np.empty(tables.first_arc[1]), np.empty(tables.first_arc[1], np.int64)
    for row in range(len(states)):
        _all_arcs(tables, states[row], probabilities, targets)
        states[row] = targets[tables.labels[columns[row]]]
        _all_arcs(tables, states[row], probabilities, targets)
        for column, label in enumerate(tables.labels):
            following[row, column] += tables.shares[column] * probabilities[label]


@kernel
def _all_arcs(tables: Tables, state: Index, probabilities: Floats, targets: Integers) -> None:
    """Fill in each label's probability and next state, from the longest context that has an arc for it."""
    targets[:] = -1
    weight = 1.0
    while True:
        for arc in range(tables.first_arc[state], tables.first_arc[state + 1]):
            label, link = tables.arc_labels[arc], np.int64(tables.arc_links[arc])
            if label < len(targets) and targets[label] < 0:
                probabilities[label] = weight * PROBABILITIES[link & PROBABILITY_MASK]
                targets[label] = link >> PROBABILITY_BITS
        if state == 0:
            return
        weight *= PROBABILITIES[tables.backoff_links[state] & PROBABILITY_MASK]
        state = np.int64(tables.backoff_links[state]) >> PROBABILITY_BITS
