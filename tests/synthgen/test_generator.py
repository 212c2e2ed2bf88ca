import pickle
import string
import subprocess
import sys

import cv2
import numpy as np
import pytest

import synthgen
from synthgen.common.errors import UserError
from synthgen.drawing.hand import choose_form, choose_in_context
from synthgen.drawing.letters import letters_source, parse_letters
from synthgen.drawing.paper import Paper
from synthgen.drawing.writer import Writer
from synthgen.labels import LATIN_ALPHABET

BARE = dict.fromkeys(Paper._fields, 0) | {"tone": 1, "contrast": 1}


@pytest.fixture(scope="module")
def lines():
    return synthgen.Generator(seed=7)


@pytest.fixture
def writing(tmp_path):
    """A generator of exactly these labels, on bare white paper."""

    def make(*labels, **settings):
        corpus = tmp_path / "labels.txt"
        corpus.write_text("\n".join(labels), encoding="utf-8")
        return synthgen.Generator(**{"corpus": corpus, "keep_lines": True, "paper": BARE, **settings})

    return make


def test_a_sample_depends_on_config_seed_and_index_alone(lines):
    expected = [lines[index] for index in range(30)]
    copy = pickle.loads(pickle.dumps(lines))
    for index in reversed(range(30)):
        assert copy.text(index) == copy[index].text == expected[index].text
        np.testing.assert_array_equal(copy[index].image, expected[index].image)
    assert len({sample.image.tobytes() for sample in expected} | {synthgen.Generator(seed=8)[0].image.tobytes()}) == 31


@pytest.mark.parametrize("height", [16, 64, 200])
def test_lines_are_dark_on_light_at_the_asked_height(height):
    generator = synthgen.Generator(height=height)
    for image in (generator[index].image for index in range(40)):
        assert (image.dtype, image.shape[0]) == (np.uint8, height)
        assert image.min() < 0.9 * np.median(image)


@pytest.mark.parametrize("pen", [0, 1])
@pytest.mark.parametrize("slant", [-1.5, 1.5])
def test_nothing_is_clipped(writing, pen, slant):
    generator = writing("Ǻ Ůjgy Éf þÿ Ģ", "fjord Q", "_", pen=pen, writer={"slant": slant, "pen_radius": 0.15})
    for image in (generator[index].image for index in range(90)):
        assert image.min() < 200
        assert min(image[0].min(), image[-1].min(), image[:, 0].min(), image[:, -1].min()) == 255


@pytest.mark.parametrize("pen", [0, 1])
def test_every_symbol_of_the_alphabet_leaves_ink(writing, pen):
    symbols = LATIN_ALPHABET.strip()
    generator = writing(*symbols, pen=pen)
    for index in range(4 * len(symbols)):
        sample = generator[index]
        assert sample.text == symbols[index % len(symbols)]
        assert sample.image.min() < 200
        assert sample.metadata["method"] == ("pen" if pen else "font")


def test_an_accent_is_written_apart_from_its_letter(writing):
    generator = writing("u", "ü", pen=1, writer={"from_fonts": 0, "pen_radius": 0.05})
    pieces = [cv2.connectedComponents((generator[index].image < 215).view(np.uint8))[0] - 1 for index in range(40)]
    assert (np.median(pieces[::2]), np.median(pieces[1::2])) == (1, 3)


def test_a_final_accented_letter_drags_no_stroke_back_over_the_line(writing):
    generator = writing("i" + " mum" * 8 + " é", pen=1, writer={"inertia": 2, "slant": 0})
    for index in range(10):
        *_, before, last = (word["box"] for word in generator[index].metadata["lines"][0]["words"])
        assert last[0] > (before[0] + before[2]) / 2


def test_no_dot_is_forgotten_beside_a_dotless_i(writing):
    careful, careless = (writing("ılık iki", "iki", pen=1, writer={"forgetting": share}) for share in (0, 1))
    assert np.array_equal(careful[0].image, careless[0].image)
    assert not np.array_equal(careful[1].image, careless[1].image)


def test_a_picture_too_large_for_memory_is_refused():
    with pytest.raises(UserError, match=r"limit of 150,000,000 pixels\. Lower --height"):
        synthgen.Generator(unit="page", height=512, page_lines=[100, 100], text={"mean_length": 200})


