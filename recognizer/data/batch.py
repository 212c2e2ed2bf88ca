"""What a network is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from recognizer.preparation.line import InkImage

WIDTH_STEP = 32  # every distinct width costs the convolution library a compilation, so there are few


@dataclass(frozen=True)
class Images:
    """Prepared lines, padded on the right, and paragraphs also below, with paper."""

    pixels: Tensor  # (batch, 1, height, width), 0 is paper and 1 is ink
    widths: tuple[int, ...]  # before padding
    heights: tuple[int, ...]

    def rows(self, chosen: slice) -> "Images":
        return Images(self.pixels[chosen], self.widths[chosen], self.heights[chosen])


@dataclass(frozen=True)
class Batch:
    images: Images
    texts: Sequence[str]
    middles: Sequence[Sequence[float]] = ()  # of paragraphs: the row of pixels along which each line runs, if known

    def rows(self, chosen: slice) -> "Batch":
        return Batch(self.images.rows(chosen), self.texts[chosen], self.middles[chosen])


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
