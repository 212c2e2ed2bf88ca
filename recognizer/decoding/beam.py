"""CTC prefix beam search with a character language model."""

import math

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding import Hypothesis, Word, kernels
from recognizer.decoding.greedy import LogProbs, spell
from recognizer.decoding.language import USUAL_ENTROPY, LanguageModel
from recognizer.decoding.search_config import SearchConfig

# The log-odds that a word is right, from a logistic regression on IAM's validation lines.
WORD_BIAS = 1.3
WORD_DOUBT_WEIGHT = 0.55  # of the logarithm of the network's doubt, in nats
WORD_LEAST_DOUBT = 0.02
WORD_LANGUAGE_WEIGHT = 0.43  # of the language model's part in the search's score, above that of usual text


class BeamSearch:
    """Finds the text with the best score under `SearchConfig`. One instance can serve several threads at once.

    A line is scored as if a space came before and after it, for lines start and end mid-sentence but between words.
    Paths that differ only in doubled or outer spaces count as the same text.
    """

    def __init__(self, symbols: str, language_model: LanguageModel, config: SearchConfig) -> None:
        self._symbols = symbols if " " in symbols else symbols + " "
        self._config = config
        self._general, self._personal, floor = language_model.tables(self._symbols)
        space = self._symbols.index(" ") + 1
        self._rules = kernels.Rules(space, config.weight, math.exp(config.bonus), floor, math.exp(-config.beam_margin))
        self._start = np.zeros((3, config.beam + 1), kernels.READING)
        empty = self._start[0, 0]
        empty["mass"], empty["blank_mass"], empty["key"], empty["column"] = 1, 1, 1, space
        empty["general_state"] = kernels.step(self._general, 0, space)[1]
        empty["personal_state"] = kernels.step(self._personal, 0, space)[1]

    def __call__(self, log_probs: LogProbs) -> Hypothesis:
        frames = np.zeros((len(log_probs) + 1, len(self._symbols) + 1))
        is_likely = log_probs >= log_probs.max(axis=1, keepdims=True) - self._config.frame_margin
        np.exp(log_probs, out=frames[:-1, : log_probs.shape[1]], where=is_likely)
        frames[-1, self._rules.space] = 1

        beams = self._start.copy()
        tree = np.empty((len(frames) * self._config.beam + 1, 2), np.int64)
        score = kernels.search(frames, self._general, self._personal, self._rules, beams, tree)

        columns, node = [], beams[0, 0]["node"]
        while node:
            columns.append(tree[node, 1])
            node = tree[node, 0]
        columns.reverse()
        text = spell(np.array(columns, np.int64), self._symbols)
        confidence = self._confidence(score, float(beams[0, 0]["language"]), len(columns))
        return Hypothesis(text, confidence, self._words(text, np.array([self._rules.space, *columns]), frames))

    def _confidence(self, score: float, language: float, length: int) -> float:
        """Return P(text | image) per character, with the doubt counting for more where the text is unusual."""
        doubt = max(self._config.weight * language + self._config.bonus * length - score, 0) / (length + 1)
        strangeness = (1 - language / USUAL_ENTROPY) / (length + 1)
        return math.exp(-doubt * strangeness)

    def _words(self, text: str, columns: NDArray[np.int64], frames: kernels.Frames) -> tuple[Word, ...]:
        """Judge each word, with the space that ends it, given the words before it."""
        if not text:
            return ()
        reached, general, personal = np.empty((3, len(columns)))
        kernels.reach(frames, columns, self._rules.space, reached)
        kernels.follow(self._general, 0, columns, general)
        kernels.follow(self._personal, 0, columns, personal)
        spaces = np.flatnonzero(columns == self._rules.space)
        doubt = np.maximum(-np.diff(reached[spaces]), 0) + WORD_LEAST_DOUBT
        language = np.diff((np.log(general + personal + self._rules.floor) + USUAL_ENTROPY).cumsum()[spaces])
        odds = WORD_BIAS - WORD_DOUBT_WEIGHT * np.log(doubt) + WORD_LANGUAGE_WEIGHT * self._config.weight * language
        return tuple(map(Word, text.split(" "), (0.5 + 0.5 * np.tanh(odds / 2)).tolist()))
