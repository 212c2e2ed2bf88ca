"""A model's language model together with its search settings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from recognizer.decoding.language import LanguageModel, no_ngrams
from recognizer.decoding.search_config import SearchConfig
from synthgen.common.errors import UserError

if TYPE_CHECKING:
    from recognizer.decoding.autoregressive import Steps
    from recognizer.decoding.beam import BeamSearch
    from recognizer.decoding.lm.lstm import CharacterLstm


@dataclass(frozen=True)
class Search:
    """What decoding uses beyond the network. torch and numba are imported only by the kinds that need them."""

    symbols: str
    language_model: "LanguageModel | CharacterLstm"
    config: SearchConfig

    @classmethod
    def load(cls, folder: Path, symbols: str, config: SearchConfig, device: object = "cpu") -> Self:
        if config.language_model == "lstm":
            from recognizer.decoding.lm.lstm import CharacterLstm

            return cls(symbols, CharacterLstm.load(folder).to(str(device)), config)
        return cls(symbols, LanguageModel.load(folder), config)

    @classmethod
    def without_text(cls, symbols: str) -> Self:
        """Return a stand-in for a model that has no language model, from which `in_language` can start."""
        return cls(symbols, LanguageModel(no_ngrams()), SearchConfig())

    @property
    def ngrams(self) -> LanguageModel | None:
        return self.language_model if isinstance(self.language_model, LanguageModel) else None

    @property
    def ctc_ngrams(self) -> LanguageModel:
        if not self.ngrams:
            raise UserError('A CTC model decodes with n-grams. Set "language_model" to "ngram" in its config.json.')
        return self.ngrams

    @cached_property
    def ctc(self) -> "BeamSearch":
        from recognizer.decoding.beam import BeamSearch

        return BeamSearch(self.symbols, self.ctc_ngrams, self.config)

    def in_language(self, language: str, folder: Path | None) -> Self:
        """Return the search for a language. `folder` is the model's, which may hold n-grams of that language."""
        if not (own := self.ngrams):
            raise UserError("A fused model decodes with its LSTM, so it takes no --language. Leave the option out.")
        if (model := own.in_language(language, folder)) is own:
            return self
        # Weights that were fitted to transcriptions do not suit other text.
        weights = SearchConfig().model_dump(include={"weight", "bonus"}) if own.personal_share else {}
        return type(self)(self.symbols, model, self.config.model_copy(update=weights))

    def language_steps(self, lines: int) -> "Steps":
        from recognizer.decoding.autoregressive_scores import NgramSteps
        from recognizer.decoding.lm.lstm import LstmSteps

        if self.ngrams:
            return NgramSteps(self.ngrams, self.symbols, lines)
        return LstmSteps(cast("CharacterLstm", self.language_model), self.symbols, lines)
