import numpy as np
import pytest

from synthgen import Generator
from synthgen.drawing.atlas import SUPERSCRIPT, with_superscripts

CLEAN = {"tone": 1, "contrast": 1, "noise": 0, "shading": 0, "threshold": 0, "show_through": 0, "neighbours": 0}
CLEAN |= {"ruling": 0, "specks": 0, "underlining": 0, "striking": 0, "slack": 0}


@pytest.fixture
def lines(tmp_path):
    def make(text, paper=None, **settings):
        (tmp_path / "text.txt").write_text(text, encoding="utf-8")
        return Generator(corpus=tmp_path / "text.txt", keep_lines=True, paper=CLEAN | (paper or {}), **settings)

    return make


def test_only_the_endings_that_people_raise_become_superscripts():
    marked = with_superscripts("Mme Dupont, Mr Meier, the 21st, 3e, No 4, No more, Street 5then")
    assert marked.replace(SUPERSCRIPT, "^") == "M^me Dupont, M^r Meier, the 21^st, 3^e, N^o 4, No more, Street 5then"


def test_a_superscript_stands_above_the_baseline_and_leaves_the_label_plain(lines):
    def foot_of_the_ending(superscripts):
        sample = lines("1re", pen=1, writer={"superscripts": superscripts, "from_fonts": 0, "tails": 0, "slant": 0})[0]
        assert sample.text == "1re"
        rows, columns = np.nonzero(sample.image < 128)
        return (rows.max() - rows[columns > np.percentile(columns, 80)].max()) / sample.metadata["x_height"]

    assert foot_of_the_ending(0) < 0.45 < foot_of_the_ending(1)


def test_kurrent_is_for_german_alone():
    lines = Generator(text={"language": "de,fr"}, writer={"kurrent": 1})
    assert {(lines.language(i), lines[i].writer.kurrent) for i in range(20)} == {("de", 1), ("fr", 0)}


def test_kurrent_writes_a_long_s_except_at_the_end_of_a_word(lines):
    def depths(text):
        samples = lines(text, pen=1, writer={"kurrent": 1, "descender": 1, "drift": 0})
        placed = [samples[i].metadata for i in range(15)]
        return [(m["lines"][0]["box"][3] - m["lines"][0]["baseline"][0][1]) / m["x_height"] for m in placed]

    assert np.median(depths("es")) < 0.55 < np.median(depths("se"))


def test_type_is_used_only_when_asked_for_and_stands_upright():
    typed, written = Generator(typed=1), Generator(pen=0)
    machines = {typed[i].font for i in range(60)}
    assert {"courier-prime", "tinos"} <= machines
    assert machines.isdisjoint(written[i].font for i in range(150))
    assert typed[0].writer.slant == 0


def test_a_font_that_is_named_alone_can_be_typed():
    generator = Generator(typed=1, fonts=["bundled:caveat"], text={"rare_characters": 0})
    assert {(generator[i].font, generator[i].writer.slant) for i in range(20)} == {("caveat", 0)}


@pytest.mark.parametrize(
    ("paper", "rows", "columns"),
    [
        ({"dotting": 0, "squares": 0}, True, False),
        ({"dotting": 0.6, "squares": 0}, False, False),
        ({"dotting": 0, "squares": 2}, True, True),
    ],
)
def test_ruling_is_solid_dotted_or_squared(lines, paper, rows, columns):
    plain = lines("one more", pen=1)[0].image
    ruled = lines("one more", {"ruling": 1, "curvature": 0, "margin_line": 0} | paper, pen=1)[0].image
    dark = ruled < 200
    assert (ruled <= plain).all() and (ruled < plain).any()
    assert (dark[:-2] | dark[1:-1] | dark[2:]).all(axis=1).any() == rows
    assert (dark[:, :-1] | dark[:, 1:]).all(axis=0).any() == columns


def test_a_struck_word_keeps_its_label(lines):
    plain, struck = (lines("minimum", {"striking": share}, pen=1)[0] for share in (0, 1))
    assert struck.text == plain.text
    assert (struck.image < plain.image).any(axis=0).mean() > 0.6
