"""One pass over a run's labels: what they hold, and whether the run can be trusted to learn from them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from recognizer.data.sources import Lines
from recognizer.leaks import MOST_LEARNT_SHARE, LearntLabels
from recognizer.records import Dataset
from synthgen import Generator

logger = logging.getLogger(__name__)

SYNTHETIC_LABELS = 20_000


@dataclass
class Labels:
    characters: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    transcriptions: list[str] = field(default_factory=list)
    synthetic: list[str] = field(default_factory=list)  # a sample of the labels of stored synthetic lines


def survey(stored: Lines, datasets: Sequence[Dataset], generators: Sequence[Generator]) -> Labels:
    """`stored` has one part from each of the datasets."""
    labels = Labels()
    for part, record in stored.with_parts():
        labels.characters.update(record.text)
        if not datasets[part].synthetic:
            labels.groups.add(record.group)
            labels.transcriptions += filter(None, record.text.split("\n"))
        elif len(labels.synthetic) < SYNTHETIC_LABELS:
            labels.synthetic += record.text.split("\n")
    for generator in generators:
        labels.characters.update(generator.alphabet)
    return labels


def warn_of_known_validation(valid: Lines, learnt: LearntLabels) -> None:
    """Say so if validation lines are among those that this run, or the starting model, learns from."""
    if (share := learnt.share_of(list(valid))) > MOST_LEARNT_SHARE:
        logger.warning(
            f"{share:.0%} of the validation text is also in the training labels of this run or of the starting "
            "model, so the validation CER will be too low. Give --valid other lines."
        )
