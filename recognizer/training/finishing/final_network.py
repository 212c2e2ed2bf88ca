"""What turns a network in training into the one that is validated and saved."""

from collections.abc import Sequence
from dataclasses import dataclass

from recognizer.models.base import Recognizer
from recognizer.preparation.line import InkImage
from recognizer.training.finishing import blending
from recognizer.training.finishing.batch_norm import recalibrated, restated


@dataclass(frozen=True)
class Finishing:
    lines: Sequence[InkImage]  # undistorted training lines
    start: Recognizer | None  # the network to blend with
    change: float
    at_once: int | None  # the most lines in a batch, if memory is short
    is_frozen: bool = False  # the batch norms kept their statistics in training

    @property
    def cost(self) -> int:
        """The most lines that it reads."""
        probes = 2 * (1 + len(blending.SHARES)) * min(len(self.lines), blending.PROBED_LINES)
        return len(self.lines) + probes * bool(self.start)

    def __call__(self, network: Recognizer) -> tuple[Recognizer, float]:
        """Return a finished copy, and its share of the trained weights."""
        share = 1.0
        if self.start and self.lines:
            share = blending.trained_share(network, self.start, self.lines, self.change, self.at_once, self.is_frozen)
            network = blending.blended(network, self.start, share)
        return (restated if self.is_frozen else recalibrated)(network, self.lines, self.at_once), share
