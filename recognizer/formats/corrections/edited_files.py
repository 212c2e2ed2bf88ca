"""Taking what people have changed in a collection's files into its store."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz

from recognizer.formats.text_files import MAX_PAGE_CHARACTERS, label, read_ground_truth
from recognizer.formats.writers import OUTPUT_FORMATS
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import content_of
from recognizer.transcripts.merging import stale_checksums, with_text
from recognizer.transcripts.stored_page import GivenXml, Page, checksum
from synthgen.common.errors import UserError
from synthgen.common.files import find_files

log = logging.getLogger(__name__)

MOST_LINES = 5000  # in a page's file
OWN_LIKENESS = 85  # percent; a file so like its page's text is not compared with other pages
OTHER_LIKENESS, CLEAR_LEAD = 60, 10  # by which a file is known to have been renamed from another page's


@dataclass(frozen=True)
class _ChangedFile:
    name: str
    digest: str
    text: str
    xml: bytes | None


def format_of(database: Database) -> str:
    return database.note("format", "text")


def take_edits(database: Database, only: Page | None = None) -> list[str]:
    """Take in every changed file, and return what is wrong with those that are left as they are.

    With `only`, nothing is done unless that page's file is there and has changed.
    """
    format, folder = format_of(database), database.folder
    if not OUTPUT_FORMATS[format].is_editable:
        return []
    if only and not ((folder / only.file).is_file() and _is_changed(folder, only)):
        return []
    if not only and not any(_is_changed(folder, page) for page in database.headings()):
        return []
    with database.writing():
        pages = database.headings()
        changed = [page for page in pages if _is_changed(folder, page)]
        names = {page.file: page for page in changed if (folder / page.file).is_file()}
        strays = _strays(folder, pages, OUTPUT_FORMATS[format].suffix) if len(names) < len(changed) else []
        files, faults = [], []
        for name in [*names, *strays]:
            try:
                files.append(_opened(folder, name, format))
            except UserError as error:
                faults += [f"{error} It is left as it is, and its changes are not used."] * (name in names)
        changed = [database.page(page.id) for page in changed] if files else []
        owners = _owners(files, changed)
        for page in changed:
            if page.id not in owners and any(file.name == page.file for file in owners.values()):
                database.save_heading(replace(page, file="", picture="", file_revision=-1))
        for page in filter(lambda page: page.id in owners, changed):
            if other := _copied_from(database, owners[page.id], page, pages):
                way_out = f"Move what you typed there into {other.file}, and delete it."
                faults.append(f"{folder / page.file} holds the text of {other.name}, and is not used. {way_out}")
                continue
            try:
                _take(database, page, owners[page.id], format)
            except UserError as error:
                faults.append(f"{error} It is left as it is, and its changes are not used.")
    return faults


def _is_changed(folder: Path, page: Page) -> bool:
    return bool(page.file) and content_of(folder / page.file) != page.file_content


def _strays(folder: Path, pages: Sequence[Page], suffix: str) -> list[str]:
    known = {page.file for page in pages}
    return [
        name for file in find_files([folder], [suffix]) if (name := file.relative_to(folder).as_posix()) not in known
    ]


def _opened(folder: Path, name: str, format: str) -> _ChangedFile:
    # The digest first: if the file is saved again meanwhile, it will be seen to have changed.
    digest = content_of(folder / name)
    if digest == sha256().hexdigest():  # as an editor leaves it for a moment while it saves
        raise UserError(f"{folder / name} is empty. Delete it, and it will be written again.")
    if format in ("page", "alto"):
        from recognizer.formats.xml.given import given_outlines

        lines = given_outlines(folder / name, str(folder / name)).lines
        xml = (folder / name).read_bytes()
        return _ChangedFile(name, sha256(xml).hexdigest(), "\n".join(line.text for line in lines), xml)
    text = text_in(folder / name)
    if len(text) > MAX_PAGE_CHARACTERS or text.count("\n") > MOST_LINES:
        raise UserError(f"{folder / name} is past the limit of {MOST_LINES:,} lines or 1 MB for a page.")
    return _ChangedFile(name, digest, text, None)


def text_in(file: Path) -> str:
    """Return the text of a page's .txt or .jsonl file."""
    if file.suffix != ".jsonl":
        return read_ground_truth(file)
    try:
        return "" + json.loads(read_ground_truth(file))["text"]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise UserError(f'{file} is no longer one JSON object with a "text". Mend it or delete it.') from error


def _owners(files: Sequence[_ChangedFile], pages: Sequence[Page]) -> dict[int, _ChangedFile]:
    """Give each file to its page, which is not the one of its name if files were renumbered with their scans."""
    named, claims = {page.file: page for page in pages}, []
    texts = {page.id: page.text.lower() for page in pages}
    for file in files:
        text, own = file.text.lower(), named.get(file.name)
        likeness = fuzz.ratio(text, texts[own.id]) if own else 0
        if own:
            claims.append((likeness + CLEAR_LEAD, own.id, file))
        if likeness < OWN_LIKENESS and text.strip():
            others = ((fuzz.ratio(text, other, score_cutoff=OTHER_LIKENESS), page) for page, other in texts.items())
            claims += [(score, page, file) for score, page in others if score]
    owners: dict[int, _ChangedFile] = {}
    taken = set()
    for _, page, file in sorted(claims, key=lambda claim: -claim[0]):
        if page not in owners and file.name not in taken:
            owners[page] = file
            taken.add(file.name)
    return owners


