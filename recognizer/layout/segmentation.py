"""Cutting a page into upright lines, in reading order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from recognizer.layout.cutting import cut_line
from recognizer.layout.finder import LineFinder
from recognizer.layout.geometry import Line
from synthgen.common.types import GreyImage

# For each cut line, how much surer the model is of it when it is turned over: in sure characters for each height of
# its length.
TurningEvidence = Callable[[Sequence[GreyImage]], list[float]]

LINES_TURNED = 2  # at a time, the longest first, to see whether a page is upside down
MOST_LINES_TURNED = 12
CLEAR_EVIDENCE = 0.5  # summed over the lines
LEAST_EVIDENCE = 0.1  # for turning a page over; most are upright
LINES_MIRRORED, MIRROR_EVIDENCE = 7, 0.6  # the median line's, for a faint page to be taken for show-through
X_HEIGHT_SHARE = 0.2  # of a polygon's mean height


@dataclass(frozen=True, eq=False)
class Segmentation:
    cuts: list[GreyImage]
    lines: list[Line]
    has_unread_ink: bool = False  # the page has ink, but no line was found


def segment(image: GreyImage, finder: LineFinder, unit: str, turning_evidence: TurningEvidence) -> Segmentation | None:
    """Return the page's lines, or None where `unit` is "auto" and the picture is of one line."""
    survey = finder.survey(image, pages_only=unit == "auto")
    if unit == "auto" and not survey.is_page:
        return None
    cuts = [cut_line(image, line) for line in survey.lines]
    level = [cut for cut, line in zip(cuts, survey.lines, strict=True) if line.block not in survey.sideways_blocks]
    if survey.is_faint and _is_mirrored(level, turning_evidence):  # the back of a written sheet
        return Segmentation([], [], has_unread_ink=True)
    if _evidence_of_upside_down(level, turning_evidence) > (0 if survey.sideways else LEAST_EVIDENCE):
        survey = finder.survey(image, upside_down=True)
        cuts = [cut_line(image, line) for line in survey.lines]
    lines = list(survey.lines)
    for block in survey.sideways_blocks:
        numbers = [number for number, line in enumerate(lines) if line.block == block]
        note = slice(numbers[0], numbers[-1] + 1)
        if _evidence_of_upside_down(cuts[note], turning_evidence) > 0:  # it runs down the page
            lines[note] = [_turned_over(line) for line in reversed(lines[note])]
            cuts[note] = [cut_line(image, line) for line in lines[note]]
    return Segmentation(cuts, lines, survey.has_unread_ink)


def _is_mirrored(cuts: Sequence[GreyImage], turning_evidence: TurningEvidence) -> bool:
    """Flipped, true writing is illegible either way up, and mirror writing is legible one way."""
    longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:LINES_MIRRORED]
    flipped = [cut[::-1].copy() for cut in longest]
    return len(flipped) > 2 and abs(float(np.median(turning_evidence(flipped)))) > MIRROR_EVIDENCE


def _turned_over(line: Line) -> Line:
    x, y = line.baseline[-1] - line.baseline[0]
    to_top = X_HEIGHT_SHARE * cv2.contourArea(line.polygon.astype(np.float32)) * np.array([y, -x]) / (x * x + y * y)
    baseline = (line.baseline[::-1] + to_top).clip(line.polygon.min(axis=0), line.polygon.max(axis=0))
    return replace(line, baseline=baseline)


def _evidence_of_upside_down(cuts: Sequence[GreyImage], turning_evidence: TurningEvidence) -> float:
    longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:MOST_LINES_TURNED]
    evidence = 0.0
    while longest and abs(evidence) < CLEAR_EVIDENCE:
        evidence += sum(turning_evidence(longest[:LINES_TURNED]))
        del longest[:LINES_TURNED]
    return evidence
