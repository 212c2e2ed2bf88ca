"""Which page of a collection each scan is, after all that people do to folders."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from recognizer.collection.input_pages import InputPage
from recognizer.collection.view_files import Views
from recognizer.transcripts.database import Database
from recognizer.transcripts.identity import known_paths, pixels_of, scan_content
from recognizer.transcripts.stored_page import Page, ScanLink
from synthgen.common.errors import UserError

log = logging.getLogger(__name__)

Key = Callable[[ScanLink], Hashable]


def relink(
    database: Database, views: Views, sources: Mapping[ScanLink, InputPage], restart: bool
) -> dict[ScanLink, Page]:
    """Return the stored page of each input that has one, and note where its scan now is."""
    known, left = _matched(database, sources)
    for link, page in known.items():
        old = page.scan
        # One scan named by itself has a shorter place than it had in its tree, and has not moved.
        has_stayed = link.absolute == old.absolute or link.path == old.path
        place = old.place if has_stayed and bool(sources[link].given) == bool(page.given_content) else link.place
        new = replace(page, scan=replace(link, place=place, pixels=old.pixels), run="" if restart else page.run)
        if (place, link.number, link.pages > 1) != (old.place, old.number, old.pages > 1):
            new = views.withdraw(new)
        elif (link.absolute, link.content) != (old.absolute, old.content) and not page.is_file_edited:
            new = replace(new, file_revision=-1)  # the file may name the scan, or hold it
        if new != page:
            database.save_heading(new)
        known[link] = new
    # A page that has been scanned again gives way, unless somebody has worked on it.
    inputs = {link.absolute for link in sources}
    for page in left:
        if page.scan.absolute not in inputs or not _is_adrift(page, database.folder):
            continue
        if database.page(page.id).has_work:
            log.warning(
                "%s now shows other pixels. The corrections of its earlier scan stay in %s.", page.name, page.file
            )
        else:
            database.delete(views.withdraw(page))
    return known


def _matched(database: Database, sources: Mapping[ScanLink, InputPage]) -> tuple[dict[ScanLink, Page], list[Page]]:
    """Return the page of each input, and the pages that are left. Only as a last resort is a scan decoded."""
    left = {page.id: page for page in database.headings()}
    known: dict[ScanLink, Page] = {}

    def pair(pages: Iterable[Page], of_page: Key, of_input: Key | None = None) -> None:
        waiting = defaultdict(list)
        for page in pages:
            waiting[of_page(page.scan)].append(page)
        for link in sources if waiting else ():
            if link not in known and (same := waiting.get((of_input or of_page)(link))):
                known[link] = left.pop(same.pop(0).id)

    def pixels(link: ScanLink) -> str | None:
        with suppress(UserError):  # reading it says what is wrong
            return pixels_of(sources[link].scan.load())
        return None

    for names in (("absolute", "place"), ("path",), ("absolute",), ("place",)):
        pair(left.values(), attrgetter("content", "number", *names))
    if len(known) < len(sources):
        # A second copy of a scan that is still in its place is a page of its own.
        adrift = [page for page in left.values() if _is_adrift(page, database.folder)]
        pair(adrift, attrgetter("content", "number"))
        pair((page for page in adrift if page.id in left and page.scan.pixels), attrgetter("pixels"), pixels)
    return known, list(left.values())


def _is_adrift(page: Page, folder: Path) -> bool:
    return all(scan_content(path) != page.scan.content for path in known_paths(page.scan, folder))
