"""Loss and decoding for networks that score every symbol at every few columns."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Images
from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import BLANK, LogProbs, greedy
from recognizer.models.base import Loss, Recognizer, Search

FRAME_WIDTH = 4  # pixels
VIEWS = ((1.1, -0.12), (0.9, 0.12))  # zoom and shear about the middle row, which leave each frame in its place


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


def _view(images: Images, zoom: float, shear: float) -> Images:
    pixels = images.pixels
    height, width = pixels.shape[2:]
    transform = pixels.new_tensor([[1, shear * height / width, 0], [0, zoom, 0]]).expand(len(pixels), 2, 3)
    grid = F.affine_grid(transform, list(pixels.shape), align_corners=False)
    return replace(images, pixels=F.grid_sample(pixels, grid, align_corners=False))


class CtcRecognizer(Recognizer):
    frame_width = FRAME_WIDTH

    @abstractmethod
    def forward(self, images: Images) -> Tensor:
        """Return logits of shape (batch, frames, 1 + symbols). Column 0 is the blank."""

    def loss(self, batch: Batch) -> Loss:
        log_probs = self(batch.images).float().log_softmax(-1)
        total = ctc_loss(log_probs, frame_counts(batch.images, self.frame_width), batch.texts, self.alphabet)
        return Loss(total, sum(map(len, batch.texts)))

    def log_probs(self, images: Images, views: bool = False) -> list[LogProbs]:
        scores = self(images).log_softmax(-1)
        if views:
            others = [self(_view(images, *view)).log_softmax(-1) for view in VIEWS]
            scores = torch.stack([scores, *others]).logsumexp(0).log_softmax(-1)
        padded = scores.numpy(force=True)
        return [line[:frames] for line, frames in zip(padded, frame_counts(images, self.frame_width), strict=True)]

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        if search:
            return [search.ctc(line) for line in self.log_probs(images, search.config.views)]
        return [greedy(line, self.alphabet.symbols) for line in self.log_probs(images)]

    min_width = staticmethod(narrowest_line)
