import jiwer
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recognizer.evaluation.differences import Piece, align, confusions
from recognizer.evaluation.metrics import score

texts = st.text("ab é.", max_size=12)


@settings(deadline=None)
@given(st.lists(st.tuples(texts.filter(str.strip), texts), min_size=1, max_size=6))
def test_rates_agree_with_jiwer(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    result = score(references, hypotheses)
    assert result.cer == pytest.approx(100 * jiwer.cer(references, hypotheses))
    assert result.wer == pytest.approx(100 * jiwer.wer(references, hypotheses))


def test_rates_are_totals_and_not_means_of_lines():
    result = score(["a", "bcdefghij"], ["x", "bcdefghij"])
    assert (result.cer, result.wer, result.lines) == (10, 50, 2)


def test_interval_is_repeatable_and_wider_by_writer_than_by_line():
    references = ["abcd"] * 120
    hypotheses = ["abcd"] * 60 + ["abxx"] * 60
    writers = [line // 20 for line in range(120)]
    low, high = score(references, hypotheses, writers).cer_interval
    line_low, line_high = score(references, hypotheses).cer_interval
    assert low < line_low < 25 < line_high < high
    assert score(references, hypotheses, writers).cer_interval == (low, high)


def test_one_writer_gives_no_interval():
    assert score(["ab", "cd"], ["ab", "xd"], ["w", "w"]).cer_interval is None


@settings(deadline=None)
@given(texts, texts)
def test_aligned_pieces_spell_both_texts(reference, reading):
    pieces = align(reference, reading)
    assert "".join(piece.reference for piece in pieces) == reference
    assert "".join(piece.reading for piece in pieces) == reading


def test_neighbouring_edits_are_one_confusion():
    assert confusions(["and", "bad"], ["anol", "baol"]) == {Piece("d", "ol"): 2}
