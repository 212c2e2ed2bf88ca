"""One pass over a run's labels: what they hold, and whether the run can be trusted to learn from them."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from recognizer.data.sources import Lines
from recognizer.leaks import MOST_LEARNT_SHARE, LearntLabels
from recognizer.records import Dataset
from synthgen import Generator
from synthgen.common.errors import UserError

logger = logging.getLogger(__name__)

SYNTHETIC_LABELS = 20_000
PROBED_SYNTHETIC_LABELS = 100
MOST_LEFTWARD_SHARE = 0.1  # of a source's lines; a quotation here and there does little harm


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

    if leftward := {sign for sign in labels.characters if unicodedata.bidirectional(sign) in ("R", "AL")}:
        _check_direction(labels.transcriptions, "transcriptions", leftward)
        _check_direction(labels.synthetic, "synthetic labels", leftward)
        for generator in generators:
            _check_direction([generator.text(i) for i in range(PROBED_SYNTHETIC_LABELS)], "synthetic labels", leftward)
    return labels


def warn_of_known_validation(valid: Lines, learnt: LearntLabels) -> None:
    """Say so if validation lines are among those that this run, or the starting model, learns from."""
    if (share := learnt.share_of(list(valid))) > MOST_LEARNT_SHARE:
        logger.warning(
            f"{share:.0%} of the validation text is also in the training labels of this run or of the starting "
            "model, so the validation CER will be too low. Give --valid other lines."
        )


def _check_direction(texts: Sequence[str], kind: str, leftward: set[str]) -> None:
    """CTC pairs a label's first character with the left end of the image, so it cannot learn the other order."""
    found = [text for text in texts if not leftward.isdisjoint(text)]
    if not found:
        return
    fault = f"{len(found):,} of {len(texts):,} {kind} hold right-to-left script, such as {found[0]!r}."
    if len(found) > MOST_LEFTWARD_SHARE * len(texts):
        raise UserError(
            f"{fault} The recognizer reads from left to right only, and cannot learn them. "
            "Leave these lines out, or train another recognizer on them."
        )
    logger.warning("%s The recognizer reads from left to right only, and will not learn those words.", fault)
