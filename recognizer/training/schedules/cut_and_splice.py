"""Training on few lines: once the network knows where their characters lie, spliced lines join them."""

from collections import abc
from contextlib import closing
from dataclasses import dataclass, replace

import torch

from recognizer.data.batch import Batch
from recognizer.data.splicing import Splicer, SplicingConfig, character_edges
from recognizer.data.stream import Example, Stream
from recognizer.decoding.paths import character_frames
from recognizer.models.ctc import CtcRecognizer
from recognizer.models.inference import in_batches
from recognizer.runtime import ranks
from recognizer.training.loop.trainer import TrainerState
from synthgen.common.bidi import has_leftward_letters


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
        cut = [(*example, edges) for example, edges in zip(examples, self.state.notes["edges"], strict=True) if edges]
        splicer = Splicer(cut, self.config) if cut else None
        yield from replace(self.stream, splicer=splicer).batches(self.state.step, device, workers)

    def _edges(self, examples: list[Example]) -> list[list[int] | None]:
        network = self.network.for_reading()
        scores = in_batches(network.log_probs, [line for line, _ in examples], network.device)
        edges = []
        for (line, text), log_probs in zip(examples, scores, strict=True):
            columns = [1 + symbol for symbol in network.alphabet.encode(text)]
            # Pieces of right-to-left text would change their order in a new line, so such lines stay whole.
            middles = character_frames(log_probs, columns) if text and not has_leftward_letters(text) else None
            edges.append(None if middles is None else character_edges(line, middles * network.frame_width))
        return edges
