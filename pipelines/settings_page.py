"""docs/settings.md, made from the config classes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from pipelines.job import Profile
from recognizer.decoding.search_config import SearchConfig
from recognizer.models import AnyConfig
from recognizer.studies.design import Design
from recognizer.training.fusion import LstmRecipe
from recognizer.training.layout.finder_recipe import FinderRecipe
from recognizer.training.recipe import Recipe, load_recipe
from synthgen.config import GeneratorConfig
from synthgen.drawing.traits import Range
from synthgen.settings import Settings

PAGE = Path("docs/settings.md")
INTRODUCTION = """\
# Settings

<!-- Made by `python -m pipelines settings-page`. To change a description, edit its config class. -->

Change a setting with `--set KEY=VALUE`, where the value is YAML: `--set training.batch_size=32`. In a YAML file, a dot
in a key is a level of nesting. A misspelt key is refused.
"""
GENERATOR = """\
For `synthgen --config FILE.yaml` and `synth:FILE.yaml`. A default such as "0/0.1/0.5 in 20%" is a range: 20% of the
samples get a value from 0 to 0.5, most often near 0.1, and the rest get 0. Set a range as a number, `[low, high]`,
`[low, peak, high]`, or by keys such as `{share: 0.5}`."""
TRAINING = """\
For `train`, `finetune`, `adapt` and `fewshot`. The defaults are those of the `compact` preset; other presets in
`recognizer/presets/` have their own. A model keeps its `preparation` and the size of its `network` when it is
fine-tuned."""
NETWORKS = "## Networks\n\nA shared setting is listed under the first that has it. Presets change some defaults.\n"
SHARED = "It also takes the `optimizer` and `training` settings above that are not about lines."
COMMANDS = ("finetune", "adapt")


@dataclass
class SettingsTables:
    """Shows a setting only in the first section that has its class."""

    shown: set[tuple[type, str]] = field(default_factory=set)
    earlier: frozenset[tuple[type, str]] = frozenset()  # shown before the present section

    def section(self, title: str, text: str, rows: Iterator[str]) -> str:
        self.earlier = frozenset(self.shown)
        table = "\n".join(["|Key|Default|Meaning|", "|---|---|---|", *rows])
        return "\n\n".join(filter(None, [title, text, table])) + "\n"

    def rows(self, kind: type[Settings], values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
        """`values` holds the settings as they are for each command that changes any, first under the name ""."""
        for name, info in kind.model_fields.items():
            owner = next(base for base in kind.__mro__ if name in vars(base).get("__annotations__", ()))
            if (owner, name) in self.earlier or name == "architecture":
                continue
            self.shown.add((owner, name))
            own = {command: getattr(settings, name) for command, settings in values.items() if settings is not None}
            own = own or {"": _default(info)}
            parts = [part for part in _sections(info.annotation) if part not in get_args(AnyConfig)]
            if info.description or not any(_sections(info.annotation)):
                yield f"|`{prefix}{name}`|{'' if parts else _defaults(own)}|{_meaning(info)}|"
            for part in parts:
                inner = {command: value for command, value in own.items() if isinstance(value, part)}
                yield from self.rows(part, inner, f"{prefix}{name}.{'NAME.' * _depth(info.annotation, part)}")


def page() -> str:
    return "\n".join([INTRODUCTION, *sections(SettingsTables())])


def sections(tables: SettingsTables) -> Iterator[str]:
    yield tables.section("## Synthetic lines", GENERATOR, tables.rows(GeneratorConfig, {}))
    recipes = {"": load_recipe("compact")} | {name: load_recipe("compact", (), {}, name) for name in COMMANDS}
    yield tables.section("## Training", TRAINING, tables.rows(Recipe, recipes))
    yield NETWORKS
    for kind in get_args(AnyConfig):
        title = f"### `network.architecture: {kind.model_fields['architecture'].default}`"
        yield tables.section(title, "", tables.rows(kind, {}, "network."))
    for title, text, kind in (
        ("Decoding", "Under `decoding` in a model's `config.json`, and for `fuse`.", SearchConfig),
        ("LSTM language model", f"For `train-lm`. {SHARED}", LstmRecipe),
        ("Line finder", f"For training the layout network. {SHARED}", FinderRecipe),
        ("Pipeline profiles", "In `pipelines/profiles/`.", Profile),
        ("Studies", "In `pipelines/studies/`. `tables` is a list.", Design),
    ):
        yield tables.section(f"## {title}", text, tables.rows(kind, {}))


def _sections(annotation: Any) -> list[type[Settings]]:
    """Return the config classes in a type. A range is written as one value, and so is none."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return [] if annotation is Range else [annotation]
    return [kind for part in get_args(annotation) for kind in _sections(part)]


def _depth(annotation: Any, kind: type[Settings]) -> int:
    """Count the mappings by name that lie between a setting and the class inside it."""
    inner = [_depth(part, kind) for part in get_args(annotation) if kind in _sections(part)]
    return max(inner, default=0) + (getattr(annotation, "__origin__", None) is dict)


def _default(info: FieldInfo) -> Any:
    return ... if info.is_required() else info.get_default(call_default_factory=True)


def _defaults(values: Mapping[str, Any]) -> str:
    (_, usual), *others = values.items()
    return "; ".join([_written(usual), *(f"{name} {_written(value)}" for name, value in others if value != usual)])


def _written(value: Any) -> str:
    if isinstance(value, Range):
        return f"{value.low:g}/{value.peak:g}/{value.high:g}" + f" in {100 * value.share:g}%" * (value.share < 1)
    return (
        "" if value is ... else f"`{json.dumps(to_jsonable_python(value), ensure_ascii=False, separators=(',', ':'))}`"
    )


def _meaning(info: FieldInfo) -> str:
    return (info.description or "").replace("|", r"\|")
