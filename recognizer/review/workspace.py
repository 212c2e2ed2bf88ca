"""What the requests of one server share: the collection's folder, its model and the pictures last shown."""

import threading
from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path

from PIL import Image

from recognizer.collection.filing import file_reading
from recognizer.collection.page_reading import PageJob, read_in_place, read_page
from recognizer.collection.view_files import Views, sized
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import open_collection
from recognizer.formats.writers.pictures import upright
from recognizer.reader import Reader, ReadOptions
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import ScanFinder
from recognizer.transcripts.merging import with_readings
from recognizer.transcripts.stored_page import Page, ScanLink
from synthgen.common.errors import UserError

PICTURES_KEPT = 3


def model_of(database: Database) -> str | Path:
    """Return the name or the folder of the model that the collection is read with."""
    return located(database.note("model", {}).get("place", "general"), database.folder)


def located(place: str, folder: Path) -> str | Path:
    return folder / place if place.startswith("./") else place


def options_of(database: Database) -> ReadOptions:
    names = {field.name for field in fields(ReadOptions)}
    chosen = {name: value for name, value in database.note("settings", {}).items() if name in names}
    return ReadOptions(**chosen, word_boxes=True, frames=True)


class Workspace:
    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.folder, self.device, self.finder = folder, device, ScanFinder(folder)
        self._reader = lru_cache(1)(lambda model, layout: Reader(model, device, layout))
        self._picture = lru_cache(PICTURES_KEPT)(self._load)
        self._loading = threading.Lock()

    def open(self) -> Database:
        return open_collection(self.folder)

    def page(self, database: Database, page_id: int) -> Page:
        """Return the page with what has been changed in its file."""
        if (page := database.find(page_id)) is None:
            raise UserError("This page is no longer in the collection. Its scan has been replaced.")
        if not page.size[0]:
            try:
                size = sized(page, self.finder.find(page.scan)).size
            except UserError:
                return page  # its text can still be corrected
            with database.writing():
                database.save_heading(replace(database.page(page_id), size=size))
        take_edits(database, page)
        return database.page(page_id)

    def picture(self, page: Page) -> Image.Image:
        with self._loading:  # the many pictures of one page's lines wait for one decoding
            return self._picture(page.scan, page.size)

    def _load(self, link: ScanLink, size: tuple[int, int]) -> Image.Image:
        return upright(self.finder.find(link), size if size[0] else None)

    def change(self, database: Database, page_id: int, step: str | None, edit: Callable[[Page], Page]) -> Page:
        """Save an edit of the page as it is now. It is on disk when this returns."""
        with database.writing():
            page = database.page(page_id)
            edited = edit(page)
            return page if edited == page else database.save(edited, step)

    def write_file(self, database: Database, page: Page) -> None:
        Views(database, finder=self.finder).write(page)

    def read_new_outlines(self, database: Database, page: Page, before: Page) -> None:
        known = {line.polygon for line in before.lines}
        if not (new := [line.id for line in page.lines if line.polygon and line.polygon not in known]):
            return
        image = self.finder.find(page.scan).load()
        read = read_in_place(self.reader(database), page, image, options_of(database), new)
        self.change(database, page.id, None, lambda now: with_readings(now, read, False))

    def find_lines(self, database: Database, page: Page) -> None:
        """For a page that an earlier release kept as plain text."""
        reader = self.reader(database)
        job = PageJob(page.name, self.finder.find(page.scan), page.scan, options_of(database))
        read = replace(read_page(reader, job), id=page.id, model=page.model)
        file_reading(database, Views(database, finder=self.finder), reader, job, read)

    def reader(self, database: Database) -> Reader:
        return self._reader(model_of(database), database.note("model", {}).get("layout"))
