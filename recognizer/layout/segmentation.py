"""Cutting a page into upright lines, in reading order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recognizer.layout.cutting import cut_line
from recognizer.layout.finder import LineFinder
from recognizer.layout.geometry import Line
from synthgen.common.types import GreyImage

# For each cut line, how much surer the model is of it when it is turned over: in sure characters for each height of
# its length.
TurningEvidence = Callable[[Sequence[GreyImage]], list[float]]

LINES_TURNED = 3  # at a time, the longest first, to see whether a page is upside down
MOST_LINES_TURNED = 12
CLEAR_EVIDENCE = 0.5  # summed over the lines
LEAST_EVIDENCE = 0.1  # for turning a page over; most are upright


@dataclass(frozen=True, eq=False)
class Segmentation:
    cuts: list[GreyImage]
    lines: list[Line]
    has_unread_ink: bool = False  # the page has ink, but no line was found


def segment(image: GreyImage, finder: LineFinder, unit: str, turning_evidence: TurningEvidence) -> Segmentation | None:
    """Return the page's lines, or None where `unit` is "auto" and the picture is of one line."""
    survey = finder.survey(image)
    if unit == "auto" and not survey.is_page:
        return None
    cuts = [cut_line(image, line) for line in survey.lines]
    if _evidence_of_upside_down(cuts, turning_evidence) > (0 if survey.sideways else LEAST_EVIDENCE):
        survey = finder.survey(image, upside_down=True)
        cuts = [cut_line(image, line) for line in survey.lines]
    return Segmentation(cuts, survey.lines)


def _evidence_of_upside_down(cuts: Sequence[GreyImage], turning_evidence: TurningEvidence) -> float:
    longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:MOST_LINES_TURNED]
    evidence = 0.0
    while longest and abs(evidence) < CLEAR_EVIDENCE:
        evidence += sum(turning_evidence(longest[:LINES_TURNED]))
        del longest[:LINES_TURNED]
    return evidence
