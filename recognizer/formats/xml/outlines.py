"""The geometry of a page's lines: whether it can be trusted, and how it is repaired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # (count, 2): x, y in pixels
Size = tuple[float, float]  # width, height

SAMPLES = 64  # points along a line at which it is measured
USUAL_CHARACTERS = 30  # in a line whose text is not known
STRIP_THICKNESS = 0.4  # of the page's usual line: anything thinner is a strip, unless its letters are small too
STRIP_PER_PITCH = 0.3  # of the distance between lines, for pages that have only strips
STRIP_PER_CHARACTER = 0.7  # of a character's width
BAND_PER_THICKNESS = 1.25  # a straight band needs more room than a polygon that follows the letters
BAND_PER_PITCH = 0.9
BAND_PER_CHARACTER = 2.5
ABOVE_BASELINE = 0.72  # share of a band
ABOVE_MIDDLE = 0.6
LEAST_BASELINE_COVERED = 0.85  # by a polygon that belongs to it
LEAST_ON_PAGE = 0.75  # share of a line's length
OVERSHOOT = 0.02  # of the page's size; segmenters go a little over the edge of a good page
LEAST_LINES_OVERSHOOTING = 3
LEAST_TEXT_UPRIGHT, TALL_BOX = 6, 2  # so many characters never fit across a box that is so many times as high as wide


@dataclass(frozen=True, eq=False)
class Outline:
    """A line, as a page's XML gives it. It has a polygon, a baseline or both."""

    id: str
    text: str
    polygon: Points | None
    baseline: Points | None
    block: int = 0  # the region that holds it
    order: int = 0  # in which the page is read
    unstruck: str = ""  # the text without the words that are struck through
    is_machine: bool = False  # whether the text is a machine's, which nobody has marked as checked
    may_be_typed: bool = False  # only its page's status marks it as a machine's, so it must not be replaced
    slope: float = 0.0  # degrees clockwise from level, as its region states; it counts where there is no baseline
    kind: str = ""  # the file's name for the line, such as "InterlinearLine"
    region: str = ""  # the file's name for the region, or "table"
    row: int | None = None  # in a table
    column: int | None = None

    def scaled(self, factor: Points | float) -> "Outline":
        polygon, baseline = (None if points is None else points * factor for points in (self.polygon, self.baseline))
        return replace(self, polygon=polygon, baseline=baseline)

    @cached_property
    def axis(self) -> Points:
        """Evenly spaced points along the baseline, or else along the middle of the polygon."""
        path = self.baseline
        if path is None:
            assert self.polygon is not None
            corners = cv2.boxPoints(cv2.minAreaRect(self.polygon.astype(np.float32))).astype(float)
            sides = (corners + np.roll(corners, 1, axis=0)) / 2
            ahead = sides @ [np.cos(np.radians(self.slope)), np.sin(np.radians(self.slope))]
            path = sides[[ahead.argmin(), ahead.argmax()]]
        along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
        stops = np.linspace(0, along[-1], SAMPLES)
        return np.column_stack([np.interp(stops, along, path[:, 0]), np.interp(stops, along, path[:, 1])])

    @cached_property
    def length(self) -> float:
        return max(1.0, float(np.linalg.norm(self.axis[-1] - self.axis[0])))

    @cached_property
    def down(self) -> Points:
        """The unit vector from the top of the letters to their foot."""
        x, y = (self.axis[-1] - self.axis[0]) / self.length
        down = np.array([-y, x])
        # A baseline drawn leftwards means writing that is upside down, but only if the letters hang below it.
        is_leftwards = self.baseline is not None and x < -abs(y)
        if is_leftwards and (self.polygon is None or (self.polygon.mean(0) - self.axis.mean(0)) @ down > 0):
            return -down
        return down

    @cached_property
    def thickness(self) -> float:
        return 0.0 if self.polygon is None else cv2.contourArea(self.polygon.astype(np.float32)) / self.length

    @property
    def character_width(self) -> float:
        return self.length / (len(self.text) or USUAL_CHARACTERS)

    @property
    def foot(self) -> Points:
        """The baseline in the direction of the writing. Where there is none, a straight line stands in for it."""
        path = self.baseline
        if path is None:
            path = self.axis[[0, -1]] + self.down * self.thickness * (ABOVE_BASELINE - 0.5)
        return path if (path[-1] - path[0]) @ [self.down[1], -self.down[0]] >= 0 else path[::-1]

    @cached_property
    def strays(self) -> bool:
        """Whether the polygon lies somewhere else than the baseline."""
        if self.polygon is None or self.baseline is None:
            return False
        contour = self.polygon.astype(np.float32)
        depths = np.array([cv2.pointPolygonTest(contour, (x, y), True) for x, y in self.axis.tolist()])
        return bool(np.mean(depths >= -self.thickness / 2) < LEAST_BASELINE_COVERED)

    @property
    def lacks_direction(self) -> bool:
        """Whether a long text stands in a tall box, with nothing to tell if it runs up or down."""
        return (
            self.baseline is None and len(self.text) >= LEAST_TEXT_UPRIGHT and self.thickness > TALL_BOX * self.length
        )

    def is_on(self, page: Size) -> bool:
        return bool(np.mean(((self.axis >= 0) & (self.axis <= page)).all(axis=1)) >= LEAST_ON_PAGE)

    def as_band(self, height: float) -> "Outline":
        above = height * (ABOVE_MIDDLE if self.baseline is None else ABOVE_BASELINE)
        # Baselines end at the last letter's foot, and a slanted letter leans beyond that.
        path = self.axis + np.outer(np.linspace(-1, 1, SAMPLES), [self.down[1], -self.down[0]]) * height / 4
        return replace(self, polygon=np.vstack([path - self.down * above, path[::-1] + self.down * (height - above)]))


