"""The languages that can be written and read, and the conventions of each."""

import math
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

Conventions = Mapping[str, tuple[str, ...]]


@cache
def read_table(name: str) -> dict[str, tuple[str, ...]]:
    """Read one of this folder's files of `key: choice | choice`."""
    table: dict[str, tuple[str, ...]] = {}
    for line in files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            key, choices = line.split(": ", 1)
            table[key] = (*table.get(key, ()), *choices.split(" | "))
    return table


@cache
def conventions(language: str | None) -> Conventions:
    """Return a language's entries in languages.txt, or none for an unknown language."""
    prefix = f"{language}."
    return {key.removeprefix(prefix): row for key, row in read_table("languages.txt").items() if key.startswith(prefix)}


LANGUAGES = tuple(dict.fromkeys(key.partition(".")[0] for key in read_table("languages.txt")))


def language_shares(mix: str) -> dict[str, float]:
    """Turn "fr" or "en:3,fr:1" into the share of each language. Raises ValueError."""
    weights: dict[str, float] = {}
    for part in filter(None, mix.replace(" ", "").lower().split(",")):
        if not (match := re.fullmatch(r"([^:]+)(?::([0-9]{1,9}(?:\.[0-9]+)?))?", part)):
            raise ValueError(f"{part!r} is not a language with a weight, such as fr:2")
        if match[1] not in LANGUAGES:
            raise ValueError(f"{match[1]!r} is not one of the languages, which are {', '.join(LANGUAGES)}")
        weights[match[1]] = weights.get(match[1], 0) + float(match[2] or 1)
    if weights and not any(weights.values()):
        raise ValueError("at least one language needs a weight above 0")
    return {language: weight / math.fsum(weights.values()) for language, weight in weights.items() if weight}


def as_mix(value: Any) -> Any:
    """Spell a list of languages, or a mapping to their weights, as `language_shares` takes it, and check it."""
    if isinstance(value, Mapping):
        value = [f"{language}:{weight}" for language, weight in value.items()]
    if value is None or isinstance(value, list | tuple):
        value = ",".join(map(str, value or ()))
    if isinstance(value, str):
        language_shares(value)
    return value
