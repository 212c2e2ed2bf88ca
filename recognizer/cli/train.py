"""`recognizer train`."""

from pathlib import Path
from typing import Any

import click

from recognizer import training
from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.cli.shared.run_summary import print_run
from recognizer.training import RunOptions


@click.command()
@options.run_options
@options.data_options
@click.option("--preset", default="compact", show_default=True, metavar="NAME", help="The model and its recipe.")
@data_choices
def train(data: tuple[str, ...], out: Path, lines: int | None, preset: str, **run_options: Any) -> None:
    """Train a new model.

    DATA is transcribed lines in any format, or "synth:" or "synth:CONFIG.yaml" for synthetic lines made on the fly.
    The same command resumes an interrupted run.

    \b
    Examples:
      recognizer train synth: --minutes 5 --out runs/pretrained
      recognizer train data/iam --steps 20000 --set network.features=256 --out runs/iam
    """
    print_run(training.train(data, out, RunOptions(**run_options), lines, preset), out)