def overshoots(lines: Sequence[Outline], page: Size) -> bool:
    """Whether most lines reach beyond the page, as those of a larger scan do."""
    points = [line.axis if line.polygon is None else line.polygon for line in lines]
    count = sum(np.abs(xy / page - 0.5).max() > 0.5 + OVERSHOOT for xy in points)
    return count >= LEAST_LINES_OVERSHOOTING and count > len(lines) / 2


def mostly_stray(lines: Sequence[Outline]) -> bool:
    return sum(line.strays for line in lines) > len(lines) / 2


def repaired(lines: Sequence[Outline]) -> list[Outline]:
    """Replace polygons that are missing, stray or mere strips with bands as high as the page's other lines."""
    character = float(np.median([line.character_width for line in lines]))
    pitch = _pitch(lines)
    sound = [] if mostly_stray(lines) else [line for line in lines if line.thickness and not line.strays]
    usual = float(np.percentile([line.thickness for line in sound], 75)) if sound else 0.0
    if pitch and usual < min(STRIP_PER_PITCH * pitch, STRIP_PER_CHARACTER * character):
        sound = []
    sound = [line for line in sound if line.thickness >= min(STRIP_THICKNESS * usual, 2 * line.character_width)]
    if sound:
        height = BAND_PER_THICKNESS * float(np.median([line.thickness for line in sound]))
    else:
        height = min(BAND_PER_PITCH * (pitch or np.inf), BAND_PER_CHARACTER * character)
    return [line if line in sound else line.as_band(height) for line in lines]


def _pitch(lines: Sequence[Outline]) -> float | None:
    """The usual distance from a line to the next one below it."""
    middles = np.array([line.axis.mean(axis=0) for line in lines])
    gaps = []
    for line, middle in zip(lines, middles, strict=True):
        below = (middles - middle) @ line.down
        aside = np.abs((middles - middle) @ [line.down[1], -line.down[0]])
        if (next_lines := below[(below > 1) & (aside < line.length / 2)]).size:
            gaps.append(next_lines.min())
    return float(np.median(gaps)) if gaps else None
