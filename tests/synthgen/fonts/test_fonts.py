import hashlib
import json
import pickle
import subprocess
import sys
from collections import Counter

import pytest
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.tables.TupleVariation import TupleVariation

from synthgen.common.errors import UserError
from synthgen.fonts.library import BUNDLED_FOLDER, load_fonts
from synthgen.fonts.listing import font_report
from synthgen.fonts.shaping import shape
from synthgen.labels import LATIN_ALPHABET

LETTERS = {"a": 500, "b": 750, "A": 700}
WEDGE = [[(0, 0), (400, 700), (300, 0)]]
ARABIC, HEBREW = "ءآأؤإئابةتثجحخدذرزسشصضطظعغفقكلمنهوىي،؟٠٥٩", "אבגדהוזחטיךכלםמןנסעףפץצקרשת"


def load(path):
    (font,) = load_fonts([path])
    return font


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff", ".woff2"])
def test_every_format_gives_the_same_font(make_font, suffix):
    font = load(make_font(LETTERS, f"Hand{suffix}"))
    assert (font.name, font.licence, font.faces[0].x_height, font.characters) == (
        "Hand",
        "Free to use",
        500,
        set(" abA"),
    )
    assert shape("ab", [font]).points.max(axis=0) == pytest.approx([2.2, 1.5])


def test_a_collection_gives_every_face(make_font, tmp_path):
    collection = TTCollection()
    collection.fonts = [TTFont(make_font({"a": 500})), TTFont(make_font({"a": 400, "b": 800}))]
    collection.save(tmp_path / "both.ttc")
    first, second = load_fonts([tmp_path / "both.ttc"])
    assert (first.characters, second.characters) == (set(" a"), set(" ab"))
    assert shape("b", [second]).points[:, 1].max() == pytest.approx(2)


def test_a_variable_font_is_drawn_at_regular_weight(make_font):
    def vary(builder):
        builder.setupFvar([("wght", 100, 100, 700, "Weight")], [])
        builder.setupGvar({"uni0061": [TupleVariation({"wght": (0, 1, 1)}, [(0, 0), (0, 200), *[(0, 0)] * 5])]})

    assert load(make_font(LETTERS, change=vary)).faces[0].x_height == 600


def test_false_glyphs_are_not_covered(make_font):
    box = [[(0, 0), (0, 700), (500, 700), (500, 0)], [(50, 50), (450, 50), (450, 650), (50, 650)]]
    equals = [[(0, 0), (0, 50), (500, 50), (500, 0)], [(9, 200), (9, 250), (490, 250), (490, 200)]]
    logo, yen, plain = ([[(0, 0), (x, 500), (300, 0)]] for x in (100, 200, 250))
    glyphs = {".notdef": WEDGE, "a": 500, "=": equals, "□": box, "¥": yen, "e": plain}
    false = {"c": [], "#": box, "%": WEDGE, "é": plain, "\\": yen, **dict.fromkeys("01234567", logo)}
    assert load(make_font(glyphs | false)).characters == set(" a=□¥e")


@pytest.mark.parametrize(
    ("glyphs", "covered"),
    [
        ({"A": 700, "B": 700, "a": 700, "b": 700, "é": 900}, "AB"),
        ({"A": 700, "B": 700, "a": 500, "b": 510}, "AB"),
        ({"a": 500, "b": 750, "Б": 700, "а": 500, "б": 500}, "abБ"),
        ({"Ա": WEDGE, "ա": WEDGE}, "Ա"),
        ({"a": 500, "b": WEDGE, "B": WEDGE}, "ab"),
    ],
    ids=["capitals", "small capitals", "in one script only", "in a script without probes", "lower case only"],
)
def test_one_case_does_not_stand_for_the_other(make_font, glyphs, covered):
    assert load(make_font(glyphs)).characters == {" ", *covered}


