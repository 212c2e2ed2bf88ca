"""The `read` command: from the files that were named to their readings, printed or in a folder."""

import errno
import json
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from recognizer import storage
from recognizer.collection.folder import Origin, TranscriptFolder
from recognizer.decoding import Word
from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.formats.ledger import LEDGER
from recognizer.formats.xml.given import XML_FORMATS, GivenLines, GivenPage
from recognizer.formats.xml.parsing import root_tag
from recognizer.images.loading import SCAN_KINDS, SCAN_SUFFIXES, Scan, scans_of
from recognizer.reader import Reader
from recognizer.results import PageReading, Reading, SegmentedScan, TextLine
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, find_files, user_path
from synthgen.shards import encode_png

logger = logging.getLogger(__name__)

SUFFIXES = {"text": ".txt", "jsonl": ".jsonl", "page": ".xml", "alto": ".xml"}
DIGITS = 4  # of a confidence in JSON


@dataclass(frozen=True)
class _Job:
    """One page to read."""

    input: int  # the number of its file among the inputs, where one may be named twice
    file: Path
    scan: Scan
    given: GivenLines | None

    def __str__(self) -> str:
        return str(self.file if self.given else self.scan)


@dataclass(frozen=True)
class _Result:
    job: _Job
    reading: PageReading
    given: GivenPage | None


class _Failures:
    count = 0

    def add(self, error: object) -> None:
        logger.error("Error: %s", error)
        self.count += 1


def read_files(
    reader: Reader, paths: Sequence[str], format: str, out: Path | None, greedy: bool, unit: str, restart: bool
) -> int:
    """Read every page under `paths`, and return the number of files and pages that could not be read."""
    failures = _Failures()
    if out is not None:  # the second time, `read * --out texts` names its own output
        paths = [path for path in paths if Path(path).resolve() != out.resolve()] or paths
    jobs = list(_jobs(paths, failures))
    if out is None:
        if format in XML_FORMATS and len(jobs) > 1:
            raise UserError(f"Each of the {len(jobs):,} pages needs an XML file of its own. Give --out a folder.")
        _print(_read(reader, jobs, greedy, unit, failures), format)
    elif jobs:
        fingerprint, root = storage.fingerprint(reader.folder), _root(paths, jobs)
        settings = {"model": fingerprint, "greedy": greedy, "unit": unit, "format": format}
        origins = {_origin(job, root): job for job in jobs}
        model = f"{reader.folder.resolve().name} {fingerprint[:8]}"
        folder = TranscriptFolder(out, SUFFIXES[format], model, settings, (key.place for key in origins), restart)
        unread = [job for origin, job in origins.items() if not folder.has(origin)]
        logger.info("Reading %s of %s images into %s.", f"{len(unread):,}", f"{len(origins):,}", out)
        for result in _read(reader, unread, greedy, unit, failures):
            try:
                _store(result, _origin(result.job, root), folder, format)
            except UserError as error:
                failures.add(f"{result.job}: {error}")
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:
                    raise
                failures.add(f"The name of {result.job.file} is too long to add to. Shorten it.")
        folder.finish()
    return failures.count


def _jobs(paths: Sequence[str], failures: _Failures) -> Iterator[_Job]:
    inputs: list[Path | GivenLines] = []
    for path in paths:
        try:
            inputs += _inputs(path, failures)
        except UserError as error:
            failures.add(error)
    for number, entry in enumerate(inputs):
        if isinstance(entry, GivenLines):
            yield _Job(number, entry.file, Scan(entry.image), entry)
            continue
        try:
            yield from (_Job(number, entry, scan, None) for scan in scans_of(entry))
        except UserError as error:
            failures.add(error)


def _inputs(path: str, failures: _Failures) -> list[Path | GivenLines]:
    """Among scans, an XML file takes the place of its scan if it has lines that wait for their text."""
    files = find_files([path], {*SCAN_SUFFIXES, ".xml"})
    named = user_path(path).resolve()
    folders = {folder for file in files for folder in file.parents}
    outputs = {
        folder for folder in folders if not named.is_relative_to(folder.resolve()) and (folder / LEDGER).exists()
    }
    files = [file for file in files if outputs.isdisjoint(file.parents)]
    has_scans = any(file.suffix.lower() != ".xml" for file in files)
    roots, images = {module.ROOT for module in XML_FORMATS.values()}, ImageFinder(named)
    inputs: list[Path | GivenLines] = []
    for file in files:
        if file.suffix.lower() != ".xml":
            inputs.append(file)
        elif named.is_file() or root_tag(file) in roots:
            try:
                if (given := GivenLines.open(file, images)).is_mostly_empty or not has_scans:
                    inputs.append(given)
            except UserError as error:
                (logger.warning if has_scans else failures.add)(error)
    if not inputs and not named.is_file():
        raise UserError(f"{path} holds no images. Give {SCAN_KINDS} files.")
    replaced = {entry.image for entry in inputs if isinstance(entry, GivenLines)}
    return [entry for entry in inputs if isinstance(entry, GivenLines) or absolute(entry) not in replaced]


