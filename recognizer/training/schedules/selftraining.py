"""Learning from unlabelled lines: the network is taught, on distorted copies, what it reads in the clean ones."""

import logging
import math
from collections import abc
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count, islice

import numpy as np
import torch
from pydantic import Field

from recognizer.data.batch import Batch
from recognizer.data.stream import Example, Stream
from recognizer.decoding.search import Search
from recognizer.models.base import Recognizer
from recognizer.models.inference import decode_lines
from recognizer.preparation.line import InkImage
from recognizer.training.finishing.batch_norm import recalibrated
from recognizer.training.finishing.blending import blended
from recognizer.training.loop.trainer import TrainerState
from synthgen.settings import Settings

logger = logging.getLogger(__name__)

# Distorted lines make a network more modest, so later rounds may fall somewhat short without anything being wrong.
LATER_ROUNDS_NEED = 0.5  # of min_share
RECALIBRATION_LINES = 192


class AdaptationConfig(Settings):
    round_steps: int = Field(
        default=96, ge=1, description="Training steps in a round. Each round starts by reading lines anew."
    )
    round_lines: int = Field(
        default=1024, ge=1, description="Unlabelled lines that are read at the start of each round."
    )
    min_confidence: float = Field(
        default=0.35, ge=0, le=1, description="Readings with a lower confidence are not learnt from."
    )
    min_share: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="If a smaller share of the readings is confident, the model is left unchanged.",
    )
    max_share: float = Field(
        default=0.9,
        gt=0,
        le=1,
        description="Largest share of a round's readings that is learnt from, most confident first.",
    )
    teacher_share: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="Share of trained weights in the network that reads. The rest are the starting model's.",
    )
    max_lines: int = Field(
        default=10_000, ge=1, description="Most lines taken from the scans. Later ones are left out, with a warning."
    )


@dataclass
class _ReadLines(Stream):
    """Prepared lines with a model's readings, in place of stored lines."""

    readings: abc.Sequence[Example] = field(kw_only=True)

    @property
    def epoch_lines(self) -> int:
        return len(self.readings)

    def example(self, index: int) -> Example:
        return self.readings[index]


@dataclass(frozen=True)
class SelfTraining:
    """Rounds that each read the next few lines, and train on the confident readings. They end if there are too few.

    A round's readings are kept in the trainer's state, so a resumed run equals an uninterrupted one.
    """

    stream: Stream  # gives the synthetic lines, and how batches are made
    lines: abc.Sequence[InkImage]
    config: AdaptationConfig
    teacher: Recognizer
    start: Recognizer  # blended into the teacher, which then reads better
    search: Search | None
    state: TrainerState

    @property
    def seed(self) -> int:
        return self.stream.seed

    def batches(self, first_step: int, device: torch.device, workers: int) -> abc.Generator[Batch, None, None]:
        steps, notes = self.config.round_steps, self.state.notes
        for number in count(first_step // steps):
            if notes.get("round") != number:
                notes.update(round=number, readings=self._confident_readings(number))
            if not notes["readings"]:
                return
            readings = [(self.lines[index], text) for index, text in notes["readings"]]
            # The network has just read each line as it is, and would learn nothing from an undistorted one.
            taught = _ReadLines(**vars(replace(self.stream, distort_first_use=True)), readings=readings)
            with closing(taught.batches(self.state.step, device, workers)) as batches:
                yield from islice(batches, (number + 1) * steps - self.state.step)

    def _confident_readings(self, number: int) -> list[tuple[int, str]]:
        config, total = self.config, len(self.lines)
        size = min(config.round_lines, total)
        order = np.random.default_rng(self.seed).permutation(total)
        chosen = order.take(range(number * size, (number + 1) * size), mode="wrap").tolist()
        lines = [self.lines[index] for index in chosen]
        teacher = blended(self.teacher, self.start, config.teacher_share)
        hypotheses = decode_lines(recalibrated(teacher, lines[:RECALIBRATION_LINES]).for_reading(), lines, self.search)
        ranked = sorted(zip(chosen, hypotheses, strict=True), key=lambda pair: -pair[1].confidence)
        readings = [
            (index, hypothesis.text)
            for index, hypothesis in ranked
            if hypothesis.text and hypothesis.confidence >= config.min_confidence
        ]
        if readings and len(readings) >= config.min_share * (LATER_ROUNDS_NEED if number else 1) * len(lines):
            if not number:
                logger.info("The model is confident of %d of the first %d lines.", len(readings), len(lines))
            return readings[: math.ceil(config.max_share * size)]
        logger.warning(
            f"The model is confident of only {len(readings):,} of {len(lines):,} lines, and would learn its own "
            "mistakes, so it is saved unchanged. Transcribe a few pages, run `recognizer finetune` on them, and "
            "adapt that model with --model."
        )
        return []
