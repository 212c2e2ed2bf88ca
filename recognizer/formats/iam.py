"""The IAM Handwriting Database with the RWTH split, unpacked or still in its archives."""

import html
import logging
import re
import statistics
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from recognizer.formats.file_set import Source, some_of
from recognizer.formats.splits.naming import SPLIT_NAMES
from recognizer.formats.text_files import label
from recognizer.formats.xml.parsing import parse_xml, root_tag
from recognizer.images.opening import open_image
from recognizer.records import SPLITS, Dataset, Record
from synthgen.common.errors import UserError

log = logging.getLogger(__name__)

DATABASE_URL = "https://fki.tic.heia-fr.ch/databases/iam-handwriting-database"
SPLITS_URL = "https://www.openslr.org/56/"
WHERE_TO_GET = (
    f"Get lines.tgz, xml.tgz and ascii.tgz from {DATABASE_URL} (free registration) and splits.zip from {SPLITS_URL}, "
    "and put them in one folder. They need not be unpacked."
)
RWTH_SIZES = {"train": 6482, "valid": 976, "test": 2915}

_FORM = r"[a-r]\d\d-\d{3}[a-z]?"
_FORM_FILE = re.compile(rf"{_FORM}\.xml")
_LINE_FILE = re.compile(rf"{_FORM}-\d\d\.png")
# Between the mark and the text stand a threshold, a count of components and a box.
_TOKENISED_ROW = re.compile(rf"^({_FORM}-\d\d) (?:ok|err)(?: -?\d+){{6}} (.+)$", re.MULTILINE)
_ARCHIVE = re.compile(r"(lines|xml|ascii)\.(tgz|tar\.gz|tar)|splits\.zip")

# The usual width of a line, in pixels, by the resolution of the scan.
_WIDTHS = {300: range(1500, 2000), 150: range(750, 1000)}
_LINES_MEASURED = 100
MAX_UNPACKED_BYTES = 2_000_000_000  # of one archive, which is read into memory


@dataclass
class _Download:
    """The parts of the database, found by file name, because people unpack them in many ways."""

    images: dict[str, Path | bytes] = field(default_factory=dict)
    forms: dict[str, Path | bytes] = field(default_factory=dict)
    tokenised: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)  # by form

    def add(self, name: str, file: Path | bytes) -> None:
        name = name.lower()
        stem, _, suffix = name.partition(".")
        if _LINE_FILE.fullmatch(name):
            self.images[stem] = file
        elif _FORM_FILE.fullmatch(name):
            self.forms[stem] = file
        elif name == "lines.txt":
            self.tokenised |= {
                line: label(text.replace("|", " ")) for line, text in _TOKENISED_ROW.findall(_text(file))
            }
        elif suffix == "uttlist" and stem in SPLIT_NAMES:
            self.splits |= dict.fromkeys(re.findall(_FORM, _text(file)), SPLIT_NAMES[stem])


def detect(source: Source) -> bool:
    return any(
        file.name in ("lines.tgz", "xml.tgz", "ascii.tgz")
        or (file.name == "lines.txt" and _TOKENISED_ROW.search(_text(file)))
        or (_FORM_FILE.fullmatch(file.name) and root_tag(file) == "form")
        for file in source.files
    )


def resembles(source: Source) -> bool:
    """Whether there are parts of IAM that other formats use as well: its images or its splits."""
    return any(
        _LINE_FILE.fullmatch(file.name) or _ARCHIVE.fullmatch(file.name) or file.suffix == ".uttlist"
        for file in source.files
    )


def read(source: Source) -> Dataset:
    download = _gather(source)
    lines = [line for form in sorted(download.splits) for line in _lines(form, download)]
    if lost := [line for line, *_ in lines if line not in download.images]:
        raise UserError(
            f"{source.path} lacks {len(lost):,} of IAM's line images: {some_of(lost)}. "
            f"Unpack lines.tgz again, or get it from {DATABASE_URL}."
        )
    records = [
        Record(
            id=line,
            text=text,
            source=download.images[line],
            split=download.splits[form],
            writer=writer,
            page=form,
            metadata={"tokenised": download.tokenised[line]} if line in download.tokenised else {},
        )
        for line, text, form, writer in lines
    ]
    if not all(record.metadata for record in records):
        log.warning(
            "%s: lines.txt is missing or incomplete, so there are no scores against tokenised labels. "
            "It is in ascii.tgz, from %s.",
            source.path,
            DATABASE_URL,
        )
    if unused := len(download.images) - len(records):
        log.info("%s: left out %s lines that are in no split.", source.path, f"{unused:,}")
    return Dataset(records, _convention(records, download))


