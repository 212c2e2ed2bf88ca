"""The language model: a mix of n-grams from running text, from word frequencies and from the user's transcriptions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from recognizer.decoding.lm import kneser_ney
from recognizer.decoding.lm.fragments import FEWEST_OCCURRENCES, Fragments, common_runs
from recognizer.decoding.lm.identification import identify_language
from recognizer.decoding.lm.ngram import Ngrams, Tables, tie
from recognizer.decoding.lm.word_ngrams import word_ngrams
from synthgen.common.code import code_digest
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, cache_dir, digest
from synthgen.text.conventions import LANGUAGES

if TYPE_CHECKING:
    from synthgen.corpus import Corpus

FORMAT_VERSION = 2  # version 1 held the transcriptions, and no language
ENGLISH = Path(__file__).parents[1] / "shipped"  # the folder whose n-grams serve every model for English
MAX_CORPUS_CHARACTERS = 32_000_000  # bounds the memory of a build
PASSAGE = re.compile(r".{1,4000}\S{0,100}", re.DOTALL)  # the unit in which a larger corpus is sampled
MAX_GENERAL_NGRAMS = 800_000
MAX_PERSONAL_NGRAMS = 200_000
USUAL_ENTROPY = 1.65  # nats a character of English under a model of other English, as the search's defaults expect
WORDS_ENTROPY = 2.1  # the same for any language under word frequencies alone
WORD_SHARES = (0.15, 0.9)  # for text that is like the running text, and for text that is not
FOREIGN_PERSONAL_SHARE = 0.2  # at most, in another language than that of the transcriptions, whose names may recur
FLOOR = 0.01  # probability spread evenly over the alphabet, so that clear writing can overrule the n-grams
_NUMBERS = ("personal_share", "word_share", "entropy", "trust")


@cache
def no_ngrams() -> Ngrams:
    return kneser_ney.estimate_ngrams("", 0)


def personal_ngrams(transcriptions: Sequence[str], earlier: Counter[str] | None = None) -> Ngrams:
    return kneser_ney.estimate_from_fragments(common_runs(transcriptions) + (earlier or Counter()), MAX_PERSONAL_NGRAMS)


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """P(character | those before it). It knows characters, not a network's columns, so it suits any alphabet."""

    FILE: ClassVar[str] = "language.safetensors"

    general: Ngrams = field(repr=False)
    personal: Ngrams = field(default_factory=no_ngrams, repr=False)
    personal_share: float = 0.0
    fragments: Fragments = field(default=Fragments(), repr=False)  # what `personal` was built from
    language: str | None = None  # None if it is not one of LANGUAGES
    word_share: float = 0.0  # of the language's word frequencies, in what the personal n-grams leave
    entropy: float = USUAL_ENTROPY  # nats a character, on the text that it is meant for
    trust: float = 1.0  # how far context helps to predict that text, from 0 for codes to 1
    transcriptions: tuple[str, ...] = field(default=(), repr=False)  # of a version 1 file; never saved

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in (self.personal_share, self.word_share, self.trust, self.entropy / 20)):
            raise ValueError("The shares and the trust must be from 0 to 1, and the entropy from 0 to 20")
        if self.language not in LANGUAGES and (self.language or self.word_share):
            raise ValueError(f"There are no word frequencies for {self.language}")

    @classmethod
    def from_text(cls, text: str, is_private: bool = False) -> Self:
        """Of private text, only n-grams that recur are kept."""
        ngrams = kneser_ney.estimate_ngrams(text, MAX_GENERAL_NGRAMS, fewest=FEWEST_OCCURRENCES if is_private else ())
        return cls(ngrams, language=identify_language([passage[:200] for passage in PASSAGE.findall(text)]))

    @classmethod
    def from_corpus(cls, corpus: "Corpus") -> Self:
        """Build the model of a corpus, or load it from the cache.

        Args:
            corpus: What `synthgen.corpus.load_corpus` returns.

        Returns:
            A model with general n-grams only. Of your own files it keeps only those that recur.

        Example:
            general = LanguageModel.from_corpus(load_corpus(["book.txt"]))
        """
        # The estimator's source is part of the key, so that a change to it never meets a stale model.
        folder = cache_dir("language") / digest(corpus.digest, corpus.is_private, code_digest(__name__))
        try:
            return cls.load(folder)
        except UserError:
            text = sample_evenly(corpus.chunks(), sum(corpus.characters.values()), MAX_CORPUS_CHARACTERS)
            model = cls.from_text(text, corpus.is_private)
            model.save(folder)
            return model

    def with_corpus(self, corpus: "Corpus") -> Self:
        """Return a model with the general n-grams of another corpus, and the same personal ones."""
        return self._on(self.from_corpus(corpus), self.personal_share)

    def in_language(self, language: str, folder: Path | None = None) -> Self:
        """Return the model for a language, with the same personal n-grams. A model's `folder` may hold its text."""
        if language == self.language:
            return self
        if folder and (folder / self.file_name(language)).exists():
            base = self.load(folder, language)
        elif language == "en":
            base = self.load(ENGLISH)
        else:
            base = type(self)(no_ngrams(), language=language, word_share=1.0, entropy=WORDS_ENTROPY)
        return self._on(base, min(self.personal_share, FOREIGN_PERSONAL_SHARE))

    def _on(self, base: Self, personal_share: float) -> Self:
        kept = {name: getattr(self, name) for name in ("personal", "fragments", "transcriptions")}
        return replace(base, personal_share=personal_share, **kept)

    def mixes(self) -> list[Self]:
        """Return the mixes of running text and word frequencies that are worth trying."""
        return [replace(self, word_share=share) for share in WORD_SHARES] if 0 < self.word_share < 1 else [self]

    def learnt_runs(self) -> Counter[str]:
        """Return the fragments of all the transcriptions so far."""
        return common_runs(self.transcriptions) if self.transcriptions else self.fragments.unpacked()

    def with_runs(self, runs: Counter[str]) -> Self:
        personal = kneser_ney.estimate_from_fragments(runs, MAX_PERSONAL_NGRAMS)
        return replace(self, personal=personal, fragments=Fragments.packed(runs), transcriptions=())

    def tables(self, symbols: str) -> tuple[Tables, Tables, Tables, float]:
        """Return the general, personal and word tables and the floor, whose probabilities add up to the model's."""
        words = word_ngrams(self.language) if self.word_share else no_ngrams()
        rest = (1 - FLOOR) * (1 - self.personal_share)
        return (
            tie(self.general, symbols, rest * (1 - self.word_share)),
            tie(self.personal, symbols, (1 - FLOOR) * self.personal_share),
            tie(words, symbols, rest * self.word_share),
            FLOOR / len(symbols),
        )

    def probabilities(self, text: str, symbols: str) -> NDArray[np.float64]:
        """Return the probability among `symbols` of each character of a text that follows a space."""
        from recognizer.decoding import kernels  # imports numba, which opening a model does without

        *tables, floor = self.tables(symbols)
        column_of = {symbol: column for column, symbol in enumerate(symbols, start=1)}
        columns = np.array([column_of[character] for character in " " + text], np.int64)
        return kernels.follow_all(tables, columns)[1:] + floor

    @classmethod
    def file_name(cls, language: str | None = None) -> str:
        return cls.FILE.replace(".", f"-{language}.") if language else cls.FILE

    def save(self, folder: str | Path, is_extra: bool = False, shares_english: bool = False) -> None:
        """Write it as the folder's own model or, if `is_extra`, as that for its language.

        With `shares_english`, the general n-grams are left out, and those of the `synthetic` model are read instead.
        """
        model = self.with_runs(self.learnt_runs()) if self.transcriptions else self
        parts: dict[str, Ngrams | Fragments] = {"personal": model.personal, "fragments": model.fragments}
        if not shares_english:
            parts["general"] = model.general
        tensors = {
            "format_version": np.array([FORMAT_VERSION]),
            "language": np.frombuffer((model.language or "").encode(), np.uint8),
            **{name: np.array([getattr(model, name)], np.float64) for name in _NUMBERS},
            **{f"{part}.{name}": table for part, held in parts.items() for name, table in held._asdict().items()},
        }
        with atomic_write(Path(folder) / self.file_name(model.language if is_extra else None)) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tensors))

    @classmethod
    def load(cls, folder: str | Path, language: str | None = None) -> Self:
        """Read the folder's own model, or the extra one for a language."""
        path = Path(folder) / cls.file_name(language)
        way_out = "Copy the model's folder again, or read with --greedy."
        try:
            tensors = safetensors.numpy.load_file(path)
            if (version := tensors["format_version"].item()) not in (1, FORMAT_VERSION):
                raise UserError(
                    f"{path} has format version {version}, and this release reads up to version {FORMAT_VERSION}. "
                    "Use the release that made it, or read with --greedy."
                )
            return cls._from_version_1(tensors) if version == 1 else cls._from_tensors(tensors)
        except FileNotFoundError:
            raise UserError(f"The language model {path} is missing. {way_out}") from None
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise UserError(f"The language model {path} is damaged. {way_out}") from None

    @classmethod
    def _from_tensors(cls, tensors: dict[str, NDArray]) -> Self:
        language = tensors["language"].tobytes().decode() or None
        is_shared = language == "en" and not any(name.startswith("general.") for name in tensors)
        fragments = Fragments(*(tensors[f"fragments.{name}"] for name in Fragments._fields))
        if np.count_nonzero(fragments.text == ord("\n")) != len(fragments.counts):
            raise ValueError("The fragments and their counts do not fit together")
        return cls(
            cls.load(ENGLISH).general if is_shared else _ngrams(tensors, "general"),
            _ngrams(tensors, "personal"),
            fragments=fragments,
            language=language,
            **{name: tensors[name].item() for name in _NUMBERS},
        )

    @classmethod
    def _from_version_1(cls, tensors: dict[str, NDArray]) -> Self:
        general = _ngrams(tensors, "general")
        lines = tensors["transcriptions"].tobytes().decode().split("\n")[:-1]
        return cls(
            general,
            _ngrams(tensors, "personal"),
            tensors["personal_share"].item(),
            language=identify_language(lines or general.typical_lines()),
            transcriptions=tuple(lines),
        )


def _ngrams(tensors: dict[str, NDArray], part: str) -> Ngrams:
    return Ngrams(*(tensors[f"{part}.{name}"] for name in Ngrams._fields)).checked()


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
