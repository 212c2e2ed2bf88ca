"""Reading one page for a collection. This is the work that is shared out among processes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from recognizer.images.loading import Scan
from recognizer.layout import Line, cut_line
from recognizer.reader import Reader, ReadOptions
from recognizer.results import SegmentedScan, TextLine
from recognizer.transcripts import frames
from recognizer.transcripts.identity import pixels_of
from recognizer.transcripts.stored_page import Page, PageLine, ScanLink
from recognizer.word_boxes import word_spans
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

if TYPE_CHECKING:
    from recognizer.formats.xml.given import GivenLines


@dataclass(frozen=True)
class PageJob:
    name: str  # for messages
    scan: Scan
    link: ScanLink
    options: ReadOptions
    given: "GivenLines | None" = None
    reread: str | None = None  # which text of the given lines is replaced: "machine" or "all"
    in_place: Page | None = None  # a page whose lines are to stay where they are

    def __str__(self) -> str:
        return self.name


def read_page(reader: Reader, job: PageJob) -> Page:
    image = job.scan.load()
    link = replace(job.link, pixels=pixels_of(image)) if job.options.frames else job.link
    given = job.given.page(link) if job.given and not job.in_place else None
    try:
        if job.in_place:
            return read_in_place(reader, replace(job.in_place, scan=link), image, job.options)
        if given:
            return _read_given(reader, given, image, job)
        reading = reader.read_cut(reader.cut(Scan(image, job.scan.number), job.options.unit), job.options)
    except UserError as error:
        raise UserError(f"{job}: {error}") from error
    except Exception as error:  # whatever one strange page does to the line finder, the others must be read
        raise UserError(f"{job} could not be read ({error!r}). Save it as a new image and try again.") from error
    lines = [
        _with_reading(reader, PageLine(f"l{number}", "", **_place(line)), line)
        for number, line in enumerate(reading.without_empty_lines().lines, 1)
    ]
    is_line = len(lines) == 1 and not lines[0].polygon
    return Page(link, reading.size, tuple(lines), is_line, reading.language, reading.has_unread_ink)


def read_in_place(
    reader: Reader, page: Page, image: GreyImage, options: ReadOptions, only: Sequence[str] | None = None
) -> Page:
    """Read the unchecked lines, or those with these ids, where they lie. A person's text stays as it is."""
    wanted = [
        line
        for line in filter(page.is_placed, page.lines)
        if (line.is_machines or not line.words if only is None else line.id in only)
    ]
    if not wanted:
        return page
    places = [Line(np.array(ln.polygon, float), np.array(ln.baseline, float)) if ln.polygon else None for ln in wanted]
    cuts = [cut_line(image, place) if place else image for place in places]
    reading = reader.read_cut(SegmentedScan(image.shape[::-1], cuts, places, page.scan.number), options, split=False)
    read = {line.id: _with_reading(reader, line, new) for line, new in zip(wanted, reading.lines, strict=True)}
    language = reading.language if only is None else page.language
    return replace(page.with_lines(read.get(line.id, line) for line in page.lines), language=language)


def _read_given(reader: Reader, given: Page, image: GreyImage, job: PageJob) -> Page:
    from rapidfuzz.distance import Levenshtein

    if job.reread == "all":
        lines = (replace(line, state="read") if line.polygon else line for line in given.lines)
        given = replace(given.with_lines(lines), given_texts=())
    page = read_in_place(reader, given, image, job.options)
    # Unchecked text from elsewhere stays. All that we know of it is how far it agrees with ours.
    return page.with_lines(
        replace(line, text=own.text, confidence=Levenshtein.normalized_similarity(own.text, line.reading))
        if own.text and not own.is_done and not (job.reread and own.is_machines)
        else line
        for own, line in zip(given.lines, page.lines, strict=True)
    )


def _place(line: TextLine) -> dict:
    return {name: getattr(line, name) for name in ("polygon", "baseline", "block", "region", "row", "column")}


def _with_reading(reader: Reader, line: PageLine, reading: TextLine) -> PageLine:
    packed = b""
    if reading.frames is not None:
        symbols, breaks = reader.config.alphabet, np.zeros(0)
        if len(reading.words) > 1:
            spans = word_spans([word.text for word in reading.words], reading.frames, symbols)
            breaks = (spans[:-1, 1] + spans[1:, 0]) / 2
        packed = frames.pack(reading.frames, symbols, breaks.tolist())
    line = replace(line, words=reading.words, frames=packed)
    text = " ".join(reading.text.split())
    return replace(line, text=text, confidence=round(reading.confidence, 4)) if line.is_machines else line
