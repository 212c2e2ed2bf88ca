"""Loss and decoding for networks that score every symbol at every few columns."""

from abc import abstractmethod
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from recognizer.data.batch import Batch, Images
from recognizer.decoding import Hypothesis
from recognizer.decoding.ctc import BLANK, LogProbs, greedy
from recognizer.models.base import Loss, Recognizer, Search

FRAME_WIDTH = 4  # pixels


def frame_counts(images: Images) -> list[int]:
    return [-(-width // FRAME_WIDTH) for width in images.widths]


class CtcRecognizer(Recognizer):
    @abstractmethod
    def forward(self, images: Images) -> Tensor:
        """Return logits of shape (batch, frames, 1 + symbols). Column 0 is the blank."""

    def loss(self, batch: Batch) -> Loss:
        log_probs = self(batch.images).float().log_softmax(-1).transpose(0, 1)
        labels = torch.tensor(self.alphabet.encode("".join(batch.texts)), dtype=torch.long, device=self.device) + 1
        frames, lengths = torch.tensor(frame_counts(batch.images)), torch.tensor([len(text) for text in batch.texts])
        total = F.ctc_loss(log_probs, labels, frames, lengths, BLANK, reduction="sum")
        return Loss(total, len(labels))

    def log_probs(self, images: Images) -> list[LogProbs]:
        padded = self(images).log_softmax(-1).numpy(force=True)
        return [line[:frames] for line, frames in zip(padded, frame_counts(images), strict=True)]

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        return [search.ctc(line) if search else greedy(line, self.alphabet.symbols) for line in self.log_probs(images)]

    @staticmethod
    def min_width(text: str) -> int:
        # A doubled letter needs a blank between its halves; two more frames are for the margins.
        return FRAME_WIDTH * (len(text) + sum(a == b for a, b in pairwise(text)) + 2)
