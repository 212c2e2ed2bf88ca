"""Typed settings, layered from files, mappings and KEY=VALUE overrides."""

import io
import json
import reprlib
import sys
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError

from synthgen.common.errors import UserError
from synthgen.common.files import decode_text, user_path

LARGEST_NUMBER = 10**9  # in any setting but a seed; most have a tighter limit of their own
MOST_YAML_BYTES = 250_000
MOST_YAML_VALUES = 100_000  # with aliases written out
_FAULTS_SHOWN = 5

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Base of every config: immutable, and a misspelt key or an absurd number is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @staticmethod
    def spelt_out(value: Any) -> Any:
        """Return any other way of giving these settings as keys and values, which a later layer can change."""
        return value.model_dump() if isinstance(value, BaseModel) else value

    @field_validator("*")
    @classmethod
    def _is_not_absurd(cls, value: Any, info: ValidationInfo) -> Any:
        for number in value if isinstance(value, list | tuple) else [value]:
            if isinstance(number, int | float) and abs(number) > LARGEST_NUMBER and info.field_name != "seed":
                raise ValueError(f"the limit is {LARGEST_NUMBER:,}")
        return value


S = TypeVar("S", bound=Settings)


def load_settings(cls: type[S], *layers: str | Path | Mapping[str, Any], overrides: Iterable[str] = ()) -> S:
    """Merge YAML files and mappings, later ones winning key by key, then overrides such as "text.numbers=0.1"."""
    values: dict[str, Any] = {}
    for layer in (*layers, *map(_parse_override, overrides)):
        values = _merge(cls, values, layer if isinstance(layer, Mapping) else read_yaml(Path(layer)))
    try:
        return cls.model_validate(values)
    except ValidationError as error:
        raise UserError(" ".join(_explain(cls, fault) for fault in error.errors()[:_FAULTS_SHOWN])) from None


def read_yaml(path: Path) -> Mapping[str, Any]:
    """Read a YAML file of keys and values."""
    with user_path(path).open("rb") as file:
        data = file.read(MOST_YAML_BYTES + 1)
    if len(data) > MOST_YAML_BYTES:
        raise UserError(f"{path} is over the limit of {MOST_YAML_BYTES:,} bytes for settings. Check the file's name.")
    # Editors indent with tabs, and web pages with no-break spaces. YAML allows neither.
    values = _parse_yaml(decode_text(data, path).expandtabs(2).replace("\u00a0", " "), str(path))
    if values is not None and not isinstance(values, Mapping):
        raise UserError(f"{path} does not hold settings. Write one `key: value` on each line.")
    return values or {}


def yaml_text(values: Mapping[str, Any]) -> str:
    """Write keys and values as YAML, with no line folded."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.dump(json.loads(json.dumps(values)), text)  # as a copy, in which no shared value becomes an alias
    return text.getvalue()


def as_overrides(*layers: Mapping[str, Any]) -> list[str]:
    """Write settings as KEY=VALUE, as --set takes them."""
    return [f"{key}={json.dumps(value)}" for layer in layers for key, value in layer.items()]


def _parse_yaml(text: str, source: str) -> Any:
    # YAML 1.2, as DVC reads it: 010 is ten, 1e-3 is a number, and a key may not be set twice.
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        if not _is_too_large(root):
            return root and yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise UserError(f"{source} is not valid YAML: {error.problem or error.context}, on line {line}.") from None
    except Exception as error:  # a date such as 2024-13-45, or nesting that is too deep, fails in Python's own words
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}.") from None
    raise UserError(f"{source} is over the limit of {MOST_YAML_VALUES:,} values. Use fewer aliases.")


def _is_too_large(root: Node) -> bool:
    nodes = [root]
    for node in nodes:  # the list grows as it is walked, by an alias's value at each use
        if isinstance(node, MappingNode | SequenceNode):
            nodes += chain(*node.value) if isinstance(node, MappingNode) else node.value
        if len(nodes) > MOST_YAML_VALUES:
            return True
    return False


def _parse_override(override: str) -> Mapping[str, Any]:
    key, equals, text = override.partition("=")
    if not key or not equals:
        raise UserError(f"The setting {override!r} is incomplete. Write it as KEY=VALUE.")
    value = _parse_yaml(text, f"The value of {key}")
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return value


def _merge(cls: type[Settings], base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        section = _section(cls, key)
        below = section.spelt_out(merged.get(key)) if isinstance(value, Mapping) else None
        merged[key] = _merge(section, below, value) if isinstance(below, Mapping) else value
    return merged


def _section(cls: type[Settings], key: str | int) -> type[Settings]:
    """Return the class of the settings under a key, or the bare base if it has no single one."""
    kind = getattr(cls.model_fields.get(str(key)), "annotation", None)
    return kind if isinstance(kind, type) and issubclass(kind, Settings) else Settings


def _explain(cls: type[Settings], fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "extra_forbidden":
        known = ", ".join(reduce(_section, fault["loc"][:-1], cls).model_fields)
        return f"There is no setting {key}." + (f" Choose from: {known}." if known else "")
    if fault["type"] == "missing":
        return f"The setting {key} needs a value."
    if isinstance(fault["input"], Mapping):
        return f"{f'In the settings under {key}' if key else 'In the settings'}: {reason}."
    hint = " Put it in quotes." if fault["type"] == "string_type" else ""
    return f"The setting {key} cannot be {reprlib.repr(fault['input'])}: {reason[0].lower()}{reason[1:]}.{hint}"
