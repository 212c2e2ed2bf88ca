"""Which code page a text that is not Unicode was saved in.

Detectors that count letter pairs need paragraphs, and labels have a word or two. So each reading is judged by whether
it spells words, most of them of one language.
"""

import re
import unicodedata
from itertools import pairwise
from math import log10
from pathlib import Path

from synthgen.common.errors import UserError

_WESTERN, _CENTRAL, _CYRILLIC = "fr de es it pt nl sv da nb fi is ca", "pl cs sk sl hu ro sh de", "ru uk bg"
LANGUAGES = {
    "cp1252": _WESTERN,
    "cp1250": _CENTRAL,
    "cp1254": "tr",
    "cp1257": "lt lv",
    "cp1251": _CYRILLIC,
    "cp1253": "el",
    "cp1255": "he",
    "cp1256": "ar",
    "iso8859-2": _CENTRAL,
    "koi8-r": _CYRILLIC,
    "mac-roman": _WESTERN,
    "cp850": _WESTERN,
}
# Scores are in powers of ten of the likelihood.
LEAST_LEAD = 2  # of the best reading over any other
RARE_PAGE, ODDITY, USUAL_SIGN = -4, -8, 3
UNKNOWN_WORD = -8  # frequency
FOREIGN_WORD = -1.5  # for a word of another of the code page's languages than the text's own
MOST_WORDS = 2000
MANY_ACCENTS, SURE = 500, 0.3  # from so many bytes on chardet is asked, which knows Asian encodings too

_SIGNS = re.compile("[£€§°«»“”‘’„–—…½¼¾²×©\xa0]")
_SELDOM_WESTERN = re.compile("[ŽžŸƒ]")  # where a Mac has é, û, ü and É
_LETTER = r"[^\W\d_½¼¾¹²³]"
_TOKEN = re.compile(
    "[0-9A-Za-z\x80-\U0010ffff]+"
)  # the same bytes in every reading, so that none gains by splitting words
_ODD = re.compile(
    rf"(?<={_LETTER})(?:(?!{_LETTER})[^\0-\x7f’–—…\xa0])+(?={_LETTER})(?<!l·)"  # a sign within a word
    rf"|[£¥¦¨¯±¶¸˘˙˛˝ˇ·¹²³½¼¾†‡‰\xad](?<!l·){_LETTER}|{_LETTER}[¥¦¨¯±¶¸˘˙˛˝ˇ¹³½¼¾„‚‰≤≥¿¡€\xad]|{_LETTER}{{3}}[²·](?!l)"
    r"|[À-ÖØ-öø-ž]{5}"  # another script, read as Latin
    r"|[\x80-\x9f\u2500-\u259f]"  # control codes, and pieces of frames
    r"|[A-Za-z][\u0370-\u06ff]|[\u0370-\u06ff][A-Za-z]"  # two scripts in a word
)


class UnclearEncoding(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Save it in UTF-8.")
        self.cause = cause


def code_page(sample: bytes, name: str | Path) -> str:
    """Return the one code page in which the bytes make sense, or refuse."""
    import chardet

    if len(sample) - len(sample.decode("ascii", "ignore")) >= MANY_ACCENTS:
        guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample))
        if guess["encoding"] and guess["confidence"] >= SURE:
            return guess["encoding"]
    # The words round each accent show the language.
    words = sample.split()
    near = dict.fromkeys(
        near for at, word in enumerate(words) if not word.isascii() for near in words[max(at - 3, 0) : at + 4]
    )
    excerpt = b" ".join(list(near)[:MOST_WORDS])
    readings: dict[str, tuple[float, str]] = {}  # by text: the best score, and the first code page that gives it
    for page in LANGUAGES:
        try:
            sample.decode(page)
        except UnicodeError:
            continue
        text = excerpt.decode(page)
        score, first = readings.get(text, (-float("inf"), page))
        readings[text] = max(score, _score(text, page)), first
    (text, (score, page)), *others = sorted(readings.items(), key=lambda reading: -reading[1][0])
    for other_text, (other_score, other_page) in others[:1]:
        if score - other_score < LEAST_LEAD:
            one, other = next(
                pair for pair in zip(text.split(" "), other_text.split(" "), strict=True) if len(set(pair)) > 1
            )
            raise UnclearEncoding(
                f"{name} is not Unicode, and may say {one!r} (in {page}) or {other!r} (in {other_page})."
            )
    return page


def _score(text: str, page: str) -> float:
    tokens = [re.findall(r"\w+", token) for token in _TOKEN.findall(unicodedata.normalize("NFC", text))]
    oddities = len(_ODD.findall(text)) + sum(_has_stray_capital(word) for words in tokens for word in words)
    languages = ["en", *LANGUAGES[page].split()]
    by_language = [[_familiarity(words, language) for words in tokens] for language in languages]
    as_foreign = [max(scores) + FOREIGN_WORD for scores in zip(*by_language, strict=True)]
    known = max(sum(map(max, scores, as_foreign)) for scores in by_language)
    prior = 0 if page.startswith("cp125") else RARE_PAGE
    if page == "cp1252" and _SELDOM_WESTERN.search(text):
        prior = RARE_PAGE
    return known + ODDITY * oddities + USUAL_SIGN * len(_SIGNS.findall(text)) + prior


def _familiarity(words: list[str], language: str) -> float:
    """That of the longest of the words that signs join, as in l’été."""
    word = max(words, key=len, default="").casefold()
    # A lone letter is a word in some language of every script.
    frequency = _frequencies(language).get(word) if len(word) > 1 or word < "\u0370" else None
    return log10(frequency) - UNKNOWN_WORD if frequency else 0


def _has_stray_capital(word: str) -> bool:
    return any(a.islower() and b.isupper() and not (a + b).isascii() and a != "ß" for a, b in pairwise(word))


def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small")
