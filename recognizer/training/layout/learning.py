"""What the trainer needs to train a line finder: its batches and its loss."""

from collections import Counter
from collections.abc import Generator, Mapping
from functools import lru_cache
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recognizer.layout.maps import END, FIRST_REGION, ROW_TOP, SIDE_MULTIPLE, SIZE, START
from recognizer.layout.network import LineNetwork
from recognizer.training.layout.examples import STORED_X_HEIGHT, MappedPage, synthetic_example
from recognizer.training.layout.finder_recipe import FinderRecipe
from recognizer.training.layout.windows import END_WEIGHT, REGION, WEIGHT, window
from synthgen.pages.page_generator import X_HEIGHTS_PER_LINE, PageGenerator

ASPECTS = (1, 1.4, 1, 1 / 1.4)  # by which successive steps widen their windows, to see far in both directions
STEPS_PER_PAGE = 4  # between new synthetic pages
RECENT_PAGES = 48  # synthetic pages that a step chooses from
END_BOOST = 2.0  # weight of an end against its absence; ends are rare, and their exact place is uncertain
REGION_BOOSTS = (1.0, 2.5, 1.0, 2.5)  # likewise for notes and page numbers, which are short


class WindowBatch(NamedTuple):
    inks: Tensor  # (batch, 1, height, width)
    truth: Tensor  # (batch, layers, height / CELL, width / CELL)

    def rows(self, chosen: slice) -> "WindowBatch":
        return WindowBatch(self.inks[chosen], self.truth[chosen])


def page_generator(seed: int) -> PageGenerator:
    height, writer = X_HEIGHTS_PER_LINE * STORED_X_HEIGHT, {"drift": (0.02, 0.12, 0.4)}
    return PageGenerator(height=height, seed=seed, pen=0.8, old_letters=0.45, writer=writer)


class WindowStream:
    """A batch depends only on the seed and the step."""

    def __init__(self, recipe: FinderRecipe, scans: Mapping[str, MappedPage]) -> None:
        self.recipe, self.seed, self._scans = recipe, recipe.seed, list(scans.values())
        # A full page teaches more than a bare one, and one more page of a large folder less than a new hand.
        folders = Counter(PurePath(name).parent for name in scans)
        shares = [len(page.sizes) ** 0.5 / folders[PurePath(name).parent] ** 0.3 for name, page in scans.items()]
        self._shares = np.divide(shares, sum(shares))
        generator = page_generator(recipe.seed)
        self._drawn = lru_cache(2 * RECENT_PAGES)(lambda index: synthetic_example(generator.sheet(index)))

    def batches(self, first_step: int, device: torch.device, workers: int) -> Generator[WindowBatch, None, None]:
        for step in count(first_step):
            yield WindowBatch(*(tensor.to(device) for tensor in self.batch(step)))

    def batch(self, step: int) -> WindowBatch:
        recipe, rng, aspect = self.recipe, np.random.default_rng([self.seed, step]), ASPECTS[step % len(ASPECTS)]
        height, width = (
            SIDE_MULTIPLE * round(side / SIDE_MULTIPLE) for side in (recipe.height / aspect, recipe.width * aspect)
        )
        real = int(recipe.real_share * recipe.batch_size + rng.random()) if self._scans else 0
        pages = [self._scans[rng.choice(len(self._scans), p=self._shares)] for _ in range(real)]
        recent = step // STEPS_PER_PAGE + rng.integers(RECENT_PAGES, size=recipe.batch_size - real)
        pages += [self._drawn(index) for index in (recent % recipe.hands).tolist()]
        inks, truth = map(np.stack, zip(*(window(page, (height, width), rng) for page in pages), strict=True))
        # These strides select the channels-last kernels.
        channels_last = torch.from_numpy(np.ascontiguousarray(inks))[..., None].permute(0, 3, 1, 2)
        return WindowBatch(channels_last, torch.from_numpy(truth))


class LineLearner(LineNetwork):
    def __init__(self, recipe: FinderRecipe) -> None:
        super().__init__(recipe.network)
        self.recipe = recipe

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def loss(self, batch: WindowBatch) -> tuple[Tensor, int]:
        recipe, truth = self.recipe, batch.truth
        maps = self(batch.inks).contiguous().float()
        middles, sizes, ends, tops, regions = maps.split([SIZE, 1, 2, 1, maps.shape[1] - FIRST_REGION], dim=1)
        entropy = functional.binary_cross_entropy_with_logits
        loss = SIZE * entropy(middles, truth[:, :SIZE], truth[:, WEIGHT, None])
        loss += recipe.size_weight * _mean((sizes[:, 0] - truth[:, SIZE]).abs(), truth[:, :SIZE].sum(dim=1))
        is_end = truth[:, START : END + 1]
        loss += recipe.end_weight * entropy(ends, is_end, truth[:, END_WEIGHT, None] * (1 + (END_BOOST - 1) * is_end))
        is_top = truth[:, ROW_TOP]
        loss += recipe.row_weight * _mean(entropy(tops[:, 0], is_top.clamp(min=0), reduction="none"), is_top >= 0)
        is_known = truth[:, REGION] >= 0
        logits, labels = regions.movedim(1, -1)[is_known], truth[:, REGION][is_known].long()
        errors = functional.cross_entropy(logits, labels, maps.new_tensor(REGION_BOOSTS), reduction="sum")
        loss += recipe.region_weight * errors / (len(labels) + is_known[0].numel() / 20)
        return loss * len(maps), len(maps)


def _mean(errors: Tensor, weights: Tensor) -> Tensor:
    """A batch with hardly any such cells gives them no more weight each than a usual one does."""
    return (errors * weights).sum() / (weights.sum() + weights[0].numel() / 20)
