import json
import pickle

import numpy as np
import pytest

from synthgen.common.errors import UserError
from synthgen.pages.page_generator import PageGenerator


@pytest.fixture(scope="module")
def generator():
    return PageGenerator(height=32)


def test_a_page_depends_only_on_its_settings_and_index(generator):
    page, again = generator[2], pickle.loads(pickle.dumps(generator))[2]
    assert np.array_equal(page.image, again.image)
    assert json.loads(json.dumps(page.metadata)) == again.metadata
    assert page.text != generator[3].text


def test_notes_follow_the_text_and_every_word_lies_on_ink(generator):
    seen = set()
    for index in range(16):
        sheet = generator.sheet(index)
        ranks = [{"margin": 1, "other": 2}.get(line["region"], 0) for line in sheet.lines]
        assert ranks == sorted(ranks)
        seen |= {line["region"] for line in sheet.lines}
        for left, top, right, bottom in (word["box"] for line in sheet.lines for word in line["words"]):
            assert sheet.ink[top:bottom, left:right].any()
    assert seen == {"main", "margin", "table", "other"}


def test_a_register_is_labelled_row_by_row():
    page = PageGenerator("register", height=32)[0]
    cells = [line for line in page.metadata["lines"] if line["region"] == "table"]
    places = [(cell["row"], cell["column"]) for cell in cells]
    assert places == sorted(places)
    starts = [[cell["baseline"][0][0] for cell in cells if cell["column"] == column] for column in (0, 1)]
    assert max(starts[0]) < min(starts[1])
    assert page.text.split("\n") == [line["text"] for line in page.metadata["lines"]]


@pytest.mark.parametrize(
    ("layout", "settings", "cause"),
    [
        ("poster", {}, "no layout called"),
        ("letter", {"keep_lines": True}, "keep-lines"),
        ("letter", {"height": 512}, "256"),
    ],
)
def test_what_cannot_be_drawn_is_refused(layout, settings, cause):
    with pytest.raises(UserError, match=cause):
        PageGenerator(layout, **settings)
