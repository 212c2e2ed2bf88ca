"""Telling a page's layout faults from its misreadings, for the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.optimize import linear_sum_assignment

from recognizer.evaluation.differences import share_out
from recognizer.evaluation.metrics import run_on
from recognizer.evaluation.page_scoring import ComparedPage, PageEvaluation
from recognizer.evaluation.scoring import Evaluation
from recognizer.layout.cutting import cut
from recognizer.records import Record
from recognizer.results import Reading, TextLine
from synthgen.common.files import digest
from synthgen.common.types import GreyImage

MISSED, FALSE = "Given, but not found", "Found, but not given"
JOINED, SPLIT, OUT_OF_ORDER = "Joined to other writing", "Found only in part", "Out of order"
LEAST_SIMILARITY = 0.3  # of a label and its reading; unrelated lines have about 0.2
LEAST_PART = 70  # percent similarity of a text to the part of a longer one that holds it
LENGTH_RATIO, LENGTH_SLACK = 1.35, 5  # by which a reading may be longer or shorter than its label, plus characters

Pixels = Callable[[], GreyImage]


@dataclass(frozen=True)
class Fault:
    kind: str
    label: str = ""
    reading: str = ""


@dataclass(frozen=True)
class DrawnLine:
    points: Sequence[Sequence[int]]
    style: str
    title: str


@dataclass(frozen=True)
class Overlay:
    size: tuple[int, int]
    pixels: Pixels
    lines: Sequence[DrawnLine]


@dataclass(frozen=True)
class PageReview:
    name: str
    pairs: Sequence[tuple[Record, str]]  # lines that were found as they are given, and their readings
    faults: Sequence[Fault]
    sheets: Sequence[Overlay]


@dataclass(frozen=True)
class _FoundCrop:
    pixels: Pixels
    line: TextLine

    def cut(self) -> GreyImage:
        page = _loaded(self.pixels)
        return cut(page, np.array(self.line.polygon), np.array(self.line.baseline)) if self.line.polygon else page

    @property
    def digest(self) -> str:
        return digest(self.cut().tobytes())


@lru_cache(2)
def _loaded(pixels: Pixels) -> GreyImage:
    return pixels()


def review(evaluation: Evaluation, position: int) -> PageReview:
    """Review the record at this position, which is a whole page."""
    if isinstance(evaluation, PageEvaluation):
        return _by_geometry(evaluation.compared[position])
    return _by_text(evaluation.records[position], evaluation.pages[position])


def _by_geometry(page: ComparedPage) -> PageReview:
    truth, found, matching = page.truth, page.found.lines, page.matching
    missed, false = matching.missed, matching.false
    touches = np.maximum(matching.found_on_given, matching.given_on_found) > 0.5
    faults = []
    for line in missed:
        parts = np.flatnonzero(touches[:, line])
        kind = MISSED if not parts.size else JOINED if matching.given_on_found[parts, line].max() > 0.75 else SPLIT
        faults.append(Fault(kind, truth.lines[line].text, " | ".join(found[part].text for part in parts)))
    faults += [Fault(FALSE, reading=found[line].text) for line in false if not touches[line, missed].any()]
    drawn = [
        DrawnLine(line.baseline.astype(int).tolist(), "given fault" if number in missed else "given", line.text)
        for number, line in enumerate(truth.lines)
    ]
    drawn += [_drawn(line, number in false) for number, line in enumerate(found)]
    pairs = [
        (
            Record(f"{truth.name}/{at + 1}", truth.lines[at].text, _FoundCrop(truth.pixels, found[line])),
            found[line].text,
        )
        for line, at in matching.pairs.items()
        if truth.lines[at].text and truth.lines[at].is_checked
    ]
    return PageReview(truth.name, pairs, faults, [Overlay(page.found.size, truth.pixels, drawn)])


def _by_text(record: Record, reading: Reading) -> PageReview:
    """Plain text gives no places, so its lines are paired with those found by their wording."""
    scans = list(zip((scan.load for scan in record.scans()), reading.pages, strict=True))
    crops = [_FoundCrop(pixels, line) for pixels, page in scans for line in page.lines]
    readings, labels = [crop.line.text for crop in crops], list(filter(None, record.text.split("\n")))
    partners = _partners(readings, labels)
    name = f"{record.id}/line {{}}"
    if (
        readings
        and 2 * sum(len(labels[label]) for label in partners.values()) < len(record.text)
        and _runs_on(labels, readings)
    ):
        labels, name = share_out(run_on(record.text), readings), f"{record.id}/stretch {{}} of the running text"
        partners = {line: line for line, text in enumerate(readings) if _fit(text, labels[line])}
    faults, strays = [], [line for line in range(len(readings)) if line not in partners]
    unexplained = list(strays)
    for label in (label for number, label in enumerate(labels) if label and number not in partners.values()):
        parts = [line for line in strays if fuzz.partial_ratio(label, readings[line]) >= LEAST_PART]
        kind = MISSED if not parts else JOINED if max(len(readings[line]) for line in parts) > len(label) else SPLIT
        faults.append(Fault(kind, label, " | ".join(readings[line] for line in parts)))
        unexplained = [line for line in unexplained if line not in parts]
    faults += [Fault(FALSE, reading=readings[line]) for line in unexplained]
    faults += [Fault(OUT_OF_ORDER, labels[after]) for before, after in pairwise(partners.values()) if after < before]
    pairs = [(Record(name.format(at + 1), labels[at], crops[line]), readings[line]) for line, at in partners.items()]
    sheets = [
        Overlay(
            page.size, pixels, [_drawn(crop.line, n in strays) for n, crop in enumerate(crops) if crop.pixels is pixels]
        )
        for pixels, page in scans
    ]
    return PageReview(record.id, pairs, faults, sheets)


def _partners(readings: Sequence[str], labels: Sequence[str]) -> dict[int, int]:
    similarities = cdist(readings, labels, scorer=Levenshtein.normalized_similarity)
    pairs = zip(*(part.tolist() for part in linear_sum_assignment(similarities, maximize=True)), strict=True)
    return {line: label for line, label in pairs if _fit(readings[line], labels[label])}


def _fit(reading: str, label: str) -> bool:
    shorter, longer = sorted((len(reading), len(label)))
    is_alike = Levenshtein.normalized_similarity(reading, label) >= LEAST_SIMILARITY
    return is_alike and longer <= LENGTH_RATIO * shorter + LENGTH_SLACK


def _runs_on(labels: Sequence[str], readings: Sequence[str]) -> bool:
    """Tell whether the text is in paragraphs, and so does not break where the page does."""
    return max(map(len, labels)) > LENGTH_RATIO * max(map(len, readings)) + LENGTH_SLACK


def _drawn(line: TextLine, is_fault: bool) -> DrawnLine:
    return DrawnLine(line.baseline, "fault" if is_fault else "found", f"{line.region}: {line.text}")
