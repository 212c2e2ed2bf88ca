"""Text that people write by hand and that books lack: figures, dates, money, names, marks and rare characters."""

import string
import unicodedata
from collections import Counter
from functools import cached_property
from random import Random

from synthgen.common.textstore import TextStore
from synthgen.labels import JOINERS, LATIN_ALPHABET
from synthgen.text.conventions import conventions

# In a pattern, each {field} is filled by _Placeholders, and each 9 is any digit.
_NUMBERS = (
    *("{n}", "{n}", "{n}", "{n}9", "{n}.9", "{n}.99", "{n},999", "{n} 999", "99999", "9999999", "{n}-{n}", "{n}%"),
    *("({n})", "{n}/{n}", "{n}°", "§ {n}", "#{n}", "{n}{letter}", "{capital}{n}", "999-9999", "{day}:99", "{n}+{n}"),
)
_DATES = (
    *("{year}", "{year}-99", "{day}/{month}/{year}", "{day}/{month}/99", "{day}.{month}.{year}"),
    *("{day}.{month}.99", "{day}-{month}-99", "{year}-{month:02}-{day:02}"),
)
_MONEY = ("£{n}", "£{n}.99", "£{n},999", "${n}", "${n}.99", "${n},999", "€{n}", "{n},99 €", "{n} €")
_NAMES = ("{name}", "{name} {name}", "{capital}. {name}", "{capital}. {capital}. {name}", "{name} {capital}. {name}")
_ABBREVIATIONS = ("{capital}.{capital}.", "{capital}.{capital}.{capital}.", "{capital}{capital}{capital}", "{stub}.")
_PATTERNS = {"numbers": _NUMBERS, "dates": _DATES, "money": _MONEY, "names": _NAMES, "abbreviations": _ABBREVIATIONS}
# What a cell of a table holds.
_CELLS = (
    *("9", "9", "9", "9", "0", "1", "99", "99", "{n}", "{n}", "999", "9999", "{n}.", "{n}.99", "{n},99", "{n} 99"),
    *("{day}", "{year}", "{day}/{month}", "{day}.{month}.", "{n} 1/2", "{capital}", "{letter}", "{roman}"),
    *('"', '"', "„", "»", "-", "—", "+", "x", "{word}", "{word}", "{word}", "{name}", "{name}", "{name}"),
    *("{code}", "{code}", "{code}-{code}", "{code}/99", "{capital}{capital} 9999", "{capital}-999"),
)
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")
# Marks before and after a run of words. Either half may fall on a neighbouring line.
_MARKS = (
    *(('"', '"'), ('"', ',"'), ('"', '."'), ('"', '?"'), ('"', '!"'), ('"', ""), ("", '."'), ("", '?"')),
    *(("'", "'"), ("'", ",'"), ("'", ".'"), ("'", "?'"), ("(", ")"), ("(", ")"), ("(", ")."), ("- ", " -")),
    *(("", "!"), ("", "!"), ("", "?"), ("", "?"), ("", ";"), ("", ":"), ("", " -"), ("", "...")),
)
_ENCLOSING = ("()", "[]", "{}", "<>", "«»", '„"', "¿?", "¡!", '""', "''")
_RARE_SHARE = 1e-3  # of the source's characters
_ASCII_WEIGHT = 3  # a rare Q or & is met far more often than any one accented letter
_ATTEMPTS = 4


