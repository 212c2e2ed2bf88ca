"""Loss and decoding for networks that score every symbol at every few columns."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Images, stack
from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import BLANK, LogProbs, greedy
from recognizer.decoding.search import Search
from recognizer.models.base import Loss, Recognizer
from recognizer.preparation.views import mean_of_views

FRAME_WIDTH = 4  # pixels


def frame_counts(images: Images, frame_width: int = FRAME_WIDTH) -> list[int]:
    return [-(-width // frame_width) for width in images.widths]


def narrowest_line(text: str, frame_width: int = FRAME_WIDTH) -> int:
    # A doubled letter needs a blank between its halves; two more frames are for the margins.
    return frame_width * (len(text) + sum(a == b for a, b in pairwise(text)) + 2)


def ctc_loss(log_probs: Tensor, frames: Sequence[int], texts: Sequence[str], alphabet: Alphabet) -> Tensor:
    """Return the summed loss of (batch, frames, 1 + symbols)."""
    labels = torch.tensor(alphabet.encode("".join(texts)), dtype=torch.long, device=log_probs.device) + 1
    lengths = torch.tensor([len(text) for text in texts])
    return F.ctc_loss(log_probs.transpose(0, 1), labels, torch.tensor(frames), lengths, BLANK, reduction="sum")


class CtcRecognizer(Recognizer):
    frame_width = FRAME_WIDTH
    is_traceable = False  # if so, `forward` on one unpadded line can be traced, and ONNX Runtime reads with it

    @abstractmethod
    def forward(self, images: Images) -> Tensor:
        """Return logits of shape (batch, frames, 1 + symbols). Column 0 is the blank."""

    def loss(self, batch: Batch) -> Loss:
        log_probs = self(batch.images).float().log_softmax(-1)
        total = ctc_loss(log_probs, frame_counts(batch.images, self.frame_width), batch.texts, self.alphabet)
        return Loss(total, sum(map(len, batch.texts)))

    def log_probs(self, images: Images, views: bool = False) -> list[LogProbs]:
        if views:
            inks = (images.pixels[:, 0] * 255).round().byte().numpy(force=True)
            lines = [ink[:, :width] for ink, width in zip(inks, images.widths, strict=True)]
            return mean_of_views(lambda views: self.log_probs(stack(views, self.device)), lines)
        padded = self(images).log_softmax(-1).numpy(force=True)
        return [line[:frames] for line, frames in zip(padded, frame_counts(images, self.frame_width), strict=True)]

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        if search:
            return [search.ctc(line) for line in self.log_probs(images, search.config.views)]
        return [greedy(line, self.alphabet.symbols) for line in self.log_probs(images)]

    min_width = staticmethod(narrowest_line)


class LineScorer(nn.Module):
    """A CTC network as a function of one unpadded line, which is the form that is traced."""

    def __init__(self, network: Recognizer) -> None:
        super().__init__()
        self.network = network

    def forward(self, ink: Tensor) -> Tensor:
        return self.network(Images(ink, (ink.shape[3],), (ink.shape[2],))).log_softmax(-1)
