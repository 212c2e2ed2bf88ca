"""Each language's words, from wordfreq, and its names and places, from Faker.

wordfreq's data is under CC BY-SA, so whatever is made from it stays in the user's cache.
"""

import re
import string
from collections.abc import Container
from functools import cache

from synthgen.text.conventions import conventions

_FOREIGN_RATIO = 8  # a word that is this much commoner in English is taken for an English one
_WEB_WORDS = frozenset({"http", "https", "www", "com", "html", "lol", "rt", "xd", "jpg"})

# wordfreq folds case, which loses the capitals of German nouns and turns ß into ss. These rules restore most.
_SHARP_S = re.compile(
    r"(?:(?<=ei)|(?<=ie)|(?<=eu)|(?<=äu)|(?<=stra)|(?<=gr[oöuü])|(?<=f[uü])|(?<=spa)|(?<=bl[oö])|(?<=sü)|(?<=st[oö])"
    r"|(?<=mä)|(?<=drau))ss(?![cpaouäöü]|eits|t[aeäiru].)|(?<=au)ss(?=e[rn])|(?<=ma)ss(?=$|n|st|g)"
)
_NOUN_ENDING = re.compile(r"..(ung|heit|keit|schaft|tion|tät|nis|ismus|ment|tum|erin)(en|es|s|se|nen)?$")
_OTHER_ENDING = re.compile(r"(lich|isch|ig|bar|los|sam|haft|end|iert)(e[mnrs]?)?$|(weise|mals|falls|seits|dings)$")
_ADVERB = re.compile(
    r"(da|dar|wo|wor|hier|her|hin|vor|zu|irgend)(an|auf|aus|bei|durch|für|her|hin|in|mit|nach|über|um)$"
)
_COMMON_NOUNS = re.compile(
    r"(zeit|jahr|leben|mensch|tag|frau|mann|kind|welt|stadt|ende|uhr|teil|geld|arbeit|frage|haus|land|fall|seite|weg"
    r"|woche|spiel|platz|recht|leute|familie|geschichte|schule|problem|thema|deutschland|berlin|euro)(e|n|en|er)?$"
)
_FUNCTION_WORDS = 450  # of the commonest German words, only those above are nouns


@cache
def word_frequencies(language: str) -> dict[str, float]:
    """Return about 30,000 words as they are spelt inside a sentence, commonest first, with their shares of text."""
    import wordfreq

    rules = conventions(language)
    letters = frozenset(string.ascii_lowercase + rules["letters"][0] + "'")
    short = {*rules.get("short", ()), *elisions(language).values()}
    english = wordfreq.get_frequency_dict("en", "small")
    words = {
        word: share
        for word, share in wordfreq.get_frequency_dict(language, "small").items()
        if letters.issuperset(word)
        and (len(word) > 1 or word in short)
        and word not in _WEB_WORDS
        and english.get(word, 0) < _FOREIGN_RATIO * share
    }
    if language == "de":
        return {_german_spelling(word, rank, words): share for rank, (word, share) in enumerate(words.items())}
    if language == "en":
        return {re.sub(r"^i\b", "I", word): share for word, share in words.items()}
    return words


def elisions(language: str) -> dict[str, str]:
    """Return what is left of some words before a vowel: French `le` gives `l`."""
    return dict(pair.split("=") for pair in conventions(language).get("elided", ()))


def proper_names(language: str, count: int) -> list[str]:
    """Return the names of people and places, always the same ones."""
    from faker import Faker

    faker = Faker(conventions(language)["locale"][0])
    faker.seed_instance(0)
    kinds = (faker.first_name, faker.last_name, faker.last_name, faker.city)
    return [kinds[index % len(kinds)]() for index in range(count)]


def _german_spelling(word: str, rank: int, words: Container[str]) -> str:
    noun = bool(_COMMON_NOUNS.match(word) or _NOUN_ENDING.search(word))
    if not noun and rank > _FUNCTION_WORDS and not (_OTHER_ENDING.search(word) or _ADVERB.match(word)):
        noun = not _inflects_as_verb_or_adjective(word, words)
    word = _SHARP_S.sub("ß", word)
    return word.capitalize() if noun else word


def _inflects_as_verb_or_adjective(word: str, words: Container[str]) -> bool:
    stem = re.sub(r"(e[mnrs]?|e?te?n?|st)$", "", word)
    adjective = any(all(base + ending in words for ending in ("e", "en", "er", "es")) for base in (word, stem))
    verb = word != stem and stem + "en" in words and (stem + "t" in words or stem + "et" in words)
    return (
        adjective or verb or bool(re.search(r"^(\w{2,5})?ge\w{3,}(t|en)$|^(ver|be|er|ent|zer)\w{3,}(t|te|en)$", word))
    )
