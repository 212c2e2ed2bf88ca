"""A trained model, ready to read."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from recognizer import storage
from recognizer.decoding import BLANK_LINE, Hypothesis
from recognizer.decoding.document import DecodingOptions, DocumentDecoder
from recognizer.decoding.greedy import LogProbs, greedy
from recognizer.decoding.reading_order import logical_frames
from recognizer.decoding.search import Search
from recognizer.engines import TorchEngine, open_engine
from recognizer.images.loading import ImageLike, Scan, scans_of
from recognizer.layout import LineFinder, may_be_page
from recognizer.layout.cutting import to_page
from recognizer.layout.finder_files import SHIPPED as SHIPPED_FINDER
from recognizer.layout.geometry import Line, Points
from recognizer.layout.segmentation import segment
from recognizer.preparation.line import InkImage, Origin, prepare_with_origin
from recognizer.preparation.views import mean_of_views
from recognizer.results import PageReading, Reading, SegmentedScan, TextLine
from recognizer.runtime import jit
from recognizer.runtime.lockstep import end_step
from recognizer.runtime.workers import Workplace, spread
from recognizer.word_boxes import boxed
from synthgen.common.errors import UserError
from synthgen.common.files import digest, user_path
from synthgen.common.types import GreyImage

if TYPE_CHECKING:
    from recognizer.models.base import Recognizer

Job = TypeVar("Job")
Result = TypeVar("Result")

UNITS = ("auto", "line", "page")
BRIEF_WIDTH = 1600  # pixels of a prepared line, about 130 characters
SMALL_IMAGE = 1_000_000  # pixels; only such images wait for each other between steps, which bounds the memory
PAGES_IN_A_GROUP, LINES_IN_A_GROUP = 16, 128  # that share the batches of a torch network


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


class Reader:
    """A model and a line finder, as `recognizer.load` returns them. Several threads may share one."""

    def __init__(self, model: str | Path | None = None, device: str = "auto", layout: str | Path | None = None) -> None:
        self.folder, self.device = storage.model_folder(model), device
        self.layout_folder = SHIPPED_FINDER if layout is None else user_path(layout)
        self.config = storage.load_reading_config(self.folder)
        self.engine = open_engine(self.folder, self.config, device)
        self._decoders: dict[DecodingOptions, DocumentDecoder] = {}
        if layout is not None:
            self.finder  # noqa: B018 (a wrong folder is refused now, and not once for each page)

    @cached_property
    def network(self) -> "Recognizer":
        """The torch network, in its form for reading."""
        return (self.engine if isinstance(self.engine, TorchEngine) else TorchEngine(self.folder, self.device)).network

    @cached_property
    def search(self) -> Search | None:
        """The model's own language model and search, if it has them."""
        return storage.load_search(self.folder, self.config, self._search_device)

    @cached_property
    def finder(self) -> LineFinder:
        return LineFinder(self.device, self.layout_folder)

    @property
    def reads_paragraphs(self) -> bool:
        return not self.engine.has_frames and self.network.reads_paragraphs

    @property
    def _search_device(self) -> object:
        return "cpu" if self.engine.has_frames else self.network.device

    @overload
    def read(self, source: ImageLike, *args: Any, **options: Any) -> Reading: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, source: Iterable[ImageLike], *args: Any, **options: Any) -> list[Reading]: ...
    def read(  # type: ignore[misc]
        self,
        source: ImageLike | Iterable[ImageLike],
        greedy: bool = False,
        unit: str = "auto",
        language: str = "auto",
        characters: str | None = None,
        workers: int | None = 1,
        cluster: str | None = None,
    ) -> Reading | list[Reading]:
        """Read lines or pages.

        Args:
            source: A path, an open file or its bytes, a PIL image or an array, or a list of them.
            greedy: Use neither beam search nor language model.
            unit: "line", "page", or "auto" to tell them apart.
            language: A code such as "fr", "none" for no language model, or "auto" to choose for each page.
            characters: The only characters that may be read, such as "0123456789".
            workers: Processes to read with, or None for one on each core. With more than one, a script must keep its
                own work under `if __name__ == "__main__":`.
            cluster: The address of a Dask scheduler, whose workers read instead.

        Returns:
            A `Reading`, or a list with one for each source.

        Example:
            for line in recognizer.load().read("letter.jpg", language="fr").lines:
                print(line.text, line.confidence)
        """
        options = ReadOptions(unit, greedy, language, characters, word_boxes=True)
        self.decoder(options)  # refuses wrong options before anything is read
        is_one = isinstance(source, str | bytes | Image.Image | np.ndarray) or hasattr(source, "read")
        is_one |= not isinstance(source, Iterable)
        sources: Iterable[ImageLike] = [source] if is_one else source  # type: ignore[assignment, list-item]
        scans = (scan for entry in sources for scan in scans_of(entry))
        if cluster:  # its workers have other working folders
            scans = (_with_absolute_path(scan) for scan in scans)
        files: list[list[PageReading]] = []
        work = partial(Reader.read_scan, options=options)
        with closing(self.map(work, scans, workers, cluster, are_lines=unit == "line")) as pages:
            for page in pages:
                if isinstance(page, UserError):
                    raise page
                if page.number == 1:
                    files.append([])
                files[-1].append(page.without_empty_lines())
        readings = [Reading(tuple(pages)) for pages in files]
        return readings[0] if is_one else readings

    def read_scan(self, scan: Scan, options: ReadOptions) -> PageReading:
        segmented = self.cut(scan, options.unit)
        try:
            return self.read_cut(segmented, options)
        except UserError as error:
            raise UserError(f"{scan}: {error}") from error

    def read_lines(self, images: Sequence[GreyImage], options: ReadOptions) -> PageReading:
        """Read the lines of one document, which share a language. The result has one line for each image."""
        return self.read_cut(SegmentedScan((0, 0), images, [None] * len(images)), options, split=False)

    def cut(self, scan: Scan, unit: str = "auto") -> SegmentedScan:
        """Cut a page into upright lines, in reading order. A line, or any scan for a paragraph model, stays whole."""
        image = scan.load()
        size = image.shape[1], image.shape[0]
        _end_step([image])
        is_whole = self.reads_paragraphs or unit == "line" or (unit == "auto" and not may_be_page(image))
        if is_whole or (page := segment(image, self.finder, unit, self._turning_evidence)) is None:
            return SegmentedScan(size, [image], [None], scan.number)
        return SegmentedScan(size, page.cuts, page.lines, scan.number, page.has_unread_ink)

    def read_cut(self, segmented: SegmentedScan, options: ReadOptions, split: bool = True) -> PageReading:
        """Read the lines that `cut` gave. Unless `split` is off, a paragraph model's text is split into its lines."""
        _end_step(segmented.images)
        prepared = [self._prepare_with_origin(image) for image in segmented.images]
        _end_step(segmented.images)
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

    def map(
        self,
        work: Callable[["Reader", Job], Result],
        jobs: Iterable[Job],
        workers: int | None = None,
        cluster: str | None = None,
        are_lines: bool = False,
    ) -> Generator[Result | UserError, None, None]:
        """Yield `work(reader, job)` for each job in order, or the UserError that it raised.

        `work` and the jobs must be picklable. The results are the same for any `workers` and on any `cluster`.
        """
        place = Workplace(self, self._twin)
        if isinstance(self.engine, TorchEngine):
            group = LINES_IN_A_GROUP if are_lines else PAGES_IN_A_GROUP
            place = replace(place, group=group, on_gpu=self.network.device.type != "cpu")
        return spread(work, jobs, place, workers, cluster)

    def _twin(self) -> "_Twin":
        names = {folder: name for name, folder in storage.NAMED_MODELS.items()}
        layout = None if self.layout_folder == SHIPPED_FINDER else self.layout_folder.absolute()
        return _Twin(names.get(self.folder, self.folder.absolute()), self.device, layout, self._fingerprint)

    @cached_property
    def layout_fingerprint(self) -> str | None:
        """Changes with the line finder's weights. None for the shipped one."""
        if self.layout_folder == SHIPPED_FINDER:
            return None
        return digest(*(path.read_bytes() for path in sorted(self.layout_folder.glob("*.safetensors"))))

    @cached_property
    def _fingerprint(self) -> str:
        graphs = [path.name for folder in (self.folder, self.layout_folder) for path in folder.glob("graph-*.onnx")]
        return digest(storage.fingerprint(self.folder), self.layout_fingerprint, sorted(graphs))

    def _decode(
        self, segmented: SegmentedScan, inks: Sequence[InkImage], decoder: DocumentDecoder
    ) -> tuple[list[Hypothesis], list[LogProbs | None], str | None]:
        """Return each line's reading, its frames from left to right, and their language."""
        if isinstance(self.engine, TorchEngine) and not self.engine.has_frames:
            return self.engine.decode(inks, decoder.search), [None] * len(inks), None
        inked = {number: ink for number, ink in enumerate(inks) if ink.any()}
        lines = list(inked.values())
        scores = mean_of_views(self.engine.log_probs, lines) if decoder.views else self.engine.log_probs(lines)
        _end_step(segmented.images)
        in_order = [logical_frames(line, self.config.alphabet) for line in scores]
        hypotheses, language = decoder(in_order) if scores else ([], None)
        readings, frames = (dict(zip(inked, values, strict=True)) for values in (hypotheses, scores))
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


def _end_step(images: Sequence[GreyImage]) -> None:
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


def _with_absolute_path(scan: Scan) -> Scan:
    return replace(scan, source=Path(scan.source).absolute()) if isinstance(scan.source, str | Path) else scan


@dataclass(frozen=True)
class _Twin:
    """What a worker needs in order to load the same reader. A shipped model goes by its name."""

    model: str | Path
    device: str
    layout: Path | None
    fingerprint: str

    def __call__(self) -> Reader:
        folder = storage.NAMED_MODELS[self.model] if isinstance(self.model, str) else self.model
        reader = Reader(folder, self.device, self.layout)
        if reader._fingerprint != self.fingerprint:
            raise UserError(f"A worker has another version of {self.model}. Give each the same release and model.")
        return reader


def __getattr__(name: str) -> Any:
    if name in ("GPU_BATCH_LINES", "decode_lines", "in_batches"):
        from recognizer.models import inference

        return getattr(inference, name)
    raise AttributeError(name)
