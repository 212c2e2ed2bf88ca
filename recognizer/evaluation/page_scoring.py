"""Scoring the whole chain, from a scan to its text, against pages whose lines are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from recognizer.evaluation.line_matching import LineCounts, LineMatching
from recognizer.evaluation.metrics import score
from recognizer.evaluation.page_truth import TrueLine, TruePage
from recognizer.evaluation.scoring import Evaluation, default_split, in_turn, select, uses_language_model
from recognizer.images.loading import scans_of
from recognizer.layout.cutting import cut
from recognizer.layout.geometry import along
from recognizer.reader import Reader, ReadOptions
from recognizer.records import Dataset, Record
from recognizer.results import PageReading, Reading, TextLine
from synthgen.common.errors import UserError

LEAST_OVERLAP = 0.3  # of a found line or a given one, for the first to be a reading of the second
IN_ANY_ORDER = {"table", "other"}  # ground truth lists their lines by rows or by columns, as its maker liked


@dataclass(frozen=True)
class ComparedPage:
    truth: TruePage
    found: PageReading
    matching: LineMatching
    on_given_lines: str  # what the model reads where the layout is no obstacle

    @property
    def text(self) -> str:
        """What was read in the transcribed regions: those in the given order, and their lines as found."""
        given, matching = self.truth.lines, self.matching
        overlaps = matching.found_on_given * np.maximum(matching.given_on_found, 0.01) - 1e-6 * matching.gaps
        regions: dict[int, dict[int, int]] = {
            line.block: {} for line in given
        }  # their found lines, and where each lies
        for number, line in enumerate(self.found.lines):
            nearest = matching.pairs.get(number, int(overlaps[number].argmax()))
            overlap = max(matching.found_on_given[number, nearest], matching.given_on_found[number, nearest])
            if _is_transcribed(given[nearest]) if overlap >= LEAST_OVERLAP else self._is_in_transcribed_region(line):
                regions[given[nearest].block][number] = nearest
        texts = []
        for places in regions.values():
            free = sum(bool({self.found.lines[n].region, given[at].region} & IN_ANY_ORDER) for n, at in places.items())
            numbers = sorted(places, key=places.__getitem__) if 2 * free > len(places) else places
            texts += [self.found.lines[number].text for number in numbers]
        return "\n".join(texts)

    def _is_in_transcribed_region(self, line: TextLine) -> bool:
        outlines = [zone.polygon.astype(np.float32) for zone in self.truth.zones if zone.has_lines]
        points = along(np.array(line.baseline, float), 9).tolist()
        inside = [any(cv2.pointPolygonTest(outline, point, False) >= 0 for outline in outlines) for point in points]
        return not outlines or sum(inside) > len(inside) / 2


@dataclass(frozen=True)
class PageEvaluation(Evaluation):
    """Each record is a whole page."""

    compared: Sequence[ComparedPage] = ()

    def summary(self) -> dict[str, Any]:
        counts = sum((page.matching.counts for page in self.compared), LineCounts())
        given = score([record.text for record in self.records], [page.on_given_lines for page in self.compared])
        return super().summary() | {
            "given_lines_cer": given.cer,
            "layout_cer": self.score.cer - given.cer,
            "line_recall": counts.recall,
            "line_precision": counts.precision,
            "missed_lines": counts.missed,
            "false_lines": counts.false,
        }


def evaluate_pages(
    reader: Reader,
    pages: Sequence[TruePage],
    split: str | None = None,
    greedy: bool = False,
    language: str = "auto",
    workers: int | None = 1,
) -> PageEvaluation:
    """Read each page from its scan, and again on its given lines."""
    if reader.reads_paragraphs:
        raise UserError("This model reads paragraphs whole, so it finds no lines. Leave out --unit page.")
    texts = ["\n".join(line.text for line in page.lines if _is_transcribed(line)) for page in pages]
    dataset = Dataset(
        [
            Record(page.name, text, page, page.split, page=page.name, is_page=True)
            for page, text in zip(pages, texts, strict=True)
            if text
        ]
    )
    if not dataset.records:
        raise UserError("The pages have lines but no checked text, so there is no reading to score. Transcribe them.")
    split = split or default_split(dataset)
    records, options = select(dataset, split), ReadOptions("page", greedy, language)
    chosen = [record.source for record in records if isinstance(record.source, TruePage)]
    compared = list(in_turn(reader, _compared, chosen, options, workers))
    readings, found = [page.text for page in compared], dict(enumerate(Reading((page.found,)) for page in compared))
    with_model = uses_language_model(reader, options)
    return PageEvaluation(dataset, split, records, readings, greedy, with_model, found, compared)


def _compared(reader: Reader, page: TruePage, options: ReadOptions) -> ComparedPage:
    image = page.pixels()
    found = reader.read_scan(scans_of(image)[0], options).without_empty_lines()
    cuts = [cut(image, line.polygon, line.baseline) for line in page.lines if _is_transcribed(line)]
    text = "\n".join(line.text for line in reader.read_lines(cuts, options).lines if line.text)
    return ComparedPage(
        page, found, LineMatching([np.array(line.baseline, float) for line in found.lines], page.lines), text
    )


def _is_transcribed(line: TrueLine) -> bool:
    return bool(line.text) and line.is_checked