@pytest.mark.parametrize("letters", ["AB", "אב"])
def test_fonts_without_lower_case_get_a_likely_x_height(make_font, letters):
    assert 400 < load(make_font(dict.fromkeys(letters, 700))).faces[0].x_height < 520


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff", ".woff2"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_named(make_font, suffix, kept):
    make_font(LETTERS, "hands/good.ttf")
    path = make_font(LETTERS, f"hands/broken{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"broken{suffix} is not a readable font"):
        load_fonts([path.parent])


def test_absurd_sizes_are_refused(make_font, monkeypatch):
    path = make_font({"a": 100, "b": 30_000}, "Tower.ttf")
    with pytest.raises(UserError, match="Tower has a glyph over the limit of 30 x-heights"):
        shape("b", [load(path)])
    monkeypatch.setattr("synthgen.fonts.faces.MOST_FONT_BYTES", 100)
    with pytest.raises(UserError, match=r"Tower\.ttf .* limit of 100 bytes"):
        load(path)


def test_a_folder_needs_a_usable_font(make_font, caplog):
    folder = make_font({"a": [], "*": 500}, "hands/ornaments.ttf").parent
    with pytest.raises(UserError, match="hands holds no usable font"):
        load_fonts([folder])
    good = make_font(LETTERS, "hands/good.ttf")
    assert [font.name for font in load_fonts([folder, good])] == ["good"]
    assert "ornaments.ttf" in caplog.text


def test_a_changed_file_is_read_again(make_font):
    before = load(make_font(LETTERS, "hand.ttf"))
    after = load(make_font({"x": 400}, "hand.ttf"))
    assert after.characters == set(" x")
    assert after.digest != before.digest


def test_a_warm_load_imports_no_fonttools(make_font):
    path = make_font(LETTERS, "hand.woff2")
    load(path)
    script = "import sys, synthgen.fonts.library as f; f.load_fonts(sys.argv[1:]); print('fontTools' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "False"


def test_a_font_travels_to_a_worker(make_font):
    font = load(make_font(LETTERS))
    before = shape("ab", [font])
    copy = pickle.loads(pickle.dumps(font))
    assert copy == font
    assert (shape("ab", [copy]).points == before.points).all()


def test_fonts_are_picked_and_excluded_by_name():
    assert [font.name for font in load_fonts(["bundled:Caveat*"], exclude=["*-brush"])] == ["caveat"]
    with pytest.raises(UserError, match="bundled:cavet is not among"):
        load_fonts(["bundled:cavet"])
    with pytest.raises(UserError, match="No font is named 'cavet'"):
        load_fonts(["bundled:caveat"], exclude=["cavet"])
    with pytest.raises(UserError, match="leaves no font"):
        load_fonts(["bundled:caveat"], exclude=["caveat"])


def test_the_bundled_folder_is_what_the_manifest_says():
    manifest = json.loads((BUNDLED_FOLDER / "manifest.json").read_text(encoding="utf-8"))
    assert {path.name for path in BUNDLED_FOLDER.iterdir() if path.is_dir()} - {"__pycache__"} == set(manifest)
    for family, entry in manifest.items():
        assert {path.name for path in (BUNDLED_FOLDER / family).iterdir()} == {"LICENSE.txt", *entry["files"]}
        assert entry["style"] in ("print", "cursive", "formal", "secretary", "typewriter", "typeset")
        if not entry.get("cut_to_latin"):
            for name, origin in entry["files"].items():
                assert hashlib.sha256((BUNDLED_FOLDER / family / name).read_bytes()).hexdigest() == origin["sha256"]


def test_the_bundled_fonts_cover_what_they_should():
    fonts = {font.name: font.characters for font in load_fonts()}
    assert frozenset().union(*fonts.values()) >= set(LATIN_ALPHABET)
    for name in ("amatic-sc", "permanent-marker", "rock-salt"):
        assert "A" in fonts[name]
        assert not fonts[name] & set("aéł")
    assert fonts["caveat"] >= set("aéł")
    assert "€" not in fonts["humor-sans"]  # its glyph is a face


def test_the_corpus_decides_which_scripts_bundled_fonts_are_for():
    def names(text):
        return {font.name for font in load_fonts(characters=Counter(text))}

    latin, arabic = {font.name for font in load_fonts()}, {"aref-ruqaa", "playpen-sans-arabic"}
    assert names("a" * 200 + "ب") == latin and not latin & arabic
    assert names("كتب الولد 1950 Ali") == arabic
    assert names("the word שלום") == latin | {"gveret-levin", "playpen-sans-hebrew"}


@pytest.mark.parametrize(
    ("pattern", "letters"),
    [("aref-*", ARABIC), ("*-arabic", ARABIC), ("gveret-*", HEBREW), ("*-hebrew", HEBREW)],
    ids=["ruqaa", "arabic", "cursive", "hebrew"],
)
def test_the_right_to_left_fonts_draw_their_alphabet_and_latin_too(pattern, letters):
    (font,) = load_fonts([f"bundled:{pattern}"])
    assert font.characters >= set(letters + "abcXYZ0189().,")


def test_the_report_gives_coverage_and_what_no_font_draws(make_font):
    fonts = load_fonts([make_font(LETTERS, "Hand.ttf")])
    report = font_report(fonts, {"a": 2, " ": 9, "ж": 1}).splitlines()
    assert report[1].split() == ["Hand", "unknown", "Free", "to", "use", "4", "66.66%", "ж"]
    assert report[-1].strip() == "1 x U+0436 CYRILLIC SMALL LETTER ZHE ж"
    assert "every character" in font_report(fonts, {"a": 1})
