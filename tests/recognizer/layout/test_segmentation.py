"""What the recognizer decides about the layout: which way a note runs, and which side of the sheet it sees."""

import cv2
import numpy as np
import pytest

import recognizer
from recognizer.evaluation.metrics import score
from synthgen import Generator


@pytest.fixture(scope="module")
def reader():
    return recognizer.load("synthetic")


def written(lines, length):
    paper = {"tone": 1, "contrast": 0.9, "shading": 0, "ruling": 0, "show_through": 0, "noise": 0, "striking": 0}
    settings = {"fonts": ["bundled:kalam"], "pen": 0, "old_letters": 0, "paper": paper, "writer": {"line_spacing": 4.5}}
    return Generator(
        unit="paragraph", paragraph_lines=(lines, lines), height=48, text={"mean_length": length}, **settings
    )[1]


@pytest.mark.parametrize(("turns", "rows", "lengths"), [(1, 11, (46, 24)), (-1, 11, (46, 24)), (-1, 20, (36, 60))])
def test_a_note_up_or_down_the_margin_is_read_after_the_text(turns, rows, lengths, reader):
    text, note = written(rows, lengths[0]), written(2, lengths[1])
    margin = np.rot90(note.image, turns)
    height = max(len(margin), len(text.image))
    parts = [
        np.pad(part, ((20, height - len(part) + 20), (20, 20)), constant_values=255) for part in (margin, text.image)
    ]
    lines = reader.read(np.hstack(parts)).lines
    assert [line.region for line in lines] == ["main"] * rows + ["margin"] * 2
    assert score([note.text], ["\n".join(line.text for line in lines[rows:])]).cer < 15
    assert score([text.text], ["\n".join(line.text for line in lines[:rows])]).cer < 15


@pytest.mark.parametrize("strength", [0.1, 0.25])
def test_faint_writing_is_read_and_its_mirror_image_is_not(strength, reader):
    text = written(8, 46)
    faint = (230 - strength * (255 - cv2.GaussianBlur(text.image, (0, 0), 0.8))).astype(np.uint8)
    assert score([text.text], [reader.read(faint).text]).cer < 10
    assert reader.read(faint[:, ::-1]).text == ""
