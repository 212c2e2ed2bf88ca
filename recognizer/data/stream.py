"""The endless stream of training batches. A batch depends on the seed and the step alone."""

import logging
import math
from collections import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, count, islice

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from recognizer.data.augment import AugmentConfig, augment
from recognizer.data.batch import Batch, padded_width, stack
from recognizer.data.copyist import Copyist
from recognizer.data.sources import Lines
from recognizer.data.splicing import Splicer
from recognizer.preparation.line import InkImage, PreparationConfig, prepare
from recognizer.runtime import ranks
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.generator import Sample

logger = logging.getLogger(__name__)

POOL_BATCHES = 32  # lines are sorted by width within a pool of this many batches
SQUEEZE = 0.9  # the widest line of a batch may shrink to this, which saves padding all the others
LINES_PER_SEED = 2**32  # each seed takes its own stretch of a generator's lines
_ORDER, _POOL, _SPLICE, _COPY, _SPARE = 0, 1, 3, 4, 5  # keys of the independent random streams

Example = tuple[InkImage, str]


@dataclass
class ExampleCache:
    """Keeps the first lines that fit. Each epoch takes all lines in a new order, so no other choice would hit more."""

    free_bytes: float = math.inf
    examples: dict[int, Example] = field(default_factory=dict)

    def offer(self, index: int, example: Example) -> None:
        if example[0].nbytes <= self.free_bytes:
            self.free_bytes -= example[0].nbytes
            self.examples[index] = example


