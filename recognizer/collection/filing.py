"""`read --out`: which pages of a collection are these scans, which must be read, and where the readings go."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recognizer import storage
from recognizer.collection.input_pages import InputPage, places
from recognizer.collection.page_reading import PageJob, read_page
from recognizer.collection.read_files import ReadCommand
from recognizer.collection.relinking import relink
from recognizer.collection.spreadsheet import write_spreadsheet
from recognizer.collection.view_files import Views
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import MARKS, MODELS, is_collection, open_collection
from recognizer.reader import Reader, ReadOptions
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import content_of, link_to
from recognizer.transcripts.merging import on_found_lines, on_given_lines, with_readings
from recognizer.transcripts.stored_page import Page, ScanLink
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.output import output_folder

log = logging.getLogger(__name__)


def read_into(command: ReadCommand, paths: Sequence[str], inputs: Sequence[InputPage], out: Path) -> None:
    sources: dict[ScanLink, InputPage] = {}
    for source, place in zip(inputs, places(paths, inputs), strict=True):
        try:
            sources[link_to(source.scan, place, out)] = source
        except OSError as error:
            command.fail(f"{source} cannot be opened: {error.strerror}. Check the path and its permissions.")
    options = replace(command.options, word_boxes=True, frames=True)
    with output_folder(out, "a collection", {}, outputs=[], marks=MARKS), open_collection(out, create=True) as database:
        for fault in take_edits(database):
            log.warning(fault)
        with database.writing():
            _check_settings(database, command, settings := settings_of(command.reader, options, command.reread))
            views = Views(database, [link.place for link in sources])
            known = relink(database, views, sources, command.restart)
            run = adopt(database, command.reader, options, settings)
        jobs, olds = [], []
        for link, source in sources.items():
            old, given_content = known.get(link), content_of(source.given.file) if source.given else ""
            if old is None or old.run != run or (source.given and old.given_content != given_content):
                job = PageJob(
                    str(source), source.scan, old.scan if old else link, options, source.given, command.reread
                )
                jobs.append(with_work_of(job, database.page(old.id), given_content) if old else job)
                olds.append((old.id if old else 0, given_content))
        log.info("Reading %s of %s images into %s.", f"{len(jobs):,}", f"{len(sources):,}", out)
        model = database.note("model")["name"]
        for number, page in command.pages(jobs):
            page = replace(page, id=olds[number][0], model=model, run=run, given_content=olds[number][1])
            try:
                views.write(file_reading(database, views, command.reader, jobs[number], page))
            except UserError as error:
                command.fail(f"{jobs[number]}: {error}")
        for fault in views.refresh():
            command.fail(fault)
        write_spreadsheet(database)


def taught_model(out: Path) -> Path | None:
    """Return the model that `review` has taught for the collection in this folder, if it is the one in use."""
    if not is_collection(out):
        return None
    with open_collection(out) as database:
        place = database.note("model", {}).get("place", "")
    return out / place if place.startswith(f"./{MODELS}/") else None


def settings_of(reader: Reader, options: ReadOptions, reread: str | None = None) -> dict[str, object]:
    """Return all that changes a reading, by the name of its option."""
    chosen = {name: getattr(options, name) for name in ("greedy", "unit", "language", "characters")}
    return {"model": storage.fingerprint(reader.folder), "layout": reader.layout_fingerprint, "reread": reread} | chosen


def adopt(database: Database, reader: Reader, options: ReadOptions, settings: dict[str, object]) -> str:
    """Note how the collection is read from now on, and return the digest of that."""
    names = {folder: name for name, folder in storage.NAMED_MODELS.items()}
    folder, home = reader.folder.resolve(), database.folder.resolve()
    place = f"./{folder.relative_to(home).as_posix()}" if folder.is_relative_to(home) else str(folder)
    model = {
        "name": f"{names.get(reader.folder, folder.name)} {str(settings['model'])[:8]}",
        "place": names.get(reader.folder, place),
        "layout": str(reader.layout_folder.resolve()) if reader.layout_fingerprint else None,
    }
    database.set_note("model", model)
    database.set_note("settings", settings)
    return digest(settings)


def _check_settings(database: Database, command: ReadCommand, settings: dict[str, object]) -> None:
    earlier = database.note("settings", {}) | {"format": database.note("format", command.format)}
    changed = [
        name for name, value in (settings | {"format": command.format}).items() if earlier.get(name, value) != value
    ]
    if changed and not command.restart and database.headings("id = (SELECT min(id) FROM pages)"):
        model = database.note("model", {}).get("place", "")
        hints = {
            "model": f" Its model is {database.folder / model if model.startswith('./') else model}." * bool(model),
            "format": " To get another format, use `recognizer export`.",
        }
        raise UserError(
            f"{database.folder} was read with another {' and '.join(f'--{name}' for name in changed)}. Pass --restart "
            f"to read these scans again, which keeps your corrections, or choose another --out."
            + "".join(hints.get(name, "") for name in changed)
        )
    if "format" in changed:
        views = Views(database)
        for page in database.headings():
            database.save_heading(views.withdraw(page))
    database.set_note("format", command.format)


def with_work_of(job: PageJob, old: Page, given_content: str = "") -> PageJob:
    """A page that somebody has worked on keeps its lines, unless its XML gives it new ones."""
    is_given_anew = job.given and (given_content != old.given_content or not (old.is_mended or old.is_file_edited))
    is_kept = old.has_work and any(map(old.is_placed, old.lines)) and not is_given_anew
    return replace(job, in_place=old) if is_kept or (old.is_mended and not is_given_anew) else job


def file_reading(
    database: Database, views: Views, reader: Reader, job: PageJob, read: Page, spares_edited_files: bool = True
) -> Page:
    """Store a reading as the page with its id, which people may have changed while it was being read."""
    with database.writing():
        if (old := database.find(read.id)) is None:
            return database.save(views.named(read))
        take_edits(database, old)
        old = database.page(read.id)
        if not job.in_place and (job := with_work_of(job, old, read.given_content)).in_place:
            read = replace(read, lines=read_page(reader, job).lines)
        kept = {name: getattr(read, name) for name in ("model", "run", "language", "size")}
        kept["scan"] = replace(old.scan, pixels=read.scan.pixels)
        if job.in_place:
            # Nothing tells which unchanged lines of an edited file were proofread.
            page = replace(with_readings(old, read, spares_edited_files and old.is_file_edited), **kept)
            return database.save(page, "reading again" if old.is_file_edited and page.text != old.text else None)
        if old.has_work:
            read = on_given_lines(old, read) if job.given else on_found_lines(old, read)
        if not job.given:  # an id stays with its outline, so that an open browser cannot save onto another line
            ids = {line.polygon: line.id for line in old.lines if old.is_placed(line)}
            read = replace(
                read, lines=old.with_lines(replace(ln, id=ids.pop(ln.polygon, "")) for ln in read.lines).lines
            )
        database.forget_steps(old)
        found = ("lines", "is_line", "has_unread_ink", "given", "given_content", "given_texts", "is_mended")
        return database.save(replace(old, **kept, **{name: getattr(read, name) for name in found}))
