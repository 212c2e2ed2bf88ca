"""N-grams of a language's word frequencies. They are made on first use, because wordfreq's data is share-alike."""

from functools import cache
from random import Random

from recognizer.decoding.lm.kneser_ney import estimate_ngrams
from recognizer.decoding.lm.ngram import Ngrams
from recognizer.decoding.lm.table_cache import cached_tables
from synthgen.common.code import code_digest
from synthgen.common.files import digest
from synthgen.text.conventions import conventions

SENTENCES = 22_000  # about two million characters
MAX_NGRAMS = 350_000
_SEED = 1  # the generator writes the sentences of seed 0, on which a model of them would look too good
# The chance, for each word, of what handwritten lines hold besides words.
_NUMBER, _CAPITAL, _BROKEN, _AMPERSAND = 0.02, 0.03, 0.01, 0.05
_IN_CAPITALS = 0.02  # of the sentences


@cache
def word_ngrams(language: str) -> Ngrams:
    key = digest(conventions(language), code_digest(__name__), code_digest("synthgen.text.prose"))
    tables = cached_tables(f"words-{language}-{key}", lambda: estimate_ngrams(_text(language), MAX_NGRAMS)._asdict())
    return Ngrams(**tables).checked()


def _text(language: str) -> str:
    from synthgen.text.prose import sentences

    random, conjunction = Random(_SEED), conventions(language)["and"][0]

    def as_written(word: str) -> str:
        chance = random.random()
        if word == conjunction:
            return "&" if chance < _AMPERSAND else word
        if chance < _NUMBER:
            return f"{word} {random.choice(('0', '0', '00', '00', '000', '0000', '0000', '0.00', '00,00', '0/0'))}"
        if chance < _NUMBER + _CAPITAL:
            return word[0].upper() + word[1:]
        if chance < _NUMBER + _CAPITAL + _BROKEN and len(word) >= 6:
            cut = random.randint(2, len(word) - 3)
            return f"{word[:cut]}- {word[cut:]}"
        return word

    lines = (" ".join(map(as_written, sentence.split())) for sentence in sentences(language, SENTENCES, _SEED))
    return " ".join(line.upper() if random.random() < _IN_CAPITALS else line for line in lines)
