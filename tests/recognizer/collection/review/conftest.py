import json
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from waitress import wasyncore

from recognizer.review.server import serving
from recognizer.review.teaching import LESSONS, Lesson

QUICK = Lesson(140, ("synthetic.share=0", "training.batch_size=8", "training.workers=0", "training.blending=0"))


class Client:
    """Talks to the server as the page does."""

    def __init__(self, address):
        self.address = address
        self.origin, _, self.token = address.partition("/?token=")

    def send(self, path, body=None, **headers):
        port = self.origin.rpartition(":")[2]
        headers = {"Cookie": f"recognizer-{port}={self.token}", "Content-Type": "application/json", **headers}
        request = urllib.request.Request(self.origin + path, body and json.dumps(body).encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def ask(self, path, body=None, status=200):
        answer = self.send(f"/api/{path}", body)
        assert answer[0] == status, answer[1]
        return json.loads(answer[1])

    def type(self, page, number, text, state="checked", status=200):
        line = page["lines"][number]
        seen = [line["text"], line["state"], line["polygon"]]
        body = {"line": line["id"], "text": text, "state": state, "seen": seen}
        return self.ask(f"pages/{page['id']}/type", body, status)

    def mend(self, page, action, number=None, status=200, **details):
        line = None if number is None else page["lines"][number]["id"]
        return self.ask(f"pages/{page['id']}/{action}", {"revision": page["revision"], "line": line, **details}, status)


@pytest.fixture
def connect():
    return Client


@pytest.fixture
def client(collection):
    with serving(Path("out").resolve(), device="cpu", lessons=LESSONS | {"quick": QUICK}) as served:
        thread = threading.Thread(target=served.server.run, daemon=True)
        thread.start()
        yield Client(served.address)
        with suppress(OSError):  # a server that is awake may have closed the trigger by the time that it is pulled
            served.server.trigger.pull_trigger(lambda: wasyncore.close_all(served.server._map))
        thread.join()
