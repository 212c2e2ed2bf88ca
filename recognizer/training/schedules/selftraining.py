"""Learning from unlabelled lines: the network is taught, on distorted copies, what it reads in the clean ones."""

import logging
import math
from collections import abc
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import torch

from recognizer.data.batch import Batch
from recognizer.data.sources import Lines
from recognizer.data.stream import Example, Stream
from recognizer.models.base import Recognizer, Search
from recognizer.reader import decode_lines
from recognizer.training.finishing.batch_norm import settled
from recognizer.training.finishing.blending import blended
from recognizer.training.recipe import AdaptationConfig
from recognizer.training.trainer import State

logger = logging.getLogger(__name__)

# Distorted lines make a network more modest, so later rounds may fall somewhat short without anything being wrong.
LATER_ROUNDS_NEED = 0.5  # of min_share
SETTLING_LINES = 192


class _ReadLines(Stream):
    def example(self, index: int) -> Example:
        record = self.stored[index]
        return record.image(), record.text

    def _is_repeat(self, position: int) -> bool:
        """The network has just read the line as it is, and would learn nothing from that."""
        return True


@dataclass(frozen=True)
class SelfTraining:
    """Rounds that each read the next few lines, and train on the confident readings. They end if there are too few.

    A round's readings are kept in the trainer's state, so a resumed run equals an uninterrupted one.
    """

    stream: Stream  # of unlabelled lines that are prepared already
    config: AdaptationConfig
    teacher: Recognizer
    start: Recognizer  # blended into the teacher, which then reads better
    search: Search | None
    state: State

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
            read = Lines.of([replace(self.stream.stored[index], text=text) for index, text in notes["readings"]])
            taught = replace(_ReadLines(**vars(self.stream)), stored=read)
            with closing(taught.batches(self.state.step, device, workers)) as batches:
                yield from islice(batches, (number + 1) * steps - self.state.step)

    def _confident_readings(self, number: int) -> list[tuple[int, str]]:
        config, total = self.config, len(self.stream.stored)
        size = min(config.round_lines, total)
        order = np.random.default_rng(self.seed).permutation(total)
        chosen = order.take(range(number * size, (number + 1) * size), mode="wrap").tolist()
        lines = [self.stream.stored[index].image() for index in chosen]
        teacher = blended(self.teacher, self.start, config.teacher_share)
        hypotheses = decode_lines(settled(teacher, lines[:SETTLING_LINES]).for_reading(), lines, self.search)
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