def _gather(source: Source) -> _Download:
    download = _Download()
    for file in source.files:
        download.add(file.name, file)
    # An archive that lies beside its unpacked files is opened only if some are missing.
    archives = {match[1] or "splits": file for file in source.files if (match := _ARCHIVE.fullmatch(file.name))}
    for part in ("splits", "xml", "ascii", "lines"):
        if part in archives and not _has(download, part):
            for name, content in _members(archives[part]):
                download.add(name, content)

    parts = {
        "the line images (lines.tgz)": download.images,
        "the transcriptions (xml.tgz)": download.forms,
        "the lists of the train, validation and test splits (splits.zip)": _has(download, "splits"),
    }
    if missing := [name for name, found in parts.items() if not found]:
        raise UserError(f"{source.path} is not a complete IAM folder. It lacks {' and '.join(missing)}. {WHERE_TO_GET}")
    if lost := sorted(download.splits.keys() - download.forms.keys()):
        raise UserError(
            f"{source.path} lacks the XML files of {len(lost):,} IAM forms: {some_of(lost)}. "
            f"Unpack xml.tgz again, or get it from {DATABASE_URL}."
        )
    return download


def _has(download: _Download, part: str) -> bool:
    if part == "splits":
        return set(download.splits.values()) == set(SPLITS)
    if part == "xml":
        return download.splits.keys() <= download.forms.keys() and bool(download.forms)
    if part == "ascii":
        return bool(download.tokenised)
    forms = download.splits.keys() & download.forms.keys()
    return bool(download.images) and all(
        line in download.images for form in forms for line, *_ in _lines(form, download)
    )


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    """Read an archive in one pass. Nothing is written to disk, so a member's path does not matter."""
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                _check_size(archive, sum(entry.file_size for entry in zipped.infolist()))
                yield from ((PurePosixPath(name).name, zipped.read(name)) for name in zipped.namelist())
        else:
            with tarfile.open(archive) as tar:
                unpacked = 0
                for member in tar:
                    _check_size(archive, unpacked := unpacked + tarfile.BLOCKSIZE + member.size)
                    if member.isfile() and (content := tar.extractfile(member)):
                        yield PurePosixPath(member.name).name, content.read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        url = SPLITS_URL if archive.suffix == ".zip" else DATABASE_URL
        raise UserError(
            f"{archive} is damaged or incomplete, or is a login page saved under that name. Get it again from {url}."
        ) from error


def _check_size(archive: Path, unpacked: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{archive} is past the limit of {MAX_UNPACKED_BYTES // 10**9} GB unpacked. Unpack it yourself."
        )


def _lines(form: str, download: _Download) -> list[tuple[str, str, str, str | None]]:
    """The id, label, form and writer of each line of a form."""
    root = parse_xml(download.forms[form], f"{form}.xml")
    # IAM escapes quotation marks twice.
    texts = {line.get("id", ""): html.unescape(line.get("text", "")) for line in root.iter("line")}
    return [(line, label(text), form, root.get("writer-id")) for line, text in texts.items()]


def _text(file: Path | bytes) -> str:
    return (file if isinstance(file, bytes) else file.read_bytes()).decode("latin-1").replace("\r", "\n")


def _convention(records: list[Record], download: _Download) -> str:
    is_whole = Counter(record.split for record in records) == RWTH_SIZES
    notes = ["IAM, RWTH split" if is_whole else "IAM, not the full RWTH split", "labels from the XML"]
    sizes = []
    for record in records[:: len(records) // _LINES_MEASURED + 1]:
        with open_image(download.images[record.id]) as image:
            sizes.append(image.size)
    width = statistics.median_low([width for width, _ in sizes] or [0])
    has_one_height = len(sizes) > 1 and len({height for _, height in sizes}) == 1
    if has_one_height or width not in _WIDTHS[300]:
        notes.append("150 dpi copy" if width in _WIDTHS[150] and not has_one_height else "rescaled copy")
    return ", ".join(notes)
