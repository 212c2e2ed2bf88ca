"""Telling a text's language from its short runs of letters, which survive a reading's errors."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.lm.ngram import code_points
from recognizer.decoding.lm.table_cache import cached_tables
from synthgen.common.code import code_digest
from synthgen.common.files import digest
from synthgen.text.conventions import LANGUAGES

RUN_LENGTHS = (3, 4)
BUCKET_BITS = 16
COMMONEST_WORDS = 10_000
LEAST_SHARE = 4e-6  # that any run has in any language, so that one misread word decides little
LEAST_FIT = 0.8  # share of the evidence that the language's own words give; Latin gets about 0.7 in Italian
MOST_LINES = 400  # that are looked at
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def letter_evidence(text: str) -> NDArray[np.float32]:
    """Return the log-likelihood of the text in each of LANGUAGES, above that of letters which no language has."""
    buckets = _buckets(_letters(text))[0]
    return _table()[buckets].sum(axis=0) / len(RUN_LENGTHS) if len(buckets) else np.zeros(len(LANGUAGES), np.float32)


def identify_language(lines: Sequence[str]) -> str | None:
    """Return the language of correctly spelt lines, or None if they are in none of LANGUAGES."""
    text = " ".join(lines[:: len(lines) // MOST_LINES + 1])
    evidence = letter_evidence(text)
    column, runs = _table()[:, evidence.argmax()], len(_buckets(_letters(text))[0]) / len(RUN_LENGTHS)
    usual = runs * LEAST_SHARE * np.expm1(column) @ column
    return LANGUAGES[evidence.argmax()] if evidence.max() > LEAST_FIT * usual else None


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub(" ", f" {text.lower()} ")


def _buckets(letters: str) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Return the hash of each run that lies within a word and its two spaces, and where the run starts."""
    codes = code_points(letters).astype(np.uint64)
    hashes, is_whole = codes * _MULTIPLIER, np.ones(len(codes), bool)
    found, starts = [], []
    for length in range(2, max(RUN_LENGTHS) + 1):
        hashes = (hashes[:-1] + codes[length - 1 :]) * _MULTIPLIER
        is_whole = is_whole[:-1] & ((codes[length - 2 : -1] != ord(" ")) | (length == 2))
        if length in RUN_LENGTHS:
            found.append(hashes[is_whole] >> np.uint64(64 - BUCKET_BITS))
            starts.append(np.flatnonzero(is_whole))
    return np.concatenate(found), np.concatenate(starts)


@cache
def _table() -> NDArray[np.float32]:
    """Return (buckets, languages), from the cache."""
    key = digest(LANGUAGES, code_digest(__name__), code_digest("synthgen.text.wordlists"))
    return cached_tables(f"letters-{key}", lambda: {"table": np.column_stack(list(map(_column, LANGUAGES)))})["table"]


def _column(language: str) -> NDArray[np.float32]:
    from synthgen.text.wordlists import word_frequencies

    words = list(word_frequencies(language).items())[:COMMONEST_WORDS]
    spelt = [_letters(word)[:-1] for word, _ in words]
    buckets, starts = _buckets("".join(spelt) + " ")
    weights = np.repeat([share for _, share in words], list(map(len, spelt)))[starts]
    shares = np.bincount(buckets.astype(np.int64), weights, 2**BUCKET_BITS) / weights.sum()
    return np.log1p(shares / LEAST_SHARE).astype(np.float32)
