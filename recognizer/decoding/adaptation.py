"""Fit the language model, and its weight in the search, to the user's own lines."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from recognizer.decoding.beam import BeamSearch
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.language import USUAL_ENTROPY, LanguageModel, personal_ngrams
from recognizer.decoding.lm.fragments import common_runs, not_in
from recognizer.decoding.lm.identification import identify_language
from recognizer.decoding.search_config import SearchConfig
from recognizer.decoding.spacing import marks_set_apart
from synthgen.common.sequences import evenly_spaced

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
    """Add transcriptions to a language model, and scale the search to how far the result can be trusted.

    Args:
        language_model: The model so far. What it has learnt from earlier transcriptions is kept.
        transcriptions: Lines of text, in the order of their pages. Only short or common runs of them are stored.
        symbols: The network's alphabet.
        validation: Frames and labels of other lines. They judge the weight and the bonus, and never enter the model.
        search: Settings that have not been adapted before.

    Returns:
        The new model and its settings.

    Example:
        model, settings = adapt_decoding(general, transcriptions, symbols)
    """
    new = evenly_spaced(
        list(dict.fromkeys(filter(None, transcriptions or language_model.transcriptions))), MAX_TRANSCRIPTIONS
    )
    if new:
        alphabet = "".join(sorted({" ", *symbols, *"".join(new)}))
        text = " ".join(evenly_spaced(new, MAX_VALIDATION_LINES))
        language_model = max(language_model.mixes(), key=lambda mix: _general_likelihood(mix, text, alphabet))
        earlier = not_in(language_model.learnt_runs(), new)
        share, entropy = _choose_share(language_model, earlier, new, alphabet)
        trust = float(np.clip((1 - entropy / _single_character_entropy(new, alphabet)) / USUAL_SAVING, 0, 1))
        language_model = language_model.with_runs(earlier + common_runs(new))
        language_model = replace(language_model, personal_share=share, entropy=entropy, trust=trust)
        if not language_model.word_share:  # with one, the language also names the word frequencies to use
            language_model = replace(language_model, language=identify_language(new))
        search = search.model_copy(update={"set_apart": marks_set_apart(new)})

    entropy = language_model.entropy
    candidates = [search.scaled(language_model.trust, entropy - USUAL_ENTROPY)]
    if not validation:
        return language_model, candidates[0]
    scales = itertools.product(WEIGHT_SCALES, BONUS_SHIFTS)
    candidates += [search.scaled(scale, entropy - USUAL_ENTROPY, shift) for scale, shift in scales]
    errors = _errors(
        [BeamSearch(symbols, language_model, each) for each in candidates],
        evenly_spaced(validation, MAX_VALIDATION_LINES),
    )
    return language_model, candidates[_clearly_best(errors)]


def _general_likelihood(model: LanguageModel, text: str, alphabet: str) -> float:
    return float(np.log(replace(model, personal_share=0.0).probabilities(text, alphabet)).sum())


def _choose_share(model: LanguageModel, earlier: Counter[str], new: list[str], alphabet: str) -> tuple[float, float]:
    """Return the personal share that best predicts held-out new lines, and their entropy with it."""
    general_only = replace(model, personal_share=0.0)
    general, personal = [], []
    # A fold is a run of lines: a line's neighbours share its names and subject, and would flatter the model.
    for fold in range(FOLDS):
        start, stop = fold * len(new) // FOLDS, (fold + 1) * len(new) // FOLDS
        held_out = "".join(f"{line} " for line in new[start:stop])
        personal_only = LanguageModel(model.general, personal_ngrams(new[:start] + new[stop:], earlier), 1.0)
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


def _errors(searches: list[BeamSearch], lines: list[tuple[LogProbs, str]]) -> NDArray[np.int64]:
    """Return the errors of each search on each line."""
    prepared = ((searches[0].frames(log_probs), label) for log_probs, label in lines)
    return np.array(
        [[Levenshtein.distance(s.find(frames).text, label) for s in searches] for frames, label in prepared]
    ).T


def _clearly_best(errors: NDArray[np.int64]) -> int:
    """Return the row of (candidates, lines) that gains most on row 0, after allowing one standard error for luck."""
    gains = errors[0] - errors
    return int(np.argmax(gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1))))
