"""Ever longer passages within one run. The stage follows the run's progress, so it needs no state of its own."""

from bisect import bisect_right
from collections import abc
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Self

import torch
from pydantic import Field, model_validator

from recognizer.data.batch import Batch
from recognizer.data.passages import PassageStream
from recognizer.data.stream import Stream
from synthgen import Generator
from synthgen.config import LineCount
from synthgen.settings import Settings


class Stage(Settings):
    share: float = Field(
        default=1.0, gt=0, le=10**6, description="This stage's share of the run, relative to the other stages."
    )
    lines: tuple[LineCount, LineCount] = Field(
        default=(1, 1), description="The fewest and the most lines in a training passage."
    )
    words: bool = Field(default=False, description="Train on single words, if the data says where they are.")

    @model_validator(mode="after")
    def _lines_make_sense(self) -> Self:
        if self.lines[0] > self.lines[1] or (self.words and self.lines != (1, 1)):
            raise ValueError(f"lines is [fewest, most], and [1, 1] for words, so it cannot be {list(self.lines)}")
        return self


@dataclass(frozen=True)
class Curriculum:
    """Stands in for a stream of lines, and makes passages from its sources."""

    sources: Stream
    stages: Sequence[Stage]
    max_pixels: int
    progress: Callable[[], float]  # of the run, from 0 to 1, before the step whose batch is asked for
    photo_height: int | None = None

    @property
    def seed(self) -> int:
        return self.sources.seed

    def batches(self, first_step: int, device: torch.device, workers: int) -> abc.Generator[Batch, None, None]:
        step = first_step
        while True:
            number = self._stage_number()
            with closing(self._stream(self.stages[number]).batches(step, device, workers)) as batches:
                while self._stage_number() == number:
                    yield next(batches)
                    step += 1

    def _stage_number(self) -> int:
        *ends, total = accumulate(stage.share for stage in self.stages)
        return bisect_right(ends, self.progress() * total)

    def _stream(self, stage: Stage) -> PassageStream:
        shared = {field.name: getattr(self.sources, field.name) for field in fields(Stream)}
        unit = "word" if stage.words else "paragraph"
        shared["generators"] = [
            Generator(generator.config, unit=unit, paragraph_lines=stage.lines) for generator in self.sources.generators
        ]
        return PassageStream(
            **shared, lines=stage.lines, words=stage.words, max_pixels=self.max_pixels, photo_height=self.photo_height
        )
