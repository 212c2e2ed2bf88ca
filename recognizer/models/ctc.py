"""Loss and decoding for networks that score every symbol at every few columns."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from numpy.typing import NDArray
from torch import Tensor, nn

from recognizer.data.batch import Batch, Extent, Images, stack
from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import LogProbs, greedy
from recognizer.decoding.reading_order import logical_frames
from recognizer.decoding.search import Search
from recognizer.models.base import Recognizer
from recognizer.models.ctc_lattice import ctc_loss
from recognizer.preparation.views import mean_of_views
from synthgen.common.bidi import to_visual

FRAME_WIDTH = 4  # pixels


def frame_counts(images: Images, frame_width: int = FRAME_WIDTH) -> list[int]:
    return [-(-width // frame_width) for width in images.widths]


def narrowest_line(text: str, frame_width: int = FRAME_WIDTH) -> int:
    text = to_visual(text)
    # A doubled letter needs a blank between its halves; two more frames are for the margins.
    return frame_width * (len(text) + sum(a == b for a, b in pairwise(text)) + 2)


def frames_on_device(images: Images, frame_width: int = FRAME_WIDTH) -> Tensor:
    return -(-images.sizes[:, 1] // frame_width)


class CtcRecognizer(Recognizer):
    frame_width = FRAME_WIDTH
    is_traceable = False  # if so, `forward` on one unpadded line can be traced, and ONNX Runtime reads with it

    @abstractmethod
    def forward(self, images: Images) -> Tensor:
        """Return logits of shape (batch, frames, 1 + symbols). Column 0 is the blank."""

    def labels(self, batch: Batch, extent: Extent) -> Sequence[NDArray[Any]]:
        return [self.alphabet.padded(list(map(to_visual, batch.texts)), max(extent.length, 1))]

    def total_loss(self, images: Images, *labels: Tensor) -> Tensor:
        return ctc_loss(self(images).float().log_softmax(-1), frames_on_device(images, self.frame_width), *labels)

    def log_probs(self, images: Images, views: bool = False) -> list[LogProbs]:
        if views:
            inks = (images.pixels[:, 0] * 255).round().byte().numpy(force=True)
            lines = [ink[:, :width] for ink, width in zip(inks, images.widths, strict=True)]
            return mean_of_views(lambda views: self.log_probs(stack(views, self.device)), lines)
        padded = self(images).log_softmax(-1).numpy(force=True)
        return [line[:frames] for line, frames in zip(padded, frame_counts(images, self.frame_width), strict=True)]

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        symbols = self.alphabet.symbols
        lines = (logical_frames(line, symbols) for line in self.log_probs(images, bool(search and search.config.views)))
        return [search.ctc(line) if search else greedy(line, symbols) for line in lines]

    min_width = staticmethod(narrowest_line)


class LineScorer(nn.Module):
    """A CTC network as a function of one unpadded line, which is the form that is traced."""

    def __init__(self, network: Recognizer) -> None:
        super().__init__()
        self.network = network

    def forward(self, ink: Tensor) -> Tensor:
        return self.network(Images(ink, (ink.shape[3],), (ink.shape[2],))).log_softmax(-1)
