from random import Random

import numpy as np
import pytest

from synthgen.corpus import load_corpus
from synthgen.labels import LATIN_ALPHABET, clean_label
from synthgen.text.everyday import everyday_text
from synthgen.text.sampling import TextConfig, TextSampler


def lines(sources, **shares):
    sampler = TextSampler(load_corpus(sources), TextConfig(**shares), frozenset(LATIN_ALPHABET))
    return [sampler.line(index, np.random.default_rng(index)) for index in range(100)]


def test_the_grammar_gives_clean_varied_text_of_the_asked_length():
    texts = [everyday_text(200, ["Zelda"], Random(seed)) for seed in range(500)]
    assert len(set(texts)) == len(texts)
    assert all(len(text) >= 200 and text == clean_label(text) for text in texts)
    assert set("".join(texts)) <= set(LATIN_ALPHABET) - set("{}|^")
    assert any("Zelda" in text for text in texts)
    assert texts[3] == everyday_text(200, ["Zelda"], Random(3))


def test_the_built_in_corpus_gets_it_unless_nothing_is_invented():
    assert lines([], everyday=1) != lines([], everyday=0)
    assert lines([], everyday=1, invented=0) == lines([], everyday=0, invented=0)


@pytest.mark.parametrize("name", ["letters.txt", "builtin"])
def test_a_users_corpus_never_gets_it(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    (tmp_path / name).write_text("The ship came in with the tide, and we went to meet it. " * 40)
    assert lines([name], everyday=1) == lines([name], everyday=0)
