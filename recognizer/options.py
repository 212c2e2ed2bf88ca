"""Command-line options that several commands share."""

from pathlib import Path
from typing import Any

import click

from synthgen.files import user_path


class _Place(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # as from a shell variable that is not set; it would stand for the current folder
            self.fail("it is empty. Give a path.", param, ctx)
        try:
            user_path(value).resolve()
        except RuntimeError:
            self.fail(f"{value} is a link that leads back to itself.", param, ctx)
        return super().convert(str(user_path(value)) if self.type else value, param, ctx)


# Inputs stay as they were typed, for they may be patterns, "synth:" or names in the output.
INPUT = _Place(readable=False)
FOLDER = _Place(path_type=Path)
FILE = _Place(dir_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)

model_option = click.option("--model", type=FOLDER, metavar="DIR", help="A model's folder.  [default: the shipped one]")
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
steps_option = click.option("--steps", type=POSITIVE, metavar="N", help="Length of a run.  [default: suits the data]")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", default=0, help="[default: 0]")
corpus_option = click.option(
    "--corpus",
    type=INPUT,
    multiple=True,
    metavar="FILE|FOLDER|nltk:NAME",
    help="Text for the language model and the drawn lines. Repeatable.",
)
greedy_option = click.option("--greedy", is_flag=True, help="Use neither beam search nor language model.")
restart_option = click.option("--restart", is_flag=True, help="Replace this command's earlier output in --out.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)
