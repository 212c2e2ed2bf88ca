"""From the DATA of a command to the lines that a run trains and validates on."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recognizer.records import Dataset, Record
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.common.files import user_path

SYNTHETIC_PREFIX = "synth:"


@dataclass(frozen=True)
class Lines:
    """A selection from several sequences of records, which may be far too long to copy."""

    parts: Sequence[Sequence[Record]]
    indices: NDArray[np.int64]

    @classmethod
    def of(cls, *parts: Sequence[Record]) -> "Lines":
        return cls(parts, np.arange(sum(map(len, parts))))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, position: int) -> Record:
        index = int(self.indices[position])
        starts = [0, *accumulate(map(len, self.parts))]
        part = bisect_right(starts, index) - 1
        return self.parts[part][index - starts[part]]

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))

    def with_parts(self) -> Iterator[tuple[int, Record]]:
        """Yield each line with the number of its sequence, in one pass: much faster than asking for each."""
        is_chosen = np.zeros(sum(map(len, self.parts)), bool)
        is_chosen[self.indices] = True
        return compress(((number, record) for number, part in enumerate(self.parts) for record in part), is_chosen)

    def select(self, chosen: NDArray[np.integer] | NDArray[np.bool_]) -> "Lines":
        return Lines(self.parts, self.indices[chosen])

    def sample(self, count: int, seed: int) -> "Lines":
        """Return up to `count` lines, in their order. For one seed, a smaller sample is part of every larger one."""
        return self.select(sampled_positions(len(self), count, seed))


def sampled_positions(total: int, count: int, seed: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(seed).permutation(total)[:count])


def is_synthetic(data: str | Path) -> bool:
    return str(data).startswith(SYNTHETIC_PREFIX)


def open_generator(config: str | Path | None, corpus: Sequence[str], language: str | None = None) -> Generator:
    generator = Generator(user_path(config) if config else None, **({"corpus": corpus} if corpus else {}))
    return in_language(generator, language)


def in_language(generator: Generator, language: str | None) -> Generator:
    """Make it write the language, unless its settings already say what it writes."""
    if language in (None, "en") or generator.config.corpus or generator.config.text.language:
        return generator
    return Generator(generator.config, text={"language": language})


def training_records(data: str | Path, dataset: Dataset) -> Sequence[Record]:
    records = dataset.split("train") if dataset.has_splits else dataset.records
    if not records:
        raise UserError(f"{data} has no training lines, only validation or test lines. Give data with a train split.")
    return records


def training_parts(paths: Sequence[str | Path], datasets: Sequence[Dataset]) -> list[Sequence[Record]]:
    """As `training_records` for each. Some may have none, as data/test has in `finetune data/*`."""
    parts = [dataset.split("train") if dataset.has_splits else dataset.records for dataset in datasets]
    return parts if any(parts) else list(map(training_records, paths, datasets))


def chosen_lines(stored: Lines, lines: int, seed: int) -> Lines:
    """Return those that `--lines` takes."""
    if lines > len(stored):
        raise UserError(f"--lines asks for {lines:,} lines, and the data has {len(stored):,} to train on.")
    return stored.sample(lines, seed)


def read_validation(data: str | Path, read: Callable[[Path], Dataset]) -> tuple[Dataset, Sequence[Record]]:
    if is_synthetic(data):
        raise UserError(f"--valid needs stored lines, not {data}. Write some with `synthgen render`.")
    dataset = read(Path(data))
    records = dataset.split("valid") if dataset.has_splits else dataset.records
    if not records:
        raise UserError(f"{data} has splits, but no validation lines. Give --valid other data.")
    return dataset, records


def hold_out(lines: Lines, share: float, seed: int) -> tuple[Lines, Lines]:
    """Set whole pages aside, about `share` of the lines, and return the rest and them.

    A page that would take more than twice the share stays in training, so there may be none.
    """
    pages = [record.page or record.group for record in lines]
    sizes = list(Counter(pages).items())
    wanted, held, count = share * len(lines), set(), 0
    for position in np.random.default_rng(seed).permutation(len(sizes)):
        page, size = sizes[position]
        if count < wanted and count + size <= 2 * wanted:
            held.add(page)
            count += size
    is_held = np.array([page in held for page in pages])
    return lines.select(~is_held), lines.select(is_held)
