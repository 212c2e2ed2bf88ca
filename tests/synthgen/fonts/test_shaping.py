import cv2
import numpy as np
import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.ttLib import TTFont

from synthgen.common.errors import UserError
from synthgen.fonts.glyphs import LONGEST_EDGE
from synthgen.fonts.library import load_fonts
from synthgen.fonts.shaping import MIN_SPACE, shape

# Every glyph has a height of its own, by which the tests read a line back from its outlines.
KEYS = [*"abcdf12()->&é\u0301אבגبتकि", "f_f", "arrow", "icon", "alternate", "initial", "final"]
HEIGHTS = {"a": 500} | {key: 700 + 10 * number for number, key in enumerate(KEYS) if key not in ("a", "c")} | {"c": 504}


def contours(outlines):
    return np.split(outlines.points, outlines.starts[1:-1])


def read_back(text, fonts):
    keys = {height: key for key, height in HEIGHTS.items()}
    from_left = sorted(contours(shape(text, fonts)), key=lambda contour: contour[:, 0].min())
    return [keys[round(float(contour[:, 1].max()) * fonts[0].faces[0].x_height)] for contour in from_left]


@pytest.fixture
def full_font(make_font):
    return lambda features="": load_fonts([make_font(HEIGHTS, features=features)])


def test_contours_know_their_words(full_font):
    outlines = shape("ab  c", full_font())
    assert outlines.words.tolist() == [0, 0, 2]
    assert outlines.advance == pytest.approx(5 * 600 / 502)
    assert (outlines.points.dtype, outlines.starts.dtype, outlines.words.dtype) == (np.float32, np.int32, np.int32)


@pytest.mark.parametrize("text", ["", " "])
def test_no_letters_give_no_contours(full_font, text):
    outlines = shape(text, full_font())
    assert (outlines.points.shape, outlines.starts.tolist(), outlines.words.size) == ((0, 2), [0], 0)


def test_a_space_is_always_a_gap(make_font):
    def spoil(builder):
        builder.font["hmtx"]["uni0020"] = (0, 0)

    outlines = shape("a a", load_fonts([make_font({"a": 500, " ": 300}, change=spoil)]))
    assert outlines.words.tolist() == [0, 1]
    assert outlines.advance == pytest.approx(2.4 + MIN_SPACE)


def test_letters_that_float_are_set_on_the_baseline(make_font):
    points = shape("a", load_fonts([make_font({"a": [[(0, 100), (200, 500), (400, 100)]]})])).points
    assert (points[:, 1].min(), points[:, 1].max()) == pytest.approx((0, 1))


@pytest.mark.parametrize("file", ["hand.ttf", "hand.otf"])
def test_winding_is_the_same_in_every_format_and_for_mirrored_parts(make_font, file):
    outer, hole = [(0, 0), (250, 500), (500, 0)], [(200, 100), (300, 100), (250, 200)]
    mirrored, speck = [(0, 600), (200, 600), (100, 700)], [(0, 900), (1, 902), (2, 900)]
    outlines = shape("a", load_fonts([make_font({"a": [outer, hole, mirrored, speck]}, file)]))
    assert [np.sign(cv2.contourArea(contour, oriented=True)) for contour in contours(outlines)] == [1, -1, 1]


def test_polygons_follow_the_curves_with_short_edges():
    (font,) = load_fonts(["bundled:patrick-hand"])
    tables = TTFont(font.faces[0].file)
    for letter in "gBl8":
        exact = AreaPen(tables.getGlyphSet())
        tables.getGlyphSet()[tables.getBestCmap()[ord(letter)]].draw(exact)
        polygons = contours(shape(letter, [font]))
        area = sum(cv2.contourArea(polygon, oriented=True) for polygon in polygons)
        assert area == pytest.approx(abs(exact.value) / font.faces[0].x_height ** 2, rel=0.06)
        assert all(np.hypot(*(p - np.roll(p, 1, axis=0)).T).max() < LONGEST_EDGE + 1e-4 for p in polygons)


def test_later_fonts_draw_only_what_the_first_lacks(make_font):
    fonts = load_fonts([make_font({"a": 500, "b": 750}), make_font({"a": 250, "b": 500, "d": 750})])
    assert [contour[:, 1].max() for contour in contours(shape("bdb", fonts))] == pytest.approx([1.5, 3, 1.5])
    with pytest.raises(UserError, match="No font draws 'x'"):
        shape("ax", fonts)


def test_an_arabic_word_stays_in_one_font(make_font):
    fonts = load_fonts([make_font({"a": 500, "ب": 500}), make_font({"a": 500, "ب": 1000, "ت": 1500})])
    assert [contour[:, 1].max() for contour in contours(shape("ب بت", fonts))] == pytest.approx([3, 2, 1])


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("אב ג", "גבא"),
        ("אב 12 ג", "ג12בא"),
        ("אבג ab (cd) גב", "בגab(cd)גבא"),
        ("א ab (cd) ב", "אab(cd)ב"),  # a line runs in the direction of most of its letters
        ("ab אב 12 ג cd", "abג12באcd"),
        ("א (בג)", "(גב)א"),
        ("ab कि", "abिक"),
    ],
)
def test_glyphs_stand_in_visual_order(full_font, text, seen):
    assert "".join(read_back(text, full_font())) == seen


def test_right_to_left_words_keep_their_logical_numbers(full_font):
    assert shape("אב 12 ג", full_font()).words.tolist() == [2, 1, 1, 0, 0]


def test_arabic_letters_take_their_joined_forms(full_font):
    forms = "feature init {sub uni0628 by initial;} init; feature fina {sub uni062A by final;} fina;"
    assert read_back("a بت", full_font(f"languagesystem arab dflt; {forms}")) == ["final", "initial", "a"]


@pytest.mark.parametrize("feature", ["liga", "calt", "rlig", "ccmp"])
@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("uni002D uni003E by arrow", "a->b"),
        ("uni0061 uni0062 by uni0026", "ab"),
        ("uni0061 uni0062 uni0063 uni0064 by icon", "abcd"),
        ("uni0061 uni0020 by icon", "a b"),
        ("uni0062 by uni0064", "ab"),
        ("uni0062 by uni0020", "ab"),
        ("uni0062 by .notdef", "ab"),
    ],
)
def test_substitutions_never_change_what_is_written(full_font, feature, rule, text):
    fonts = full_font(f"feature {feature} {{sub {rule};}} {feature};")
    assert "".join(read_back(text, fonts)) == text.replace(" ", "")


def test_ligatures_and_alternates_of_letters_stay(make_font):
    def widen(builder):
        builder.font["hmtx"]["f_f"] = (1100, 0)

    features = "feature liga {sub uni0066 uni0066 by f_f;} liga; feature calt {sub uni0062 by alternate;} calt;"
    fonts = load_fonts([make_font(HEIGHTS, features=features, change=widen)])
    assert read_back("affb", fonts) == ["a", "f_f", "alternate"]


@pytest.mark.parametrize("text", ["a \u0301", "א \u0301", "\u0301a"])
def test_a_lone_accent_is_drawn_without_a_dotted_circle(make_font, text):
    fonts = load_fonts([make_font(HEIGHTS | {"◌": 600})])
    assert len(contours(shape(text, fonts))) == 2
