"""`recognizer train-lm`."""

from pathlib import Path
from typing import Any

import click

from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.training import RunOptions


@click.command("train-lm")
@click.argument("data", nargs=-1, type=options.INPUT)
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the language model.")
@options.corpus_option
@click.option("--lines", type=options.POSITIVE, metavar="N", help="Use N labels, those that `train` would choose.")
@options.steps_option
@options.seed_option
@options.device_option
@options.set_option
@options.restart_option
@data_choices
def train_lm(data: tuple[str, ...], out: Path, lines: int | None, **run_options: Any) -> None:
    """Train a character LSTM language model, for `fuse`.

    It learns from the corpus and from DATA's training labels. The same command resumes an interrupted run.

    \b
    Example:
      recognizer train-lm data/iam --corpus nltk:gutenberg --set units=2400 --out runs/lstm
    """
    from recognizer.training.fusion import train_lstm

    run = train_lstm(data, out, lines, RunOptions(**run_options))
    click.echo(f"{out}: {run.steps:,} steps, {run.history[-1].loss:.2f} nats a character at the end")
