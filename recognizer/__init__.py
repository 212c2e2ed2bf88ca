"""Handwriting recognition: `recognizer.load().read("line.png").text`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recognizer.reader import Reader


def load(model: str | Path | None = None, device: str = "auto") -> "Reader":
    """Load the model in a folder, or the shipped one. `device` is "auto", "cpu", "cuda" or "cuda:N"."""
    from recognizer.reader import Reader  # PyTorch is slow to import, and `--help` must not wait for it

    return Reader(model, device)
