"""From the pictures of one document's lines to their text: preparation, the network, decoding and word boxes."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from recognizer import storage
from recognizer.decoding import BLANK_LINE, Hypothesis
from recognizer.decoding.document import DecodingOptions, DocumentDecoder
from recognizer.decoding.greedy import LogProbs, greedy
from recognizer.decoding.reading_order import logical_frames
from recognizer.decoding.search import Search
from recognizer.engines import TorchEngine, open_engine
from recognizer.layout.cutting import to_page
from recognizer.layout.geometry import Line, Points
from recognizer.preparation.line import InkImage, Origin, prepare_with_origin
from recognizer.preparation.views import mean_of_views
from recognizer.results import PageReading, SegmentedScan, TextLine
from recognizer.runtime import jit
from recognizer.runtime.lockstep import end_step
from recognizer.word_boxes import boxed
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

if TYPE_CHECKING:
    from recognizer.models.base import Recognizer

UNITS = ("auto", "line", "page")
BRIEF_WIDTH = 1600  # pixels of a prepared line, about 130 characters
SMALL_IMAGE = 1_000_000  # pixels; only such images wait for each other between steps, which bounds the memory


@dataclass(frozen=True)
class ReadOptions:
    """How to read. The first four are the arguments of `Reader.read`."""

    unit: str = "auto"
    greedy: bool = False
    language: str = "auto"
    characters: str | None = None
    word_boxes: bool = False  # give each word its `box`
    frames: bool = False  # give each line its `frames`

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise UserError(f"There is no unit called {self.unit!r}. Choose from: {', '.join(UNITS)}.")


class LineReader:
    """The part of a `Reader` that knows nothing of files, of finding lines or of workers."""

    def __init__(self, model: str | Path | None, device: str) -> None:
        self.folder, self.device = storage.model_folder(model), device
        self.config = storage.load_reading_config(self.folder)
        self.engine = open_engine(self.folder, self.config, device)
        self._decoders: dict[DecodingOptions, DocumentDecoder] = {}

    @cached_property
    def network(self) -> "Recognizer":
        """The torch network, in its form for reading."""
        return (self.engine if isinstance(self.engine, TorchEngine) else TorchEngine(self.folder, self.device)).network

    @cached_property
    def search(self) -> Search | None:
        """The model's own language model and search, if it has them."""
        return storage.load_search(self.folder, self.config, self._search_device)

    @property
    def reads_paragraphs(self) -> bool:
        return not self.engine.has_frames and self.network.reads_paragraphs

    @property
    def _search_device(self) -> object:
        return "cpu" if self.engine.has_frames else self.network.device

    def read_lines(self, images: Sequence[GreyImage], options: ReadOptions) -> PageReading:
        """Read the lines of one document, which share a language. The result has one line for each image."""
        return self.read_cut(SegmentedScan((0, 0), images, [None] * len(images)), options, split=False)

    def read_cut(self, segmented: SegmentedScan, options: ReadOptions, split: bool = True) -> PageReading:
        """Read the lines of a scan. Unless `split` is off, a paragraph model's text is split into its lines."""
        end_line_step(segmented.images)
        prepared = [self._prepare_with_origin(image) for image in segmented.images]
        end_line_step(segmented.images)
        is_brief = len(prepared) == 1 and prepared[0][0].shape[1] <= BRIEF_WIDTH and not self.decoder(options).views
        with jit.brief_work() if is_brief and self.engine.has_frames else nullcontext():
            return self._read_prepared(segmented, prepared, options, split)

    def _read_prepared(
        self,
        segmented: SegmentedScan,
        prepared: Sequence[tuple[InkImage, Origin | None]],
        options: ReadOptions,
        split: bool,
    ) -> PageReading:
        readings, frames, language = self._decode(segmented, [ink for ink, _ in prepared], self.decoder(options))
        lines = []
        for place, (ink, origin), reading, scores in zip(segmented.places, prepared, readings, frames, strict=True):
            if split and "\n" in reading.text:
                lines += _split_into_lines(reading)
                continue
            if options.word_boxes and origin and reading.words:
                locate = partial(_on_page, origin, place, segmented.size)
                words = boxed(reading.words, ink, scores, self.config.alphabet, locate, segmented.size)
                reading = replace(reading, words=words)
            line = TextLine.at(place, reading) if place else TextLine(reading.text, reading.confidence, reading.words)
            if options.frames and scores is not None:
                line = replace(line, frames=logical_frames(scores, self.config.alphabet))
            lines.append(line)
        return PageReading(segmented.number, segmented.size, tuple(lines), language, segmented.has_unread_ink)

    def prepare(self, image: GreyImage) -> InkImage:
        """Turn a line, or a paragraph for a paragraph model, into the network's input."""
        return self._prepare_with_origin(image)[0]

    def _prepare_with_origin(self, image: GreyImage) -> tuple[InkImage, Origin | None]:
        if self.reads_paragraphs:
            return self.network.prepare(image, self.config.preparation), None
        return prepare_with_origin(image, self.config.preparation)

    def decoder(self, options: ReadOptions) -> DocumentDecoder:
        key = DecodingOptions(options.greedy, options.language, options.characters)
        if key not in self._decoders:
            decoder = DocumentDecoder(self.folder, self.config.alphabet, self.config.decoding, key, self._search_device)
            if not self.engine.has_frames:
                decoder.search  # noqa: B018 (options that it cannot take are refused now, and not once for each page)
            self._decoders.setdefault(key, decoder)
        return self._decoders[key]

    def _decode(
        self, segmented: SegmentedScan, inks: Sequence[InkImage], decoder: DocumentDecoder
    ) -> tuple[list[Hypothesis], list[LogProbs | None], str | None]:
        """Return each line's reading, its frames from left to right, and their language."""
        if isinstance(self.engine, TorchEngine) and not self.engine.has_frames:
            return self.engine.decode(inks, decoder.search), [None] * len(inks), None
        inked = {number: ink for number, ink in enumerate(inks) if ink.any()}
        lines = list(inked.values())
        scores = mean_of_views(self.engine.log_probs, lines) if decoder.views else self.engine.log_probs(lines)
        end_line_step(segmented.images)
        in_order = [logical_frames(line, self.config.alphabet) for line in scores]
        hypotheses, language = decoder(in_order) if scores else ([], None)
        readings, frames = dict(zip(inked, hypotheses, strict=True)), dict(zip(inked, scores, strict=True))
        numbers = range(len(inks))
        return [readings.get(n, BLANK_LINE) for n in numbers], [frames.get(n) for n in numbers], language

    def _turning_evidence(self, cuts: Sequence[GreyImage]) -> list[float]:
        both = [view for line in map(self.prepare, cuts) for view in (line, np.rot90(line, 2))]
        if isinstance(self.engine, TorchEngine) and not self.engine.has_frames:
            readings = self.engine.decode(both, None)
        else:
            readings = [greedy(scores, self.config.alphabet) for scores in self.engine.log_probs(both)]
        # Upside down, a model also reads fewer letters, and may be quite sure of the silence between them.
        sureness = [
            reading.confidence * len(reading.text) * line.shape[0] / line.shape[1]
            for line, reading in zip(both, readings, strict=True)
        ]
        return [turned - upright for upright, turned in zip(sureness[::2], sureness[1::2], strict=True)]


def end_line_step(images: Sequence[GreyImage]) -> None:
    """A page takes its own lines through each step together. Files of one line do so in lockstep."""
    if len(images) == 1 and images[0].size < SMALL_IMAGE:
        end_step()


def _on_page(origin: Origin, place: Line | None, size: tuple[int, int], columns: ArrayLike, rows: ArrayLike) -> Points:
    points = origin.points(columns, rows)
    return to_page(points, place.polygon, place.baseline, size) if place else points


def _split_into_lines(reading: Hypothesis) -> list[TextLine]:
    words = iter(reading.words)
    texts = reading.text.split("\n")
    return [TextLine(text, reading.confidence, tuple(islice(words, len(text.split())))) for text in texts]
