"""Choosing a language model for a document, and for each line that clearly differs from the rest.

The letters of the greedy readings name a few likely languages. Their searches then compete, with each other and with
the greedy reading taken as a code, on how well each explains the image.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Hypothesis
from recognizer.decoding.beam import Found
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.kernels import Frames
from recognizer.decoding.lm.identification import letter_evidence
from recognizer.decoding.search import Search
from recognizer.decoding.spacing import respaced
from synthgen.text.conventions import LANGUAGES

# All in nats, and chosen on the validation sets.
LETTER_MARGIN, LETTER_MARGIN_PER_CHARACTER = 6.0, 0.15  # within which the letters leave a language in the running
MOST_LANGUAGES = 3
PROBED_CHARACTERS, PROBED_LINES = 400, 4  # the most, of the longest lines, on which the candidates are compared
HOPELESS = 8.0  # a candidate that has fallen so far behind is tried no further
LANGUAGE_WEIGHT = 0.7  # of log P(text), when readings are compared
CHARACTER_REFUND = 2.5  # so that none gains by dropping characters
SEARCH_HANDICAP = 0.7  # for each character, because a search finds something like words in any code
OWN_ADVANTAGE = 0.5
FITTED_ADVANTAGE, FITTED_ADVANTAGE_PER_CHARACTER = 6.0, 0.1  # where the own model has learnt transcriptions
ODD_LINE_LETTERS = 14.0  # by which a line's letters must favour another language than its document's
ODD_LINE_PRICE = 3.0  # of reading a line otherwise than its document
ODD_CODE_PRICE = 0.2  # more for each character, of taking a line among prose for a code
# For each nat of doubt. A network reads doubtful strokes as the language in which it learnt real handwriting.
HABIT_HANDICAP = 0.55
HARD_HAND_DOUBT = 0.28  # nats a character, from which a wider search is worth its time
HARD_HAND_SCALE = 1.2  # how much more the language model counts for each nat a character that the network doubts
LARGEST_SCALE = 1.4
UNREADABLE = 0.25  # greedy confidence below which a language model would only make up words

# The model of codes: P(kind of character | the kind before), for capitals, small letters, digits, spaces and marks.
KIND_SIZES = np.array([30, 36, 10, 1, 15])
KIND_CHANGES = np.array(
    [
        [0.35, 0.20, 0.25, 0.12, 0.08],
        [0.06, 0.62, 0.10, 0.16, 0.06],
        [0.15, 0.05, 0.50, 0.18, 0.12],
        [0.35, 0.25, 0.33, 0.00, 0.07],
        [0.20, 0.10, 0.30, 0.35, 0.05],
    ]
)
CODE_COSTS = np.log(np.maximum(KIND_CHANGES, 1e-3) / KIND_SIZES).tolist()


def code_likelihood(text: str) -> float:
    """Return log P(text) if its letters and digits are random."""
    kinds = [
        0 if c.isupper() else 1 if c.isalpha() else 2 if c.isdigit() else 3 if c == " " else 4 for c in f" {text} "
    ]
    return sum(CODE_COSTS[before][kind] for before, kind in pairwise(kinds))


class Candidate(NamedTuple):
    """A language model to decode with."""

    language: str | None  # None for the model's own, if that is in no known language
    word_share: float


@dataclass
class _Attempts:
    """A line, and the searches that have been run on it."""

    log_probs: LogProbs
    greedy: Hypothesis
    doubt: float  # the network's, in nats a character over the whole document
    frames: Frames | None = None
    found: dict[Candidate, Found] = field(default_factory=dict)


class LanguageChooser:
    """Holds a search for each language that has been needed. Threads may share it.

    Wherever a candidate may be None, that stands for no language model.
    """

    def __init__(self, folder: Path, own: Search) -> None:
        self._folder, self._own = folder, own
        self._language, self._is_fitted = own.ctc_ngrams.language, own.ctc_ngrams.personal_share > 0
        self._learnt_languages = {code for code in LANGUAGES if (folder / own.ctc_ngrams.file_name(code)).exists()}
        self._searches: dict[Candidate, Search] = {}
        self._candidates: dict[str | None, list[Candidate]] = {}
        self._lock = threading.Lock()

    def __call__(
        self, lines: Sequence[LogProbs], greedy: Sequence[Hypothesis], language: str
    ) -> tuple[list[Hypothesis], str | None]:
        """Return the readings and their language. `language` is a code or "auto"."""
        doubt = self._doubt(greedy)
        attempts = [_Attempts(line, reading, doubt) for line, reading in zip(lines, greedy, strict=True)]
        if language != "auto":
            best, _ = self._choose(attempts, [language])
            return [self._finish(line, best) for line in attempts], language
        evidence = np.array([letter_evidence(reading.text) for reading in greedy])
        length = sum(len(reading.text) for reading in greedy)
        best, usual = self._choose(attempts, self._likely_languages(evidence.sum(axis=0), length))
        pairs = zip(attempts, evidence, strict=True)
        readings = [self._finish(line, self._choose_for_line(line, letters, best, usual)) for line, letters in pairs]
        return readings, usual.language if usual else None

    def _doubt(self, greedy: Sequence[Hypothesis]) -> float:
        """On a hand that it finds hard, a network is surer than it should be. Fine-tuning measures that instead."""
        lengths = [len(reading.text) + 1 for reading in greedy]
        doubt = np.average([-math.log(max(reading.confidence, 0.01)) for reading in greedy], weights=lengths)
        return 0.0 if self._is_fitted else float(doubt)

    def _likely_languages(self, letters: NDArray[np.float32], length: int) -> list[str | None]:
        least = max(letters.max() - LETTER_MARGIN - LETTER_MARGIN_PER_CHARACTER * length, 0)
        likely: list[str | None] = [LANGUAGES[index] for index in np.argsort(-letters) if letters[index] > least]
        needs_own = self._is_fitted or not likely or self._language in (None, *likely)
        return list(dict.fromkeys([self._language] * needs_own + likely[:MOST_LANGUAGES]))

    def _choose(
        self, lines: Sequence[_Attempts], languages: Sequence[str | None]
    ) -> tuple[Candidate, Candidate | None]:
        """Return the best language model for a document, and the same again unless having none is better."""
        candidates = [candidate for language in languages for candidate in self._candidates_for(language)]
        totals = dict.fromkeys([*candidates, None], 0.0)
        length = 0
        for line in sorted(lines, key=lambda line: -len(line.greedy.text))[:PROBED_LINES]:
            if length < PROBED_CHARACTERS:
                length += len(line.greedy.text) + 1
                for candidate in totals:
                    totals[candidate] += self._score(line, candidate)
                least = max(map(totals.__getitem__, candidates)) - HOPELESS - HABIT_HANDICAP * line.doubt * length
                candidates = [each for each in candidates if totals[each] >= least - self._advantage(each, length)]
                totals = {each: totals[each] for each in (*candidates, None)}
        for candidate in candidates:
            totals[candidate] += self._advantage(candidate, length)
        habit = HABIT_HANDICAP * lines[0].doubt * length
        best = max(candidates, key=lambda each: totals[each] - habit * (each.language in self._learnt_languages))
        return best, best if totals[best] >= totals[None] else None

    def _choose_for_line(
        self, line: _Attempts, letters: NDArray[np.float32], best: Candidate, usual: Candidate | None
    ) -> Candidate | None:
        candidates = [best, None]
        if best.language and letters.max() > letters[LANGUAGES.index(best.language)] + ODD_LINE_LETTERS:
            candidates += self._candidates_for(LANGUAGES[letters.argmax()])
        scores = {each: self._score(line, each) - ODD_LINE_PRICE * (each != usual) for each in candidates}
        if usual:
            scores[None] -= ODD_CODE_PRICE * len(line.greedy.text)
        return max(scores, key=scores.__getitem__)

    def _advantage(self, candidate: Candidate, length: int) -> float:
        if candidate.language != self._language:
            return 0.0
        return FITTED_ADVANTAGE + FITTED_ADVANTAGE_PER_CHARACTER * length if self._is_fitted else OWN_ADVANTAGE

    def _score(self, line: _Attempts, candidate: Candidate | None) -> float:
        """Return how well a reading explains the line. A search must have been scored before None is."""
        if candidate:
            text, _, network, language, _ = self._find(line, candidate)
            network -= SEARCH_HANDICAP * self._searches[candidate].ctc_ngrams.trust * (len(line.greedy.text) + 1)
        else:
            text, (tried, found) = line.greedy.text, next(iter(line.found.items()))
            is_same = found.text == text or not text
            network = (
                found.network if is_same else self._searches[tried].ctc.likelihood(text, self._frames(line, tried))
            )
            language = code_likelihood(text)
        return network + LANGUAGE_WEIGHT * (language + CHARACTER_REFUND * len(text))

    def _find(self, line: _Attempts, candidate: Candidate) -> Found:
        if candidate not in line.found:
            search, scale = self._searches[candidate].ctc, min(1 + HARD_HAND_SCALE * line.doubt, LARGEST_SCALE)
            line.found[candidate] = search.find(self._frames(line, candidate), scale, line.doubt >= HARD_HAND_DOUBT)
        return line.found[candidate]

    def _frames(self, line: _Attempts, candidate: Candidate) -> Frames:
        """They are the same for every search."""
        if line.frames is None:
            line.frames = self._searches[candidate].ctc.frames(line.log_probs)
        return line.frames

    def _finish(self, line: _Attempts, candidate: Candidate | None) -> Hypothesis:
        reading = line.greedy
        if candidate and reading.confidence >= UNREADABLE:
            reading = self._searches[candidate].ctc.judged(self._find(line, candidate), self._frames(line, candidate))
        line.frames = None  # a long document need not hold them all
        return respaced(reading, self._own.config.set_apart)

    def _candidates_for(self, language: str | None) -> list[Candidate]:
        """Running text helps documents like it and misleads on others, so two mixes with word frequencies compete."""
        with self._lock:
            if language not in self._candidates:
                search = self._own.in_language(language, self._folder) if language else self._own
                mixes = [search.ctc_ngrams] if search is self._own and self._is_fitted else search.ctc_ngrams.mixes()
                found = {Candidate(language, mix.word_share): replace(search, language_model=mix) for mix in mixes}
                self._searches |= found
                self._candidates[language] = list(found)
            return self._candidates[language]
