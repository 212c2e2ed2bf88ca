"""Traits are declared once, as annotated fields of a named tuple. Their settings and their sampling follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, create_model

from synthgen.drawing.chance import kernel, uniform
from synthgen.settings import Settings, Share

T = TypeVar("T", bound=tuple[float, ...])

_OLD_SHARE_POWER = 0.3  # makes a rare trait common, and leaves one that is switched off at 0


class Range(Settings):
    """A triangular distribution. The trait is drawn for `share` of the samples, and is 0 for the rest."""

    low: float
    peak: float
    high: float
    share: Share = 1.0

    @staticmethod
    def spelt_out(value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) in (2, 3):
            return {"low": value[0], "high": value[-1]} | ({"peak": value[1]} if len(value) == 3 else {})
        if isinstance(value, int | float | str):
            return {"low": value, "high": value, "share": 1.0}
        return Settings.spelt_out(value)


@dataclass(frozen=True)
class Trait:
    """A trait's default range, and the limits outside which a picture would no longer match its label."""

    description: str
    low: float
    peak: float
    high: float
    share: float = 1.0
    limits: tuple[float, float] = (0.0, 1.0)
    old: bool = False  # whether old letters have it to a high degree

    def default(self) -> Range:
        return Range(low=self.low, peak=self.peak, high=self.high, share=self.share)

    def parse(self, value: Any) -> Range:
        """Accept a number, [low, high], [low, peak, high], or changes to the default's fields."""
        if not isinstance(value := Range.spelt_out(value), Mapping):
            raise ValueError("give a number, [low, high] or [low, peak, high]")
        chosen = Range.model_validate({**self.default().model_dump(), **value})
        if "peak" not in value and value.keys() & {"low", "high"}:
            chosen = chosen.model_copy(update={"peak": (chosen.low + chosen.high) / 2})
        least, most = self.limits
        if not least <= chosen.low <= chosen.peak <= chosen.high <= most:
            raise ValueError(f"it needs {least:g} <= low <= peak <= high <= {most:g}")
        if chosen.share < 1 and least > 0:
            raise ValueError("it cannot be switched off, so its share must be 1")
        return chosen


def ranges_for(traits: type[tuple[float, ...]], name: str) -> Any:
    """Build the settings class `name`, with one range for each trait, in the traits' module."""
    fields: dict[str, Any] = {}
    for field, trait in _declared(traits).items():
        fields[field] = (
            Annotated[Range, BeforeValidator(trait.parse)],
            Field(trait.default(), description=trait.description),
        )
    return create_model(name, __base__=Settings, __module__=traits.__module__, **fields)


def _declared(traits: type[tuple[float, ...]]) -> dict[str, Trait]:
    return {field: hint.__metadata__[0] for field, hint in get_type_hints(traits, include_extras=True).items()}


class TraitSampler(Generic[T]):
    """Draws all the traits of a named tuple at once."""

    def __init__(self, traits: type[T], ranges: Settings, old: bool) -> None:
        """With `old`, the marks of old letters all come together, each from the upper part of its range."""
        self._traits = traits
        table = np.array([(each.low, each.peak, each.high, each.share) for _, each in ranges])
        for row, trait in zip(table, _declared(traits).values(), strict=True):
            if old and trait.old:
                _, peak, high, share = row
                row[:] = peak, (peak + high) / 2, high, share**_OLD_SHARE_POWER
        self._table = table

    def __call__(self, key: int) -> T:
        return self._traits(*_draw(self._table, key).tolist())


@kernel
def _draw(table: NDArray[np.float64], key: int) -> NDArray[np.float64]:
    values = np.zeros(len(table))
    for i in range(len(table)):
        low, peak, high, share = table[i, 0], table[i, 1], table[i, 2], table[i, 3]
        if uniform(key, 3 * i) < share:
            # Stein and Keblis's method, which allows a range of one value.
            first, second = uniform(key, 3 * i + 1), uniform(key, 3 * i + 2)
            values[i] = low + (high - peak) * min(first, second) + (peak - low) * max(first, second)
    return values
