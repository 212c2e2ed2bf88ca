import random

import pytest
from bidi import get_display

from synthgen.common.bidi import reads_leftward, to_logical, to_visual, visual_order

WORDS = [
    "سلام",
    "שלום",
    "كتب،",
    "(كتب)",
    "«كتب»",
    "Paris",
    "(a)",
    "b.",
    "12",
    "١٩٥٠",
    "3.5",
    "10%",
    "$4",
    "-",
    "[",
    ")",
]


def test_random_lines_are_laid_out_as_python_bidi_does():
    rng = random.Random(0)
    for _ in range(500):
        line = rng.choice([" ", " ", ""]).join(
            ["שלום", *rng.choices(WORDS, k=rng.randrange(7))][:: rng.choice([1, -1])]
        )
        assert to_visual(line) == get_display(line, base_dir="R" if reads_leftward(line) else "L")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "plain (1)",
        "كتب (رسالة) في ١٩٥٠.",
        "שלום New York שלום עולם",
        "Ali كتب رسالة",
        "the word שלום, said 12 times",
        "رِسَالة می\u200cروم",
        "سعر 3.5 (USD) فقط",
        "אב 12\nab גד ef",
    ],
)
def test_a_line_is_read_as_it_was_written(text):
    assert to_logical(to_visual(text)) == text


def test_most_letters_decide_the_direction_and_every_character_keeps_one_place():
    assert to_visual("ab אבג") == "גבא ab"
    assert to_visual("אב abc") == "בא abc"
    assert sorted(source for source, _ in visual_order("\u200c\u0301(א]")) == list(range(5))
