"""Fit the language model, and its weight in the search, to the user's own lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from recognizer.decoding.beam import BeamSearch
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.language import USUAL_ENTROPY, LanguageModel, personal_ngrams
from recognizer.decoding.search_config import SearchConfig
from recognizer.decoding.spacing import marks_set_apart

T = TypeVar("T")

MAX_TRANSCRIPTIONS = 20_000
MAX_VALIDATION_LINES = 400
FOLDS = 5
PERSONAL_SHARES = np.arange(1, 50) / 50
USUAL_SAVING = 0.4  # the part of the single characters' entropy that context removes, in English
WEIGHT_SCALES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.4)
BONUS_SHIFTS = (-0.75, 0.0, 0.75)


def adapt_decoding(
    language_model: LanguageModel,
    transcriptions: Sequence[str],
    symbols: str,
    validation: Sequence[tuple[LogProbs, str]] = (),
    search: SearchConfig = SearchConfig(),  # noqa: B008 (frozen)
) -> tuple[LanguageModel, SearchConfig]:
    """Add the training transcriptions to the model, and scale `search` to how far the model can be trusted.

    Pass `transcriptions` in the order of their pages, and a `search` that has not been adapted before. The labels of
    `validation` only judge the weight and the bonus; they never enter the model.
    """
    new = _thin(list(dict.fromkeys(filter(None, transcriptions))), MAX_TRANSCRIPTIONS)
    known = set(new)
    earlier = _thin([line for line in language_model.transcriptions if line not in known], MAX_TRANSCRIPTIONS)
    if not new:
        new, earlier = earlier, []

    entropy, trust = USUAL_ENTROPY, 1.0
    if new:
        alphabet = "".join(sorted({" ", *symbols, *"".join(new)}))
        share, entropy = _choose_share(language_model, earlier, new, alphabet)
        trust = float(np.clip((1 - entropy / _single_character_entropy(new, alphabet)) / USUAL_SAVING, 0, 1))
        lines = (*earlier, *new)
        language_model = LanguageModel(language_model.general, personal_ngrams(lines), share, lines)
        search = search.model_copy(update={"set_apart": marks_set_apart(new)})

    candidates = [_scale(search, trust, entropy)]
    if not validation:
        return language_model, candidates[0]
    candidates += [_scale(search, scale, entropy, shift) for scale in WEIGHT_SCALES for shift in BONUS_SHIFTS]
    lines_to_read = _thin(validation, MAX_VALIDATION_LINES)
    errors = [_errors(BeamSearch(symbols, language_model, candidate), lines_to_read) for candidate in candidates]
    return language_model, candidates[_clearly_best(np.array(errors))]


def _thin(items: Sequence[T], limit: int) -> list[T]:
    count = min(len(items), limit)
    return [items[index * len(items) // count] for index in range(count)]


def _choose_share(model: LanguageModel, earlier: list[str], new: list[str], alphabet: str) -> tuple[float, float]:
    """Return the personal share that best predicts held-out new lines, and their entropy with it."""
    general_only = replace(model, personal_share=0.0)
    general, personal = [], []
    # A fold is a run of lines: a line's neighbours share its names and subject, and would flatter the model.
    for fold in range(FOLDS):
        start, stop = fold * len(new) // FOLDS, (fold + 1) * len(new) // FOLDS
        held_out = "".join(f"{line} " for line in new[start:stop])
        personal_only = LanguageModel(model.general, personal_ngrams(earlier + new[:start] + new[stop:]), 1.0)
        general.append(general_only.probabilities(held_out, alphabet))
        personal.append(personal_only.probabilities(held_out, alphabet))
    by_general, by_personal = np.concatenate(general), np.concatenate(personal)
    entropies = [-np.log((1 - share) * by_general + share * by_personal).mean() for share in PERSONAL_SHARES]
    return float(PERSONAL_SHARES[np.argmin(entropies)]), float(min(entropies))


def _single_character_entropy(lines: list[str], alphabet: str) -> float:
    """Return the entropy under character frequencies alone, each occurrence being held out in turn (Witten-Bell)."""
    counts = np.array(list(Counter(" ".join(lines) + " ").values()))
    probabilities = (counts - 1 + len(counts) / len(alphabet)) / (counts.sum() - 1 + len(counts))
    return float(-np.average(np.log(probabilities), weights=counts))


def _scale(search: SearchConfig, scale: float, entropy: float, bonus_shift: float = 0.0) -> SearchConfig:
    weight = search.weight * scale
    # Text that the model predicts less well costs more for each character, and without a refund would be cut short.
    bonus = search.bonus * scale + weight * (entropy - USUAL_ENTROPY) + bonus_shift
    return search.model_copy(update={"weight": round(weight, 3), "bonus": round(bonus, 3)})


def _errors(search: BeamSearch, lines: list[tuple[LogProbs, str]]) -> list[int]:
    return [Levenshtein.distance(search(log_probs).text, label) for log_probs, label in lines]


def _clearly_best(errors: NDArray[np.int64]) -> int:
    """Return the row of (candidates, lines) that gains most on row 0, after allowing one standard error for luck."""
    gains = errors[0] - errors
    return int(np.argmax(gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1))))
