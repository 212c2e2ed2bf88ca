"""The `read` command: from the files that were named to their readings, printed or in a collection."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from recognizer.collection.input_pages import InputPage, input_pages
from recognizer.collection.page_reading import PageJob, read_page
from recognizer.formats.writers import OUTPUT_FORMATS, Leaf, rendered
from recognizer.reader import Reader, ReadOptions
from recognizer.transcripts.stored_page import Page, ScanLink
from synthgen.common.console import progress
from synthgen.common.errors import UserError

log = logging.getLogger(__name__)


@dataclass
class ReadCommand:
    """The options of one `read`, and the count of what it could not read."""

    reader: Reader
    options: ReadOptions
    format: str = "text"
    restart: bool = False
    reread: str | None = None
    workers: int | None = None
    cluster: str | None = None
    failures: int = 0

    def fail(self, error: object) -> None:
        log.error("Error: %s", error)
        self.failures += 1

    def pages(self, jobs: Sequence[PageJob]) -> Iterator[tuple[int, Page]]:
        """Yield the number of each job that succeeds, with its page."""
        pages = self.reader.map(
            read_page, jobs, self.workers, self.cluster, self.options.unit == "line", [job.scan for job in jobs]
        )
        with closing(pages):
            shown = (
                progress(pages, "Reading", total=len(jobs), unit="image", leave=False, delay=1) if jobs[1:] else pages
            )
            for number, page in enumerate(shown):
                if isinstance(page, UserError):
                    self.fail(page)
                    continue
                if page.has_unread_ink:
                    log.warning("%s has ink, but no lines were found on it.", jobs[number])
                yield number, page


def read_files(command: ReadCommand, paths: Sequence[str], out: Path | None) -> int:
    """Read every page under `paths`, and return the number of files and pages that could not be read."""
    command.reader.decoder(command.options)  # refuses wrong options before anything is read
    if out is not None:  # the second time, `read * --out texts` names its own output
        paths = [path for path in paths if Path(path).resolve() != out.resolve()] or paths
    inputs = list(input_pages(paths, command.format, bool(command.reread), command.fail))
    _tell_of_given_text(inputs, command.reread)
    if out is None:
        _print(command, inputs)
    elif inputs:
        from recognizer.collection.filing import read_into  # the store, which printing does without

        read_into(command, paths, inputs, out)
    return command.failures


def _tell_of_given_text(inputs: Sequence[InputPage], reread: str | None) -> None:
    files = [page.given for page in inputs if page.given]
    typed, read = sum(file.typed for file in files), sum(file.machine_read for file in files)
    if typed and reread != "all":
        log.info("Lines that keep the text typed in their XML: %s. To read them too, pass --reread all.", typed)
    if read and not reread:
        log.info("Lines that keep a model's text from their XML: %s. To read them again, pass --reread machine.", read)


def _print(command: ReadCommand, inputs: Sequence[InputPage]) -> None:
    format = command.format
    kind = OUTPUT_FORMATS[format]
    if format == "pdf":
        raise UserError("A PDF file cannot be printed. Give --out a folder.")
    if kind.names_image and len({page.input for page in inputs} if kind.holds_document else inputs) > 1:
        raise UserError(f"These {len(inputs):,} pages need files of their own. Give --out a folder.")
    options = replace(command.options, word_boxes=format != "text")
    jobs = [
        PageJob(
            str(page),
            page.scan,
            ScanLink(page.file.name, page.scan.number, page.scan.count),
            options,
            page.given,
            command.reread,
        )
        for page in inputs
    ]
    is_grouped = format == "jsonl" or kind.holds_document
    for _, group in groupby(command.pages(jobs), lambda read: inputs[read[0]].input if is_grouped else read[0]):
        text = rendered(format, [_leaf(inputs[number], page, format) for number, page in group]).decode()
        with _above_progress_bar(len(jobs)):
            print(text, end="", flush=True)


def _above_progress_bar(pages: int) -> AbstractContextManager[object]:
    if pages == 1:  # it has no bar, and starts sooner without the import
        return nullcontext()
    from tqdm import tqdm

    return tqdm.external_write_mode()


def _leaf(source: InputPage, page: Page, format: str) -> Leaf:
    if not OUTPUT_FORMATS[format].names_image:
        return Leaf(page, str(source.file))
    from recognizer.formats.writers import filling, pictures

    scan = source.scan
    if not (scan.is_pdf or scan.count > 1 or filling.can_fill(page, format) or pictures.is_own_picture(scan, page)):
        page = pictures.in_stored_pixels(page, scan)
    return Leaf(page, Path(str(scan.source)).name)
