"""The SQLite file of a collection.

It keeps SQLite's default journal, so that between transactions it is one file, which can be copied or lie on a share.
"""

import json
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from recognizer.decoding import Word
from recognizer.results import Corners
from recognizer.transcripts.frames import pack_text
from recognizer.transcripts.stored_page import GivenXml, Page, PageLine, ScanLink
from synthgen.common.errors import UserError

DATABASE = "collection.sqlite"
FORMAT_VERSION = 1
WAIT_SECONDS = 60  # for another process's transaction
STEPS_KEPT = 200  # that can be undone, on each page

_SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, revision INTEGER, name TEXT, sort_key TEXT, lines INTEGER, done INTEGER,
    begun INTEGER, confidence REAL, doubt REAL, details TEXT);
CREATE INDEX pages_in_order ON pages (sort_key);
CREATE TABLE given (page INTEGER PRIMARY KEY REFERENCES pages ON DELETE CASCADE, format TEXT, to_xml TEXT, xml BLOB);
CREATE TABLE lines (
    key INTEGER PRIMARY KEY, page INTEGER REFERENCES pages ON DELETE CASCADE, id TEXT, position INTEGER, text TEXT,
    state TEXT, confidence REAL, block INTEGER, region TEXT, table_row INTEGER, table_column INTEGER, words TEXT,
    polygon BLOB, baseline BLOB, UNIQUE (page, id));
CREATE INDEX checked_lines ON lines (state) WHERE state = 'checked';
CREATE TABLE frames (line INTEGER PRIMARY KEY REFERENCES lines ON DELETE CASCADE, kind TEXT, typed BLOB, network BLOB);
CREATE TABLE steps (
    id INTEGER PRIMARY KEY, page INTEGER REFERENCES pages ON DELETE CASCADE, is_undone INTEGER, label TEXT, lines BLOB);
