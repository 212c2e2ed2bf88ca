"""Reading labelled lines or pages with a model, and scoring the result."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from recognizer.evaluation.metrics import SHORTEST_TELLING_LABEL, Score, run_on, score
from recognizer.records import UNCHECKED, Dataset, Record
from synthgen.common.console import progress
from synthgen.common.errors import UserError

if TYPE_CHECKING:
    from recognizer.reader import Reader
    from recognizer.results import Reading

LINES_AT_ONCE = 256  # bounds the decoded images held in memory
MOST_KNOWN_SHARE = 0.1  # of the scored text

_IAM_TOKEN = re.compile(
    r"""
    \b(?:Mrs?|Dr|St|Rev|Fig)\. | \b[ap]\.m\. | (?:\b[A-Z]\.)+  # abbreviations and initials keep their stops
    | '(?:s|d|m|ll|re|ve)\b                                    # IAM writes many contractions apart: "It 's"
    | \w+(?:(?:[-'/]|(?<=\d)[.,](?=\d))\w+)*-?                 # words and numbers, with their inner marks
    | \.{2,3} | \S
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Evaluation:
    """A model's readings of some labelled lines."""

    dataset: Dataset
    split: str | None
    records: Sequence[Record]
    readings: Sequence[str]
    greedy: bool  # as asked for
    language_model: bool  # whether one was used; a model may have none
    pages: Mapping[int, "Reading"] = field(default_factory=dict)  # of the records that are whole pages, by position

    @cached_property
    def score(self) -> Score:
        return score([record.text for record in self.records], self.readings, self._groups)

    @cached_property
    def tokenised_score(self) -> Score | None:
        """The score against IAM's lines.txt. Readings are split by a fixed rule that never sees the reference."""
        if not all("tokenised" in record.metadata for record in self.records):
            return None
        references = [record.metadata["tokenised"] for record in self.records]
        return score(references, [tokenise(reading) for reading in self.readings], self._groups)

    @property
    def _groups(self) -> list[str]:
        return [record.group for record in self.records]

    def page_scores(self) -> dict[str, Score]:
        pages: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for record, reading in zip(self.records, self.readings, strict=True):
            if record.page:
                pages[record.page][0].append(record.text)
                pages[record.page][1].append(reading)
        return {page: score(*texts) for page, texts in pages.items()}

    def summary(self) -> dict[str, Any]:
        """The figures, and all that is needed to judge them, as plain data."""
        return _rates(self.score) | {
            "lines": self.score.lines,
            "whole_pages": len(self.pages),
            "groups": self.score.groups,
            "grouped_by": grouped_by(self.records),
            "split": self.split,
            "greedy": self.greedy,
            "language_model": self.language_model,
            "convention": self.dataset.convention,
            "stand_in": self.dataset.stand_in,
            "tokenised": _rates(self.tokenised_score) if self.tokenised_score else None,
        }


def evaluate(
    reader: "Reader", dataset: Dataset, split: str | None = None, greedy: bool = False, limit: int | None = None
) -> Evaluation:
    """Read and score a split, or `limit` lines spread evenly over it. The default is the test split, if any."""
    if split is None and dataset.has_splits:
        split = "test"
    records = evenly_spaced(select(dataset, split), limit)
    if unchecked := next((record for record in records if record.metadata.get(UNCHECKED)), None):
        raise UserError(
            f"{unchecked.id} holds lines as a model read them, so its score could be too good. "
            "Evaluate the folder of corrected readings itself, or copy finished pages beside their scans."
        )
    readings: list[str] = []
    pages = {}
    with progress(desc="Reading", total=len(records), unit="image", leave=False) as bar:
        for is_page, run in groupby(records, key=lambda record: record.is_page):
            while chunk := list(islice(run, 1 if is_page else LINES_AT_ONCE)):
                if is_page:
                    # Read as `read` reads it and scored whole: to drop the lines that match badly would flatter.
                    pages[len(readings)] = page = reader.read(chunk[0].file_or_pixels(), greedy)
                    readings.append(page.text)
                else:
                    images = [record.image() for record in chunk]
                    readings += [reading.text for reading in reader.read(images, greedy, unit="line")]
                bar.update(len(chunk))
    return Evaluation(dataset, split, records, readings, greedy, not greedy and reader.search is not None, pages)


def has_learnt(reader: "Reader", dataset: Dataset, records: Sequence[Record]) -> bool:
    """Tell whether the model was trained on this dataset's labels, or on much of the text of these records."""
    learnt = reader.search.ngrams.transcriptions if reader.search and reader.search.ngrams else ()
    return reader.config.provenance.was_trained_on(dataset) or holds_learnt_lines(records, learnt)


def holds_learnt_lines(records: Sequence[Record], learnt: Iterable[str]) -> bool:
    """Tell whether much of the text was trained on. Unlike a fingerprint, this survives copying and more pages."""
    known = {line for line in learnt if len(line) >= SHORTEST_TELLING_LABEL}
    repeated = 0
    for record in records:
        text = run_on(record.text)
        repeated += sum(len(line) for line in known if line in text) if record.is_page else len(text) * (text in known)
    return repeated > MOST_KNOWN_SHARE * sum(len(record.text) for record in records)


def select(dataset: Dataset, split: str | None) -> Sequence[Record]:
    """Return a split's records, or all of them, refusing an empty choice."""
    if split is None:
        return dataset.records
    if not dataset.has_splits:
        raise UserError(f"The data has no splits, so it has no {split} split. Leave out --split.")
    if not dataset.split_sizes[split]:
        present = [name for name, size in dataset.split_sizes.items() if size]
        raise UserError(f"The data has no {split} lines, only {' and '.join(present)}. Pass --split {present[-1]}.")
    return dataset.split(split)


def evenly_spaced(records: Sequence[Record], count: int | None) -> list[Record]:
    count = min(count or len(records), len(records))
    return [records[i * len(records) // count] for i in range(count)]


def tokenise(text: str) -> str:
    """Set punctuation apart, as IAM's lines.txt does."""
    return " ".join(_IAM_TOKEN.findall(text))


def grouped_by(records: Sequence[Record]) -> str:
    """Name the unit that intervals are resampled by."""
    if any(record.writer for record in records):
        return "writer"
    return "page" if any(record.page for record in records) else "line"


def _rates(result: Score) -> dict[str, Any]:
    return {
        "cer": result.cer,
        "wer": result.wer,
        "cer_interval": result.cer_interval,
        "wer_interval": result.wer_interval,
    }
