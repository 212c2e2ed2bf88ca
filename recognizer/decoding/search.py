"""A model's language model together with its search settings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from recognizer.decoding.search_config import SearchConfig
from synthgen.common.errors import UserError

if TYPE_CHECKING:
    from recognizer.decoding.autoregressive import Steps
    from recognizer.decoding.beam import BeamSearch
    from recognizer.decoding.language import LanguageModel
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
        from recognizer.decoding.language import LanguageModel

        return cls(symbols, LanguageModel.load(folder), config)

    @property
    def ngrams(self) -> "LanguageModel | None":
        from recognizer.decoding.language import LanguageModel

        return self.language_model if isinstance(self.language_model, LanguageModel) else None

    @cached_property
    def ctc(self) -> "BeamSearch":
        from recognizer.decoding.beam import BeamSearch

        if not self.ngrams:
            raise UserError('A CTC model decodes with n-grams. Set "language_model" to "ngram" in its config.json.')
        return BeamSearch(self.symbols, self.ngrams, self.config)

    def language_steps(self, lines: int) -> "Steps":
        from recognizer.decoding.autoregressive_scores import NgramSteps
        from recognizer.decoding.lm.lstm import LstmSteps

        if self.ngrams:
            return NgramSteps(self.ngrams, self.symbols, lines)
        return LstmSteps(cast("CharacterLstm", self.language_model), self.symbols, lines)