@dataclass
class Stream(Dataset[list[list[Example]] | UserError]):
    """Stored lines in a new order every epoch, mixed with synthetic lines made on the fly. Item k is the k-th pool."""

    stored: Lines
    generators: Sequence[Generator]
    synthetic_share: float
    batch_size: int
    preparation: PreparationConfig
    augmentation: AugmentConfig
    min_width: Callable[[str], int]
    seed: int
    synthetic_uses: int = 1
    splicer: Splicer | None = None
    copyist: Copyist | None = None
    distort_first_use: bool = False
    cache: ExampleCache = field(default_factory=ExampleCache)
    _order: tuple[int, NDArray[np.int64]] | None = None

    @property
    def epoch_lines(self) -> int:
        return len(self.stored)

    @property
    def pool_batches(self) -> int:
        if self.synthetic_share == 1:
            return POOL_BATCHES
        # Within one epoch: sorting a longer pool would fill a batch with copies of one line.
        return int(np.clip(self.epoch_lines / (1 - self.synthetic_share) // self.batch_size, 1, POOL_BATCHES))

    def batches(self, first_step: int, device: torch.device, workers: int) -> abc.Generator[Batch, None, None]:
        first_pool, done = divmod(first_step, self.pool_batches)
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=count(first_pool + ranks.rank(), ranks.count()),  # each pool is prepared by one rank
            num_workers=workers,
            collate_fn=_unchanged,
            worker_init_fn=_start_worker,
        )
        pools = map(_raise_if_error, ranks.in_turns(loader))
        for examples in islice(chain.from_iterable(pools), done, None):
            yield self._batch(examples, device)

    def _batch(self, examples: Sequence[Example], device: torch.device) -> Batch:
        lines, texts = zip(*examples, strict=True)
        return Batch(stack(lines, device), texts)

    def __getitem__(self, pool: int) -> list[list[Example]] | UserError:
        try:
            return self._pool(pool)
        except UserError as error:
            return error  # raised in a worker, its message would be replaced by a traceback

    def _pool(self, pool: int) -> list[list[Example]]:
        rng = np.random.default_rng([self.seed, _POOL, pool])
        synthetic, stored = self._positions(pool)
        make, uses = cache(self._synthetic), self.synthetic_uses
        examples = [*(make(position // uses) for position in synthetic), *map(self._stored, stored)]
        size = len(examples)

        least = np.array([self.min_width(text) for _, text in examples])
        is_repeat = np.array([*(position % uses > 0 for position in synthetic), *map(self._is_repeat, stored)])
        is_spared = np.random.default_rng([self.seed, _SPARE, pool]).random(size) < self.augmentation.spared
        is_repeat[len(synthetic) :] &= ~is_spared[len(synthetic) :]
        stretches = np.exp(rng.normal(0, self.augmentation.stretch, size) * is_repeat)
        widths = np.maximum(stretches * [line.shape[1] for line, _ in examples], least).astype(int)
        batches = []
        for members in rng.permutation(np.argsort(widths, kind="stable").reshape(-1, self.batch_size)):
            limit = padded_width(max(SQUEEZE * widths[members].max(), least[members].max()))
            batches.append([self._fit(examples[i], min(int(widths[i]), limit), is_repeat[i], rng) for i in members])
        return batches

    def _is_repeat(self, position: int) -> bool:
        """A line that the network has not met yet teaches more as it is. Only repeats need disguising."""
        return self.distort_first_use or position >= self.epoch_lines

    def _fit(self, example: Example, width: int, is_repeat: bool, rng: np.random.Generator) -> Example:
        line, text = example
        return augment(line, width, self.augmentation, rng) if is_repeat else cv2.resize(line, (width, len(line))), text

    def _positions(self, pool: int) -> tuple[range, range]:
        """Return a pool's places among all the synthetic lines, and among all the stored ones."""
        size = self.pool_batches * self.batch_size
        start, end = pool * size, (pool + 1) * size
        synthetic_start, synthetic_end = int(start * self.synthetic_share), int(end * self.synthetic_share)
        return range(synthetic_start, synthetic_end), range(start - synthetic_start, end - synthetic_end)

    def _sample(self, position: int) -> Sample:
        index, generator = divmod(position, len(self.generators))
        return self.generators[generator][self.seed * LINES_PER_SEED + index]

    def _synthetic(self, position: int) -> Example:
        sample = self._sample(position)
        return _example(prepare(sample.image, self.preparation), sample.text)

    def _index(self, position: int) -> int:
        epoch, place = divmod(position, self.epoch_lines)
        if self._order is None or self._order[0] != epoch:
            self._order = epoch, np.random.default_rng([self.seed, _ORDER, epoch]).permutation(self.epoch_lines)
        return int(self._order[1][place])

    def _stored(self, position: int) -> Example:
        if copy := self._copy(position):
            return copy
        example = self.example(self._index(position))
        if self.splicer and self._is_repeat(position):
            rng = np.random.default_rng([self.seed, _SPLICE, position])
            if rng.random() < self.splicer.config.share:
                return self.splicer.splice(len(example[1]), self.preparation.margin, rng)
        if position < self.epoch_lines and not example[1]:
            record = self.stored[self._index(position)]
            logger.warning("The image of %s shows no writing, so its label is not learnt.", record.id)
        return example

    def _copy(self, position: int) -> Example | None:
        if not (self.copyist and self.generators):
            return None
        rng = np.random.default_rng([self.seed, _COPY, position])
        if rng.random() >= self.copyist.config.copied:
            return None
        generator = self.generators[position % len(self.generators)]
        text = generator.text((self.seed + 1) * LINES_PER_SEED - 1 - position)  # drawn lines start at the other end
        return self.copyist.copy(text, self._index(position), self.preparation.margin, rng)

    def example(self, index: int) -> Example:
        """Return a stored line, prepared."""
        if index in self.cache.examples:
            return self.cache.examples[index]
        record = self.stored[index]
        example = _example(prepare(record.image(), self.preparation), record.text)
        self.cache.offer(index, example)
        return example


def _example(line: InkImage, text: str) -> Example:
    """A label over a blank image would teach the network to invent text."""
    return line, text if line.any() else ""


def _unchanged(pool: object) -> object:
    return pool


def _raise_if_error(pool: list[list[Example]] | UserError) -> list[list[Example]]:
    if isinstance(pool, UserError):
        raise pool
    return pool


def _start_worker(worker: int) -> None:
    cv2.setNumThreads(0)
