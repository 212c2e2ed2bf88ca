"""Chooses what to write: lines cut from the corpus, with a share of invented text."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from random import Random

import numpy as np

from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.textstore import TextStore, cached_store
from synthgen.corpus import BUILT_IN, Corpus, load_corpus
from synthgen.labels import JOINERS, clean_label
from synthgen.text.conventions import language_shares
from synthgen.text.everyday import everyday_text
from synthgen.text.invention import Inventor
from synthgen.text.mix import TextConfig
from synthgen.text.prose import prose_store
from synthgen.text.wordlists import word_frequencies

LONGEST_LABEL = 2000  # characters
_PHRASES = ("numbers", "dates", "money", "names", "abbreviations")
_EVEN_WEIGHT = 0.25  # of the lines are shared evenly between sources, the rest by the square root of their size
_GOLDEN_STEP = 0x9E3779B97F4A7C15  # 2**64 / golden ratio: successive indices land as far apart as possible
_LONGEST_WORD = 30  # anything longer is taken for a script without spaces, and may be cut anywhere
_SENTENCE_REACH = 300  # characters searched for the start of a sentence
_SHORT_LINE = 12  # characters, at most
_LEAST_DRAWABLE = 0.05  # share of a source's letters; below it, what is left is stray figures and foreign words
_SENTENCE_END = re.compile(r"[.!?][\"')»”’]? ")
_PIECE = re.compile(rf"\S{{1,{_LONGEST_WORD}}}")


class TextSampler:
    """Labels as a pure function of an index and a random generator, made only of drawable characters."""

    def __init__(
        self, corpus: Corpus, config: TextConfig, drawable: frozenset[str], keep_lines: bool = False, seed: int = 0
    ) -> None:
        self.config = config
        self.keep_lines = keep_lines
        drawable = drawable | frozenset(" " + JOINERS)
        shares = language_shares(config.language)
        labelled = _with_languages(corpus.sources, list(shares))
        corpus = Corpus(tuple(source for source, _ in labelled))
        #: A fingerprint of all the text that lines are cut from.
        self.digest = digest(corpus.digest, [language for _, language in labelled])
        #: How often each character that no font draws occurs in the corpus. Text with one is never chosen.
        self.skipped: Counter[str] = Counter({c: n for c, n in corpus.characters.items() if c not in drawable})
        parts = [(_drawable_part(source, drawable, keep_lines), language) for source, language in labelled]
        self._inventors = [Inventor(part, drawable, language) for part, language in parts if part is not None]
        self._sources = [inventor.source for inventor in self._inventors]
        if not self._sources:
            raise UserError(
                f"The fonts cannot draw the text of {', '.join(source.name for source in corpus.sources)}: they lack "
                f"{describe_characters(self.skipped)}. Pass --fonts with a font that has these characters."
            )
        self.alphabet = frozenset().union(*(inventor.allowed for inventor in self._inventors))
        self._first_lines = [0, *accumulate(source.line_count for source in self._sources)]
        weights = _source_weights(self._inventors, shares)
        self._bounds = [0.0, *accumulate(weights[:-1]), 1.0]
        self._origin = Random(seed).getrandbits(64)
        #: In characters: the longest line that is kept, or the mean of those that are cut.
        self.full_length = max(source.longest_line for source in self._sources) if keep_lines else config.mean_length

    def language(self, index: int) -> str | None:
        """Return the code of the language that a sample is in, if that is known."""
        which = self._kept_place(index)[0] if self.keep_lines else self._place(index)[0]
        return self._inventors[which].language

    def line(self, index: int, rng: np.random.Generator) -> str:
        if self.keep_lines:
            return self._kept_line(index)
        random = _fast_random(rng)
        cells = self.config.cells * self.config.invented
        if cells and random.random() < cells and (cell := self._inventors[self._place(index)[0]].cell(random)):
            return cell
        if random.random() >= self.config.short_lines:
            return self._compose(index, 1, self._length(random), random)[0]
        length = random.randint(0, min(_SHORT_LINE, self.config.mean_length))
        line = self._compose(index, 1, length, random)[0]
        if length == 0 and self.config.invented and line[0].isalnum():
            return line[0]
        return line

    def word(self, index: int, rng: np.random.Generator) -> str:
        if self.keep_lines:
            return self._kept_line(index)
        random = _fast_random(rng)
        return random.choice(self._compose(index, 1, 0, random)[0].split(" "))

    def lines(self, index: int, count: int, rng: np.random.Generator) -> list[str]:
        """Return successive lines of about one length."""
        if self.keep_lines:
            return [self._kept_line(index * count + offset) for offset in range(count)]
        random = _fast_random(rng)
        return self._compose(index, count, self._length(random), random)

    def _kept_line(self, index: int) -> str:
        which, number = self._kept_place(index)
        return self._sources[which].line(number)

    def _kept_place(self, index: int) -> tuple[int, int]:
        index %= self._first_lines[-1]
        which = bisect_right(self._first_lines, index) - 1
        return which, index - self._first_lines[which]

    def _length(self, random: Random) -> int:
        mean = self.config.mean_length
        return round(mean * min(max(random.gauss(1, self.config.length_spread), 0.2), 1.8))

    def _place(self, index: int) -> tuple[int, float]:
        """Return a sample's source, and how far through it the sample starts, from 0 to 1."""
        position = ((self._origin + int(index) * _GOLDEN_STEP) % 2**64 >> 11) / 2**53
        which = bisect_right(self._bounds, position) - 1
        low, high = self._bounds[which : which + 2]
        return which, (position - low) / (high - low)

    def _compose(self, index: int, count: int, length: int, random: Random) -> list[str]:
        which, position = self._place(index)
        source, inventor = self._sources[which], self._inventors[which]
        size = 4 * (count * (length + _LONGEST_WORD) + _SENTENCE_REACH)  # UTF-8 has up to 4 bytes a character
        text = source.passage(int(position * source.size), size)
        text = text[_start(text, source, random.random() < self.config.sentence_starts) :]
        if source.name == BUILT_IN and random.random() < self.config.everyday * self.config.invented:
            invented = everyday_text(count * length + 1, inventor.names or ["Anne"], random)
            text = f"{invented} {text}" if inventor.allowed.issuperset(invented) else text
        lines = []
        for _ in range(count):
            text = text or source.passage(0, size)
            line, text = self._next_line(text, length, inventor, random)
            lines.append(line)
        return lines

    def _next_line(self, text: str, length: int, inventor: Inventor, random: Random) -> tuple[str, str]:
        """Return a line made from the start of `text`, and the text that is left."""
        config = self.config

        def chance(share: float) -> bool:
            return random.random() < share * config.invented

        extras = [inventor.phrase(kind, random) for kind in _PHRASES if chance(getattr(config, kind))]
        if chance(config.rare_characters):
            extras += [inventor.rare(random) for _ in range(random.randint(1, 1 + length // 20))]
        extras = list(filter(None, extras))
        room = length - sum(len(extra) + 1 for extra in extras)
        end = _end(text, room) if room > 0 or not extras else 0
        words, rest = text[:end].split(), text[end:].lstrip(" ")
        if chance(config.vocabulary) and inventor.words and words:
            words, rest = [inventor.word(random)], text
            while sum(map(len, words)) + len(words) < room - 4:
                words.append(inventor.word(random))
        for extra in extras:
            words.insert(random.randint(0, len(words)), extra)
        if chance(config.punctuation):
            inventor.punctuate(words, random)
        if chance(config.ampersands) and "&" in inventor.allowed:
            words = ["&" if word in inventor.conventions.get("and", ("and",)) else word for word in words]
        if chance(config.hyphenation) and length > _SHORT_LINE and "-" in inventor.allowed:
            following = rest[:_LONGEST_WORD].partition(" ")[0]
            if len(following) >= 6 and following.isalpha() and following.islower():
                cut = random.randint(2, len(following) - 3)
                words.append(following[:cut] + "-")
                rest = rest[cut:]
        line = restyled = " ".join(words)
        if chance(config.capitals):
            restyled = line.upper()
        elif chance(config.title_case):
            restyled = " ".join(word[0].upper() + word[1:] for word in words)
        if restyled is not line and inventor.allowed.issuperset(restyled := clean_label(restyled)):
            line = restyled
        return line, rest


def _with_languages(sources: Sequence[TextStore], languages: Sequence[str]) -> list[tuple[TextStore, str | None]]:
    """Give each source the likeliest of the languages, and the built-in text to each language that needs it."""
    if not languages:
        return [(source, None) for source in sources]
    own = [source for source in sources if source.name != BUILT_IN]
    labelled: list[tuple[TextStore, str | None]] = [(source, _likeliest(source, languages)) for source in own]
    covered = {language for _, language in labelled} if len(own) == len(sources) else set()
    return labelled + [
        (load_corpus().sources[0] if language == "en" else prose_store(language), language)
        for language in languages
        if language not in covered
    ]


def _likeliest(source: TextStore, languages: Sequence[str]) -> str:
    if len(languages) == 1:
        return languages[0]
    commonest = source.vocabulary()[:100]
    return max(languages, key=lambda code: sum(word_frequencies(code).get(word, 0) ** 0.25 for word in commonest))


def _source_weights(inventors: Sequence[Inventor], shares: dict[str, float]) -> list[float]:
    """Divide each language's share of the lines between its sources."""
    weights = []
    for inventor in inventors:
        roots = [
            math.sqrt(other.source.size) for other in inventors if not shares or other.language == inventor.language
        ]
        within = _EVEN_WEIGHT / len(roots) + (1 - _EVEN_WEIGHT) * math.sqrt(inventor.source.size) / sum(roots)
        weights.append(within * shares.get(inventor.language or "", 1))
    return [weight / math.fsum(weights) for weight in weights]


def describe_characters(counts: Counter[str], most: int = 12) -> str:
    """List the commonest characters with their counts, for a message."""
    listed = ", ".join(f"{c} (U+{ord(c):04X}, {count:,}×)" for c, count in counts.most_common(most))
    return listed + (f" and {len(counts) - most:,} more" if len(counts) > most else "")


def _fast_random(rng: np.random.Generator) -> Random:
    # NumPy takes a microsecond for each single draw, and a line needs dozens.
    return Random(rng.random())


def _start(text: str, source: TextStore, of_sentence: bool) -> int:
    """Find where the first whole word, or sentence, begins."""
    if of_sentence:
        for match in _SENTENCE_END.finditer(text, 0, _SENTENCE_REACH):
            word = text[text.rfind(" ", 0, match.start()) + 1 : match.start()]
            if len(word) > 1 and word.lower() not in source.abbreviations:
                return match.end()
    return text.find(" ", 0, _LONGEST_WORD) + 1 or _between_letters(text, 0)


def _end(text: str, length: int) -> int:
    """Find the end of the word nearest to `length` characters."""
    least = max(1, length - 3)  # on average, a word runs on for about three more
    space = text.find(" ", least, least + _LONGEST_WORD)
    return space if space > 0 else _between_letters(text, max(2, length))


def _between_letters(text: str, place: int) -> int:
    """Move on past marks and joiners, which belong to the letter before them."""
    while place < len(text) and unicodedata.category(text[place]) in ("Mn", "Mc", "Cf"):
        place += 1
    return place + text.startswith(" ", place)


def _drawable_part(source: TextStore, drawable: frozenset[str], keep_lines: bool) -> TextStore | None:
    """Return the source without the words, or with `keep_lines` the lines, that cannot be drawn."""
    if keep_lines and source.longest_line > LONGEST_LABEL:
        raise UserError(
            f"{source.name} has a line that is too long for one image: the limit is {LONGEST_LABEL:,} characters. "
            "Break it up, or leave out --keep-lines."
        )
    missing = "".join(sorted(set(source.characters) - drawable))
    if not missing:
        return source
    is_undrawable = re.compile(f"[{re.escape(missing)}]").search

    def drawable_words(line: str) -> str:
        return clean_label(_PIECE.sub(lambda piece: "" if is_undrawable(piece[0]) else piece[0], line))

    def blocks() -> Iterator[list[str]]:
        for lines in source.blocks():
            yield [line if not is_undrawable(line) else "" if keep_lines else drawable_words(line) for line in lines]

    part = cached_store(source.name, [source.digest, missing, keep_lines], blocks)
    enough = keep_lines or _letter_count(part) >= _LEAST_DRAWABLE * _letter_count(source)
    return part if part.size and enough else None


def _letter_count(source: TextStore) -> int:
    return sum(count for character, count in source.characters.items() if character.isalpha())
