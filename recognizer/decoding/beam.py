"""CTC prefix beam search with a character language model."""

import math
from typing import NamedTuple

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
WIDE_BEAM, WIDE_MARGIN = 2, 2.0  # a wide search has this many times the beam, and this many more nats of margin


class Found(NamedTuple):
    """The best text of a search, and the two parts of its score."""

    text: str
    columns: NDArray[np.int64]  # with the spaces before and after it
    network: float  # log P(text | image)
    language: float  # log P(text)
    weight: float  # that the search gave to the latter


class BeamSearch:
    """Finds the text with the best score under `SearchConfig`. One instance can serve several threads at once.

    A line is scored as if a space came before and after it, for lines start and end mid-sentence but between words.
    Paths that differ only in doubled or outer spaces count as the same text.
    """

    def __init__(self, symbols: str, language_model: LanguageModel, config: SearchConfig) -> None:
        self._symbols = symbols if " " in symbols else symbols + " "
        self._config, self._entropy = config, max(language_model.entropy, USUAL_ENTROPY)
        *self._tables, floor = language_model.tables(self._symbols)
        space = self._symbols.index(" ") + 1
        self._rules = kernels.Rules(space, config.weight, math.exp(config.bonus), floor, math.exp(-config.beam_margin))
        self._start = empty = np.zeros(1, kernels.READING)[0]
        empty["mass"], empty["blank_mass"], empty["key"], empty["column"] = 1, 1, 1, space
        for part, tables in zip(("general", "personal", "words"), self._tables, strict=True):
            empty[f"{part}_state"] = kernels.step(tables, 0, space)[1]

    def __call__(self, log_probs: LogProbs) -> Hypothesis:
        """Read one line.

        Args:
            log_probs: float32 of shape (frames, 1 + len(symbols)). Column 0 is the blank.

        Returns:
            Its text, its confidence and its words.

        Example:
            BeamSearch(symbols, model, settings)(log_probs).text
        """
        frames = self.frames(log_probs)
        return self.judged(self.find(frames), frames)

    def frames(self, log_probs: LogProbs) -> kernels.Frames:
        """Return the probabilities worth trying, and a last frame that holds a space."""
        frames = np.zeros((len(log_probs) + 1, len(self._symbols) + 1))
        is_likely = log_probs >= log_probs.max(axis=1, keepdims=True) - self._config.frame_margin
        np.exp(log_probs, out=frames[:-1, : log_probs.shape[1]], where=is_likely)
        frames[-1, self._rules.space] = 1
        return frames

    def find(self, frames: kernels.Frames, scale: float = 1.0, is_wide: bool = False) -> Found:
        """Search with the weight and the bonus multiplied by `scale`, and perhaps with a wider beam."""
        weight, bonus = scale * self._config.weight, scale * self._config.bonus
        rules = self._rules._replace(weight=weight, bonus_factor=math.exp(bonus))
        width = self._config.beam * (WIDE_BEAM if is_wide else 1)
        if is_wide:
            rules = rules._replace(beam_cutoff=rules.beam_cutoff * math.exp(-WIDE_MARGIN))
        beams = np.zeros((3, width + 1), kernels.READING)
        beams[0, 0] = self._start
        tree = np.empty((len(frames) * width + 1, 2), np.int64)
        score = kernels.search(frames, *self._tables, rules, beams, tree)

        path, node = [], beams[0, 0]["node"]
        while node:
            path.append(tree[node, 1])
            node = tree[node, 0]
        columns, language = np.array([rules.space, *path[::-1]], np.int64), float(beams[0, 0]["language"])
        network = min(score - weight * language - bonus * len(path), 0.0)
        return Found(spell(columns, self._symbols), columns, network, language, weight)

    def likelihood(self, text: str, frames: kernels.Frames) -> float:
        """Return log P(text | image) for a text that the frames allow."""
        columns = np.array([self._symbols.index(character) + 1 for character in f" {text} "])
        return float(self._reached(columns, frames)[-1])

    def judged(self, found: Found, frames: kernels.Frames) -> Hypothesis:
        """The line's confidence is P(text | image) per character. Doubt counts for more where the text is unusual."""
        strangeness = (1 - found.language / self._entropy) / len(found.columns)
        confidence = math.exp(found.network / len(found.columns) * strangeness)
        return Hypothesis(found.text, confidence, self._words(found, frames) if found.text else ())

    def _reached(self, columns: NDArray[np.int64], frames: kernels.Frames) -> NDArray[np.float64]:
        reached = np.empty(len(columns))
        kernels.reach(frames, columns, self._rules.space, reached)
        return reached

    def _words(self, found: Found, frames: kernels.Frames) -> tuple[Word, ...]:
        """Judge each word, with the space that ends it, given the words before it."""
        spaces = np.flatnonzero(found.columns == self._rules.space)
        doubt = np.maximum(-np.diff(self._reached(found.columns, frames)[spaces]), 0) + WORD_LEAST_DOUBT
        probabilities = kernels.follow_all(self._tables, found.columns) + self._rules.floor
        language = np.diff((np.log(probabilities) + self._entropy).cumsum()[spaces])
        odds = WORD_BIAS - WORD_DOUBT_WEIGHT * np.log(doubt) + WORD_LANGUAGE_WEIGHT * found.weight * language
        return tuple(map(Word, found.text.split(" "), (0.5 + 0.5 * np.tanh(odds / 2)).tolist()))
