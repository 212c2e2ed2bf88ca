"""The requests about one page: its lines, its pictures, and every change to it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from flask import Blueprint, Response, request, send_file
from PIL import Image
from pydantic import BaseModel, Field

from recognizer.collection import mending
from recognizer.collection.snippets import as_jpeg, snippet
from recognizer.formats.text_files import MAX_LINE_CHARACTERS
from recognizer.formats.writers import pictures
from recognizer.review.workspace import Workspace
from recognizer.transcripts.database import Database, printable
from recognizer.transcripts.positions import outline, placed_words
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.errors import UserError
from synthgen.labels import clean_label

DOUBTFUL = 0.6  # confidence below which a word is marked
LONGEST_SIDE, THUMBNAIL_SIDE = 4500, 420  # pixels
SHOWN_AS_THEY_ARE = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png"}
MOST_BYTES_SHOWN = 15_000_000

Coordinate = Annotated[float, Field(allow_inf_nan=False)]


class Conflict(Exception):
    """The page is no longer as the browser last saw it."""


class _Typing(BaseModel):
    line: str
    text: str
    state: Literal["draft", "checked"]
    seen: tuple[str, str, list[tuple[Coordinate, Coordinate]]]  # the text, state and outline that the tab had


class _Mending(BaseModel):
    revision: int
    line: str | None = None
    by: Literal[-1, 1] = 1
    at: int = Field(0, ge=0)
    region: Literal["main", "margin", "other"] = "main"
    corners: list[tuple[Coordinate, Coordinate]] = Field([(0, 0)] * 4, min_length=4, max_length=4)


_MENDINGS: dict[str, Callable[[Page, Any, _Mending], Page]] = {
    "delete": lambda page, line, asked: mending.deleted(page, line),
    "move": lambda page, line, asked: mending.moved(page, line, asked.by),
    "region": lambda page, line, asked: mending.in_region(page, line, asked.region),
    "split": lambda page, line, asked: mending.split(page, line, asked.at),
    "join": lambda page, line, asked: mending.joined(page, line),
    "draw": lambda page, line, asked: mending.drawn(page, np.array(asked.corners), line),
}


def page_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("page", __name__, url_prefix="/api/pages/<int(max=4000000000):page_id>")

    def answer(page_id: int, act: Callable[[Database, Page], object]) -> tuple[dict[str, Any], int]:
        """Carry out a change, and return the page as it then is."""
        with workspace.open() as database:
            before, extra = workspace.page(database, page_id), {}
            try:
                act(database, before)
            except Conflict as conflict:
                return _described(database, database.page(page_id)) | {"error": str(conflict)}, 409
            try:
                workspace.write_file(database, before)
            except UserError as error:
                extra["warning"] = printable(f"Your change is saved, but not yet in the page's file. {error}")
            return _described(database, database.page(page_id)) | extra, 200

    @routes.get("")
    def show(page_id: int) -> dict[str, Any]:
        with workspace.open() as database:
            return _described(database, workspace.page(database, page_id))

    @routes.post("/type")
    def type_text(page_id: int) -> tuple[dict[str, Any], int]:
        asked = _Typing.model_validate(request.get_json())
        if len(text := clean_label(asked.text)) > MAX_LINE_CHARACTERS:
            raise UserError(f"A line may have at most {MAX_LINE_CHARACTERS:,} characters.")

        def edit(page: Page) -> Page:
            line = _line(page, asked.line)
            if list(map(tuple, outline(page, line)[0])) != asked.seen[2]:
                raise Conflict("This line has been split, joined or redrawn elsewhere.")
            # A newer reading may be typed over, but never what somebody else has typed.
            if not line.is_machines and line.text not in (asked.seen[0], text):
                raise Conflict("This line has been changed in another tab, or in its file.")
            new = line.typed(text) if asked.state == "checked" else replace(line, text=text, state="draft")
            return page.with_lines(new if other is line else other for other in page.lines)

        step = f"{'typing' if asked.state == 'draft' else 'checking'} {asked.line}"
        return answer(page_id, lambda database, page: workspace.change(database, page_id, step, edit))

    @routes.post(f"/<any({', '.join(_MENDINGS)}):action>")
    def mend(page_id: int, action: str) -> tuple[dict[str, Any], int]:
        asked = _Mending.model_validate(request.get_json())

        def edit(page: Page) -> Page:
            _check_revision(page, asked.revision)
            line = None if action == "draw" and asked.line is None else _line(page, asked.line)
            return _MENDINGS[action](page, line, asked)

        def act(database: Database, before: Page) -> None:
            workspace.read_new_outlines(database, workspace.change(database, page_id, action, edit), before)

        return answer(page_id, act)

    @routes.post("/<any(undo, redo):action>")
    def undo(page_id: int, action: str) -> tuple[dict[str, Any], int]:
        asked = _Mending.model_validate(request.get_json())

        def act(database: Database, before: Page) -> None:
            with database.writing():
                _check_revision(page := database.page(page_id), asked.revision)
                database.undo(page, redo=action == "redo")

        return answer(page_id, act)

    @routes.post("/find")
    def find_lines(page_id: int) -> tuple[dict[str, Any], int]:
        return answer(page_id, workspace.find_lines)

    def stored(page_id: int) -> Page:
        with workspace.open() as database:
            return database.page(page_id)

    @routes.get("/scan")
    def scan(page_id: int) -> Response:
        page = stored(page_id)
        found = workspace.finder.find(page.scan)
        file = Path(str(found.source))
        kind = SHOWN_AS_THEY_ARE.get(file.suffix.lower())
        if kind and file.stat().st_size <= MOST_BYTES_SHOWN and pictures.is_own_picture(found, page):
            return send_file(file.open("rb"), kind)
        return _jpeg(workspace.picture(page), LONGEST_SIDE)

    @routes.get("/thumbnail")
    def thumbnail(page_id: int) -> Response:
        page = stored(page_id)
        return _jpeg(pictures.preview(workspace.finder.find(page.scan), THUMBNAIL_SIDE), THUMBNAIL_SIDE)

    @routes.get("/snippet")
    def line_picture(page_id: int) -> Response:
        page, box = stored(page_id), request.args.getlist("box", int)
        line = next((line for line in page.lines if line.id == request.args["line"]), None)
        if line is None:
            raise UserError("This line is no longer on its page.")
        image = snippet(workspace.picture(page), page, line, tuple(box) if len(box) == 4 else None)  # type: ignore[arg-type]
        return Response(image, mimetype="image/jpeg")

    return routes


def _jpeg(picture: Image.Image, side: int) -> Response:
    if (scale := side / max(picture.size)) < 1:
        picture = picture.resize([max(round(length * scale), 1) for length in picture.size], reducing_gap=2)
    return Response(as_jpeg(picture), mimetype="image/jpeg")


def _line(page: Page, name: str | None) -> PageLine:
    if (line := next((line for line in page.lines if line.id == name), None)) is None:
        raise Conflict("This line has been removed in another tab, or by a new reading.")
    return line


def _check_revision(page: Page, revision: int) -> None:
    if page.revision != revision:
        raise Conflict("This page has been changed elsewhere, and is now shown as it stands. Please try again.")


def _described(database: Database, page: Page) -> dict[str, Any]:
    def neighbour(sign: str, order: str) -> int | None:
        row = database.sql.execute(
            f"SELECT id FROM pages WHERE (sort_key, id) {sign} (SELECT sort_key, id FROM pages WHERE id = ?) "
            f"ORDER BY sort_key {order}, id {order} LIMIT 1",
            (page.id,),
        ).fetchone()
        return row and row[0]

    undo, redo = database.steps(page)
    return {
        "id": page.id,
        "revision": page.revision,
        "name": printable(page.name),
        "size": page.size,
        "language": page.language,
        "previous": neighbour("<", "DESC"),
        "next": neighbour(">", "ASC"),
        "can_undo": undo > 0,
        "can_redo": redo > 0,
        "lines": [_described_line(page, line) for line in page.lines],
    }


def _described_line(page: Page, line: PageLine) -> dict[str, Any]:
    polygon, baseline = outline(page, line)
    words = [] if line.is_done else line.words or placed_words(page, line)
    return {
        **{name: getattr(line, name) for name in ("id", "text", "state", "region", "row", "column")},
        "polygon": polygon,
        "baseline": baseline,
        "doubtful": [{"text": word.text, "box": word.box} for word in words if word.confidence < DOUBTFUL],
    }
