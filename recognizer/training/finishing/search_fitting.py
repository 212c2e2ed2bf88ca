"""The language model and the search that a run leaves beside its network."""

from collections.abc import Iterable, Sequence

import numpy as np

from recognizer.decoding.adaptation import MAX_VALIDATION_LINES, adapt_decoding
from recognizer.decoding.greedy import greedy
from recognizer.decoding.language import LanguageModel
from recognizer.decoding.lm.identification import identify_language
from recognizer.decoding.search import Search
from recognizer.evaluation.metrics import score
from recognizer.models.base import Recognizer
from recognizer.models.ctc import CtcRecognizer
from recognizer.preparation.line import InkImage
from recognizer.reader import Reader, ReadOptions
from recognizer.training.finishing.validation import Validation
from synthgen import Generator
from synthgen.corpus import Corpus, load_corpus

PROBED_LINES = 100
FAMILIAR_EXCESS = 0.35  # nats a character above the usual; a corpus's own lines score far below, other text far above
HARD_HAND_CER = 15.0  # percent, greedy; from here on a slower search saves enough errors to be worth its time
HARD_HAND_WEIGHTS = {"weight": 0.84, "bonus": 2.35}
THOROUGH_SEARCH = {"views": True, "beam": 64, "frame_margin": 9.0, "beam_margin": 12.0}


def inherited_ngrams(parent: Reader | None) -> LanguageModel | None:
    return parent.search.ngrams if parent and parent.search else None


def language_of_labels(asked: str, labels: Iterable[str]) -> str | None:
    """Return the code that --language names or, for `auto`, that of the labels."""
    return identify_language(list(labels)) if asked == "auto" else None if asked == "none" else asked


def language_of_scans(asked: str, inks: Sequence[InkImage], reader: Reader) -> str | None:
    """Return the code that --language names or, for `auto`, the one in which the model reads these lines."""
    if asked != "auto":
        return language_of_labels(asked, ())
    if not reader.engine.has_frames:
        return None
    return reader.decoder(ReadOptions())(reader.engine.log_probs(inks[:: len(inks) // PROBED_LINES + 1]))[1]


def general_language_model(
    corpus: Corpus | None, generators: Sequence[Generator], parent: Reader | None, language: str | None
) -> LanguageModel:
    """Take the text of --corpus, else the starting model's for the language, else that of the synthetic lines."""
    if not (model := inherited_ngrams(parent)):
        sources = dict.fromkeys(source for generator in generators for source in generator.config.corpus)
        model = LanguageModel.from_corpus(corpus or load_corpus(list(sources)))
    elif corpus:
        model = model.with_corpus(corpus)
    return model if corpus or not language else model.in_language(language, parent.folder if parent else None)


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
    """With no transcriptions to fit it to, the search stays the one that the starting model has for the language."""
    if not language_model:
        return None
    config = network.default_search
    if parent and (search := parent.search):
        code = language_model.language
        config = (search.in_language(code, parent.folder) if code and search.ngrams else search).config
    return Search(network.alphabet.symbols, language_model, config)


def is_familiar(language_model: LanguageModel, texts: list[str], symbols: str) -> bool:
    """Tell whether the model already predicts most of these lines well."""
    entropies = [-np.log(language_model.probabilities(f"{text} ", symbols)).mean() for text in texts[:PROBED_LINES]]
    return bool(np.median(entropies) < language_model.entropy + FAMILIAR_EXCESS)
