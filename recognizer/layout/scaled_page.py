"""A scan as dark writing on light paper, at any scale and turn, and the way back to its own pixels."""

import cv2
import numpy as np

from recognizer.layout.geometry import Points
from recognizer.layout.maps import scaled
from synthgen.common.types import GreyImage

FIRST_LOOKS = (160_000, 900_000, 20_000)  # pixels in all: for a usual page, a dense or nearly empty one, and a word
LONGEST_SIDE = 7000  # pixels, for the network; keeps the seams within what OpenCV can warp
MOST_ENLARGEMENT = 2.5
FLATTEST_SPREAD = 1.5  # width over height; a flatter picture has fewer lines, so the first look at it is smaller
POLARITY_STEP, POLARITY_WINDOW = 3, 5  # pixels between samples, and samples; OpenCV is slow at any wider median
POLARITY_CLIP = 40  # grey levels
# At the second of the first looks:
INK_WINDOW, SHORTEST_RULE, LEAST_INK = 15, 41, 40  # pixels
FAINTEST_INK = 0.2  # share of the paper's brightness


class ScaledPage:
    def __init__(self, image: GreyImage) -> None:
        self._halves = [image]
        self.turns = 0  # quarters, anticlockwise
        self.tilt = 0.0  # radians, anticlockwise, after those
        self._is_negative = False
        usual, *others = FIRST_LOOKS
        flatness = max(image.shape[1] / image.shape[0] / FLATTEST_SPREAD, 1)
        self.is_flat = max(image.shape) > 2 * min(image.shape)  # too flat to hold a page that lies aslant
        self.first_scales = list(dict.fromkeys(self.scale_for(pixels) for pixels in (usual / flatness, *others)))
        small = self.at(self.first_scales[0])[::POLARITY_STEP, ::POLARITY_STEP]
        # Strokes are the rare pixels far from their surroundings. Unlike a mean, the median ignores a border's edge.
        detail = np.clip(
            small - cv2.medianBlur(small, POLARITY_WINDOW).astype(np.float32), -POLARITY_CLIP, POLARITY_CLIP
        )
        self._is_negative = bool((detail * detail * detail).sum() > 0)

    def scale_for(self, pixels: float) -> float:
        image = self._halves[0]
        return min((pixels / image.size) ** 0.5, LONGEST_SIDE / max(image.shape), MOST_ENLARGEMENT)

    def at(self, scale: float) -> GreyImage:
        halvings = max(int(-np.log2(scale)), 0)
        while len(self._halves) <= halvings:
            self._halves.append(scaled(self._halves[-1], 0.5))
        image = scaled(self._halves[halvings], scale * 2**halvings)
        image = np.ascontiguousarray(np.rot90(255 - image if self._is_negative else image, self.turns))
        if not self.tilt:
            return image
        turn, corner, size = self._levelling(scale)
        transform, paper = np.column_stack([turn, -corner]), float(np.median(image[::4, ::4]))
        return cv2.warpAffine(image, transform, size, flags=cv2.INTER_CUBIC, borderValue=paper)

    def original(self, points: Points, scale: float) -> Points:
        """Return where points of `self.at(scale)` lie in the scan."""
        height, width = self._halves[0].shape
        if self.tilt:
            turn, corner, _ = self._levelling(scale)
            points = (points + corner) @ turn
        x, y = points.T / scale
        turned = [(x, y), (width - y, x), (width - x, height - y), (y, height - x)][self.turns]
        return np.column_stack(turned).clip(0, (width - 1, height - 1))

    def has_ink(self) -> bool:
        """Tell whether there are clear marks, other than straight rules and edges."""
        image = cv2.blur(self.at(self.scale_for(FIRST_LOOKS[1])), (2, 2))
        paper = cv2.medianBlur(image, INK_WINDOW)
        is_on_sheet = cv2.erode(paper, np.ones((INK_WINDOW, INK_WINDOW), np.uint8)) > paper.max() // 2
        marks = ((image < (1 - FAINTEST_INK) * paper) & is_on_sheet).view(np.uint8)
        wide = cv2.dilate(marks, np.ones((3, 3), np.uint8))
        for shape in ((1, SHORTEST_RULE), (SHORTEST_RULE, 1)):
            marks &= ~cv2.morphologyEx(wide, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        return cv2.countNonZero(marks) >= LEAST_INK

    def _levelling(self, scale: float) -> tuple[Points, Points, list[int]]:
        """Return the rotation by `tilt`, and the top left corner and the size of the page after it."""
        turn = np.array([[np.cos(self.tilt), np.sin(self.tilt)], [-np.sin(self.tilt), np.cos(self.tilt)]])
        height, width = np.rot90(self._halves[0], self.turns).shape
        corners = scale * np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn.T
        return turn, corners.min(axis=0), (np.ptp(corners, axis=0).astype(int) + 1).tolist()