def _copied_from(database: Database, file: _ChangedFile, page: Page, pages: Sequence[Page]) -> Page | None:
    """Return the other page whose text the file holds: as a copy, or as an open editor saved it under its old name."""
    text, lines = file.text.lower(), set(map(checksum, label(file.text).splitlines()))
    likeness = fuzz.ratio(text, page.text.lower())
    for other in pages if likeness < OWN_LIKENESS else ():
        is_copy = likeness < OTHER_LIKENESS and 1 < len(lines) < 2 * len(lines.intersection(other.shown))
        if other.id != page.id and (is_copy or other.file_before == file.name):
            least = max(OTHER_LIKENESS, likeness + CLEAR_LEAD)
            if is_copy or fuzz.ratio(text, database.page(other.id).text.lower()) >= least:
                return other
    return None


def _take(database: Database, page: Page, file: _ChangedFile, format: str) -> None:
    texts = label(file.text.replace("\t", "\n")).splitlines()
    is_stale = bool(stale_checksums(page, texts))
    edited = with_text(page, file.text) if file.xml is None else _with_xml(page, file.xml, format, file.name)
    is_behind = page.file_revision != page.revision
    if edited != page:
        is_edit = page.is_file_edited or edited.lines != page.lines
        gone = {checksum(line.text) for line in {*page.written_lines} - {*edited.lines} if not line.is_done}
        edited = replace(edited, taken_out=tuple({*page.taken_out, *gone}))
        page = database.save(replace(edited, is_file_edited=is_edit), step=f"editing {file.name!a}")
    # Where the file has brought old lines back, it is written again.
    is_whole = not is_behind and sorted(file.text.split()) == sorted(page.text.split())
    seen = {
        "file_revision": page.revision if is_whole else -1,
        "shown": page.checksums if is_whole else page.shown,
        "shown_before": page.shown_before if is_stale else (),
    }
    database.save_heading(replace(page, file=file.name, file_content=file.digest, **seen))  # type: ignore[arg-type]


def _with_xml(page: Page, content: bytes, format: str, name: str) -> Page:
    """Lines are known by their ids. The file becomes the one that the page's text is written into."""
    from recognizer.formats.writers.filling import can_fill
    from recognizer.formats.writers.markup import xml_id
    from recognizer.formats.xml.given import given_outlines, page_line
    from recognizer.formats.xml.parsed_page import CORRECTED

    parsed, given = given_outlines(content, name), page.given if can_fill(page, format) else None
    stale = stale_checksums(page, [outline.text for outline in parsed.lines])
    scale = np.divide(parsed.size or page.size, page.size)
    to_xml = given.to_xml if given else (scale[0], 0, 0, 0, scale[1], 0)
    to_page = np.linalg.inv(np.reshape([*to_xml, 0, 0, 1], (3, 3)))[:2].ravel().tolist()
    written = {line.id: line.polygon for line in given_outlines(given.content, name).lines} if given else {}
    old, lines = {line.id if given else xml_id(line): line for line in page.lines}, []
    words = _word_texts(content, name)
    for outline, spelt in sorted(zip(parsed.lines, words, strict=True), key=lambda pair: pair[0].order):
        new = page_line(outline, to_page, page.size)
        if (line := old.pop(outline.id, None)) is None:
            lines += [new] if checksum(new.text) not in stale else []
            continue
        was_moved = (
            not np.array_equal(np.asarray(outline.polygon), np.asarray(written[line.id]))
            if given
            else new.polygon != line.polygon
        )
        if was_moved and new.polygon and line.polygon and not stale:
            line = replace(line, polygon=new.polygon, baseline=new.baseline, words=(), frames=b"")
        is_word_edit = outline.text == line.text == line.reading and spelt and line.is_machines
        text = spelt if is_word_edit else outline.text
        if text != line.text and checksum(text) not in stale:
            is_other_model = parsed.status not in (None, *CORRECTED) and outline.is_machine
            line = replace(line, text=text, state=new.state) if is_other_model else page.retyped(line, text)
        elif parsed.status in CORRECTED and text == line.text and not outline.is_machine:
            line = line.typed(text)
        lines.append(line)
    lines += [line for line in old.values() if not line.polygon or (stale and checksum(line.text) not in stale)]
    if stale:
        return page.with_lines(lines)
    return replace(page.with_lines(lines), given=GivenXml(format, content, tuple(map(float, to_xml))), is_mended=False)


def _word_texts(content: bytes, name: str) -> list[str]:
    """Return the text of each line's Word elements, which PAGE holds beside that of the line itself."""
    from recognizer.formats.xml.parsing import parse_xml

    lines = parse_xml(content, name).iter("TextLine")
    return [label(" ".join(word.findtext("TextEquiv/Unicode", "") for word in line.iter("Word"))) for line in lines]
