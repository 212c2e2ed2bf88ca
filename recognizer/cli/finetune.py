"""`recognizer finetune`."""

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
@options.model_option
@options.language_option
@data_choices
def finetune(data: tuple[str, ...], out: Path, lines: int | None, model: Path | None, **run_options: Any) -> None:
    """Fit a model to your own transcribed lines.

    Synthetic lines are mixed in. Where DATA has no splits, a tenth of it is held out, in whole pages, to measure
    the error before and after. The same command resumes an interrupted run.

    \b
    Examples:
      recognizer finetune letters/ --out runs/letters
      recognizer finetune data/iam --lines 64 --model runs/pretrained --out runs/iam-64
    """
    print_run(training.finetune(data, out, model, lines, RunOptions(**run_options)), out)
