"""The language model that a recognizer carries: general n-grams, mixed with those of the user's transcriptions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from recognizer.decoding import kernels
from recognizer.decoding.lm import kneser_ney
from recognizer.decoding.lm.ngram import Ngrams, label_characters
from synthgen.common.code import code_digest
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, cache_dir, digest

if TYPE_CHECKING:
    from synthgen.corpus import Corpus

FORMAT_VERSION = 1
MAX_CORPUS_CHARACTERS = 32_000_000  # bounds the memory of a build
PASSAGE = re.compile(r".{1,4000}\S{0,100}", re.DOTALL)  # the unit in which a larger corpus is sampled
MAX_GENERAL_NGRAMS = 800_000
MAX_PERSONAL_NGRAMS = 200_000
USUAL_ENTROPY = 1.65  # nats a character of English under a model of other English, as the search's defaults expect
FLOOR = 0.01  # probability spread evenly over the alphabet, so that clear writing can overrule the n-grams


def personal_ngrams(transcriptions: Sequence[str]) -> Ngrams:
    return kneser_ney.estimate_ngrams(" ".join(transcriptions), MAX_PERSONAL_NGRAMS)


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """P(character | those before it). It knows characters, not a network's columns, so it suits any alphabet."""

    FILE: ClassVar[str] = "language.safetensors"

    general: Ngrams = field(repr=False)
    personal: Ngrams = field(default_factory=lambda: personal_ngrams([]), repr=False)
    personal_share: float = 0.0
    transcriptions: tuple[str, ...] = field(default=(), repr=False)  # what `personal` was built from

    def __post_init__(self) -> None:
        if not 0 <= self.personal_share <= 1:
            raise ValueError(f"personal_share must be between 0 and 1, not {self.personal_share}")

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(kneser_ney.estimate_ngrams(text, MAX_GENERAL_NGRAMS))

    @classmethod
    def from_corpus(cls, corpus: "Corpus") -> Self:
        """Build the model of a corpus, or load it from the cache."""
        # The estimator's source is part of the key, so that a change to it never meets a stale model.
        folder = cache_dir("language") / digest(corpus.digest, code_digest(__name__))
        try:
            return cls.load(folder)
        except UserError:
            model = cls.from_text(
                sample_evenly(corpus.chunks(), sum(corpus.characters.values()), MAX_CORPUS_CHARACTERS)
            )
            model.save(folder)
            return model

    def with_corpus(self, corpus: "Corpus") -> Self:
        """Return a model with the general n-grams of another corpus, and the same transcriptions."""
        return replace(self, general=self.from_corpus(corpus).general)

    def tables(self, symbols: str) -> tuple[kernels.Tables, kernels.Tables, float]:
        """Return the general and personal tables and the floor, whose three probabilities add up to the model's."""
        general = tie(self.general, symbols, (1 - FLOOR) * (1 - self.personal_share))
        personal = tie(self.personal, symbols, (1 - FLOOR) * self.personal_share)
        return general, personal, FLOOR / len(symbols)

    def probabilities(self, text: str, symbols: str) -> NDArray[np.float64]:
        """Return the probability among `symbols` of each character of a text that follows a space."""
        general, personal, floor = self.tables(symbols)
        column_of = {symbol: column for column, symbol in enumerate(symbols, start=1)}
        columns = np.array([column_of[character] for character in " " + text], np.int64)
        parts = np.empty((2, len(columns)))
        kernels.follow(general, 0, columns, parts[0])
        kernels.follow(personal, 0, columns, parts[1])
        return parts.sum(axis=0)[1:] + floor

    def save(self, folder: str | Path) -> None:
        tensors = {
            "format_version": np.array([FORMAT_VERSION]),
            "personal_share": np.array([self.personal_share]),
            "transcriptions": np.frombuffer("".join(f"{line}\n" for line in self.transcriptions).encode(), np.uint8),
            **{f"general.{name}": table for name, table in self.general._asdict().items()},
            **{f"personal.{name}": table for name, table in self.personal._asdict().items()},
        }
        with atomic_write(Path(folder) / self.FILE) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tensors))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder) / cls.FILE
        way_out = "Copy the model's folder again, or read with --greedy."
        try:
            tensors = safetensors.numpy.load_file(path)
            if (version := tensors["format_version"].item()) != FORMAT_VERSION:
                raise UserError(
                    f"{path} has format version {version}, and this release reads version {FORMAT_VERSION}. "
                    "Use the release that made it, or read with --greedy."
                )
            general, personal = (
                Ngrams(*(tensors[f"{part}.{name}"] for name in Ngrams._fields)).checked()
                for part in ("general", "personal")
            )
            transcriptions = tensors["transcriptions"].tobytes().decode().split("\n")[:-1]
            return cls(general, personal, tensors["personal_share"].item(), tuple(transcriptions))
        except FileNotFoundError:
            raise UserError(f"The language model {path} is missing. {way_out}") from None
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise UserError(f"The language model {path} is damaged. {way_out}") from None


def tie(ngrams: Ngrams, symbols: str, share: float) -> kernels.Tables:
    labels, shares = label_characters(ngrams.vocabulary, symbols)
    blank_first = (1, 0)
    return kernels.Tables(
        ngrams.first_arc,
        ngrams.backoff_links,
        ngrams.arc_labels,
        ngrams.arc_links,
        np.pad(labels, blank_first),
        np.pad(shares * share, blank_first),
    )


def sample_evenly(chunks: Iterable[str], characters: int, limit: int) -> str:
    """Join chunks that hold `characters` in all, keeping about `limit` of them in passages from every part."""
    fraction = limit / max(characters, limit)
    passages, allowance = [], 0.0
    for chunk in chunks:
        for passage in PASSAGE.findall(chunk):
            allowance += len(passage) * fraction
            if allowance > 0:
                passages.append(passage.strip())
                allowance -= len(passage)
    return " ".join(passages)
