"""Greedy and beam search for decoders that write one character at a time. Greedy search is a beam of one."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from recognizer.decoding import Hypothesis, Word

END = 0  # as an output it ends a line, and as an input it starts one; token i + 1 is `symbols[i]`
END_MARGIN = 2.0  # nats; a reading may not end while another token is better by more, so no long line is cut short
SHARED_ENDING = 6  # characters; readings that end alike have about the same future
LONGEST_LAG = 4  # characters by which a reading may be longer than a finished one, and overtake it by their bonus
STILL_BUSY = 0.75  # share of the lines at which the finished ones are dropped, which copies the memory of all others
GPU_RUN = 8  # steps that a GPU takes before the host waits to see which lines have ended
WORD = re.compile(r"\S+")


class Steps(ABC):
    """A model partway through a batch of lines, each of which has the same number of readings: at first, one."""

    memory: list[Tensor]  # with a row for each line
    state: list[Tensor]  # with a row for each reading, line by line

    @abstractmethod
    def step(self, tokens: Tensor) -> Tensor:
        """Take each reading's last token, (lines, readings), and return log-probabilities (lines, readings, tokens)."""

    def keep(self, lines: Tensor | None, rows: Tensor) -> None:
        """Go on with these rows of the state, which belong to these lines, or to all of them."""
        self.state = [tensor.index_select(0, rows.to(tensor.device)) for tensor in self.state]
        if lines is not None:
            self.memory = [tensor.index_select(0, lines.to(tensor.device)) for tensor in self.memory]


class Blend(Steps):
    """A weighted sum of several models' log-probabilities."""

    def __init__(self, *parts: tuple[float, Steps]) -> None:
        self.parts = [(weight, steps) for weight, steps in parts if weight]

    def step(self, tokens: Tensor) -> Tensor:
        return torch.stack([weight * steps.step(tokens) for weight, steps in self.parts]).sum(0)

    def keep(self, lines: Tensor | None, rows: Tensor) -> None:
        for _, steps in self.parts:
            steps.keep(lines, rows)


@dataclass(frozen=True)
class Fusion:
    """What a language model adds to the score of each token: weight * log-probability + bonus."""

    steps: Steps
    weight: float
    bonus: float


class _Endings(NamedTuple):
    """The readings of one step, and for each line, whether and where they hold its best finished one so far."""

    is_better: Tensor
    places: Tensor
    texts: Tensor
    evidence: Tensor

    def spelt(self, symbols: str) -> Iterator[tuple[int, Hypothesis]]:
        for line in self.is_better.nonzero()[:, 0].tolist():
            path = line, self.places[line]
            yield line, _spell(self.texts[path].tolist(), self.evidence[path].tolist(), symbols)


def running_text(symbols: str) -> str:
    """Return what each token is to a language model. Lines start and end mid-sentence, but between words."""
    return " " + symbols.replace("\n", " ")


def read(decoder: Steps, limits: Tensor, symbols: str, beam: int = 1, fusion: Fusion | None = None) -> list[Hypothesis]:
    """Return each line's best reading. `limits`, on the decoder's device, holds the most characters each may have."""
    hypotheses = [Hypothesis("", 0.0)] * len(limits)
    lines = torch.arange(len(limits), device=limits.device)  # those that are still being read
    tokens = torch.full_like(lines, END)[:, None]
    totals = torch.zeros_like(tokens, dtype=torch.float32)  # (lines, readings)
    best = torch.full_like(totals[:, 0], -math.inf)  # of each line's finished readings
    texts, evidence = tokens[:, :0], totals[:, :0]  # (lines * readings, length): tokens and their log-probabilities
    bonus_to_come = LONGEST_LAG * max(fusion.bonus, 0) if fusion else 0
    unread: list[_Endings] = []
    for length in count():
        log_probs = decoder.step(tokens)
        scores = log_probs + (fusion.weight * fusion.steps.step(tokens) + fusion.bonus if fusion else 0)
        _restrict_endings(scores, limits == length)
        _, readings, kinds = scores.shape
        totals, choices = (totals[..., None] + scores).flatten(1).topk(min(beam, readings * kinds))
        tokens = choices % kinds
        rows = choices // kinds + readings * torch.arange(len(lines), device=lines.device)[:, None]
        texts = torch.cat([texts[rows], tokens[..., None]], 2)
        evidence = torch.cat([evidence[rows], log_probs.flatten(1).gather(1, choices)[..., None]], 2)

        finished, places = totals.masked_fill(tokens != END, -math.inf).max(1)
        unread.append(_Endings(finished > best, places, texts, evidence))
        best = best.maximum(finished)
        totals = totals.masked_fill(tokens == END, -math.inf)
        if beam > 1:
            totals = totals.masked_fill(_ends_like_a_better_one(texts), -math.inf)

        is_going = totals.amax(1) + bonus_to_come > best
        totals = totals.masked_fill(~is_going[:, None], -math.inf)  # so that a line's batch cannot change its result
        remaining = None
        if limits.is_cpu or length % GPU_RUN == GPU_RUN - 1:
            while unread:
                for line, hypothesis in unread.pop(0).spelt(symbols):
                    hypotheses[int(lines[line])] = hypothesis
            if not len(going := is_going.nonzero()[:, 0]):
                break
            remaining = going if len(going) <= STILL_BUSY * len(lines) else None
        if remaining is not None:
            lines, limits, best, totals, tokens, rows, texts, evidence = (
                tensor[going] for tensor in (lines, limits, best, totals, tokens, rows, texts, evidence)
            )
        if beam > 1 or remaining is not None:
            for steps in (decoder, fusion.steps) if fusion else (decoder,):
                steps.keep(remaining, rows.flatten())
        texts, evidence = texts.flatten(0, 1), evidence.flatten(0, 1)
    return hypotheses


def _restrict_endings(scores: Tensor, is_full: Tensor) -> None:
    """Make the readings of full lines end, and keep the others from ending where that is unlikely."""
    scores[..., END + 1 :].masked_fill_(is_full[:, None, None], -math.inf)
    scores[..., END].masked_fill_(scores[..., END] < scores.amax(2) - END_MARGIN, -math.inf)


def _ends_like_a_better_one(texts: Tensor) -> Tensor:
    """Mark the readings that would only fill the beam with copies of an old doubt. They come best first."""
    endings = texts[..., -SHARED_ENDING:]
    return (endings[:, :, None] == endings[:, None]).all(3).tril(-1).any(2)


def _spell(tokens: Sequence[int], log_probs: Sequence[float], symbols: str) -> Hypothesis:
    """Return the text with one space or line break between words. A word answers for the token that ends it, too."""
    written = "".join(symbols[token - 1] for token in tokens[:-1])
    doubts = [max(-log_prob, 0.0) for log_prob in log_probs]
    words = (Word(word[0], math.exp(-sum(doubts[word.start() : word.end() + 1]))) for word in WORD.finditer(written))
    text = "\n".join(" ".join(line.split()) for line in written.split("\n") if line.strip())
    return Hypothesis(text, math.exp(-sum(doubts) / len(doubts)), tuple(words))
