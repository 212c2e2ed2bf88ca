"""A trained model, ready to read."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
from PIL import Image

from recognizer import storage
from recognizer.engines import TorchEngine
from recognizer.images.loading import ImageLike, Scan, scans_of
from recognizer.images.opening import open_image
from recognizer.layout import LineFinder, may_be_page
from recognizer.layout.finder_files import SHIPPED as SHIPPED_FINDER
from recognizer.layout.segmentation import segment
from recognizer.line_reader import SMALL_IMAGE, LineReader, ReadOptions, end_line_step
from recognizer.results import PageReading, Reading, SegmentedScan
from recognizer.runtime.workers import Workplace, spread
from synthgen.common.errors import UserError
from synthgen.common.files import digest, user_path

Job = TypeVar("Job")
Result = TypeVar("Result")

LINES_WORTH_A_WORKER = 150  # they take about as long as its start
SIZES_SAMPLED = 8
PAGES_IN_A_GROUP, LINES_IN_A_GROUP = 16, 128  # that share the batches of a torch network


class Reader(LineReader):
    """A model and a line finder, as `recognizer.load` returns them. Several threads may share one."""

    def __init__(self, model: str | Path | None = None, device: str = "auto", layout: str | Path | None = None) -> None:
        super().__init__(model, device)
        self.layout_folder = SHIPPED_FINDER if layout is None else user_path(layout)
        if layout is not None:
            self.finder  # noqa: B018 (a wrong folder is refused now, and not once for each page)

    @cached_property
    def finder(self) -> LineFinder:
        return LineFinder(self.device, self.layout_folder)

    @overload
    def read(self, source: ImageLike, *args: Any, **options: Any) -> Reading: ...
    @overload
    def read(self, source: Iterable[ImageLike], *args: Any, **options: Any) -> list[Reading]: ...
    def read(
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
        if not isinstance(sources, Sequence):  # a generator may close or refill a picture before its turn has come
            scans = (_with_own_pixels(scan) for scan in scans)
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

    def cut(self, scan: Scan, unit: str = "auto") -> SegmentedScan:
        """Cut a page into upright lines, in reading order. A line, or any scan for a paragraph model, stays whole."""
        image = scan.load()
        size = image.shape[1], image.shape[0]
        end_line_step([image])
        is_whole = self.reads_paragraphs or unit == "line" or (unit == "auto" and not may_be_page(image))
        if is_whole or (page := segment(image, self.finder, unit, self._turning_evidence)) is None:
            return SegmentedScan(size, [image], [None], scan.number)
        return SegmentedScan(size, page.cuts, page.lines, scan.number, page.has_unread_ink)

    def map(
        self,
        work: Callable[["Reader", Job], Result],
        jobs: Iterable[Job],
        workers: int | None = None,
        cluster: str | None = None,
        are_lines: bool = False,
        scans: Sequence[Scan] = (),
    ) -> Generator[Result | UserError, None, None]:
        """Yield `work(reader, job)` for each job in order, or the UserError that it raised.

        `work` and the jobs must be picklable. The results are the same for any `workers` and on any `cluster`.
        `are_lines` and the jobs' `scans` only help to choose the size of batches and the number of workers.
        """
        place = Workplace(self, self._twin, warm_up=self._warm_up)
        if workers is None and len(scans) > 1 and _are_small(scans):
            place = replace(place, jobs_worth_a_worker=LINES_WORTH_A_WORKER)
        if isinstance(self.engine, TorchEngine):
            group = LINES_IN_A_GROUP if are_lines else PAGES_IN_A_GROUP
            place = replace(place, group=group, on_gpu=self.network.device.type != "cpu")
        return spread(work, jobs, place, workers, cluster)

    def _warm_up(self) -> None:
        blank = np.zeros((self.config.preparation.height,) * 2, np.uint8)
        for decoder in self._decoders.values():
            decoder(self.engine.log_probs([blank]))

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


def _are_small(scans: Sequence[Scan]) -> bool:
    """Tell from the headers of a few files whether these are pictures of single lines."""
    for scan in scans[:: -(-len(scans) // SIZES_SAMPLED)]:
        if scan.is_pdf or not isinstance(scan.source, str | Path):
            return False
        with suppress(UserError), open_image(scan.source) as image:  # reading it says what is wrong
            if image.width * image.height >= SMALL_IMAGE or image.width < 2 * image.height:
                return False
    return True


def _with_own_pixels(scan: Scan) -> Scan:
    is_in_memory = isinstance(scan.source, Image.Image | np.ndarray)
    return Scan(scan.load().copy(), scan.number, scan.count) if is_in_memory else scan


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
