"""Help for the attention, in training only: where a line's place is known, CTC finds each character along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Extent
from recognizer.decoding.greedy import BLANK
from recognizer.models.ctc import narrowest_line
from recognizer.models.ctc_lattice import NEVER, losses_and_occupancy
from recognizer.models.mdlstm.line_network import MdlstmCtc
from synthgen.common.bidi import reads_leftward, to_visual, visual_order

SLACK = 1  # columns by which attention may miss a character and still be on it
LINE_END = 2  # columns after a line's last character, at which the newline or the end symbol is read
RUN = 4  # successive characters that attention has to find, so that it also learns to go on from its own maps


@dataclass(frozen=True)
class Guide:
    ctc_loss: Tensor
    rows: Tensor  # (batch, steps, rows): the share of attention that each row is due; zeros if unknown
    columns: Tensor  # (batch, steps)
    width: int  # of the map, in columns

    def maps(self, steps: slice) -> tuple[Tensor, Tensor]:
        """Return the attention that is due, and ones where it would be off target. Both are (batch, steps, places)."""
        rows, columns = self.rows[:, steps, :, None], self.columns[:, steps, None, None]
        distances = (torch.arange(self.width, device=rows.device) - columns).abs()
        is_off_target = ((rows == 0) | (distances > SLACK)) & rows.any(2, keepdim=True)
        return (rows * (distances == 0)).flatten(2), is_off_target.flatten(2).float()


def sought(texts: Sequence[str], is_guided: NDArray[np.bool_], practice: int, length: int) -> NDArray[np.bool_]:
    """Return (batch, 1 + length): where attention has to find its character, at the price of a scan of the passage.

    In a guided passage, these are the start of every line and about `practice` others, in evenly spaced runs.
    """
    is_sought = np.zeros((len(texts), length + 1), bool)
    for row, text, guided in zip(is_sought, texts, is_guided, strict=True):
        spacing = math.ceil((len(text) + 1) / practice) if guided else 1
        row[: len(text) + 1] = [last == "\n" or step // RUN % spacing == 0 for step, last in enumerate("\n" + text)]
    return is_sought


def known_lines(
    batch: Batch, extent: Extent, alphabet: Alphabet, is_centred: bool = True
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]:
    """Return what `guide_along_lines` needs to know of the lines whose places are known.

    That is each line's row of pixels, or NaN; its label as it is seen; and for each step of a text, the line that it
    reads (-1 if unknown), the place in that line's label, and the columns from there to where the step should look.
    `is_centred` says that a single line runs along the middle of its image, as it does in all but photographs.
    """
    middles = np.full((len(batch.texts), extent.lines), np.nan, np.float32)
    labels = np.zeros((*middles.shape, max(extent.line_length, 1)), np.int64)
    steps = np.tile([-1, 0, 0], (len(batch.texts), extent.length + 1, 1))
    for image, text in enumerate(batch.texts):
        lines, known = text.split("\n"), batch.middles[image] if batch.middles else ()
        if len(lines) == 1 and not known and is_centred:
            known = [batch.images.heights[image] / 2]
        if text and known:
            middles[image, : len(lines)] = known
            labels[image, : len(lines)] = alphabet.padded(list(map(to_visual, lines)), labels.shape[2])
            steps[image, : len(text) + 1] = [(n, *step) for n, line in enumerate(lines) for step in _steps_along(line)]
    return middles, labels, steps


def text_columns(batch: Batch, frame_width: int) -> NDArray[np.int64]:
    """Return (batch, 2): the columns of the map between which each text lies, with room enough for CTC.

    In a cluttered photograph, CTC would take very long to find a short text by itself.
    """
    widths = -(-np.array(batch.images.widths) // frame_width)
    spans = np.array(batch.spans or [(0, 1)] * len(widths)) * widths[:, None]
    needed = [max(narrowest_line(line, 1) - 2 for line in text.split("\n")) for text in batch.texts]
    lengths = np.maximum(np.ceil(spans[:, 1]) - np.floor(spans[:, 0]), needed)
    firsts = np.minimum(np.floor(spans[:, 0]), widths - lengths)
    return np.column_stack([firsts, firsts + lengths]).astype(np.int64)


def guide_along_lines(network: MdlstmCtc, features: Tensor, sizes: Tensor, height: int, *known: Tensor) -> Guide:
    """`height` is that of the lines which `network` was made for. `known` is `known_lines` and `text_columns`."""
    (batch, rows, width, _), (middles, labels, steps, spans) = features.shape, known
    row_height, is_known = network.encoder.config.cell[0], ~middles.isnan()
    places = (middles.nan_to_num() / row_height - 0.5).clamp(min=0).minimum(sizes[:, :1] - 1)
    # Squared, because lines can be less than two rows apart, and a row between them cannot speak for both.
    shares = (1 - (torch.arange(rows, device=places.device) - places[..., None]).abs()).clamp(min=0).square()
    shares = F.normalize(shares, p=1, dim=2)  # (batch, lines, rows)
    # The line reader sums all its rows, so the two rows nearest to a line are scaled to count as many.
    frames = torch.einsum("blr,brcf->blcf", (shares * max(height / row_height, 1)).to(features), features)
    log_probs, everywhere = network.output(frames).float().log_softmax(3), torch.arange(width, device=spans.device)
    is_outside = ((everywhere < spans[:, :1]) | (everywhere >= spans[:, 1:]))[:, None, :, None]
    is_symbol = torch.arange(log_probs.shape[3], device=spans.device) != BLANK
    log_probs = log_probs.masked_fill(is_outside & is_symbol, NEVER).flatten(0, 1)
    widths = sizes[:, 1:].expand_as(middles).flatten()
    losses, occupancy = losses_and_occupancy(log_probs, widths, labels.flatten(0, 1))

    # A character starts after as many frames as are spent in the states before it.
    starts = occupancy.sum(1).cumsum(1)[:, :-1:2].round().long().view(batch, -1)
    lines, characters, offsets = steps.unbind(2)
    own = lines.clamp(min=0)
    columns = starts.gather(1, own * labels.shape[2] + characters) + offsets
    due = shares.gather(1, own[..., None].expand(-1, -1, rows)) * (lines >= 0)[..., None]
    return Guide((losses * is_known.flatten()).sum(), due, columns.clamp(min=0).minimum(sizes[:, 1:] - 1), width)


def _steps_along(line: str) -> list[tuple[int, int]]:
    """Return where each character is seen, in reading order, and then where the line ends."""
    places = np.argsort([source for source, _ in visual_order(line)]).tolist()
    end = (0, -LINE_END) if reads_leftward(line) else (max(len(line) - 1, 0), LINE_END)
    return [*((place, 0) for place in places), end]