class Inventor:
    """Makes up text that suits one source's script and language. A method returns "" when it cannot."""

    def __init__(self, source: TextStore, drawable: frozenset[str], language: str | None = None) -> None:
        self.source = source
        self.language = language or ("en" if source.english else None)
        self.conventions = conventions(self.language)
        counts = Counter(source.characters)
        letters = {character: count for character, count in counts.items() if character.isalpha()}
        self.latin = 2 * sum(count for letter, count in letters.items() if letter.isascii()) > sum(letters.values())
        commonest_digit = next((character for character, _ in counts.most_common() if character.isdecimal()), None)
        zero = ord(commonest_digit) - int(commonest_digit) if commonest_digit and not self.latin else ord("0")
        digits = "".join(map(chr, range(zero, zero + 10)))
        self._digits = str.maketrans(string.digits, digits)
        # Other scripts get no character that their text does not use, beyond its capitals and its digits.
        extra = LATIN_ALPHABET if self.latin else "".join(letters).upper() + (digits if commonest_digit else "")
        self.allowed = (frozenset(counts) | frozenset(extra) | {" "}) & drawable
        limit = _RARE_SHARE * counts.total()
        self._rare = [
            character
            for character in sorted(self.allowed - set(" " + JOINERS))
            for _ in range(_ASCII_WEIGHT if character.isascii() and self.latin else 1)
            if counts[character] <= limit
        ]

    @cached_property
    def words(self) -> list[str]:
        return self.source.vocabulary()

    @cached_property
    def names(self) -> list[str]:
        """Words that are never written in lower case."""
        known = set(self.words)
        return [word for word in self.words if word.istitle() and word.isalpha() and word.lower() not in known]

    @cached_property
    def _word_list(self) -> str:
        return f" {' '.join(self.words)} "

    def phrase(self, kind: str, random: Random) -> str:
        """Return one of the numbers, dates, money, names or abbreviations."""
        return self._fill(_PATTERNS[kind] + self.conventions.get(kind, ()), random)

    def cell(self, random: Random) -> str:
        """Return what a cell of a table might hold: a figure, a sum, a date, a ditto mark, a code or a word."""
        if random.random() < 0.25:
            return self.phrase(random.choice(("numbers", "dates", "money", "names")), random)
        return self._fill(_CELLS + self.conventions.get("ditto", ())[:2], random)

    def _fill(self, patterns: tuple[str, ...], random: Random) -> str:
        for _ in range(_ATTEMPTS):
            pattern = "".join(random.choice(string.digits) if c == "9" else c for c in random.choice(patterns))
            try:
                text = pattern.format_map(_Placeholders(self, random)).translate(self._digits)
            except _NothingSuitable:
                continue
            if self.allowed.issuperset(text):
                return text
        return ""

    def word(self, random: Random) -> str:
        """Return a word, the rarest as likely as the commonest."""
        return random.choice(self.words) if self.words else ""

    def punctuate(self, words: list[str], random: Random) -> None:
        """Put the marks of dialogue and asides round some of the words, in place."""
        before, after = random.choice(_MARKS)
        first, last = sorted((random.randrange(len(words)), random.randrange(len(words))))
        if self.allowed.issuperset(before + after) and words[first][0].isalnum() and words[last][0].isalnum():
            words[last] = words[last].rstrip(".,;:!?") + after
            words[first] = before + words[first]
            if "?" in after or "!" in after or "." in after:
                following = [word[0].upper() + word[1:] for word in words[last + 1 : last + 2]]
                if self.allowed.issuperset("".join(following)):
                    words[last + 1 : last + 2] = following

    def rare(self, random: Random) -> str:
        """Return a word with a character that the source has few or none of."""
        if not self._rare:
            return ""
        character = random.choice(self._rare)
        if (not self.latin or random.random() < 0.5) and (word := self._word_with(character, random)):
            return word
        if unicodedata.category(character).startswith("M"):
            return ""  # a mark needs the letter that it belongs on
        word = self.word(random)
        text = _with_letter(word, character, random) if character.isalpha() else _with_sign(word, character, random)
        return text if self.allowed.issuperset(text) else character

    def _word_with(self, character: str, random: Random) -> str:
        if character not in self.source.characters:
            return ""
        text = self._word_list
        found = text.find(character, random.randrange(len(text)))
        return text[text.rfind(" ", 0, found) + 1 : text.find(" ", found)] if found > 0 else ""


def _with_letter(word: str, letter: str, random: Random) -> str:
    if letter.isupper():
        return letter + word[1:]
    place = word.find(unicodedata.normalize("NFD", letter)[0])
    if place < 0:
        place = random.randint(min(1, len(word)), len(word))
    return word[:place] + letter + word[place + 1 :]


def _with_sign(word: str, sign: str, random: Random) -> str:
    if sign.isdecimal():
        return sign
    if pair := next((pair for pair in _ENCLOSING if sign in pair), None):
        return pair[0] + word + pair[1]
    if not word or unicodedata.category(sign) == "Sc" or sign in "%°§#+=":
        word = str(random.randrange(100))
    return random.choice((f"{word}{sign}", f"{sign}{word}", f"{word} {sign}"))


class _NothingSuitable(Exception):
    """The source has no word that a pattern needs, as with names in a script without capitals."""


class _Placeholders:
    """The values of a pattern's {fields}, drawn afresh at each use."""

    def __init__(self, inventor: Inventor, random: Random) -> None:
        self.inventor = inventor
        self.random = random

    def __getitem__(self, field: str) -> str | int:
        random = self.random
        match field:
            case "n":
                return int(1000 ** random.random())  # small numbers are the commonest
            case "day":
                return random.randint(1, 31)
            case "month":
                return random.randint(1, 12)
            case "minute":
                return f"{random.randrange(60):02}"
            case "year":
                return random.randint(1600, 2040)
            case "nth":
                day = random.randint(1, 31)
                return f"{day}{'th' if 4 <= day <= 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
            case "Month":
                return random.choice(self.inventor.conventions["months"])
            case "Mon":
                return random.choice(self.inventor.conventions["months"])[:3]
            case "Weekday":
                return random.choice(self.inventor.conventions["weekdays"])
            case "roman":
                return random.choice(_ROMAN)
            case "code":
                return "".join(random.choices(string.ascii_uppercase + 3 * string.digits, k=random.randint(2, 6)))
            case "word":
                return self._cased(self.inventor.words)
            case "name":
                return self._cased(self.inventor.names)
            case "capital":
                return self._cased(self.inventor.words)[0].upper()
            case "letter":
                return self._cased(self.inventor.words)[0].lower()
            case "stub":
                return self._cased(self.inventor.words)[: random.randint(2, 4)]
        raise KeyError(field)

    def _cased(self, words: list[str]) -> str:
        word = self.random.choice(words) if words else ""
        if word.lower() == word.upper():
            raise _NothingSuitable
        return word
