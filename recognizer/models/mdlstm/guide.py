"""Help for the attention, in training only: where a line's place is known, CTC finds each character along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recognizer.data.batch import Batch
from recognizer.decoding.paths import first_frames
from recognizer.models.ctc import ctc_loss
from recognizer.models.mdlstm.layer import Sizes
from recognizer.models.mdlstm.line_network import MdlstmCtc

SLACK = 1  # columns by which attention may miss a character and still be on it
LINE_END = 2  # columns after a line's last character, at which the newline or the end symbol is read
RUN = 4  # successive characters that attention has to find, so that it also learns to go on from its own maps


@dataclass(frozen=True)
class Guide:
    ctc_loss: Tensor
    rows: NDArray[np.float32]  # (batch, steps, rows): the share of attention that each row is due; zeros if unknown
    columns: NDArray[np.int64]  # (batch, steps)
    width: int  # of the map, in columns

    def maps(self, steps: slice, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return the attention that is due, and ones where it would be off target. Both are (batch, steps, places)."""
        rows, columns = (torch.from_numpy(array[:, steps]).to(device) for array in (self.rows, self.columns))
        rows, distances = rows[..., None], (torch.arange(self.width, device=device) - columns[..., None, None]).abs()
        is_off_target = ((rows == 0) | (distances > SLACK)) & rows.any(2, keepdim=True)
        return (rows * (distances == 0)).flatten(2), is_off_target.flatten(2).float()


def sought(texts: Sequence[str], is_guided: NDArray[np.bool_], practice: int) -> NDArray[np.bool_]:
    """Return (batch, steps): where attention has to find its character, at the price of a scan of the whole passage.

    In a guided passage, these are the start of every line and about `practice` others, in evenly spaced runs.
    """
    is_sought = np.zeros((len(texts), max(map(len, texts)) + 1), bool)
    for row, text, guided in zip(is_sought, texts, is_guided, strict=True):
        spacing = math.ceil((len(text) + 1) / practice) if guided else 1
        row[: len(text) + 1] = [last == "\n" or step // RUN % spacing == 0 for step, last in enumerate("\n" + text)]
    return is_sought


def guide_along_lines(network: MdlstmCtc, features: Tensor, sizes: Sizes, batch: Batch, height: int) -> Guide:
    """`height` is that of the lines which `network` was made for."""
    images, texts, starts = [], [], []
    middles: list[float] = []
    for image, text in enumerate(batch.texts):
        lines, known = text.split("\n"), batch.middles[image] if batch.middles else ()
        if len(lines) == 1 and not known:
            known = [batch.images.heights[image] / 2]
        if text and known:
            images += [image] * len(lines)
            texts += lines
            middles += known
            starts += np.cumsum([0] + [len(line) + 1 for line in lines[:-1]]).tolist()
    steps = max(map(len, batch.texts)) + 1
    rows, columns = np.zeros((len(sizes), steps, features.shape[1]), np.float32), np.zeros((len(sizes), steps), int)
    if not images:
        return Guide(features.new_zeros((), dtype=torch.float32), rows, columns, features.shape[2])
    row_height = network.encoder.config.cell[0]
    places = np.clip(np.array(middles) / row_height - 0.5, 0, sizes[images, 0] - 1)
    # Squared, because lines can be less than two rows apart, and a row between them cannot speak for both.
    shares = np.maximum(1 - np.abs(np.arange(features.shape[1]) - places[:, None]), 0) ** 2
    shares /= shares.sum(1, keepdims=True)
    # The line reader sums all its rows, so the two rows nearest to a line are scaled to count as many.
    collapse = np.zeros((len(images), *features.shape[:2]), np.float32)
    collapse[np.arange(len(images)), images] = shares * max(height / row_height, 1)
    frames = torch.tensordot(torch.from_numpy(collapse).to(features), features)
    log_probs, widths = network.output(frames).float().log_softmax(2), sizes[images, 1].tolist()

    for line, scores in enumerate(log_probs.numpy(force=True)):
        found = first_frames(scores[: widths[line]], np.array(network.alphabet.encode(texts[line]), int) + 1)
        span = images[line], slice(starts[line], starts[line] + len(found) + 1)
        rows[span], columns[span] = shares[line], [*found, min(found.max(initial=0) + LINE_END, widths[line] - 1)]
    return Guide(ctc_loss(log_probs, widths, texts, network.alphabet), rows, columns, features.shape[2])
