"""The review server: who may ask, what each change does, and what survives a crash."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from recognizer.formats.corrections.checked_lines import checked_pages
from recognizer.records import Record
from recognizer.review.teaching import held_out


def texts_of(page):
    return [line["text"] for line in page["lines"]]


def test_only_this_machines_browser_with_the_token_is_answered(client):
    assert client.origin.startswith("http://127.0.0.1:")
    for path in ("/", "/static/app.js", "/api/collection", "/api/pages/1/scan"):
        assert client.send(path)[0] == 200
        assert client.send(path, Cookie="")[0] == client.send(f"{path}?token=wr%C3%B6ng")[0] == 403
        assert client.send(path, Host="elsewhere.example")[0] == 403
    page = client.ask("pages/1")
    body = {"revision": page["revision"], "line": "l1"}
    assert client.send("/api/pages/1/delete", body, Origin="http://elsewhere.example")[0] == 403
    assert client.send("/api/pages/1/delete", body, **{"Content-Type": "text/plain"})[0] == 415
    assert client.send("/api/pages/1/delete", {"revision": "no"})[0] == 400
    assert client.send("/static/..%2fserver.py")[0] == client.send("/api/export/collection.sqlite")[0] == 404
    Path("scans/a.png").write_text("another file in the scan's place")
    assert "has moved or changed" in client.ask("pages/1/scan", status=400)["error"]
    assert client.ask("pages/1") == page


def test_a_draft_is_saved_but_is_truth_only_once_checked_and_all_can_be_undone(client, collection, texts):
    page = client.ask("pages/1")
    for text in ("D", "De", "Dear  Sir "):
        page = client.type(page, 0, text, "draft")
    page = client.type(page, 1, texts[0][1])
    assert (collection.lines()[0], collection.truth()) == ("Dear Sir", [texts[0][1]])
    page = client.mend(client.mend(page, "undo"), "undo")
    assert (collection.lines(), page["can_undo"]) == (texts[0], False)
    assert not collection.stored()[0].has_work
    assert texts_of(client.mend(page, "redo"))[0] == "Dear Sir"


def test_nothing_that_another_tab_or_an_editor_has_typed_is_overwritten(client, collection):
    page = client.ask("pages/1")
    client.type(page, 0, "first tab")
    client.type(page, 1, "another line")
    assert texts_of(client.type(page, 0, "second tab", status=409))[0] == "first tab"
    client.mend(page, "delete", 3, status=409)
    corrected = collection.correct(number=2)
    assert texts_of(client.type(page, 2, "too late", status=409))[:3] == ["first tab", "another line", corrected]


@pytest.mark.parametrize("action", ["split", "join", "draw"])
def test_a_stale_tab_checks_no_text_onto_another_outline(client, collection, texts, action):
    stale, at = client.ask("pages/1"), texts[0][0].index(" ")
    if action == "join":
        stale = client.mend(stale, "split", 0, at=at)
    corners = [[10, 10], [90, 10], [90, 40], [10, 40]]
    page = client.mend(stale, action, 0, at=at, corners=corners)
    assert "split, joined or redrawn" in client.type(stale, 0, texts[0][0], status=409)["error"]
    assert not any(line.is_done for line in collection.stored()[0].lines)
    client.type(page, 0, "Dear Sir")


def test_an_editor_that_was_left_open_undoes_no_check(client, collection):
    opened = collection.lines()
    client.type(client.ask("pages/1"), 0, "Dear Sir")
    collection.save([*opened[:4], "Yours truly"])
    assert collection.truth() == ["Dear Sir", "Yours truly"]


def test_a_restart_keeps_checked_lines_and_mended_outlines(client, collection, run, texts):
    page = client.mend(client.type(client.ask("pages/1"), 0, "Dear Sir"), "delete", 2)
    run("read", "scans", "--out", "out", "--restart", "--greedy")
    assert [line["polygon"] for line in client.ask("pages/1")["lines"]] == [line["polygon"] for line in page["lines"]]
    assert collection.lines() == ["Dear Sir", texts[0][1], *texts[0][3:]]


def test_lines_are_split_joined_drawn_and_reordered(client, collection, texts):
    lines, words = texts[0], texts[0][0].split()
    page = client.mend(client.ask("pages/1"), "split", 0, at=len(" ".join(words[:2])))
    assert texts_of(page) == [" ".join(words[:2]), " ".join(words[2:]), *lines[1:]]  # each part is read again
    page = client.mend(page, "join", 0)
    assert texts_of(page) == lines
    assert "lies below" in client.mend(page, "join", 0, status=400)["error"]
    page = client.mend(page, "delete", 2)
    page = client.mend(page, "draw", corners=[[0, 114], [400, 114], [400, 166], [0, 166]])
    assert texts_of(page) == lines
    page = client.mend(client.mend(page, "move", 4, by=-1), "region", 4, region="margin")
    assert collection.lines() == [*lines[:3], lines[4], lines[3]]
    ((_, stored),) = checked_pages(Path("out"), lambda *skipped: None)
    assert [line.region for line in stored.lines] == ["main"] * 4 + ["margin"]
    for _ in range(6):
        page = client.mend(page, "undo")
    assert collection.lines() == lines and not collection.stored()[0].has_work


def test_the_queue_puts_begun_pages_first_and_leaves_out_finished_ones(client):
    page = client.ask("pages/1")
    for number, text in enumerate(texts_of(page)):
        client.type(page, number, text)
    client.type(client.ask("pages/3"), 0, "Dear Sir")
    overview = client.ask("collection?show=done")
    assert [page["id"] for page in overview["queue"]] == [3, 2]
    assert (overview["done"], overview["finished"], [page["name"] for page in overview["shown"]]) == (6, 1, ["a.png"])
    assert all(client.send(f"/api/pages/3/{name}")[1][:2] == b"\xff\xd8" for name in ("scan", "thumbnail"))


def test_a_line_that_is_held_out_stays_so_as_more_are_checked():
    records = [Record(str(number), "text", str(number).encode()) for number in range(400)]
    earlier, later = ({record.id for record in held_out(records[:count])} for count in (100, 400))
    assert earlier == {name for name in later if int(name) < 100} and 30 < len(later) < 70


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_kill_9_while_typing_reading_and_teaching_loses_no_saved_edit(collection, connect, model, texts):
    def start(*words):
        command = [sys.executable, "-m", "recognizer", *words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)

    def keep_typing(page):
        with suppress(OSError):  # the server has gone
            while True:
                page = client.type(page, 0, f"edit {len(saved)}")
                saved.append(texts_of(page)[0])

    processes, saved = [start("review", "out", "--no-browser")], []
    try:
        client = connect(processes[0].stdout.readline().strip())
        for page in (client.ask("pages/2"), client.ask("pages/3")):
            for number, text in enumerate(texts_of(page)):
                client.type(page, number, text.upper())
        assert client.ask("teaching", {"lesson": "quick"})["is_busy"]
        processes.append(start("read", "scans", "--out", "out", "--restart", "--model", str(model), "--workers", "1"))
        assert "Reading 3 of 3" in processes[1].stderr.readline()
        typist = threading.Thread(target=keep_typing, args=(client.ask("pages/1"),))
        typist.start()
        while len(saved) < 5 and typist.is_alive():
            time.sleep(0.01)
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
    typist.join()
    last, *others = collection.truth()
    assert last in (saved[-1], f"edit {len(saved)}")
    assert others == [text.upper() for text in texts[1] + texts[2]]
