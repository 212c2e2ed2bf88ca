"""Which code page a text that is not Unicode was saved in.

Detectors that count letter pairs need paragraphs, and labels have a word or two. So each reading is judged by whether
it spells words, most of them of one language.
"""

import re
import unicodedata
from itertools import pairwise
from math import log10
from pathlib import Path
from typing import NamedTuple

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
LEAST_LEAD, LEAST_BLIND_LEAD = 2, 5  # of the best reading over any other; blind, if it has no known word or sign
RARE_PAGE, ODDITY, USUAL_SIGN = -4, -8, 3
RARE_PAGE_OF_WORDS = -1  # where every accent is in a known word, which seldom happens by chance
UNKNOWN_WORD = -8  # frequency
FOREIGN_WORD = -1.5  # for a word of another of the code page's languages than the text's own
JOINED_WORDS = 30  # times rarer than the rarer of the two
MOST_WORDS = 2000
MANY_ACCENTS, SURE = 500, 0.3  # from so many bytes on chardet is asked, which knows Asian encodings too

_SIGNS = "£€§°«»“”‘’„–—…½¼¾²×©\xa0"
_OPENING, _CLOSING = "«»“‘„¿¡©\xa0", "«»“”‘’°²…–—®™\xa0"  # may touch a word
_JOINER = re.compile("[’–—…\xa0]+")
_SELDOM_WESTERN = re.compile("[ŽžŸƒ]")  # where a Mac has é, û, ü and É
_LETTER = r"[^\W\d_½¼¾¹²³ˆˇ]"
# A token is the same bytes in every reading, so that none gains by splitting words.
_TOKEN = re.compile("[0-9A-Za-z\x80-\U0010ffff]+")
_ODD = re.compile(
    rf"(?<={_LETTER})(?:(?!{_LETTER})[^\0-\x7f’–—…\xa0])+(?={_LETTER})(?<!l·)"  # a sign within a word
    rf"|[£€¥¦¨¯±¶¸˘˙˛˝ˇˆ˜·¹²³½¼¾†‡‰×”\xad](?<!l·){_LETTER}|{_LETTER}[£¢¥¦¨¯±¶¸˘˙˛˝ˇˆ˜•¹³½¼¾„‚‰≤≥¿¡€\xad]"
    rf"|{_LETTER}{{3}}[²·](?!l)"
    r"|[À-ÖØ-öø-ž]{5}"  # another script, read as Latin
    r"|[\x80-\x9f\u2500-\u259f]"  # control codes, and pieces of frames
    r"|[A-Za-z][\u0370-\u06ff]|[\u0370-\u06ff][A-Za-z]"  # two scripts in a word
)


class UnclearEncoding(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Save it in UTF-8.")
        self.cause = cause


class _Verdict(NamedTuple):
    score: float
    makes_sense: bool  # some accent is in a known word, or some sign in its usual place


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
    readings: dict[str, tuple[_Verdict, str]] = {}  # by text: the best verdict, and the first code page that gives it
    for page in LANGUAGES:
        try:
            sample.decode(page)
        except UnicodeError:
            continue
        verdict = _judged(text := excerpt.decode(page), page)
        earlier, first = readings.get(text, (verdict, page))
        readings[text] = max(earlier, verdict), first
    (text, (best, page)), *others = sorted(readings.items(), key=lambda reading: -reading[1][0].score)
    for other_text, (second, other_page) in others[:1]:
        if best.score - second.score < (LEAST_LEAD if best.makes_sense else LEAST_BLIND_LEAD):
            one, other = next(
                pair for pair in zip(text.split(" "), other_text.split(" "), strict=True) if len(set(pair)) > 1
            )
            raise UnclearEncoding(
                f"{name} is not Unicode, and may say {one!r} (in {page}) or {other!r} (in {other_page})."
            )
    return page


def _judged(text: str, page: str) -> _Verdict:
    tokens = _TOKEN.findall(unicodedata.normalize("NFC", text))
    oddities = len(_ODD.findall(text)) + sum(map(_has_stray_capital, tokens))
    languages = ["en", *LANGUAGES[page].split()]
    by_language = [[_familiarity(token, language) for token in tokens] for language in languages]
    at_best = [max(scores) for scores in zip(*by_language, strict=True)]
    known = max(
        sum(max(own, best + FOREIGN_WORD) for own, best in zip(row, at_best, strict=True)) for row in by_language
    )
    accented = [(token, best) for token, best in zip(tokens, at_best, strict=True) if not token.isascii()]
    signs, prior = sum(map(_is_sign, tokens)), 0
    if not page.startswith("cp125") or (page == "cp1252" and _SELDOM_WESTERN.search(text)):
        are_words = all(best and len(token) > 1 and token.isalpha() for token, best in accented)
        prior = RARE_PAGE_OF_WORDS if are_words else RARE_PAGE
    score = known + ODDITY * oddities + USUAL_SIGN * signs + prior
    return _Verdict(score, bool(signs) or any(best for _, best in accented))


def _is_sign(token: str) -> bool:
    """One that stands alone or with a number, as in £5 and 20°C. Within words, signs are mostly misread letters."""
    rest = token.translate(dict.fromkeys(map(ord, _SIGNS)))
    return rest != token and rest.isascii() and (any(map(str.isdigit, rest)) if rest else len(token) <= 2)


def _familiarity(token: str, language: str) -> float:
    """That of the least familiar of the words that signs join, as in l’été."""
    frequencies, word = _frequencies(language), token.lstrip(_OPENING).rstrip(_CLOSING).casefold()
    # A lone letter is a word in some language of every script, and is often all that a misread sign leaves.
    if len(word) == 1 and (word >= "\u0370" or len(token) == 2):
        return 0
    parts = _JOINER.split(word)
    joined = min(frequencies.get(part, 0) for part in parts) / JOINED_WORDS ** (len(parts) - 1)
    joined *= len(parts[-1]) > 1 or "’" in word
    frequency = frequencies.get(word.replace("’", "'"), joined)
    return max(log10(frequency) - UNKNOWN_WORD, 0) if frequency else 0


def _has_stray_capital(word: str) -> bool:
    return any(a.islower() and b.isupper() and not (a + b).isascii() and a != "ß" for a, b in pairwise(word))


def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small")
