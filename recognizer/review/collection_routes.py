"""The requests about the whole collection: its progress, search, teaching and export."""

import secrets
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request, send_file
from pydantic import BaseModel

from recognizer.collection.exporting import export_collection
from recognizer.collection.word_search import search
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.review import teaching
from recognizer.review.workspace import Workspace
from recognizer.transcripts.database import Database, printable
from synthgen.common.errors import UserError
from synthgen.common.files import digest

PAGES_SHOWN, QUEUE_LENGTH, MOST_HITS = 48, 4, 200
FILTERS = {
    "all": "1",
    "new": "NOT begun AND done < lines",
    "begun": "begun AND done < lines",
    "done": "done = lines AND lines",
}
ORDERS = {"name": "sort_key, id", "doubt": "confidence, id"}
_COLUMNS = ("id", "name", "lines", "done", "begun", "confidence")


class _ExportRequest(BaseModel):
    format: str
    only_checked: bool = False


class _Teaching(BaseModel):
    lesson: str


class Classroom:
    """The teaching process that this server has started, if any."""

    def __init__(self, workspace: Workspace, lessons: Mapping[str, teaching.Lesson]) -> None:
        self._workspace, self._lessons = workspace, lessons
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return (self._process is not None and self._process.poll() is None) or teaching.is_running(
            self._workspace.folder
        )

    def start(self, lesson: str) -> None:
        with self._starting:
            if lesson not in self._lessons:
                raise UserError(f"There is no lesson called {lesson!r}.")
            if self.is_busy:
                raise UserError("The model is already being taught.")
            self._process = teaching.start(self._workspace.folder, self._lessons[lesson], self._workspace.device)

    def stop(self, wait: bool = False) -> None:
        with self._workspace.open() as database:
            database.set_note("stop_teaching", True)
        if wait and self._process:
            try:
                self._process.wait(5 * teaching.REPORT_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.terminate()


def collection_routes(workspace: Workspace, classroom: Classroom, downloads: Path) -> Blueprint:
    routes = Blueprint("collection", __name__, url_prefix="/api")
    exports: dict[str, Path] = {}

    @routes.get("/collection")
    def overview() -> dict[str, Any]:
        where = f"{FILTERS.get(request.args.get('show', ''), '1')} AND instr(lower(name), lower(?))"
        order, name = ORDERS.get(request.args.get("order", ""), ORDERS["name"]), request.args.get("name", "")
        start = min(max(request.args.get("start", 0, int), 0), 2**31)
        with workspace.open() as database:
            faults = take_edits(database)
            return {
                **_totals(database),
                "faults": list(map(printable, faults)),
                "queue": _queue(database),
                "matching": database.sql.execute(f"SELECT count(*) FROM pages WHERE {where}", (name,)).fetchone()[0],
                "shown": _pages(database, f"{where} ORDER BY {order} LIMIT {PAGES_SHOWN} OFFSET {start}", name),
                "step": PAGES_SHOWN,
            }

    @routes.get("/summary")
    def summary() -> dict[str, Any]:
        with workspace.open() as database:
            return _totals(database) | {"queue": _queue(database)}

    @routes.get("/search")
    def find() -> dict[str, Any]:
        limit = min(max(request.args.get("limit", 20, int), 1), MOST_HITS)
        with workspace.open() as database:
            take_edits(database)
            (hits,) = search(database, [request.args.get("q", "")], limit)
        return {
            "hits": [
                {
                    "page": hit.page.id,
                    "name": printable(hit.page.name),
                    "line": hit.line.id,
                    "parts": [
                        hit.line.text[: hit.span[0]],
                        hit.line.text[slice(*hit.span)],
                        hit.line.text[hit.span[1] :],
                    ],
                    "score": hit.score,
                    "checked": hit.line.is_done,
                    "box": hit.box,
                }
                for hit in hits
            ]
        }

    @routes.get("/teaching")
    def teaching_status() -> dict[str, Any]:
        is_busy = classroom.is_busy  # first, or a run that ends in between would look interrupted
        with workspace.open() as database:
            status, run = database.note("teaching", {}), digest(database.note("settings", {}))
            if not is_busy and status.get("phase") not in (None, "done", "failed", "stopped"):
                status["phase"] = "stopped"
            query = "SELECT count(*) FROM pages WHERE json_extract(details, '$.run') != ?"
            return status | {
                "is_busy": is_busy,
                "lessons": database.note("lessons", []),
                "checked": database.sql.execute("SELECT count(*) FROM lines WHERE state = 'checked'").fetchone()[0],
                "fewest": teaching.FEWEST_LINES,
                "waiting": 0 if is_busy else database.sql.execute(query, (run,)).fetchone()[0],
            }

    @routes.post("/teaching")
    def teach() -> dict[str, Any]:
        classroom.start(_Teaching.model_validate(request.get_json()).lesson)
        return teaching_status()

    @routes.post("/teaching/stop")
    def stop_teaching() -> dict[str, Any]:
        classroom.stop()
        return teaching_status()

    @routes.post("/export")
    def export() -> dict[str, Any]:
        asked, key = _ExportRequest.model_validate(request.get_json()), secrets.token_hex(8)
        format, suffix = ("pdf", ".pdf") if asked.format == "one-pdf" else (asked.format, ".zip")
        faults = export_collection(workspace.folder, format, downloads / f"{key}{suffix}", asked.only_checked)
        if not (downloads / f"{key}{suffix}").exists():
            raise UserError(" ".join(faults[:1]))
        name = printable(f"{workspace.folder.resolve().name}{f'-{format}' * (suffix == '.zip')}{suffix}")
        exports[key] = downloads / f"{key}{suffix}"
        return {"url": f"/api/export/{key}", "name": name, "faults": list(map(printable, faults))}

    @routes.get("/export/<key>")
    def download(key: str) -> Response:
        return send_file(exports[key]) if key in exports else abort(404)

    return routes


def _totals(database: Database) -> dict[str, Any]:
    pages, finished, lines, done = database.sql.execute(
        f"SELECT count(*), total({FILTERS['done']}), total(lines), total(done) FROM pages"
    ).fetchone()
    return {
        "name": printable(database.folder.resolve().name),
        "pages": pages,
        "finished": int(finished),
        "lines": int(lines),
        "done": int(done),
        "lesson": next((lesson for lesson in database.note("lessons", [])[::-1] if lesson["is_kept"]), None),
    }


def _queue(database: Database) -> list[dict[str, Any]]:
    """Pages that have been begun come first, and then those with the most letters that are likely to be wrong."""
    begun = _pages(database, f"{FILTERS['begun']} ORDER BY doubt DESC LIMIT {QUEUE_LENGTH // 2}")
    others = _pages(database, f"done < lines ORDER BY begun, doubt DESC LIMIT {2 * QUEUE_LENGTH}")
    return [*begun, *(page for page in others if page not in begun)][:QUEUE_LENGTH]


def _pages(database: Database, clauses: str, *values: object) -> list[dict[str, Any]]:
    rows = database.sql.execute(f"SELECT {', '.join(_COLUMNS)} FROM pages WHERE {clauses}", values)
    return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
