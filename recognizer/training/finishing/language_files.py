"""The language models of a model that ships: English by reference, and running text in other languages."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from recognizer.decoding.language import ENGLISH, LanguageModel
from recognizer.decoding.lm.kneser_ney import estimate_ngrams

MAX_NGRAMS = 500_000  # about 4.5 MB
# The share of word frequencies beside each language's text, and the entropy of that mix on the validation lines.
MIXES = {"fr": (0.3, 1.8), "de": (0.6, 2.1)}


def write_language_files(folder: Path, transcriptions: Mapping[str, Sequence[str]]) -> None:
    """Replace a model's language files. The transcriptions must be public, for their n-grams are kept whole."""
    LanguageModel.load(ENGLISH).save(folder, shares_english=True)
    for language, lines in transcriptions.items():
        ngrams = estimate_ngrams(" ".join(dict.fromkeys(lines)), MAX_NGRAMS)
        word_share, entropy = MIXES[language]
        LanguageModel(ngrams, language=language, word_share=word_share, entropy=entropy).save(folder, is_extra=True)
