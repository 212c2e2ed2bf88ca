"""Decoding the lines of one document together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import LogProbs, greedy
from recognizer.decoding.search import Search
from recognizer.decoding.search_config import SearchConfig
from recognizer.decoding.spacing import respaced


@dataclass(frozen=True)
class DecodingOptions:
    greedy: bool = False
    language: str = "auto"
    characters: str | None = None


class DocumentDecoder:
    """Made once for a model and its options, and shared between threads. Its tables are loaded on first use."""

    def __init__(
        self, folder: Path, symbols: str, config: SearchConfig | None, options: DecodingOptions, device: object = "cpu"
    ) -> None:
        self._folder, self._symbols, self._device = folder, symbols, device
        self._config = None if options.greedy else config
        self.views = bool(self._config and self._config.views)  # whether the network should also read distorted copies

    @cached_property
    def search(self) -> Search | None:
        """The search of an attention model, which decodes as it reads and so has no frames to hand over."""
        return Search.load(self._folder, self._symbols, self._config, self._device) if self._config else None

    def __call__(self, lines: Sequence[LogProbs]) -> tuple[list[Hypothesis], str | None]:
        """Return the reading of each line, and the code of the language that was used, if any."""
        if not (search := self.search):
            return [greedy(line, self._symbols) for line in lines], None
        return [respaced(search.ctc(line), search.config.set_apart) for line in lines], None