def _read(reader: Reader, jobs: Sequence[_Job], greedy: bool, unit: str, failures: _Failures) -> Iterator[_Result]:
    given_pages: deque[GivenPage | None] = deque()  # of the jobs that are cut and not yet read

    def cut(job: _Job) -> SegmentedScan | UserError:
        given_pages.append(None)
        try:
            if job.given is None:
                return reader.cut(job.scan, unit)
            cutting, given_pages[-1] = job.given.cut()
            return cutting
        except UserError as error:
            return error
        except Exception as error:  # whatever one strange page does to the line finder, the others must be read
            return UserError(f"{job} could not be cut into lines ({error!r}). Save it as a new image and try again.")

    readings = reader.read_segmented(((str(job), cut(job)) for job in jobs), greedy)
    with progress(desc="Reading", total=len(jobs), unit="image", leave=False, delay=1) as bar:
        for job, reading in zip(jobs, readings, strict=True):
            given = given_pages.popleft()
            bar.update()
            if isinstance(reading, UserError):
                failures.add(reading)
            elif given:
                yield _Result(job, given.with_own_text(reading), given)
            else:
                yield _Result(job, reading.without_empty_lines(), None)


def _print(results: Iterable[_Result], format: str) -> None:
    if format == "jsonl":
        files = (list(pages) for _, pages in groupby(results, key=lambda result: result.job.input))
        texts = (_json(pages[0].job.file, [page.reading for page in pages]) for pages in files)
    else:
        texts = (_format(result, format, Path(str(result.job.scan.source)).name) for result in results)
    for text in texts:
        tqdm.write(text)


def _store(result: _Result, origin: Origin, folder: TranscriptFolder, format: str) -> None:
    target, scan, image = folder.target(origin), result.job.scan, origin.scan
    if format in XML_FORMATS and (scan.is_pdf or scan.count > 1):  # editors want a picture of each page
        with atomic_write(image := target.with_suffix(".png")) as temporary:
            temporary.write_bytes(encode_png(scan.load()))
    folder.write(target, _format(result, format, image.name), origin, result.reading)


def _format(result: _Result, format: str, image_name: str) -> str:
    if format == "text":
        return result.reading.text
    if format == "jsonl":
        return _json(result.job.file, [result.reading])
    if result.given and result.given.lines.format == format:
        return result.given.filled(result.reading)
    return str(XML_FORMATS[format].write(result.reading, image_name))


def _json(file: Path, pages: Sequence[PageReading]) -> str:
    def scored(part: Reading | TextLine | Word) -> dict[str, object]:
        return {"text": part.text, "confidence": round(part.confidence, DIGITS)}

    def placed(line: TextLine, page: PageReading) -> dict[str, object]:
        return {"page_size": page.size, "block": line.block, "polygon": line.polygon, "baseline": line.baseline}

    lines = [
        {**scored(line), "words": list(map(scored, line.words)), "page": page.number}
        | (placed(line, page) if line.polygon else {})
        for page in pages
        for line in page.lines
    ]
    fields = {"source": str(file), **scored(Reading(tuple(pages))), "lines": lines}
    return json.dumps(fields, ensure_ascii=False)


def _origin(job: _Job, root: Path) -> Origin:
    place = absolute(job.file).relative_to(root).as_posix()
    if job.given:
        return Origin(place, job.given.image, given=absolute(job.file))
    return Origin(place, absolute(job.file), job.scan.number, job.scan.count)


def _root(paths: Sequence[str], jobs: Sequence[_Job]) -> Path:
    """The tree starts at the folders that were named, so that an image added later moves no other reading."""
    named = [user_path(path) for path in paths]
    parents = {*filter(Path.is_dir, named), *(job.file.parent for job in jobs)}
    return Path(os.path.commonpath([absolute(parent) for parent in parents]))
