"""The plan of a run that adapts a model to unlabelled scans."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from recognizer.data.sources import Lines
from recognizer.formats.file_set import report_skipped
from recognizer.preparation.line import InkImage
from recognizer.reader import Reader
from recognizer.records import Dataset, Record
from recognizer.runtime import ranks
from recognizer.training import RunOptions
from recognizer.training.inputs.scans import line_images
from recognizer.training.plan import Plan, plan_from_model
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import digest

logger = logging.getLogger(__name__)

MINUTES_PER_ROOT_LINE = 0.25  # 400 lines get 5 minutes, and 6,400 get 20
SHORTEST_MINUTES, LONGEST_MINUTES = 1, 30


@dataclass(frozen=True)
class PreparedLine:
    """Takes the place of a record's image, of which it is a tenth the size."""

    ink: InkImage

    def cut(self) -> InkImage:
        return self.ink

    @property
    def digest(self) -> str:
        return digest(self.ink.tobytes())


def plan_adaptation(images: Sequence[str | Path], model: str | Path | None, options: RunOptions) -> Plan:
    """Return a plan whose stored lines have no text, and are prepared already."""
    ranks.refuse_several("recognizer adapt")
    plan = plan_from_model([], model, None, options, "adapt")
    assert plan.parent
    assert plan.recipe.adaptation
    limit = plan.recipe.adaptation.max_lines
    found = _prepared_lines(images, Reader(plan.parent, options.device))
    records = list(progress(islice(found, limit + 1), desc="Finding lines", unit=" lines"))
    if not records:
        raise UserError(f"No line of writing was found in {', '.join(map(str, images))}. Give scans of handwriting.")
    if len(records) > limit:
        logger.warning("Only the first %d lines are used. To take more, pass --set adaptation.max_lines=N.", limit)
        del records[limit:]
    if not options.steps and not options.minutes:
        minutes = min(max(MINUTES_PER_ROOT_LINE * len(records) ** 0.5, SHORTEST_MINUTES), LONGEST_MINUTES)
        options = replace(options, minutes=round(minutes, 1))
    return replace(plan, options=options, datasets=[Dataset(records)], stored=Lines.of(records))


def _prepared_lines(images: Sequence[str | Path], reader: Reader) -> Iterator[Record]:
    for path in images:
        unreadable = []
        for record in line_images([path], reader):
            try:
                ink = reader.network.prepare(record.image(), reader.config.preparation)
            except UserError as error:
                unreadable.append(f"{record.id}: {error}")
                continue
            if ink.any():
                yield replace(record, source=PreparedLine(ink))
        report_skipped(path, {"unreadable images": unreadable} if unreadable else {})
