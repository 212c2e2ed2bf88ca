"""Decoding the lines of one document together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from recognizer.decoding import BLANK_LINE, Hypothesis
from recognizer.decoding.greedy import LogProbs, greedy
from recognizer.decoding.lm.characters import Restriction, as_lone_digit
from recognizer.decoding.search import Search
from recognizer.decoding.search_config import SearchConfig
from synthgen.common.errors import UserError
from synthgen.text.conventions import LANGUAGES

if TYPE_CHECKING:
    from recognizer.decoding.choice import LanguageChooser

_MONOTONY, MONOTONY_CONFIDENCE = re.compile(r"([^\W\d])\1{5,}"), 0.1
_RULING = re.compile(r"(?:[-.,·_–—…] ?){12,}")


def check_language(language: str) -> None:
    if language not in ("auto", "none", *LANGUAGES):
        raise UserError(
            f"There is no language model for {language!r}. Choose from: auto, none, {', '.join(LANGUAGES)}. "
            "For another language, fine-tune with --corpus."
        )


@dataclass(frozen=True)
class DecodingOptions:
    greedy: bool = False
    language: str = "auto"
    characters: str | None = None

    def __post_init__(self) -> None:
        check_language(self.language)
        if self.greedy and self.language in LANGUAGES:
            raise UserError(
                f"--greedy uses no language model, so it cannot use that of {self.language}. Give one of them."
            )


class DocumentDecoder:
    """Made once for a model and its options, and shared between threads. Compiled code is loaded on first use."""

    def __init__(
        self,
        folder: Path,
        symbols: str,
        config: SearchConfig | None,
        options: DecodingOptions = DecodingOptions(),
        device: object = "cpu",
    ) -> None:
        self._folder, self._options = folder, options
        self._restriction = None if options.characters is None else Restriction(symbols, options.characters)
        self._symbols = self._restriction.symbols if self._restriction else symbols
        self._own: Search | None = None
        if config and not options.greedy and options.language != "none":
            self._own = Search.load(folder, self._symbols, config, device)
        elif options.language in LANGUAGES:
            self._own = Search.without_text(self._symbols)
        self.views = bool(config and config.views and not options.greedy)  # whether to read distorted copies too

    @cached_property
    def search(self) -> Search | None:
        """The search of an attention model, which decodes as it reads and so has no frames to hand over."""
        if self._restriction:
            raise UserError("--characters needs a CTC model, and this one has attention. Leave the option out.")
        if self._own and self._options.language in LANGUAGES:
            return self._own.in_language(self._options.language, self._folder)
        return self._own

    @cached_property
    def _chooser(self) -> "LanguageChooser":
        from recognizer.decoding.choice import LanguageChooser  # imports numba

        assert self._own
        return LanguageChooser(self._folder, self._own)

    def __call__(self, lines: Sequence[LogProbs]) -> tuple[list[Hypothesis], str | None]:
        """Return the reading of each line, and the code of the language that was used, if any."""
        if self._restriction:
            lines = list(map(self._restriction, lines))
        readings, language = [greedy(line, self._symbols) for line in lines], None
        if self._options.greedy:
            return list(map(_doubted_if_monotonous, readings)), None
        if self._own and lines:
            readings, language = self._chooser(lines, readings, self._options.language)
        pairs = zip(map(_doubted_if_monotonous, readings), lines, strict=True)
        return [as_lone_digit(*pair, self._symbols) for pair in pairs], language


def _doubted_if_monotonous(reading: Hypothesis) -> Hypothesis:
    """One letter over and over is mostly a row of ticks or dots, of which a network can be quite sure."""
    if _RULING.fullmatch(reading.text):
        return BLANK_LINE
    if 2 * sum(len(run[0]) for run in _MONOTONY.finditer(reading.text)) <= len(reading.text):
        return reading
    words = tuple(replace(word, confidence=min(word.confidence, MONOTONY_CONFIDENCE)) for word in reading.words)
    return replace(reading, confidence=min(reading.confidence, MONOTONY_CONFIDENCE), words=words)
