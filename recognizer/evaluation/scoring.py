"""Reading labelled lines or pages with a model, and scoring the result."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, groupby, islice
from typing import Any, TypeVar

from recognizer.evaluation.metrics import Score, score
from recognizer.leaks import LearntLabels
from recognizer.reader import Reader, ReadOptions
from recognizer.records import Dataset, Record
from recognizer.results import Reading
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.sequences import evenly_spaced

Job = TypeVar("Job")
Result = TypeVar("Result")

LINES_AT_ONCE = 100  # bounds the decoded images held in memory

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
    pages: Mapping[int, Reading] = field(default_factory=dict)  # of the records that are whole pages, by position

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
    reader: Reader,
    dataset: Dataset,
    split: str | None = None,
    greedy: bool = False,
    limit: int | None = None,
    language: str = "auto",
    workers: int | None = 1,
) -> Evaluation:
    """Read and score a split, or `limit` lines spread evenly over it."""
    split = split or default_split(dataset)
    records = _scored(dataset, split, limit)
    options = ReadOptions(greedy=greedy, language=language)
    readings: list[str] = []
    pages = {}
    for result in in_turn(reader, _read_document, list(_documents(records)), options, workers):
        if isinstance(result, Reading):
            pages[len(readings)] = result
        readings += [result.text] if isinstance(result, Reading) else result
    return Evaluation(dataset, split, records, readings, greedy, uses_language_model(reader, options), pages)


def evaluate_both_ways(
    reader: Reader, dataset: Dataset, split: str | None = None, limit: int | None = None
) -> tuple[Evaluation, Evaluation]:
    """Return the greedy evaluation and the default one. Where both decode the same frames, the network runs once."""
    split, options = split or default_split(dataset), ReadOptions(frames=True)
    records = _scored(dataset, split, limit)
    if not reader.engine.has_frames or reader.decoder(options).views or any(record.is_page for record in records):
        return evaluate(reader, dataset, split, True, limit), evaluate(reader, dataset, split, False, limit)
    documents = in_turn(reader, _read_both_ways, list(_documents(records)), options, workers=1)
    greedy, default = map(list, zip(*chain.from_iterable(documents), strict=True))
    return (
        Evaluation(dataset, split, records, greedy, True, False),
        Evaluation(dataset, split, records, default, False, uses_language_model(reader, options)),
    )


def _scored(dataset: Dataset, split: str | None, limit: int | None) -> list[Record]:
    records = evenly_spaced(select(dataset, split), limit)
    if unchecked := next((record for record in records if record.unchecked), None):
        raise UserError(
            f"{unchecked.id} holds lines as a model read them, so its score could be too good. "
            "Evaluate the folder of corrected readings itself, or copy finished pages beside their scans."
        )
    return records


def in_turn(
    reader: Reader,
    work: Callable[[Reader, Job, ReadOptions], Result],
    jobs: Sequence[Job],
    options: ReadOptions,
    workers: int | None,
) -> Iterator[Result]:
    """Yield the result of each job. To leave out one that cannot be read would flatter, so its error is raised."""
    reader.decoder(options)  # refuses wrong options before anything is read
    with closing(reader.map(partial(work, options=options), jobs, workers)) as results:  # type: ignore[call-arg]
        for result in progress(results, "Reading", total=len(jobs), unit="document", leave=False):
            if isinstance(result, UserError):
                raise result
            yield result


def uses_language_model(reader: Reader, options: ReadOptions) -> bool:
    return not options.greedy and options.language != "none" and reader.config.decoding is not None


def _documents(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Lines of one page or writer are read together, as `read` does, since their language is told from them all."""
    lines_on = Counter(record.page for record in records)

    def source(record: Record) -> tuple[bool, str | None]:
        is_alone = lines_on[record.page] == 1  # some collections have one file for each line
        return record.is_page, (None if is_alone else record.page) or record.writer

    for (is_page, _), run in groupby(records, source):
        while document := list(islice(run, 1 if is_page else LINES_AT_ONCE)):
            yield document


def _read_document(reader: Reader, records: Sequence[Record], options: ReadOptions) -> Reading | list[str]:
    if records[0].is_page:  # read as `read` reads it and scored whole: to drop lines that match badly would flatter
        return Reading(tuple(reader.read_scan(scan, options).without_empty_lines() for scan in records[0].scans()))
    return [line.text for line in reader.read_lines([record.image() for record in records], options).lines]


def _read_both_ways(reader: Reader, records: Sequence[Record], options: ReadOptions) -> list[tuple[str, str]]:
    decode = reader.decoder(ReadOptions(greedy=True))
    lines = reader.read_lines([record.image() for record in records], options).lines
    return [("" if line.frames is None else decode([line.frames])[0][0].text, line.text) for line in lines]


def has_learnt(reader: Reader, dataset: Dataset, records: Sequence[Record]) -> bool:
    """Tell whether the model was trained on this dataset's labels, or on much of the text of these records."""
    of_old_model = reader.search.ngrams.transcriptions if reader.search and reader.search.ngrams else ()
    return LearntLabels.of(reader.config.provenance.runs, of_old_model).leak_into(records, dataset)


def default_split(dataset: Dataset) -> str | None:
    """Return the test split, or the only one, or None for data without splits."""
    present = [name for name, size in dataset.split_sizes.items() if size]
    return "test" if len(present) > 1 else next(iter(present), None)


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
