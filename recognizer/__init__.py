"""Handwriting recognition: `recognizer.load().read("line.png").text`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recognizer.reader import Reader


def load(model: str | Path | None = None, device: str = "auto", layout: str | Path | None = None) -> "Reader":
    """Load a model, ready to read.

    Args:
        model: "general" (the default), "synthetic", or the folder of your own model.
        device: "auto", "cpu", "cuda" or "cuda:N".
        layout: The folder of a line finder from `recognizer finetune-layout`. The default is the shipped one.

    Returns:
        A `Reader`.

    Example:
        print(recognizer.load().read("scan.jpg").text)
    """
    from recognizer.reader import Reader  # `--help` must not wait for NumPy

    return Reader(model, device, layout)
