"""`adapt`: a run that learns from a model's own readings of unlabelled scans."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from recognizer.data.sources import in_language, sampled_positions
from recognizer.decoding.search import Search
from recognizer.formats.file_set import report_skipped, some_of
from recognizer.formats.splits.safe_corpus import without_held_out
from recognizer.models.base import Recognizer
from recognizer.preparation.line import InkImage
from recognizer.reader import Reader
from recognizer.runtime import ranks
from recognizer.training.finishing import search_fitting
from recognizer.training.inputs.scans import line_images
from recognizer.training.loop.trainer import Batches, Trainer, TrainerState
from recognizer.training.plan import Plan, plan_from_model
from recognizer.training.run import ModelRun
from recognizer.training.run_options import RunOptions
from recognizer.training.schedules.selftraining import SelfTraining
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import digest

logger = logging.getLogger(__name__)

MINUTES_PER_ROOT_LINE = 0.25  # 400 lines get 5 minutes, and 6,400 get 20
SHORTEST_MINUTES, LONGEST_MINUTES = 1, 30


@dataclass(frozen=True)
class AdaptationPlan(Plan):
    """It has no records. Its lines are kept as the network takes them, at a tenth of the size of their images."""

    inks: Sequence[InkImage]
    groups: int  # pages or writers

    @property
    def line_count(self) -> int:
        return len(self.inks)

    @property
    def data_fingerprints(self) -> list[str]:
        return [digest(*(ink.tobytes() for ink in self.inks))]

    @property
    def has_real_data(self) -> bool:
        return True


class AdaptationRun(ModelRun):
    plan: AdaptationPlan
    kind_of_lines = "unlabelled lines"

    def batches(self, trainer: Trainer[Recognizer]) -> Batches:
        config, search = self.recipe.adaptation, self.search(self.network)
        assert config and self.start
        return SelfTraining(self.stream, self.plan.inks, config, trainer.result, self.start, search, trainer.state)

    def clean_lines(self, count: int) -> Sequence[InkImage]:
        return [self.plan.inks[position] for position in sampled_positions(self.plan.line_count, count, 0)]

    def search(self, network: Recognizer, is_hurried: bool = False) -> Search | None:
        return search_fitting.inherited_search(network, self.language_model, self.parent)

    def outcome(self, trainer: Trainer[Recognizer]) -> tuple[Recognizer, TrainerState, dict[str, Any]]:
        """Self-training stops short if it has too few confident readings, and the starting model is then kept."""
        is_adapted = trainer.state.progress == 1
        network, share = self.finished(trainer) if is_adapted else (self.starting_network(), 0.0)
        state = trainer.state if is_adapted else TrainerState()
        return network, state, {"trained_share": share, "adapted": is_adapted, "groups": self.plan.groups}


def plan_adaptation(images: Sequence[str | Path], model: str | Path | None, options: RunOptions) -> AdaptationPlan:
    ranks.refuse_several("recognizer adapt")
    options = replace(options, corpus=without_held_out(options.corpus, images, (), ()))
    plan = plan_from_model([], model, None, options, "adapt")
    assert plan.parent
    assert plan.recipe.adaptation
    limit = plan.recipe.adaptation.max_lines
    reader = Reader(plan.parent, options.device)
    found = _prepared_lines(images, reader)
    lines = list(progress(islice(found, limit + 1), desc="Finding lines", unit=" lines"))
    if not lines:
        raise UserError(f"No line of writing was found in {', '.join(map(str, images))}. Give scans of handwriting.")
    if len(lines) > limit:
        logger.warning("Only the first %d lines are used. To take more, pass --set adaptation.max_lines=N.", limit)
        del lines[limit:]
    if not options.steps and not options.minutes:
        minutes = min(max(MINUTES_PER_ROOT_LINE * len(lines) ** 0.5, SHORTEST_MINUTES), LONGEST_MINUTES)
        options = replace(options, minutes=round(minutes, 1))
    inks, groups = zip(*lines, strict=True)
    language = search_fitting.language_of_scans(options.language, inks, reader)
    generators = [in_language(generator, language) for generator in plan.generators]
    plan = replace(plan, options=options, language=language, generators=generators)
    return AdaptationPlan(**vars(plan), inks=inks, groups=len(set(groups)))


def _prepared_lines(images: Sequence[str | Path], reader: Reader) -> Iterator[tuple[InkImage, str]]:
    """Yield each line that shows writing, and its page or writer."""
    unreadable = []
    for record in line_images(images, reader):  # all paths at once, as data/test means a split only beside others
        try:
            ink = reader.prepare(record.image())
        except UserError as error:
            unreadable.append(f"{record.id}: {error}")
            continue
        if ink.any():
            yield ink, record.group
    report_skipped(some_of(images), {"unreadable images": unreadable} if unreadable else {})