@pytest.mark.parametrize("unit", ["line", "paragraph"])
def test_a_rare_sample_over_the_limit_is_written_smaller(writing, monkeypatch, unit):
    generator = writing("quite a long line of text", unit=unit)
    usual = generator[0]
    monkeypatch.setattr("synthgen.drawing.canvas.MOST_PIXELS", usual.image.size // 2)
    smaller = generator[0]
    assert smaller.text == usual.text and smaller.image.min() < 200
    assert smaller.image.size == pytest.approx(usual.image.size / 2, rel=0.05)


def test_a_capitals_only_font_draws_no_lower_case(writing):
    generator = writing("word", "WORD", pen=0, fonts=["bundled:amatic-sc", "bundled:caveat"])
    used = [{generator[index].font for index in range(first, 40, 2)} for first in (0, 1)]
    assert used == [{"caveat"}, {"caveat", "amatic-sc"}]


@pytest.mark.parametrize("pen", [0, 1])
def test_a_character_that_one_font_lacks_leaves_no_gap(writing, make_font, pen):
    fonts = [make_font({"a": 500, "c": []}), make_font({"c": 500})]
    generator = writing("a c a", "a d", pen=pen, fonts=fonts)
    assert generator.skipped == {"d": 1}
    for sample in map(generator.__getitem__, range(6)):
        boxes = [word["box"] for word in sample.metadata["lines"][0]["words"]]
        assert sample.text == "a c a"
        assert all(sample.image[top:bottom, left:right].min() < 200 for left, top, right, bottom in boxes)


def test_blank_and_invisible_lines_give_no_sample(writing):
    generator = writing("", "  ", "a\tb", "\u200b\ufeff", "\x07c\x00\u00ad", "\t")
    samples = [generator[index] for index in range(4)]
    assert [sample.text for sample in samples] == ["a b", "c"] * 2
    assert all(sample.image.min() < 200 for sample in samples)


def test_joining_connects_the_letters_of_a_word(writing):
    def pieces(joining):
        generator = writing(
            "unum", pen=1, writer={"joining": joining, "from_fonts": 0, "letter_gap": 0.8, "skipping": 0}
        )
        return np.median([cv2.connectedComponents((generator[i].image < 230).view(np.uint8))[0] - 1 for i in range(20)])

    assert (pieces(0), pieces(2)) == (4, 1)


def test_no_two_copies_of_a_letter_are_the_same(writing):
    for pen in (0, 1):
        sample = writing("a " * 12, pen=pen)[0]
        boxes = [word["box"] for word in sample.metadata["lines"][0]["words"]]
        assert len({sample.image[top:bottom, left:right].tobytes() for left, top, right, bottom in boxes}) == 12


def test_a_writer_keeps_to_their_letter_forms(lines):
    repertoire, writer = lines._repertoire, lines[0].writer._replace(alternates=0.0)
    code = int(repertoire.encode("r")[0])
    assert len({choose_form(code, repertoire.atlas, writer, 5, copy) for copy in range(30)}) == 1
    assert len({choose_form(code, repertoire.atlas, writer, hand, 5) for hand in range(30)}) > 5


@pytest.mark.parametrize(
    ("text", "at", "spelt"),
    [
        ("the", 0, {"t", "^t", "th", "the$"}),
        ("then", 0, {"t", "^t", "th"}),
        ("bathe.", 2, {"t", "th", "the$"}),
        ("at", 1, {"t", "t$"}),
        ("até", 1, {"t"}),  # the accent needs its own letter to sit on
    ],
)
def test_a_ligature_is_used_only_for_its_own_letters_and_place(lines, text, at, spelt):
    atlas, codes = lines._repertoire.atlas, lines._repertoire.encode(text)
    writer = lines[0].writer._replace(ligatures=0.4, haste=0.5, cursive=0.6)
    names = set()
    for hand in range(400):
        form, covered = choose_in_context(codes, at, atlas, writer, hand, hand)
        entry = atlas.forms[form]
        letters = "".join(chr(code) for code in [entry["character"], *entry["followers"]] if code)
        assert letters == text[at : at + covered]
        names.add("^" * entry["starts_word"] + letters + "$" * entry["ends_word"])
    assert names == spelt


@pytest.mark.parametrize(("text", "is_speckled"), [("a a", True), ("a بت", False)])
def test_no_stray_dot_falls_where_it_would_change_a_letter(writing, make_font, text, is_speckled):
    fonts = [make_font({"a": 500, "ب": 1000, "ت": 1500})]
    clean, speckled = (writing(text, fonts=fonts, pen=0, paper=BARE | {"specks": specks}) for specks in (0, 1))
    assert any(not np.array_equal(clean[i].image, speckled[i].image) for i in range(10)) == is_speckled


def test_every_built_in_i_and_j_has_its_dot():
    forms = [form for form in parse_letters(letters_source()) if {"i", "j"} & set(form.character + form.followers)]
    assert len(forms) > 10
    assert all(form.afterwards for form in forms)


@pytest.mark.parametrize("pen", [0, 1])
@pytest.mark.parametrize("unit", ["word", "line", "paragraph", "page"])
def test_the_geometry_holds_all_the_ink_in_reading_order(unit, pen):
    generator = synthgen.Generator(unit=unit, pen=pen, paper=BARE)
    for sample in (generator[index] for index in range(6)):
        rest, placed = sample.image.copy(), sample.metadata["lines"]
        assert [line["text"] for line in placed] == sample.text.split("\n")
        assert (len(placed) > 1) == (unit in ("paragraph", "page"))
        levels = [np.mean(line["baseline"], axis=0)[1] for line in placed]
        assert levels == sorted(levels)
        for line in placed:
            assert " ".join(word["text"] for word in line["words"]) == line["text"]
            boxes = np.array([word["box"] for word in line["words"]])
            assert line["box"] == [*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)]
            assert (np.diff(boxes[:, 0] + boxes[:, 2]) > 0).all()
            for left, top, right, bottom in boxes:
                assert sample.image[top:bottom, left:right].min() < 200
                rest[top:bottom, left:right] = 255
        assert rest.min() >= 254


