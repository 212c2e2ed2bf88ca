"""Command-line options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from synthgen.common.files import user_path


class _Place(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # as from a shell variable that is not set; it would stand for the current folder
            self.fail("it is empty. Give a path.", param, ctx)
        try:
            user_path(value).resolve()
        except RuntimeError:
            self.fail(f"{value} is a link that leads back to itself.", param, ctx)
        return super().convert(str(user_path(value)) if self.type else value, param, ctx)


class _ModelName(_Place):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        from recognizer.storage import model_folder

        super().convert(value, param, ctx)
        return model_folder(value)  # as it was typed, since ./general is not general


# Inputs stay as they were typed, for they may be patterns, "synth:" or names in the output.
INPUT = _Place(readable=False)
FOLDER = _Place(path_type=Path)
MODEL = _ModelName(path_type=Path)
FILE = _Place(dir_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)

model_option = click.option(
    "--model",
    type=MODEL,
    metavar="general|synthetic|DIR",
    help="A shipped model, or the folder of your own.  [default: general]",
)
layout_option = click.option("--layout", type=FOLDER, metavar="DIR", help="A line finder from `finetune-layout`.")
language_option = click.option(
    "--language",
    default="auto",
    show_default=True,
    metavar="auto|none|CODE",
    help="The language of the writing, such as fr. auto chooses for each page, and none uses no language model.",
)
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
steps_option = click.option("--steps", type=POSITIVE, metavar="N", help="Length of a run.  [default: suits the data]")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", default=0, help="[default: 0]")
corpus_option = click.option(
    "--corpus",
    type=INPUT,
    multiple=True,
    metavar="FILE|FOLDER|nltk:NAME",
    help="Text for the language model and the synthetic lines. Repeatable.",
)
greedy_option = click.option("--greedy", is_flag=True, help="Use neither beam search nor language model.")
restart_option = click.option("--restart", is_flag=True, help="Replace this command's earlier output in --out.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")

Command = Callable[..., None]


def run_options(command: Command) -> Command:
    options = [
        click.option("--out", type=FOLDER, metavar="DIR", required=True, help="Folder for the model."),
        steps_option,
        click.option(
            "--minutes",
            type=click.FloatRange(0, 1e6, min_open=True),
            metavar="M",
            help="Time for the whole command, instead of --steps.",
        ),
        seed_option,
        corpus_option,
        device_option,
        set_option,
        restart_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def data_options(command: Command) -> Command:
    options = [
        click.argument("data", nargs=-1, required=True, type=INPUT),
        click.option("--lines", type=POSITIVE, metavar="N", help="Use N lines, chosen by --seed, and no other label."),
        click.option(
            "--valid", type=INPUT, metavar="DATA", help="Lines to validate on.  [default: DATA's validation split]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
