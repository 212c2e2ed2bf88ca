"""Choosing a model by name, and the shape of a reading."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recognizer
from recognizer import storage
from recognizer.reader import ReadOptions
from recognizer.results import PageReading, Reading, TextLine
from synthgen.common.errors import UserError


def test_general_is_the_default_and_synthetic_is_the_shipped_folder():
    assert storage.model_folder(None) == storage.model_folder("general") == storage.GENERAL
    assert storage.model_folder("synthetic") == storage.SHIPPED


def test_a_model_of_ones_own_with_a_shipped_name_must_be_told_apart(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("synthetic").mkdir()  # as of rendered lines, which are no model
    shutil.copytree(model, "general")
    assert storage.model_folder("synthetic") == storage.SHIPPED
    assert storage.model_folder(None) == storage.GENERAL
    assert storage.model_folder("./general") == storage.model_folder(Path("general")) == Path("general")
    with pytest.raises(UserError, match=r"write \./general"):
        recognizer.load("general")


def test_the_lines_of_a_document_keep_their_order_and_give_frames_on_request(model, draw):
    reader, images = recognizer.load(model), [draw("go east"), np.full((40, 90), 255, np.uint8), draw("a stork")]
    first, blank, last = reader.read_lines(images, ReadOptions(frames=True)).lines
    assert (first.text, blank.text, last.text) == ("go east", "", "a stork")
    assert blank.frames is None
    assert first.frames.shape == (-(-reader.prepare(images[0]).shape[1] // 4), 1 + len(reader.config.alphabet))
    assert reader.read_lines(images, ReadOptions()).lines[0].frames is None


def test_a_generator_may_close_each_picture_once_it_has_given_it(model, draw, tmp_path):
    texts = ["go east", "a stork"]

    def pictures():
        for text in texts:
            Image.fromarray(draw(text)).save(tmp_path / "line.png")
            with Image.open(tmp_path / "line.png") as picture:
                yield picture

    assert [reading.text for reading in recognizer.load(model).read(pictures())] == texts


def test_a_table_is_written_row_by_row_with_tabs_between_its_cells():
    cells = [("Anne", 0, 0), ("Roux", 0, 0), ("1821", 0, 2), ("Lyon", 1, 1)]
    table = [TextLine(text, 1, block=1, region="table", row=row, column=column) for text, row, column in cells]
    page = PageReading(1, (9, 9), (TextLine("Births", 1), *table, TextLine("note", 1, block=2, region="margin")))
    assert Reading((page, page)).text == "\n".join(["Births", "Anne Roux\t\t1821", "\tLyon", "note"] * 2)


def test_ink_without_lines_is_no_sure_blank():
    blank, inked = (PageReading(1, (9, 9), (), has_unread_ink=flag) for flag in (False, True))
    assert (blank.confidence, inked.confidence, Reading((blank, inked)).confidence) == (1, 0, 0)
