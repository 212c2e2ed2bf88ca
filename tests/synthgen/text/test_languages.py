import re
from collections import Counter
from random import Random

import numpy as np
import pytest

from synthgen.common.errors import UserError
from synthgen.corpus import load_corpus
from synthgen.labels import LATIN_ALPHABET, clean_label
from synthgen.settings import load_settings
from synthgen.text.conventions import LANGUAGES, conventions
from synthgen.text.invention import Inventor
from synthgen.text.mix import TextConfig
from synthgen.text.prose import sentences
from synthgen.text.sampling import TextSampler
from synthgen.text.wordlists import word_frequencies

LATIN = frozenset(LATIN_ALPHABET)


def sample(count, sources=(), **settings):
    sampler = TextSampler(load_corpus(sources), TextConfig(**settings), LATIN)
    return [(sampler.language(index), sampler.line(index, np.random.default_rng(index))) for index in range(count)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_its_letters_and_sound_patterns(language):
    rules = conventions(language)
    assert (len(rules["months"]), len(rules["weekdays"])) == (12, 7)
    assert set(rules["letters"][0]) <= set("".join(word_frequencies(language)).lower()) <= LATIN
    inventor, random = Inventor(load_corpus().sources[0], LATIN, language), Random(0)
    for kind in ("numbers", "dates", "money", "names", "abbreviations", "ditto"):
        assert all(inventor._fill((pattern,), random) for pattern in rules[kind])


def test_french_is_elided_and_german_has_its_capitals_and_sharp_s():
    french = " ".join(sentences("fr", 500))
    assert re.search(r"\bl'[aeé]", french)
    assert not re.search(r" (l|d|qu|j) | (le|de|que) [aeéiou]", french)
    assert {"Zeit", "Regierung", "groß", "weiß", "müssen", "und", "schöne"} <= set(word_frequencies("de"))


def test_a_mix_follows_its_weights_and_says_which_line_is_which():
    lines = sample(800, language="en:1,fr:3")
    assert Counter(language for language, _ in lines)["fr"] == pytest.approx(600, abs=5)
    assert all(text == clean_label(text) != "" for _, text in lines)
    french, english = (" ".join(text for language, text in lines if language == code) for code in ("fr", "en"))
    assert french.count("é") > 0.015 * len(french)
    assert english.count(" the ") > 20 * french.count(" the ")


def test_own_text_serves_the_language_that_it_is_in(tmp_path):
    (tmp_path / "a.txt").write_text("je vous écris de la ville pour donner des nouvelles " * 50, encoding="utf-8")
    lines = sample(60, [tmp_path / "a.txt"], language=["en", "fr"], invented=0)
    own = set((tmp_path / "a.txt").read_text(encoding="utf-8").split())
    assert all((language == "fr") == own.issuperset(text.split()) for language, text in lines if len(text) > 20)


def test_cells_are_short_and_often_lone_digits():
    cells = [text for _, text in sample(1000, cells=1)]
    assert np.median(list(map(len, cells))) <= 5
    assert {"0", "1", '"'} <= set(cells)
    assert 100 < sum(text.isdigit() and len(text) == 1 for text in cells) < 250


@pytest.mark.parametrize("language", ["french", "fr:x", "fr:0", "fr:-1", {"xx": 1}])
def test_an_unknown_language_or_weight_is_refused(language):
    with pytest.raises(UserError, match="language"):
        load_settings(TextConfig, {"language": language})
