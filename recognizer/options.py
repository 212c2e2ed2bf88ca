"""Command-line options that several commands share."""

from pathlib import Path

import click

FOLDER = click.Path(path_type=Path)
POSITIVE = click.IntRange(1, 10**9)

model_option = click.option("--model", type=FOLDER, metavar="DIR", help="A model's folder.  [default: the shipped one]")
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
steps_option = click.option("--steps", type=POSITIVE, metavar="N", help="Length of a run.  [default: suits the data]")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", default=0, help="[default: 0]")
corpus_option = click.option(
    "--corpus",
    multiple=True,
    metavar="FILE|FOLDER|nltk:NAME",
    help="Text for the language model and the drawn lines. Repeatable.",
)
greedy_option = click.option("--greedy", is_flag=True, help="Use neither beam search nor language model.")
restart_option = click.option("--restart", is_flag=True, help="Replace this command's earlier output in --out.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)
