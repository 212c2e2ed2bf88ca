"""The language model and the search that a run leaves beside its network."""

import numpy as np

from recognizer.decoding.adaptation import MAX_VALIDATION_LINES, adapt_decoding
from recognizer.decoding.greedy import greedy
from recognizer.decoding.language import LanguageModel
from recognizer.evaluation.metrics import score
from recognizer.models.base import Recognizer, Search
from recognizer.models.ctc import CtcRecognizer
from recognizer.reader import Reader
from recognizer.training.plan import Plan
from recognizer.training.validation import Validation
from synthgen.corpus import load_corpus

PROBED_LINES = 100
FAMILIAR_ENTROPY = 2.0  # nats a character; a corpus's own lines score far below it, and another language far above
HARD_HAND_CER = 15.0  # percent, greedy; from here on a slower search saves enough errors to be worth its time
HARD_HAND_WEIGHTS = {"weight": 0.84, "bonus": 2.35}
THOROUGH_SEARCH = {"views": True, "beam": 64, "frame_margin": 9.0, "beam_margin": 12.0}


def inherited_ngrams(parent: Reader | None) -> LanguageModel | None:
    return parent.search.ngrams if parent and parent.search else None


def general_language_model(plan: Plan, parent: Reader | None) -> LanguageModel:
    """Take the text of --corpus, else the starting model's, else that of the drawn lines, else the built-in one."""
    if inherited := inherited_ngrams(parent):
        return inherited.with_corpus(plan.corpus) if plan.corpus else inherited
    sources = dict.fromkeys(source for generator in plan.generators for source in generator.config.corpus)
    return LanguageModel.from_corpus(plan.corpus or load_corpus(list(sources)))


def fit_search(
    network: Recognizer, language_model: LanguageModel, transcriptions: list[str], tuning: Validation | None
) -> Search:
    symbols = network.alphabet.symbols
    scores = tuning.log_probs(network, MAX_VALIDATION_LINES) if tuning and isinstance(network, CtcRecognizer) else []
    readings = [greedy(log_probs, symbols).text for log_probs, _ in scores]
    is_hard = bool(scores) and score([label for _, label in scores], readings).cer >= HARD_HAND_CER
    usual = network.default_search.model_copy(update=HARD_HAND_WEIGHTS if is_hard else {})
    language_model, config = adapt_decoding(language_model, transcriptions, symbols, scores, usual)
    return Search(symbols, language_model, config.model_copy(update=THOROUGH_SEARCH if is_hard else {}))


def inherited_search(network: Recognizer, language_model: LanguageModel | None, parent: Reader | None) -> Search | None:
    """With no transcriptions to fit it to, the search stays that of the starting model."""
    config = parent.search.config if parent and parent.search else network.default_search
    return Search(network.alphabet.symbols, language_model, config) if language_model else None


def is_familiar(language_model: LanguageModel, texts: list[str], symbols: str) -> bool:
    """Tell whether the model already predicts most of these lines well."""
    entropies = [-np.log(language_model.probabilities(f"{text} ", symbols)).mean() for text in texts[:PROBED_LINES]]
    return bool(np.median(entropies) < FAMILIAR_ENTROPY)