@pytest.mark.parametrize(
    "effect", sorted(set(Paper._fields) - {"neighbours", "slack", "curvature", "dotting", "margin_line", "squares"})
)
def test_each_paper_effect_changes_the_picture_but_not_its_size(writing, effect):
    value = {"tone": 0.7, "contrast": 0.5, "blur": 0.08, "noise": 0.03, "shading": 0.1}.get(effect, 0.3)
    value = 1 if effect in ("underlining", "striking", "specks") else value
    plain, changed = writing("a quick jog")[0].image, writing("a quick jog", paper=BARE | {effect: value})[0].image
    assert plain.shape == changed.shape
    assert np.abs(plain.astype(int) - changed).max() > 8


def test_neighbouring_lines_reach_the_edges_but_not_the_small_letters(writing):
    alone, crowded = (writing("flying by lightly", pen=1, paper=BARE | {"neighbours": reach}) for reach in (0, 0.9))
    added = np.array([(alone[i].image != crowded[i].image).sum(axis=1) for i in range(20)]).sum(axis=0)
    assert min(added[0], added[-1]) > 100
    assert added[28:36].sum() < 0.02 * added.sum()


def test_paragraphs_of_kept_lines_use_each_line_once_and_in_order(writing):
    labels = [f"line {number}" for number in range(40)]
    generator = writing(*labels, unit="paragraph")
    assert "\n".join(map(generator.text, range(10))).split("\n") == labels


def test_old_letters_lean_more_but_keep_to_the_ranges(writing):
    generators = (
        writing("a", old_letters=share, writer={"slant": [0, 0.4], "tails": {"share": 0}}) for share in (0, 1)
    )
    modern, old = ([generator[index].writer for index in range(100)] for generator in generators)
    assert min(writer.slant for writer in modern) < 0.2 <= min(writer.slant for writer in old)
    assert max(writer.slant for writer in old) <= 0.4
    assert not any(writer.tails for writer in old)


def test_a_script_that_needs_shaping_keeps_the_fonts_shapes(writing, make_font):
    font = make_font({"א": 200, "ב": 700, "a": 500})
    sample = writing("א ב", fonts=font, pen=1)[0]
    first, second = (word["box"] for word in sample.metadata["lines"][0]["words"])
    assert (sample.text, sample.metadata["method"]) == ("א ב", "font")
    assert first[0] > second[0]
    assert first[3] - first[1] < second[3] - second[1]


def test_named_fonts_are_the_only_source_of_letters(writing):
    atlas = writing("ab", fonts="bundled:caveat")._repertoire.atlas
    with_own_forms = atlas.forms["character"][: atlas.built_in.max()]
    assert with_own_forms.min() >= 0x300  # accents alone


def test_the_built_in_forms_cover_letters_and_digits_in_several_ways():
    characters = [form.character for form in parse_letters(letters_source())]
    assert min(map(characters.count, string.ascii_letters + string.digits)) >= 2


@pytest.mark.parametrize(
    ("setting", "low", "high"),
    [(0.4, 0.4, 0.4), ("0.4", 0.4, 0.4), ([0.1, 0.2], 0.1, 0.2), ([0, 0, 0.3], 0, 0.3), ({"share": 0}, 0, 0)],
)
def test_a_trait_stays_in_its_range(writing, setting, low, high):
    generator = writing("a", writer={"slant": setting})
    slants = [generator[index].writer.slant for index in range(200)]
    np.testing.assert_allclose([min(slants), max(slants)], [low, high], atol=0.05)
    assert low <= min(slants) <= max(slants) <= high


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"writer": {"slnat": 1}}, "writer.slnat"),
        ({"writer": {"slant": [1, 0]}}, "writer.slant"),
        ({"writer": {"slant": "steep"}}, "writer.slant"),
        ({"writer": {"width": 1e9}}, "writer.width"),
        ({"writer": {"width": {"share": 0.5}}}, "writer.width"),
        ({"paper": {"contrast": 0}}, "paper.contrast"),
        ({"height": 100_000}, "height"),
        ({"page_lines": [9, 2]}, "page_lines"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(UserError, match=named):
        synthgen.Generator(**settings)


def test_the_fingerprint_follows_what_is_drawn(lines):
    assert synthgen.Generator(lines.config).fingerprint == lines.fingerprint
    changes = [{"seed": 8}, {"pen": 0.5}, {"exclude_fonts": "caveat"}, {"writer": {"slant": 0}}]
    others = {synthgen.Generator(lines.config, **change).fingerprint for change in changes}
    assert len(others - {lines.fingerprint}) == len(changes)


def test_drawing_imports_nothing_slow(lines):
    code = "import synthgen, sys; synthgen.Generator()[0]; print({'torch', 'nltk', 'skimage'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_docs_explain_every_trait(request):
    manual = (request.config.rootpath / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [trait for trait in Writer._fields + Paper._fields if f"{trait}`" not in manual] == []
