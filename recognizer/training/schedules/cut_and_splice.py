"""Training on few lines: once the network knows where their characters lie, spliced lines join them."""

from collections import abc
from contextlib import closing
from dataclasses import dataclass, replace

import torch
from rapidfuzz.distance import Levenshtein

from recognizer.data.batch import Batch
from recognizer.data.copyist import Copyist
from recognizer.data.splicing import CutLine, Splicer, SplicingConfig, character_edges
from recognizer.data.stream import Example, Stream
from recognizer.decoding.greedy import greedy
from recognizer.decoding.paths import character_frames
from recognizer.models.ctc import CtcRecognizer
from recognizer.models.inference import in_batches
from recognizer.runtime import ranks
from recognizer.training.loop.trainer import TrainerState
from synthgen.common.bidi import has_leftward_letters

MISREAD = 0.3  # share of its characters; the cuts of a line that is read worse are too rough to copy single letters


@dataclass(frozen=True)
class CutAndSplice:
    """The cuts are kept in the trainer's state, so a resumed run splices as an uninterrupted one does."""

    stream: Stream
    config: SplicingConfig
    network: CtcRecognizer
    state: TrainerState

    @property
    def seed(self) -> int:
        return self.stream.seed

    def batches(self, first_step: int, device: torch.device, workers: int) -> abc.Generator[Batch, None, None]:
        with closing(self.stream.batches(first_step, device, workers)) as whole_lines:
            while self.state.progress < self.config.start:
                yield next(whole_lines)
        examples = [self.stream.example(index) for index in range(len(self.stream.stored))]
        if "edges" not in self.state.notes:
            self.state.notes["edges"] = ranks.by_leader(lambda: self._edges(examples))
        groups = [record.group for _, record in self.stream.stored.with_parts()]
        cut = {
            index: CutLine(*examples[index], list(map(int, edges.split())), groups[index])
            for index, edges in enumerate(self.state.notes["edges"])
            if edges
        }
        splicer = Splicer(list(cut.values()), self.config) if cut and self.config.share else None
        copyist = Copyist(list(cut.values()), groups, self.config) if cut and self.config.copied else None
        yield from replace(self.stream, splicer=splicer, copyist=copyist).batches(self.state.step, device, workers)

    def _edges(self, examples: list[Example]) -> list[str]:
        """As text, because every checkpoint would otherwise copy millions of numbers. Empty for a line left whole."""
        network = self.network.for_reading()
        scores = in_batches(network.log_probs, [line for line, _ in examples], network.device)
        edges, symbols = [], network.alphabet.symbols
        for (line, text), log_probs in zip(examples, scores, strict=True):
            columns = [1 + symbol for symbol in network.alphabet.encode(text)]
            # Pieces of right-to-left text would change their order in a new line, so such lines stay whole.
            middles = character_frames(log_probs, columns) if text and not has_leftward_letters(text) else None
            if self.config.copied and Levenshtein.distance(text, greedy(log_probs, symbols).text) > MISREAD * len(text):
                middles = None
            cuts = [] if middles is None else character_edges(line, middles * network.frame_width)
            edges.append(" ".join(map(str, cuts)))
        return edges
