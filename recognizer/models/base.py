"""The contract that every architecture meets, and all that the trainer and the reader know of one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Extent, Images, padded_width, to_device
from recognizer.decoding import Hypothesis
from recognizer.decoding.search import Search
from recognizer.decoding.search_config import SearchConfig
from recognizer.preparation.line import InkImage, PreparationConfig, prepare
from synthgen.common.types import GreyImage

GRAPH_WIDTHS = (4, 8, 11, 14, 17, 21, 28, 48)  # line heights; they lie closest around the width of a usual line
CHARACTERS_PER_HEIGHT = 5  # at most, in nearly all lines


class Loss(NamedTuple):
    """A sum and its count, so that batches of any size average correctly."""

    total: Tensor
    symbols: int


class Recognizer(nn.Module, ABC):
    """A network from prepared lines to text. Weights with a row for each symbol keep the alphabet's order, last."""

    alphabet: Alphabet
    reads_paragraphs = False  # if so, it is given whole images, and writes a newline between their lines
    default_search = SearchConfig()  # before a run adapts it to its transcriptions

    @abstractmethod
    def labels(self, batch: Batch, extent: Extent) -> Sequence[NDArray[Any]]:
        """Return what `total_loss` needs of the texts, in arrays whose shapes depend only on the extent."""

    @abstractmethod
    def total_loss(self, images: Images, *labels: Tensor) -> Tensor:
        """Return the summed loss. It reads nothing back from the device, so that a CUDA graph can hold it."""

    @abstractmethod
    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        """Read each line, greedily if there is no search. In evaluation mode, padding never changes a result."""

    @abstractmethod
    def hidden_matrices(self) -> list[nn.Parameter]:
        """Return the weights that map features to features: not those that touch pixels or symbols."""

    @staticmethod
    @abstractmethod
    def min_width(text: str) -> int:
        """Return the width of the narrowest prepared line from which this text can be learnt."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def loss(self, batch: Batch) -> Loss:
        labels = (to_device(part, self.device) for part in self.labels(batch, batch.extent))
        return Loss(self.total_loss(batch.images, *labels), self.symbols(batch))

    def symbols(self, batch: Batch) -> int:
        """Return the number of symbols that the loss is summed over."""
        return sum(map(len, batch.texts))

    def extents(self, height: int) -> list[Extent]:
        """Return the few shapes, smallest first, that CUDA graphs pad a batch of this height to."""
        lengths = {width * height: width * CHARACTERS_PER_HEIGHT for width in GRAPH_WIDTHS}
        return [Extent(height, padded_width(width), length, 1, length) for width, length in lengths.items()]

    def prepare(self, image: GreyImage, config: PreparationConfig) -> InkImage:
        return prepare(image, config)

    def for_reading(self) -> Self:
        """Return a copy in evaluation mode, in whatever form reads fastest."""
        return deepcopy(self).eval()

    def optional_weights(self) -> set[str]:
        """Return the names of the weights that start with no effect, and so need not be inherited."""
        return set()

    def inherit(self, parent: "Recognizer") -> None:
        """Take the weights of the same network with a shorter alphabet.

        A new symbol starts as the mean of the old ones, so it can never outscore them before it is learnt.
        """
        weights, optional = parent.state_dict(), self.optional_weights()
        for name, own in self.state_dict().items():
            old = weights.setdefault(name, own) if name in optional else weights[name]
            if old.shape != own.shape:
                weights[name] = torch.cat([old, old.mean(0, keepdim=True).expand_as(own[len(old) :])])
        self.load_state_dict(weights)
