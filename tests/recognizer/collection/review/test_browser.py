"""The review page in headless Chromium."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from recognizer.cli import main

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 240_000  # milliseconds, for a busy machine


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE / 4)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET, timeout=PATIENCE)


@pytest.fixture
def open_tab(browser, client):
    """Any script error, and any request to another host, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(PATIENCE / 2)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.startswith(client.origin) or faults.append(request.url))

    def open_tab(place=""):
        tab = context.new_page()
        tab.goto(client.address + place)
        return tab

    yield open_tab
    context.close()
    assert not faults


def box(tab, number):
    return tab.get_by_role("textbox", name=f"Line {number}", exact=True)


def saved(tab):
    expect(tab.locator("#saving")).to_have_text("Saved")


@pytest.fixture
def new_letter(pages, phrases, draw):
    """Three pages in a hand that has a letter which the model does not know."""
    shutil.rmtree("scans")
    Path("scans").mkdir()
    lines = [line.replace("e", "x") for line in map(" ".join, zip(phrases(24, 7), phrases(24, 8), strict=True))]
    for page in range(3):
        rows = [draw(line.ljust(36))[:, :700] for line in lines[8 * page : 8 * page + 8]]
        Image.fromarray(np.vstack(rows)).save(f"scans/{page + 1}.png")
    return lines


def test_from_scans_to_corrections_to_a_better_model_to_an_export(new_letter, open_tab, collection):
    tab = open_tab()
    assert "x" not in "".join(collection.lines("3.txt"))
    tab.get_by_role("link", name="1.png").last.click()
    for page in range(2):
        expect(tab.get_by_role("heading", name=f"{page + 1}.png")).to_be_visible()
        for number, text in enumerate(new_letter[8 * page : 8 * page + 8], 1):
            expect(box(tab, number)).to_be_focused()
            tab.keyboard.press("ControlOrMeta+a")
            tab.keyboard.insert_text(text)
            tab.keyboard.press("Enter")
        expect(tab.get_by_text("Every line on this page is checked")).to_be_visible()
        tab.keyboard.press("PageDown")
    tab.get_by_role("link", name="Teach", exact=True).click()
    tab.get_by_role("button", name="Teach the model").click()
    expect(tab.locator("#result, .notice")).to_contain_text("The model has improved", timeout=PATIENCE)
    expect(tab.get_by_role("button", name="Teach the model")).to_be_visible(timeout=PATIENCE)
    assert collection.truth() == new_letter[:16]
    assert "x" in "".join(collection.lines("3.txt"))

    again = CliRunner().invoke(main, ["read", "scans", "--out", "out"])  # by the taught model, which has read them all
    assert "Reading 0 of 3" in again.stderr

    word = max(" ".join(new_letter[16:]).split(), key=len)
    tab.get_by_role("link", name="Search").click()
    tab.get_by_role("searchbox", name="Search for").fill(word)
    tab.keyboard.press("Enter")
    expect(tab.locator(".hit").first).to_contain_text("3.png")
    expect(tab.locator(".hit img").first).not_to_have_js_property("naturalWidth", 0)

    tab.get_by_role("link", name="Export").click()
    tab.get_by_text("Plain text").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Export").click()
    assert zipfile.ZipFile(download.value.path()).read("2.txt").decode().splitlines() == new_letter[8:16]


def test_typing_and_mending_from_the_keyboard(open_tab, collection, texts):
    tab, lines, markup = open_tab("#/page/1"), texts[0], '<img src=x onerror="alert(1)">'

    def press(*keys, lines):
        for key in keys:
            tab.keyboard.press(key)
        expect(tab.locator(".marks")).to_have_text(lines)
        saved(tab)
        assert collection.lines() == lines

    expect(box(tab, 1)).to_be_focused()
    box(tab, 1).fill(markup)
    press("Enter", lines=[markup, *lines[1:]])
    box(tab, 2).fill("שלום רב")
    press("ArrowUp", lines=[markup, "שלום רב", *lines[2:]])
    assert (tab.locator("main img").count(), collection.truth()) == (0, [markup])
    expect(box(tab, 2)).to_have_css("direction", "rtl")
    press(*["ControlOrMeta+z"] * 3, lines=lines)
    first, rest = lines[0].split(" ", 1)
    press("Home", *["ArrowRight"] * len(first), "Escape", "s", lines=[first, rest, *lines[1:]])
    press("Escape", "j", lines=lines)
    press("Alt+ArrowDown", lines=[lines[1], lines[0], *lines[2:]])
    press("ArrowDown", "ArrowDown", "Escape", "d", lines=[lines[1], lines[0], lines[2], lines[4]])
    press("ArrowUp", "Escape", "n", *["Shift+ArrowRight"] * 20, "Enter", lines=[lines[1], lines[0], *lines[2:]])


def test_a_line_is_drawn_with_the_mouse_and_two_tabs_ask_before_overwriting(open_tab, collection, texts):
    one, other = open_tab("#/page/1"), open_tab("#/page/1")
    expect(box(other, 1)).to_be_focused()
    other.route("**/api/pages/1", lambda route: route.abort())  # or it would catch up when it gets the focus
    box(one, 1).fill("first tab")
    saved(one)
    box(other, 1).fill("second tab")
    expect(other.locator(".conflict").first).to_contain_text("first tab")
    expect(other.locator("#saving")).to_have_text("Not saved")
    assert collection.lines()[0] == "first tab"
    other.get_by_role("button", name="Keep mine").click()
    saved(other)
    assert collection.lines()[0] == "second tab"

    area = other.locator("polygon").last.bounding_box()
    other.locator("polygon").last.click()
    other.get_by_role("button", name="Delete").click()
    expect(other.locator("polygon")).to_have_count(4)
    other.get_by_role("button", name="Add a line").click()
    other.mouse.move(area["x"], area["y"])
    other.mouse.down()
    other.mouse.move(area["x"] + area["width"], area["y"] + area["height"], steps=2)
    other.mouse.up()
    expect(box(other, 5)).to_have_value(texts[0][4])
