"""Makes sentences from word frequencies. They mean nothing, but are spelt and punctuated like real ones."""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import accumulate
from random import Random

from synthgen.common.code import code_digest
from synthgen.common.textstore import TextStore, cached_store
from synthgen.labels import LATIN_ALPHABET
from synthgen.text.conventions import conventions
from synthgen.text.wordlists import elisions, proper_names, word_frequencies

_STORED_SENTENCES = 25_000  # about 2.5 MB
_NAMES = 6000
_FLATTENING = 0.9  # the power of a word's frequency: below 1, rare words and their letters come up more
_ACCENT_WEIGHT = 1.6  # of words with an accented letter
_VOWELS = "aeiouhyàâéèêîôœ"
# The chance of each after, or in place of, a word.
_COMMA, _NAME, _COMPOUND, _PAUSE, _QUOTE = 0.07, 0.035, 0.008, 0.008, 0.004


def prose_store(language: str) -> TextStore:
    """Return the built-in text of a language, which is made on first use."""
    key = [language, conventions(language), code_digest(__name__), version("wordfreq"), version("faker")]
    return cached_store(f"the built-in {language} text", key, lambda: [list(sentences(language, _STORED_SENTENCES))])


def sentences(language: str, count: int, seed: int = 0) -> Iterator[str]:
    random, frequencies = Random(seed), word_frequencies(language)
    vocabulary, elided = list(frequencies), elisions(language)
    stumps = frozenset(elided.values())
    weights = (share**_FLATTENING * (1 if word.isascii() else _ACCENT_WEIGHT) for word, share in frequencies.items())
    totals = list(accumulate(weights))
    names = list(filter(frozenset(LATIN_ALPHABET).issuperset, proper_names(language, _NAMES)))
    for _ in range(count):
        words: list[str] = []
        for word in random.choices(vocabulary, cum_weights=totals, k=random.randint(4, 26)):
            word = random.choice(names) if random.random() < _NAME else word
            last = words[-1] if words else ""
            if (last in stumps or last in elided) and word[0].lower() in _VOWELS:
                words[-1] = f"{elided.get(last, last)}'{word}"
            elif last not in stumps:  # otherwise the stump waits for a word that begins with a vowel
                words.append(word)
        if words := [word for word in words if word not in stumps]:
            yield _punctuated(words, language, random)


def _punctuated(words: list[str], language: str, random: Random) -> str:
    space = " " if language == "fr" else ""  # before a tall mark
    text = ""
    for word in words[:-1]:
        if random.random() < _QUOTE:
            marks = random.choice(conventions(language)["quotes"]).replace("_", " ")
            word = marks[: len(marks) // 2] + word + marks[len(marks) // 2 :]
        chance = random.random() if len(word) > 3 else 1  # few clauses end in a short word
        if chance < 2 * _COMPOUND:
            text += word + "-"
        elif chance < 2 * (_COMPOUND + _PAUSE):
            text += word + random.choice((f"{space}; ", f"{space}: ", " - "))
        else:
            text += word + (", " if chance < 2 * (_COMPOUND + _PAUSE + _COMMA) else " ")
    text += words[-1]
    end = random.choices(".?!", (0.9, 0.05, 0.05))[0]
    opening = {"?": "¿", "!": "¡"}.get(end, "") if language == "es" else ""
    return opening + text[0].upper() + text[1:] + ("" if end == "." else space) + end
