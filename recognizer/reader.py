"""A trained model, ready to read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

import numpy as np
import torch
from PIL import Image

from recognizer import layout, storage
from recognizer.data.batch import Images, padded_width, stack
from recognizer.decoding import Hypothesis
from recognizer.decoding.spacing import respaced
from recognizer.images.loading import ImageLike, Scan, scans_of
from recognizer.models.base import Recognizer, Search
from recognizer.preparation.blemishes import without_ruling
from recognizer.preparation.line import InkImage
from recognizer.results import PageReading, Reading, SegmentedScan, TextLine
from recognizer.runtime.devices import choose_device, memory_advice
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

if TYPE_CHECKING:
    from recognizer.layout.finder import LineFinder

T = TypeVar("T")

UNITS = ("auto", "line", "page")
GPU_BATCH_LINES = 128
USUAL_WIDTH = 640  # pixels; batches of wider lines are smaller
TALLEST_LINE = 64  # pixels; batches of paragraphs are smaller
PIXELS_AT_ONCE = 8_000_000  # prepared and sorted together; bounds the memory of a long list
PAGES_AT_ONCE = 4  # bounds the work that an interruption loses
MEMORY_ADVICE = "Stop what else uses it, or choose another with --device."
BLANK_LINE = Hypothesis("", 1.0)

LINES_TURNED = 3  # at a time, the longest first, to see whether a page is upside down
MOST_LINES_TURNED = 12
# In sure characters for each height of a line's length, summed over the lines.
CLEAR_EVIDENCE = 0.5
LEAST_EVIDENCE = 0.1  # for turning a page over; most are upright


class Reader:
    def __init__(self, model: str | Path | None = None, device: str = "auto") -> None:
        self.folder = storage.model_folder(model)
        network, self.config = storage.load_model(self.folder)
        place = choose_device(device)
        with memory_advice(place, MEMORY_ADVICE):
            self.network = network.for_reading().to(place)

    @cached_property
    def search(self) -> Search | None:
        return storage.load_search(self.folder, self.config, self.network.device)

    @cached_property
    def finder(self) -> "LineFinder":
        return layout.LineFinder(self.network.device)

    @overload
    def read(self, source: ImageLike, greedy: bool = False, unit: str = "auto") -> Reading: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, source: Iterable[ImageLike], greedy: bool = False, unit: str = "auto") -> list[Reading]: ...
    def read(
        self, source: ImageLike | Iterable[ImageLike], greedy: bool = False, unit: str = "auto"
    ) -> Reading | list[Reading]:
        """Read a path, a PIL image or an array, or a list of them.

        `greedy` uses neither beam search nor language model. `unit` is "line", "page", or "auto" to tell them apart.
        """
        if unit not in UNITS:
            raise UserError(f"There is no unit called {unit!r}. Choose from: {', '.join(UNITS)}.")
        is_one = isinstance(source, str | bytes | Image.Image | np.ndarray) or not isinstance(source, Iterable)
        sources: Iterable[ImageLike] = [source] if is_one else source  # type: ignore[assignment, list-item]
        segmentations = ((str(scan), self.cut(scan, unit)) for entry in sources for scan in scans_of(entry))
        files: list[list[PageReading]] = []
        for page in self.read_segmented(segmentations, greedy):
            if isinstance(page, UserError):
                raise page
            if page.number == 1:
                files.append([])
            files[-1].append(page.without_empty_lines())
        readings = [Reading(tuple(pages)) for pages in files]
        return readings[0] if is_one else readings

    def cut(self, scan: Scan, unit: str = "auto") -> SegmentedScan:
        """Cut a page into upright lines, in reading order. A line, or any scan for a paragraph model, stays whole."""
        image = scan.load()
        size = image.shape[1], image.shape[0]
        whole = SegmentedScan(size, [image], [None], scan.number)
        if self.network.reads_paragraphs or unit == "line" or (unit == "auto" and not layout.may_be_page(image)):
            return whole
        survey = self.finder.survey(image)
        if unit == "auto" and not survey.is_page:
            return whole
        plain = without_ruling(image)
        cuts = [layout.cut_line(plain, line) for line in survey.lines]
        if self._evidence_of_upside_down(cuts) > (0 if survey.sideways else LEAST_EVIDENCE):
            survey = self.finder.survey(image, upside_down=True)
            cuts = [layout.cut_line(plain, line) for line in survey.lines]
        return SegmentedScan(size, cuts, survey.lines, scan.number)

    def prepare(self, image: GreyImage) -> InkImage:
        return self.network.prepare(image, self.config.preparation)

    def read_segmented(
        self, segmentations: Iterable[tuple[str, SegmentedScan | UserError]], greedy: bool = False
    ) -> Iterator[PageReading | UserError]:
        """Yield the reading of each named cutting, in order, or the reason why it has none."""
        search = None if greedy else self.search
        for chunk, lines in self._prepared_chunks(segmentations):
            with memory_advice(self.network.device, MEMORY_ADVICE):
                hypotheses = iter(decode_lines(self.network, lines, search))
            for entry in chunk:
                yield entry if isinstance(entry, UserError) else _page(entry, hypotheses)

    def _prepared_chunks(
        self, segmentations: Iterable[tuple[str, SegmentedScan | UserError]]
    ) -> Iterator[tuple[list[SegmentedScan | UserError], list[InkImage]]]:
        chunk: list[SegmentedScan | UserError] = []
        lines: list[InkImage] = []
        fullness = 0.0
        for name, entry in segmentations:
            if isinstance(entry, SegmentedScan):
                try:
                    prepared = [self.prepare(image) for image in entry.images]
                except UserError as error:
                    entry = UserError(f"{name}: {error}")
                else:
                    lines += prepared
                    fullness += prepared[0].size / PIXELS_AT_ONCE if len(prepared) == 1 else 1 / PAGES_AT_ONCE
                    entry = replace(entry, images=())
            chunk.append(entry)
            if fullness >= 1:
                yield chunk, lines
                chunk, lines, fullness = [], [], 0.0
        yield chunk, lines

    def _evidence_of_upside_down(self, cuts: Sequence[GreyImage]) -> float:
        """Return how much surer the model is of the lines when they are turned over, summed until that is clear."""
        longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:MOST_LINES_TURNED]
        evidence = 0.0
        while longest and abs(evidence) < CLEAR_EVIDENCE:
            upright = [self.prepare(cut) for cut in longest[:LINES_TURNED]]
            del longest[:LINES_TURNED]
            both = [view for line in upright for view in (line, np.rot90(line, 2))]
            # Upside down, a model also reads fewer letters, and may be quite sure of the silence between them.
            sureness = [
                reading.confidence * len(reading.text) * line.shape[0] / line.shape[1]
                for line, reading in zip(both, decode_lines(self.network, both, None), strict=True)
            ]
            evidence += sum(sureness[1::2]) - sum(sureness[::2])
        return evidence


def _page(cutting: SegmentedScan, hypotheses: Iterator[Hypothesis]) -> PageReading:
    lines = []
    for place, reading in zip(cutting.places, hypotheses, strict=False):
        if place is not None:
            lines.append(TextLine.at(place, reading))
            continue
        words = iter(reading.words)
        for text in reading.text.split("\n"):  # a paragraph model writes several
            lines.append(TextLine(text, reading.confidence, tuple(islice(words, len(text.split())))))
    return PageReading(cutting.number, cutting.size, tuple(lines))


def decode_lines(network: Recognizer, lines: Sequence[InkImage], search: Search | None) -> list[Hypothesis]:
    hypotheses = in_batches(partial(network.decode, search=search), lines, network.device, network.cpu_batch_lines)
    if search:
        hypotheses = [respaced(hypothesis, search.config.set_apart) for hypothesis in hypotheses]
    return [hypothesis if line.any() else BLANK_LINE for line, hypothesis in zip(lines, hypotheses, strict=True)]


@torch.inference_mode()
def in_batches(
    function: Callable[[Images], list[T]],
    lines: Sequence[InkImage],
    device: torch.device,
    cpu_lines: int = Recognizer.cpu_batch_lines,
    gpu_lines: int = GPU_BATCH_LINES,
) -> list[T]:
    """Apply a function to batches of lines of like width, and return its results in the order of the lines."""
    waiting = sorted(range(len(lines)), key=lambda index: lines[index].shape[::-1])
    results: dict[int, T] = {}
    most = cpu_lines if device.type == "cpu" else gpu_lines
    while waiting:
        widest = max(padded_width(lines[waiting[-1]].shape[1]), USUAL_WIDTH)
        tallest = max(TALLEST_LINE, *(len(lines[index]) for index in waiting[-most:]))
        size = max(1, most * USUAL_WIDTH * TALLEST_LINE // (widest * tallest))
        members = waiting[-size:]
        del waiting[-size:]
        results.update(zip(members, function(stack([lines[index] for index in members], device)), strict=True))
    return [results[index] for index in range(len(lines))]
