"""N-grams of a language's word frequencies. They are made on first use, because wordfreq's data is share-alike."""

from functools import cache
from random import Random

import safetensors.numpy

from recognizer.decoding.lm import kneser_ney
from recognizer.decoding.lm.ngram import Ngrams
from synthgen.common.code import code_digest
from synthgen.common.files import atomic_write, cache_dir, digest
from synthgen.text.languages import conventions

SENTENCES = 22_000  # about two million characters
MAX_NGRAMS = 350_000
_SEED = 1  # the generator writes the sentences of seed 0, on which a model of them would look too good
# The chance, for each word, of what handwritten lines hold besides words.
_NUMBER, _CAPITAL, _BROKEN, _AMPERSAND = 0.02, 0.03, 0.01, 0.05
_IN_CAPITALS = 0.02  # of the sentences


@cache
def word_ngrams(language: str) -> Ngrams:
    key = digest(conventions(language), code_digest(__name__), code_digest("synthgen.text.prose"))
    path = cache_dir("language") / f"words-{language}-{key}.safetensors"
    try:
        return Ngrams(**safetensors.numpy.load_file(path)).checked()
    except (OSError, safetensors.SafetensorError, ValueError):
        ngrams = kneser_ney.estimate_ngrams(_text(language), MAX_NGRAMS)
        with atomic_write(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(ngrams._asdict()))
        return ngrams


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
