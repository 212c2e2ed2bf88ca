"""The web server. It answers only this machine, and only a browser that was given its token."""

import logging
import mimetypes
import os
import secrets
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, Response, abort, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from recognizer.collection.spotting import spot
from recognizer.collection.spreadsheet import write_spreadsheet
from recognizer.collection.view_files import Views
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.review.collection_routes import Classroom, collection_routes
from recognizer.review.page_routes import page_routes
from recognizer.review.teaching import LESSONS, Lesson
from recognizer.review.workspace import Workspace
from recognizer.transcripts.database import printable
from synthgen.common.errors import UserError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
THREADS = 8  # more than a browser's connections, so that pictures never hold up a save
LARGEST_REQUEST = 100_000  # bytes
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Served:
    address: str  # with the token
    server: Any  # waitress's


def create_app(workspace: Workspace, classroom: Classroom, downloads: Path, token: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may list another, with which no browser runs a module
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.register_blueprint(page_routes(workspace))
    app.register_blueprint(collection_routes(workspace, classroom, downloads))

    def cookie() -> str:
        return f"recognizer-{request.environ['SERVER_PORT']}"  # a host's cookies go to all its ports

    @app.before_request
    def guard() -> None:
        port = request.environ["SERVER_PORT"]
        hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
        host = request.headers.get("Host", "")
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This request came from another site.")
        given = request.args.get("token") or request.cookies.get(cookie(), "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that `recognizer review` printed. It changes each time it is started.")

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(HEADERS)
        is_picture = response.status_code == 200 and request.path.endswith(("/scan", "/thumbnail"))
        response.headers["Cache-Control"] = "private, max-age=3600" if is_picture else "no-store"
        response.vary.add("Cookie")  # another collection may later be served on this port
        return response

    @app.get("/")
    def index() -> Response:
        response = app.send_static_file("index.html")
        response.set_cookie(cookie(), token, httponly=True, samesite="Strict")
        return response

    @app.errorhandler(UserError)
    def explain(error: UserError) -> tuple[dict[str, str], int]:
        return {"error": printable(str(error))}, 400

    @app.errorhandler(OSError)
    def explain_system_fault(error: OSError) -> tuple[dict[str, str], int]:
        return {"error": printable(f"{error.filename or workspace.folder}: {error.strerror}.")}, 500

    @app.errorhandler(ValidationError)
    def refuse(error: ValidationError) -> tuple[dict[str, str], int]:
        return {"error": "The request is not one that this page makes."}, 400

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> Any:
        return ({"error": error.description}, error.code) if request.path.startswith("/api/") else error

    return app


@contextmanager
def serving(
    folder: Path, port: int = 0, device: str = "auto", lessons: Mapping[str, Lesson] = LESSONS
) -> Iterator[Served]:
    """Listen for the block, in which the caller runs the server. Afterwards, bring the folder's files up to date."""
    workspace, token = Workspace(folder, device), secrets.token_urlsafe(24)
    with workspace.open() as database:
        if not os.access(folder, os.W_OK):
            raise UserError(f"{folder} cannot be written to, so corrections could not be saved. Review a copy of it.")
        for fault in take_edits(database):
            log.warning(fault)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
    classroom = Classroom(workspace, lessons)
    with tempfile.TemporaryDirectory() as downloads:
        app = create_app(workspace, classroom, Path(downloads), token)
        try:
            server: Any = waitress.create_server(app, host=LOOPBACK, port=port, threads=THREADS, ident=None)
        except OSError as error:
            raise UserError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
        threading.Thread(target=spot, args=([b""], [0]), daemon=True).start()  # loads search's compiled code
        try:
            yield Served(f"http://{LOOPBACK}:{server.effective_port}/?token={token}", server)
        finally:
            server.task_dispatcher.shutdown()
            classroom.stop(wait=True)
            with workspace.open() as database:
                for fault in Views(database).refresh():
                    log.warning(fault)
                write_spreadsheet(database)
