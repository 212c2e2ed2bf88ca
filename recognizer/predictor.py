"""A trained model, ready to read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar, overload

import numpy as np
import torch
from PIL import Image

from recognizer import storage
from recognizer.data.batch import Images, padded_width, stack
from recognizer.decoding import Hypothesis
from recognizer.devices import choose_device
from recognizer.images import ImageLike, load_pages
from recognizer.models.base import Recognizer, Search
from recognizer.pages import looks_like_page
from recognizer.preparation import InkImage, prepare
from synthgen.errors import UserError

T = TypeVar("T")

UNITS = ("auto", "line")
SOURCES_AT_ONCE = 512  # prepared and sorted together; bounds the memory of a long list
BATCH_LINES = {"cpu": 8, "cuda": 128}  # a CPU is fastest while a batch fits its cache
USUAL_WIDTH = 640  # pixels; batches of wider lines are smaller
BLANK_LINE = Hypothesis("", 1.0)


@dataclass(frozen=True)
class Reading:
    """The text of one image file or array. `lines` has one entry for each line, and for each page of a TIFF file."""

    lines: tuple[Hypothesis, ...]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def confidence(self) -> float:
        """From 0 to 1: the mean over the lines, by their length."""
        lengths = [max(len(line.text), 1) for line in self.lines]
        return float(np.average([line.confidence for line in self.lines], weights=lengths))


class Reader:
    def __init__(self, model: str | Path | None = None, device: str = "auto") -> None:
        self.folder = storage.model_folder(model)
        network, self.config = storage.load_model(self.folder)
        self.network = network.for_reading().to(choose_device(device))

    @cached_property
    def search(self) -> Search | None:
        if self.config.decoding is None:
            return None
        from recognizer.decoding.language import LanguageModel  # compiled code, which greedy reading does without

        return Search(self.config.alphabet, LanguageModel.load(self.folder), self.config.decoding)

    @overload
    def read(self, source: ImageLike, greedy: bool = False, unit: str = "auto") -> Reading: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, source: Iterable[ImageLike], greedy: bool = False, unit: str = "auto") -> list[Reading]: ...
    def read(
        self, source: ImageLike | Iterable[ImageLike], greedy: bool = False, unit: str = "auto"
    ) -> Reading | list[Reading]:
        """Read a path, a PIL image or an array, or a list of them.

        `greedy` uses neither beam search nor language model. `unit="line"` skips the check that an image is one line.
        """
        is_one = isinstance(source, str | bytes | Image.Image | np.ndarray) or not isinstance(source, Iterable)
        readings = []
        for reading in self.read_each([source] if is_one else source, greedy, unit):  # type: ignore[arg-type, list-item]
            if isinstance(reading, UserError):
                raise reading
            readings.append(reading)
        return readings[0] if is_one else readings

    def read_each(
        self, sources: Iterable[ImageLike], greedy: bool = False, unit: str = "auto"
    ) -> Iterator[Reading | UserError]:
        """Yield a reading for each source, in order, or the reason why it has none."""
        if unit not in UNITS:
            raise UserError(f"There is no unit called {unit!r}. Choose {' or '.join(UNITS)}.")
        search = None if greedy else self.search
        prepared = (self._prepare(source, unit) for source in sources)
        while chunk := list(islice(prepared, SOURCES_AT_ONCE)):
            lines = [line for entry in chunk if isinstance(entry, list) for line in entry]
            hypotheses = iter(decode_lines(self.network, lines, search))
            for entry in chunk:
                yield Reading(tuple(islice(hypotheses, len(entry)))) if isinstance(entry, list) else entry

    def _prepare(self, source: ImageLike, unit: str) -> list[InkImage] | UserError:
        lines = []
        try:
            for image in load_pages(source):
                if unit == "auto" and looks_like_page(image, self.config.preparation):
                    raise UserError(
                        f"{source if isinstance(source, str | Path) else 'The image'} seems to hold several lines, "
                        "and only single lines can be read. Cut it into lines, or pass --unit line if it is one."
                    )
                lines.append(prepare(image, self.config.preparation))
        except UserError as error:
            return error
        return lines


def decode_lines(network: Recognizer, lines: Sequence[InkImage], search: Search | None) -> list[Hypothesis]:
    hypotheses = in_batches(partial(network.decode, search=search), lines, network.device)
    return [hypothesis if line.any() else BLANK_LINE for line, hypothesis in zip(lines, hypotheses, strict=True)]


@torch.inference_mode()
def in_batches(function: Callable[[Images], list[T]], lines: Sequence[InkImage], device: torch.device) -> list[T]:
    """Apply a function to batches of lines of like width, and return its results in the order of the lines."""
    waiting = sorted(range(len(lines)), key=lambda index: lines[index].shape[1])
    results: dict[int, T] = {}
    while waiting:
        widest = max(padded_width(lines[waiting[-1]].shape[1]), USUAL_WIDTH)
        size = max(1, BATCH_LINES[device.type] * USUAL_WIDTH // widest)
        members = waiting[-size:]
        del waiting[-size:]
        results.update(zip(members, function(stack([lines[index] for index in members], device)), strict=True))
    return [results[index] for index in range(len(lines))]
