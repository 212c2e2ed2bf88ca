"""Training the network with which preparation finds a line's own strokes. It learns from synthetic lines alone."""

from collections import abc, defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from recognizer.preparation import sieve
from recognizer.preparation.darkness import darkness_of, stroke_edges
from recognizer.preparation.preparation_config import PreparationConfig
from recognizer.storage import save_tensors
from recognizer.training.loop.optimizer import OptimizerConfig
from recognizer.training.loop.trainer import Budget, Trainer
from recognizer.training.loop.training_config import LoopConfig
from synthgen import Generator
from synthgen.common.console import progress
from synthgen.common.types import Floats, GreyImage

BATCH_SIZE = 24
WIDEST = 24  # cells; the rest of a longer line teaches nothing new
LINES = {
    "height": 96,
    "pen": 0.75,
    "typed": 0.08,
    "text": {"cells": 0.2, "mean_length": 30},
    "writer": {"skew": [-0.04, 0.04]},
}
SHEET = {
    "slack": {"low": 0.2, "peak": 0.5, "high": 7, "share": 0.5},
    "threshold": 0,
    "patchiness": {"low": 0.1, "peak": 0.3, "high": 0.5, "share": 0.5},
}
CLUTTER = {
    "ruling": {"low": 0.2, "peak": 1, "high": 1, "share": 0.45},
    "dotting": {"low": 0.05, "peak": 0.15, "high": 0.9, "share": 0.55},
    "neighbours": {"low": 0.1, "peak": 1, "high": 2.6, "share": 0.4},
    "show_through": {"low": 0.05, "peak": 0.3, "high": 0.5, "share": 0.2},
}
NO_CLUTTER = {"ruling": 0, "neighbours": 0, "show_through": 0}
FADED_SHARE = 0.2
HATCHED_SHARE = 0.1  # of lines with a rule of upright ticks, which is what print makes of fine dots
UNFINISHED_SHARE, BLOT_SHARE = 0.25, 0.12  # of lines that stop short of their paper's end, and that have a dark edge


class Cells(NamedTuple):
    features: Tensor  # (batch, rows, columns, features)
    shares: Tensor  # (batch, rows, columns): how much of the strokes is the line's own

    def rows(self, chosen: slice) -> "Cells":
        return Cells(self.features[chosen], self.shares[chosen])


class Sieve(nn.Module):
    device = torch.device("cpu")

    def __init__(self) -> None:
        super().__init__()
        shapes: dict[str, tuple[int, ...]] = {"input": (sieve.FEATURES, sieve.CHANNELS), "output": (sieve.CHANNELS, 1)}
        for layer in range(len(sieve.REACHES)):
            shapes |= {f"mix{layer}": (sieve.VIEWS * sieve.CHANNELS, sieve.CHANNELS), f"bias{layer}": (sieve.CHANNELS,)}
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.randn(shape) * np.prod(shape) ** -0.35 * (len(shape) - 1)))

    def loss(self, batch: Cells) -> tuple[Tensor, Tensor]:
        strokes = batch.features[..., 1]
        scores = sieve.logits(batch.features, dict(self.named_parameters())).float()
        total = nn.functional.binary_cross_entropy_with_logits(scores, batch.shares, strokes, reduction="sum")
        return total, strokes.sum()

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if name.startswith("mix")]


@dataclass
class _CellBatches:
    groups: list[Cells]  # one for each width
    seed: int = 0

    def batches(self, first_step: int, device: torch.device, workers: int) -> abc.Generator[Cells, None, None]:
        sizes = np.array([len(group.shares) for group in self.groups])
        for step in count(first_step):
            rng = np.random.default_rng([self.seed, step])
            group = self.groups[rng.choice(len(sizes), p=sizes / sizes.sum())]
            chosen = rng.integers(len(group.shares), size=BATCH_SIZE)
            yield Cells(group.features[chosen], group.shares[chosen])


def train_sieve(out: Path, lines: int = 8000, steps: int = 3000) -> None:
    cluttered, clean = (Generator(LINES, paper=SHEET | paper) for paper in (CLUTTER, NO_CLUTTER))
    by_width = defaultdict(list)
    for index in progress(range(lines), "Drawing lines", unit="line"):
        features, shares = _example(cluttered[index].image, clean[index].image, np.random.default_rng(index))
        by_width[min(shares.shape[1], WIDEST)].append((features[:, -WIDEST:], shares[:, -WIDEST:]))
    groups = [
        Cells(*(torch.from_numpy(np.stack(part)) for part in zip(*same, strict=True))) for same in by_width.values()
    ]
    torch.manual_seed(0)
    config, optimizer = LoopConfig(batch_size=BATCH_SIZE), OptimizerConfig(learning_rate=0.008)
    with TemporaryDirectory() as folder:
        trainer = Trainer(Sieve(), config, optimizer, Budget(steps), Path(folder, "checkpoint"))
        trainer.fit(_CellBatches(groups))
    save_tensors(out, trainer.result.state_dict())


def _example(cluttered: GreyImage, clean: GreyImage, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the cells of a cluttered line, and the share of each cell's strokes that the clean one has too."""
    config, (height, width) = PreparationConfig(), clean.shape
    own = cv2.dilate(darkness_of(clean, config), np.ones((3, 3), np.uint8))
    if rng.random() < FADED_SHARE:  # pencil, or a pen that is running dry, beside a few dark strokes
        fading = cv2.resize(rng.uniform(0.2, 1, (3, 1 + width // 60)) ** 2, (width, height))
        paper = np.median(clean)
        cluttered = (paper - (paper - cluttered) * np.maximum(fading, 0.25)).astype(np.uint8)
    elif rng.random() < UNFINISHED_SHARE:
        end = max(int(width * rng.uniform(-0.6, 0.7)), 0)
        cluttered[:, end:] = cv2.divide(cluttered, clean, scale=float(np.median(clean)))[:, end:]
        own[:, end:] = 0
    if rng.random() < (HATCHED_SHARE if own.any() else 0.5):
        top, period = int(rng.uniform(0.2, 0.95) * height), int(rng.integers(4, 24))
        is_tick = np.arange(width) % period < rng.integers(2, period // 2 + 1)
        cluttered[top : top + rng.integers(3, 12), is_tick] = rng.integers(150)
    if rng.random() < BLOT_SHARE:  # the edge of the sheet, or its binding
        start = rng.uniform(0, (width, height))
        axis = int(rng.random() < 0.5)
        start[axis] = (width, height)[axis] * rng.integers(2) + rng.normal(0, height / 12)
        reach = np.roll([rng.normal(0, 5), rng.uniform(0.3, 1) * (height, width)[axis]], axis)
        ends = [tuple(point.astype(int).tolist()) for point in (start - reach, start + reach)]
        cv2.line(cluttered, *ends, int(rng.integers(120)), int(rng.integers(1, 14)))
    scale = rng.uniform(0.4, 1)
    cluttered, own = (
        cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for each in (cluttered, own)
    )
    ink, own = (np.pad(each, 1) for each in (darkness_of(cluttered, config), own))
    edges = stroke_edges(ink)
    kept, total = sieve.cell_means([edges * (own[:, 1:] > 10), edges]).transpose(2, 0, 1)
    return sieve.describe(ink), np.minimum(kept / (total + 1e-7), 1)
