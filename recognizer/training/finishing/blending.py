"""Fine-tuning overshoots: weights part of the way back to the starting model read new lines better than either."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch

from recognizer.evaluation.metrics import score
from recognizer.models.base import Recognizer
from recognizer.preparation.line import InkImage
from recognizer.training.finishing.batch_norm import read_in_small_batches, recalibrated

SHARES = (0.85, 0.7, 0.55, 0.4)  # of the trained weights; tried in turn
PROBED_LINES = 128
SPARE_COPIES, SPARE_SHARE = 2, 0.25  # how many of a character's copies may go from the readings


@torch.no_grad()
def blended(trained: Recognizer, start: Recognizer, share: float) -> Recognizer:
    """Return a copy with `share` of the trained weights. Symbols that `start` lacks keep theirs whole."""
    network = deepcopy(trained)
    old_weights = start.state_dict()
    for name, weight in network.state_dict().items():
        if weight.is_floating_point():
            old = old_weights.get(name, weight).to(weight.device)
            weight[tuple(map(slice, old.shape))].lerp_(old, 1 - share)
    return network


def trained_share(
    trained: Recognizer,
    start: Recognizer,
    lines: Sequence[InkImage],
    change: float,
    at_once: int | None = None,
    is_frozen: bool = False,
) -> float:
    """Return the share at which `change` percent of the readings of these training lines have changed.

    That needs no labels, and goes further back the more of the lines the network has merely learnt by heart.
    """
    lines = lines[:: -(-len(lines) // PROBED_LINES)]

    def read(share: float) -> list[str]:
        network = recalibrated(blended(trained, start, share), () if is_frozen else lines, at_once)
        return read_in_small_batches(network.for_reading(), lines, at_once)

    learnt = read(1)
    if not any(learnt):
        return 1.0
    last_share, last_loss = 1.0, 0.0
    for share in SHARES:
        readings = read(share)
        loss = max(score(learnt, readings).cer / change, _worst_character(learnt, readings))
        if loss > 1:
            return round(float(np.interp(1, [last_loss, loss], [last_share, share])), 3)
        last_share, last_loss = share, loss
    return last_share


def _worst_character(learnt: list[str], readings: list[str]) -> float:
    """Pass 1 when a character is being forgotten. It may be a rare one that the run was meant to teach."""
    before, after = Counter("".join(learnt)), Counter("".join(readings))
    return max((count - after[symbol]) / (SPARE_COPIES + SPARE_SHARE * count) for symbol, count in before.items())
