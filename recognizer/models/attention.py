"""Decoding for networks that write one character at a time, and choose for each where to look."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from recognizer.data.batch import Images
from recognizer.decoding import Hypothesis
from recognizer.decoding.autoregressive import END, Fusion, Steps, read
from recognizer.decoding.search_config import SearchConfig
from recognizer.models.base import Recognizer, Search

IGNORED = -100  # the target that PyTorch's cross-entropy leaves out


class AttentionRecognizer(Recognizer):
    default_search = SearchConfig(beam=5, weight=0.3, bonus=0.5)
    reading_cost = 1.0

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

    def tokens(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return a decoder's inputs and targets, each (lines, longest text + 1). Padding's target is IGNORED."""
        targets = torch.full((len(texts), max(map(len, texts)) + 1), IGNORED)
        for row, text in zip(targets, texts, strict=True):
            row[: len(text) + 1] = torch.tensor([*(index + 1 for index in self.alphabet.encode(text)), END])
        targets = targets.to(self.device, non_blocking=True)
        return targets.clamp(min=END).roll(1, 1), targets
