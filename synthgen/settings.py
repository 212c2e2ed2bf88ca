"""Typed settings, layered from files, mappings and KEY=VALUE overrides."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from synthgen.errors import UserError
from synthgen.files import read_text


class Settings(BaseModel):
    """Base of every config: immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def load_settings(cls: type[S], *layers: str | Path | Mapping[str, Any], overrides: Iterable[str] = ()) -> S:
    """Merge YAML files and mappings, later ones winning key by key, then overrides such as "text.numbers=0.1"."""
    values: dict[str, Any] = {}
    for layer in (*layers, *map(_parse_override, overrides)):
        values = _merge(values, layer if isinstance(layer, Mapping) else read_yaml(Path(layer)))
    try:
        return cls.model_validate(values)
    except ValidationError as error:
        raise UserError(" ".join(_explain(cls, fault) for fault in error.errors())) from None


def read_yaml(path: Path) -> Mapping[str, Any]:
    """Read a YAML file of keys and values."""
    try:
        values = yaml.safe_load(read_text(path).expandtabs(2))
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    if values is not None and not isinstance(values, Mapping):
        raise UserError(f"{path} does not hold settings. Write one `key: value` on each line.")
    return values or {}


def _parse_override(override: str) -> Mapping[str, Any]:
    key, equals, text = override.partition("=")
    if not key or not equals:
        raise UserError(f"The setting {override!r} is incomplete. Write it as KEY=VALUE.")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        raise UserError(f"The value in {override!r} is not valid YAML. Put it in quotes.") from None
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return value


def _merge(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        below = merged.get(key)
        if isinstance(below, BaseModel) and isinstance(value, Mapping):
            below = below.model_dump()
        merged[key] = _merge(below, value) if isinstance(below, Mapping) and isinstance(value, Mapping) else value
    return merged


def _explain(cls: type[Settings], fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "extra_forbidden":
        section: Any = cls
        for name in fault["loc"][:-1]:
            section = getattr(getattr(section, "model_fields", {}).get(name), "annotation", None)
        known = ", ".join(getattr(section, "model_fields", ()))
        return f"There is no setting {key}." + (f" Choose from: {known}." if known else "")
    if fault["type"] == "missing":
        return f"The setting {key} needs a value."
    if isinstance(fault["input"], Mapping):
        return f"{f'In the settings under {key}' if key else 'In the settings'}: {reason}."
    return f"The setting {key} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}."