CREATE INDEX steps_of_page ON steps (page)
"""
_LINE_COLUMNS = "text, state, confidence, block, region, table_row, table_column, words"
_OWN_PLACES = ("id", "revision", "lines", "given")  # the fields of a page that are not among its details


class Database:
    """One connection, for one thread. `folder` is the collection's, also where the database is a copy in memory."""

    def __init__(self, folder: Path, in_memory: bool = False) -> None:
        self.folder, self.in_memory = folder, in_memory
        file = folder / DATABASE
        with self._explained():
            self.sql = sqlite3.connect(":memory:" if in_memory else file, WAIT_SECONDS, isolation_level=None)
            if in_memory and file.exists():
                original = sqlite3.connect(file, WAIT_SECONDS)
                original.backup(self.sql)
                original.close()
            self.sql.execute("PRAGMA page_size = 16384")  # of a new file; smaller pages waste room between lines
            self.sql.execute("PRAGMA foreign_keys = ON")
            if self.version > FORMAT_VERSION:
                raise UserError(f"{file} was written by a later release. Upgrade to open it.")

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.sql.close()
        if isinstance(error, sqlite3.Error):
            with self._explained():
                raise error

    @property
    def version(self) -> int:
        """0 until the tables have been made."""
        return self.sql.execute("PRAGMA user_version").fetchone()[0]

    def create(self) -> None:
        for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT_VERSION}"]:
            self.sql.execute(statement)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. It keeps every other writer out, so it also guards the files in the folder."""
        if self.sql.in_transaction:
            yield
            return
        with self._explained():
            self.sql.execute("BEGIN IMMEDIATE")
            with self.sql:
                yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        file = self.folder / DATABASE
        try:
            yield
        except sqlite3.OperationalError as error:
            way_out = "Check that the disk has room and may be written to, and that no other program holds the file."
            raise UserError(f"{file} cannot be used: {error}. {way_out}") from error
        except sqlite3.DatabaseError as error:
            raise UserError(f"{file} is damaged ({error}). Restore it from a backup.") from error

    def note(self, name: str, default: Any = None) -> Any:
        row = self.sql.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_note(self, name: str, value: object) -> None:
        self.sql.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def headings(self, where: str = "1") -> list[Page]:
        """Return the pages in order, without their lines."""
        rows = self.sql.execute(f"SELECT id, revision, details FROM pages WHERE {where} ORDER BY sort_key, id")
        return [_heading(*row) for row in rows]

    def pages(self, where: str = "1", in_full: bool = True) -> Iterator[Page]:
        """Yield the pages in order. Unless `in_full`, their lines have no outlines or frames, and cannot be saved."""
        for (page_id,) in self.sql.execute(f"SELECT id FROM pages WHERE {where} ORDER BY sort_key, id").fetchall():
            if page := self.find(page_id, in_full):
                yield page

    def find(self, page_id: int, in_full: bool = True) -> Page | None:
        if not (found := self.headings(f"id = {page_id:d}")):
            return None
        whole = "polygon, baseline, network FROM lines JOIN frames ON line = key"
        rest = whole if in_full else "x'', x'', x'' FROM lines"
        rows = self.sql.execute(f"SELECT id, {_LINE_COLUMNS}, {rest} WHERE page = ? ORDER BY position", (page_id,))
        page = replace(found[0], lines=tuple(_line(*row) for row in rows))
        if row := self.sql.execute("SELECT format, xml, to_xml FROM given WHERE page = ?", (page_id,)).fetchone():
            return replace(page, given=GivenXml(row[0], zlib.decompress(row[1]), tuple(json.loads(row[2]))))
        return page

    def page(self, page_id: int) -> Page:
        if (page := self.find(page_id)) is None:
            raise UserError("This page is no longer in the collection. Its scan has been replaced.")
        return page

    def save(self, page: Page, step: str | None = None) -> Page:
        """Write the page as its next revision. A change that is named as a `step` can be undone."""
        with self.writing():
            old = self.find(page.id)
            if old is None:
                page = replace(page, id=self.sql.execute("INSERT INTO pages DEFAULT VALUES").lastrowid or 0)
                old = Page(page.scan)
            elif step and page.lines != old.lines:
                self._remember(old, page, step)
            page = replace(page, revision=old.revision + 1)
            self.save_heading(page)
            self._save_lines(page, old.lines)
            if page.given != old.given:
                self.sql.execute("DELETE FROM given WHERE page = ?", (page.id,))
                if given := page.given:
                    values = page.id, given.format, json.dumps(given.to_xml), zlib.compress(given.content)
                    self.sql.execute("INSERT INTO given VALUES (?, ?, ?, ?)", values)
        return page

    def save_heading(self, page: Page) -> None:
        """Write all but the lines."""
        details = {name: value for name, value in vars(page).items() if name not in _OWN_PLACES}
        place = re.sub("[0-9]+", lambda digits: digits[0].zfill(12), page.scan.place.casefold()).replace("/", "\1")
        sort_key, name = map(printable, (f"{place}\1{page.scan.number:06}", page.name))
        values = page.revision, name, sort_key, json.dumps(details | {"scan": asdict(page.scan)}), page.id
        self.sql.execute("UPDATE pages SET revision = ?, name = ?, sort_key = ?, details = ? WHERE id = ?", values)

    def delete(self, page: Page) -> None:
        self.sql.execute("DELETE FROM pages WHERE id = ?", (page.id,))

    def _save_lines(self, page: Page, old_lines: Sequence[PageLine]) -> None:
        old = {line.id: (position, line) for position, line in enumerate(old_lines)}
        for position, line in enumerate(page.lines):
            if old.pop(line.id, None) == (position, line):
                continue
            self.sql.execute("DELETE FROM lines WHERE page = ? AND id = ?", (page.id, line.id))
            key = self.sql.execute(
                f"INSERT INTO lines (page, id, position, {_LINE_COLUMNS}, polygon, baseline) "
                f"VALUES ({', '.join('?' * 13)})",
                (page.id, line.id, position, *_columns(line)),
            ).lastrowid
            # Search goes by the text where that is a person's, or is not what the network read.
            is_read = line.is_machines and line.frames and line.text == line.reading
            typed = None if is_read else pack_text(line.text)
            self.sql.execute("INSERT INTO frames VALUES (?, ?, ?, ?)", (key, line.state, typed, line.frames))
        self.sql.executemany("DELETE FROM lines WHERE page = ? AND id = ?", [(page.id, name) for name in old])
        doubt = sum((1 - line.sureness) * len(line.text) for line in page.lines)
        done = sum(line.is_done for line in page.lines)
        self.sql.execute(
            "UPDATE pages SET lines = ?, done = ?, begun = ?, confidence = ?, doubt = ? WHERE id = ?",
            (len(page.lines), done, page.has_work, page.confidence, doubt, page.id),
        )

    def _remember(self, old: Page, new: Page, label: str) -> None:
        self.sql.execute("DELETE FROM steps WHERE page = ? AND is_undone", (old.id,))
        steps = self.sql.execute("SELECT id, label FROM steps WHERE page = ? ORDER BY id DESC", (old.id,)).fetchall()
        if steps and steps[0][1] == label and label.startswith("typing"):  # one step for a run of keystrokes
            return
        self.sql.execute("INSERT INTO steps VALUES (NULL, ?, 0, ?, ?)", (old.id, label, _way_back(old, new)))
        self.sql.executemany("DELETE FROM steps WHERE id = ?", [step[:1] for step in steps[STEPS_KEPT:]])

    def undo(self, page: Page, redo: bool = False) -> Page:
        """Take the page's last step back, or take the last undoing back."""
        step = self.sql.execute(
            f"SELECT id, lines FROM steps WHERE page = ? AND is_undone = ? ORDER BY id {'ASC' if redo else 'DESC'}",
            (page.id, redo),
        ).fetchall()
        if not step:
            raise UserError(f"There is nothing to {'redo' if redo else 'undo'} on this page.")
        now = {line.id: line for line in page.lines}
        is_mended, entries = json.loads(zlib.decompress(step[0][1]))
        lines = [now[entry] if isinstance(entry, str) else _from_json(entry) for entry in entries]
        restored = replace(page, lines=tuple(lines), is_mended=is_mended)
        values = not redo, _way_back(page, restored), step[0][0]
        self.sql.execute("UPDATE steps SET is_undone = ?, lines = ? WHERE id = ?", values)
        return self.save(restored)

    def steps(self, page: Page) -> tuple[int, int]:
        """Return how many steps can be undone, and how many redone."""
        query = "SELECT total(NOT is_undone), total(is_undone) FROM steps WHERE page = ?"
        undo, redo = self.sql.execute(query, (page.id,)).fetchone()
        return int(undo), int(redo)

    def forget_steps(self, page: Page) -> None:
        self.sql.execute("DELETE FROM steps WHERE page = ?", (page.id,))


def printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _heading(page_id: int, revision: int, details: str) -> Page:
    fields: dict[str, Any] = json.loads(details)
    fields.update({name: tuple(value) for name, value in fields.items() if isinstance(value, list)})
    fields["scan"] = ScanLink(**fields["scan"])
    return Page(id=page_id, revision=revision, **fields)


def _columns(line: PageLine) -> tuple[Any, ...]:
    words = [[word.text, round(word.confidence, 4), *(word.box or ())] for word in line.words]
    plain = line.text, line.state, line.confidence, line.block, line.region, line.row, line.column
    return *plain, json.dumps(words, separators=(",", ":")), _packed(line.polygon), _packed(line.baseline)


def _line(name: str, text: str, state: Any, confidence: float, *rest: Any) -> PageLine:
    block, region, row, column, words, polygon, baseline, frames = rest
    words = tuple(Word(word, sureness, tuple(box) or None) for word, sureness, *box in json.loads(words))
    outline = _unpacked(polygon), _unpacked(baseline)
    return PageLine(name, text, state, confidence, words, *outline, block, region, row, column, frames)


def _packed(points: Corners) -> bytes:
    return zlib.compress(np.diff(points, axis=0, prepend=0).astype("<i4").tobytes()) if points else b""


def _unpacked(packed: bytes) -> Corners:
    if not packed:
        return ()
    steps = np.frombuffer(zlib.decompress(packed), "<i4").reshape(-1, 2)
    return tuple(map(tuple, steps.cumsum(axis=0).tolist()))


def _way_back(old: Page, new: Page) -> bytes:
    """List the old lines. One that has not changed is only named, so undoing keeps any later reading of it."""
    kept = set(new.lines)
    lines = [line.id if line in kept else _to_json(line) for line in old.lines]
    return zlib.compress(json.dumps([old.is_mended, lines]).encode())


def _to_json(line: PageLine) -> list[Any]:
    *plain, polygon, baseline = _columns(line)
    return [line.id, *plain, polygon.hex(), baseline.hex(), line.frames.hex()]


def _from_json(values: list[Any]) -> PageLine:
    return _line(*values[:-3], *map(bytes.fromhex, values[-3:]))
