import pytest

from recognizer.decoding import Hypothesis, Word
from recognizer.decoding.spacing import HABITS, marks_set_apart, respaced, set_apart

EVERY_MARK = "".join(HABITS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('He said "Why?" (twice); no: yes!', 'He said " Why ? " ( twice ) ; no : yes !'),
        ('a "cat", no', 'a " cat ", no'),
        ("«Quoi?!» à 10:30", "« Quoi ?! » à 10:30"),
        ("one?\n(two", "one ?\n( two"),
        ("3.5, it's 1,000 ?", "3.5, it's 1,000 ?"),
    ],
)
def test_marks_are_set_apart_once(text, expected):
    assert set_apart(text, EVERY_MARK) == expected == set_apart(expected, EVERY_MARK)


@pytest.mark.parametrize(
    ("lines", "marks"),
    [
        (["Quoi ?", "Non !", "ainsi: oui", "(a)"], "?!"),
        (['he said " go', 'home. " Then'], '"'),
        (['he said "go', 'and "stay'], ""),
        (["Quoi ?", "What?", "Non !"], ""),
        (["Quoi ?"], ""),
        (["il dit « non » et", "« Oui » dit-il"], "«»"),
        (["sagte »nein« und", "»Ja« rief er", "sagte „nein“ und", "„Ja“ rief er"], ""),
        (["at 10:30", "at 11:45", "?", "? who", "( a", ""], ""),
    ],
)
def test_only_a_steady_habit_is_learnt(lines, marks):
    assert marks_set_apart(lines) == marks


def test_a_transcribers_doubt_is_no_question():
    assert set_apart("Dupont(?) ou [?] vient?", "?!") == "Dupont(?) ou [?] vient ?"


def test_words_follow_the_text():
    reading = respaced(Hypothesis("Qui vive?", 0.7, (Word("Qui", 0.9), Word("vive?", 0.5))), "?!")
    assert reading == Hypothesis("Qui vive ?", 0.7, (Word("Qui", 0.9), Word("vive", 0.5), Word("?", 0.5)))
