"""`recognizer adapt`."""

from pathlib import Path
from typing import Any

import click

from recognizer import training
from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.cli.shared.run_summary import print_run
from recognizer.training import RunOptions


@click.command()
@click.argument("images", nargs=-1, required=True, type=options.INPUT)
@options.run_options
@click.option(
    "--valid",
    type=options.INPUT,
    metavar="DATA",
    help="Transcribed lines to measure the error on. They change nothing.",
)
@options.model_option
@options.language_option
@data_choices
def adapt(images: tuple[str, ...], out: Path, model: Path | None, **run_options: Any) -> None:
    """Fit a model to scans that have no transcriptions.

    IMAGES are lines or pages, as files or folders. The model learns from its own confident readings, for 1 to 30
    minutes by the number of lines. If it reads them too badly for that, it is saved unchanged. The same command
    resumes an interrupted run.

    \b
    Examples:
      recognizer adapt scans/ --out runs/adapted
      recognizer adapt scans/ --model runs/letters --minutes 60 --out runs/letters-adapted
    """
    print_run(training.adapt(images, out, model, RunOptions(**run_options)), out)
