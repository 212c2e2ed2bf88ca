"""Traits are declared once, as annotated fields of a named tuple. Their settings and their sampling follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

import numpy as np
from pydantic import BeforeValidator, Field, create_model

from synthgen.settings import Settings

T = TypeVar("T", bound=tuple[float, ...])


class Range(Settings):
    """A triangular distribution. The trait is drawn for `share` of the samples, and is 0 for the rest."""

    low: float
    peak: float
    high: float
    share: float = Field(1.0, ge=0, le=1)


@dataclass(frozen=True)
class Trait:
    """A trait's default range, and the limits outside which a picture would no longer match its label."""

    low: float
    peak: float
    high: float
    share: float = 1.0
    limits: tuple[float, float] = (0.0, 1.0)

    def default(self) -> Range:
        return Range(low=self.low, peak=self.peak, high=self.high, share=self.share)

    def parse(self, value: Any) -> Range:
        """Accept a number, [low, high], [low, peak, high], or changes to the default's fields."""
        if isinstance(value, list | tuple) and len(value) in (2, 3):
            value = {"low": value[0], "high": value[-1]} | ({"peak": value[1]} if len(value) == 3 else {})
        elif isinstance(value, int | float):
            value = {"low": value, "high": value, "share": 1.0}
        elif isinstance(value, Range):
            value = value.model_dump()
        elif not isinstance(value, Mapping):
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
    for field, hint in get_type_hints(traits, include_extras=True).items():
        trait = hint.__metadata__[0]
        fields[field] = (Annotated[Range, BeforeValidator(trait.parse)], trait.default())
    return create_model(name, __base__=Settings, __module__=traits.__module__, **fields)


class TraitSampler(Generic[T]):
    """Draws all the traits of a named tuple at once."""

    def __init__(self, traits: type[T], ranges: Settings) -> None:
        self._traits = traits
        table = np.array([(each.low, each.peak, each.high, each.share) for _, each in ranges])
        self._low, self._peak, self._high, self._share = table.T.copy()

    def __call__(self, rng: np.random.Generator) -> T:
        first, second, present = rng.random((3, len(self._low)))
        # Stein and Keblis's method: unlike `rng.triangular`, it allows a range of one value.
        rise = (self._high - self._peak) * np.minimum(first, second)
        values = self._low + rise + (self._peak - self._low) * np.maximum(first, second)
        return self._traits(*(values * (present < self._share)).tolist())
