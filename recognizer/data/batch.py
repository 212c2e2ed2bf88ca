"""What a network is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recognizer.preparation.line import InkImage

WIDTH_STEP = 32  # every distinct width costs the convolution library a compilation, so there are few


@dataclass(frozen=True)
class Images:
    """Prepared lines, padded on the right, and paragraphs also below, with paper."""

    pixels: Tensor  # (batch, 1, height, width), 0 is paper and 1 is ink
    widths: tuple[int, ...]  # before padding
    heights: tuple[int, ...]
    given_sizes: Tensor | None = None  # in a CUDA graph, which would not notice new widths and heights

    @property
    def sizes(self) -> Tensor:
        """Each image's height and width before padding, as (batch, 2) on the pixels' device."""
        if self.given_sizes is not None:
            return self.given_sizes
        return to_device(np.column_stack([self.heights, self.widths]), self.pixels.device)

    def rows(self, chosen: slice) -> "Images":
        return Images(self.pixels[chosen], self.widths[chosen], self.heights[chosen])


class Extent(NamedTuple):
    """The room that a batch takes, or that it is padded to."""

    height: int  # pixels
    width: int
    length: int  # characters in a text
    lines: int  # in a text
    line_length: int

    def holds(self, other: "Extent") -> bool:
        return all(own >= needed for own, needed in zip(self, other, strict=True))


@dataclass(frozen=True)
class Batch:
    images: Images
    texts: Sequence[str]
    middles: Sequence[Sequence[float]] = ()  # of paragraphs: the row of pixels along which each line runs, if known
    spans: Sequence[tuple[float, float]] = ()  # shares of each image's width between which its text lies, if known

    @property
    def extent(self) -> Extent:
        height, width = self.images.pixels.shape[2:]
        lines = [text.split("\n") for text in self.texts]
        longest_line = max(len(line) for own in lines for line in own)
        return Extent(height, width, max(map(len, self.texts)), max(map(len, lines)), longest_line)

    def rows(self, chosen: slice) -> "Batch":
        return Batch(self.images.rows(chosen), self.texts[chosen], self.middles[chosen], self.spans[chosen])


def padded_width(width: float) -> int:
    return int(-(-width // WIDTH_STEP)) * WIDTH_STEP


def stack(lines: Sequence[InkImage], device: torch.device) -> Images:
    heights, widths = zip(*(line.shape for line in lines), strict=True)
    shape = len(lines), 1, max(heights), padded_width(max(widths))
    # From pinned memory, the copy to a GPU need not wait for the work that is queued there.
    pixels = torch.zeros(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for row, line in zip(pixels.numpy(), lines, strict=True):
        row[0, : len(line), : line.shape[1]] = line
    return Images(pixels.to(device, non_blocking=True) / 255, widths, heights)


def to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Copy an array to a device, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
