"""Decoding for networks that write one character at a time, and choose for each where to look."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from recognizer.data.batch import Batch, Images, to_device
from recognizer.decoding import Hypothesis
from recognizer.decoding.autoregressive import END, Fusion, Steps, read
from recognizer.decoding.search_config import SearchConfig
from recognizer.models.base import Recognizer, Search
from recognizer.runtime.replay import Replay, replays

IGNORED = -100  # the target that PyTorch's cross-entropy leaves out


class DecoderSteps(Steps):
    """The steps of a network's own decoder, which keeps everything that changes in tensors on the device."""

    @abstractmethod
    def advance(self, tokens: Tensor, *state: Tensor) -> Sequence[Tensor]:
        """Return the log-probabilities that `step` does, followed by the new state."""

    def make_room(self) -> None:
        """Before each step, enlarge any part of the state that is full."""

    def step(self, tokens: Tensor) -> Tensor:
        self.make_room()
        log_probs, *self.state = self.advance(tokens, *self.state)
        return log_probs

    def fastest(self) -> Steps:
        return ReplayedSteps(self) if replays(self.memory[0].device) else self


class AttentionRecognizer(Recognizer):
    default_search = SearchConfig(beam=5, weight=0.3, bonus=0.5)

    @abstractmethod
    def start(self, images: Images, search: SearchConfig | None = None) -> Steps:
        """Encode the images, and return the decoder before its first step."""

    @abstractmethod
    def limits(self, images: Images) -> list[int]:
        """Return the most characters that each image can hold, at which decoding ends whatever the network says."""

    @abstractmethod
    def attention(self, images: Images, text: str) -> Tensor:
        """Return where each character of one image's text is read: (characters, rows, columns), over all its pixels."""

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        symbols, limits = self.alphabet.symbols, torch.tensor(self.limits(images), device=self.device)
        if search is None:
            return read(self.start(images), limits, symbols)
        config = search.config
        fusion = Fusion(search.language_steps(len(limits)), config.weight, config.bonus)
        return read(self.start(images, config), limits, symbols, config.beam, fusion)

    def symbols(self, batch: Batch) -> int:
        return super().symbols(batch) + len(batch.texts)  # each text has an end symbol

    def tokens(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return `inputs_and_targets` for these texts."""
        return inputs_and_targets(to_device(self.alphabet.padded(texts, max(map(len, texts))), self.device))


class ReplayedSteps(Steps):
    """Runs a decoder's step as a CUDA graph, which is recorded anew when its state changes shape."""

    def __init__(self, decoder: DecoderSteps) -> None:
        self._decoder, self._shapes = decoder, list[torch.Size]()

    def step(self, tokens: Tensor) -> Tensor:
        decoder = self._decoder
        decoder.make_room()
        if (shapes := [tensor.shape for tensor in (tokens, *decoder.state)]) != self._shapes:
            self._shapes, self._replay = shapes, Replay(decoder.advance)
        log_probs, *decoder.state = self._replay(tokens, *decoder.state)
        return log_probs

    def keep(self, lines: Tensor | None, rows: Tensor) -> None:
        self._decoder.keep(lines, rows)  # it drops lines only to have fewer, so a new memory comes with new shapes


def inputs_and_targets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Turn padded labels into a decoder's inputs and targets, each (lines, length + 1). Padding's target is IGNORED."""
    inputs = F.pad(labels, (1, 0), value=END)
    is_padding = F.pad(labels == END, (1, 0))
    return inputs, F.pad(labels, (0, 1), value=END).masked_fill(is_padding, IGNORED)
