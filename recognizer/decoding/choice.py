"""Choosing a language model for a document, and for each line that clearly differs from the rest.

The letters of the greedy readings name a few likely languages. Their searches then compete, with each other and with
the greedy reading taken as a code, on how well each explains the image.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from recognizer.decoding import Hypothesis
from recognizer.decoding.beam import BeamSearch, Found
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.kernels import Frames
from recognizer.decoding.lm.identification import letter_evidence
from recognizer.decoding.search import Search
from recognizer.decoding.spacing import respaced
from synthgen.text.languages import LANGUAGES

OWN, NONE = "own", "none"  # the model's own language model, and no language model

# All in nats, and chosen on the validation sets.
LETTER_MARGIN = 5.0  # within which the letters leave a language in the running
LETTER_MARGIN_PER_CHARACTER = 0.08
MOST_RIVALS = 3
PROBED_CHARACTERS = 400  # of the longest lines, on which the rivals are compared
LANGUAGE_WEIGHT = 0.6  # of log P(text), when searches are compared
CHARACTER_REFUND = 2.5  # so that neither gains by dropping characters
OWN_ADVANTAGE = 1.0
FITTED_ADVANTAGE, FITTED_ADVANTAGE_PER_CHARACTER = 6.0, 0.05  # where the own model has learnt transcriptions
ODD_LINE_LETTERS = 10.0  # by which a line's letters must favour another language than its document's
ODD_LINE_PRICE = 4.0  # of reading a line otherwise than its document
HARD_SCALE = 0.0  # how much more the language model counts for each nat a character that the network doubts
HARD_LIMIT = 1.4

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


@dataclass
class _Attempts:
    """A line, and the searches that have been run on it."""

    log_probs: LogProbs
    greedy: Hypothesis
    frames: Frames | None = None
    found: dict[str, Found] = field(default_factory=dict)


class LanguageChooser:
    """Holds a search for each language that has been needed. Threads may share it."""

    def __init__(self, folder: Path | None, own: Search) -> None:
        self._folder, self._own = folder, own
        self._language, self._is_fitted = own.ctc_ngrams.language, own.ctc_ngrams.personal_share > 0
        self._own_name = self._language or OWN
        self._searches: dict[str, BeamSearch] = {}
        self._lock = threading.Lock()

    def __call__(
        self, lines: Sequence[LogProbs], greedy: Sequence[Hypothesis], language: str
    ) -> tuple[list[Hypothesis], str | None]:
        """Return the readings and their language. `language` is a code or "auto"."""
        readings = list(map(_Attempts, lines, greedy))
        scale = self._scale(greedy)
        if language != "auto":
            return [self._finish(reading, language, scale) for reading in readings], language
        evidence = np.array([letter_evidence(reading.text) for reading in greedy])
        best, usual = self._choose(readings, evidence.sum(axis=0), scale)
        results = []
        for reading, letters in zip(readings, evidence, strict=True):
            names = [best, NONE]
            if best in LANGUAGES and letters.max() > letters[LANGUAGES.index(best)] + ODD_LINE_LETTERS:
                names.append(LANGUAGES[letters.argmax()])
            prices = {
                name: ODD_LINE_PRICE * (name != usual) - self._advantage(name, 0) * (usual != NONE) for name in names
            }
            name = max(names, key=lambda name: self._score(reading, name, scale) - prices[name])
            results.append(self._finish(reading, name, scale))
        return results, usual if usual in LANGUAGES else None

    def _scale(self, greedy: Sequence[Hypothesis]) -> float:
        """On a hand that it finds hard, a network is surer than it should be. Fine-tuning measures that instead."""
        lengths = [len(reading.text) + 1 for reading in greedy]
        doubt = np.average([-math.log(max(reading.confidence, 0.01)) for reading in greedy], weights=lengths)
        return 1.0 if self._is_fitted else min(1 + HARD_SCALE * float(doubt), HARD_LIMIT)

    def _choose(self, readings: Sequence[_Attempts], letters: np.ndarray, scale: float) -> tuple[str, str]:
        """Return the best language model for the document, and the same again or, if it fits worse, NONE."""
        length = sum(len(reading.greedy.text) for reading in readings)
        least = letters.max() - LETTER_MARGIN - LETTER_MARGIN_PER_CHARACTER * length
        names = [LANGUAGES[index] for index in np.argsort(-letters)[:MOST_RIVALS] if letters[index] > max(least, 0)]
        is_likely = self._language and letters[LANGUAGES.index(self._own_name)] > least
        if not names or is_likely or self._is_fitted or not self._language:
            names = list(dict.fromkeys([self._own_name, *names]))
        probes, length = [], 0
        for reading in sorted(readings, key=lambda reading: -len(reading.greedy.text)):
            if length < PROBED_CHARACTERS:
                probes.append(reading)
                length += len(reading.greedy.text) + 1
        totals = {
            name: sum(self._score(reading, name, scale) for reading in probes) + self._advantage(name, length)
            for name in (*names, NONE)
        }
        return max(names, key=totals.__getitem__), max(totals, key=totals.__getitem__)

    def _advantage(self, name: str, length: int) -> float:
        if name != self._own_name:
            return 0.0
        return FITTED_ADVANTAGE + FITTED_ADVANTAGE_PER_CHARACTER * length if self._is_fitted else OWN_ADVANTAGE

    def _score(self, reading: _Attempts, name: str, scale: float) -> float:
        if name != NONE:
            text, _, network, language, _ = self._find(reading, name, scale)
        else:
            text, (tried, found) = reading.greedy.text, next(iter(reading.found.items()))
            is_same = found.text == text or not text
            network = found.network if is_same else self._search(tried).likelihood(text, self._frames(reading, tried))
            language = code_likelihood(text)
        return network + LANGUAGE_WEIGHT * scale * (language + CHARACTER_REFUND * len(text))

    def _find(self, reading: _Attempts, name: str, scale: float) -> Found:
        if name not in reading.found:
            reading.found[name] = self._search(name).find(self._frames(reading, name), scale)
        return reading.found[name]

    def _frames(self, reading: _Attempts, name: str) -> Frames:
        """They are the same for every search."""
        if reading.frames is None:
            reading.frames = self._search(name).frames(reading.log_probs)
        return reading.frames

    def _finish(self, reading: _Attempts, name: str, scale: float) -> Hypothesis:
        result = reading.greedy
        if name != NONE:
            result = self._search(name).judged(self._find(reading, name, scale), self._frames(reading, name))
        reading.frames = None  # a long document need not hold them all
        return respaced(result, self._own.config.set_apart)

    def _search(self, name: str) -> BeamSearch:
        with self._lock:
            if name not in self._searches:
                search = self._own if name == OWN else self._own.in_language(name, self._folder)
                self._searches[name] = search.ctc
            return self._searches[name]
