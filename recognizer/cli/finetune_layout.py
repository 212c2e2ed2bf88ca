"""`recognizer finetune-layout`."""

from pathlib import Path
from typing import Any

import click

from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices


@click.command("finetune-layout")
@click.argument("data", nargs=-1, required=True, type=options.INPUT)
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the line finder.")
@click.option("--valid", type=options.INPUT, metavar="DATA", help="Pages to score on.  [default: a fifth of DATA]")
@click.option("--layout", type=options.FOLDER, metavar="DIR", help="The finder to start from.  [default: the shipped]")
@options.steps_option
@options.seed_option
@options.device_option
@options.set_option
@options.restart_option
@data_choices
def finetune_layout(data: tuple[str, ...], out: Path, **settings: Any) -> None:
    """Teach the line finder your own pages.

    DATA is PAGE or ALTO files, or a collection with pages checked in `review`. Recall and precision are printed
    before and after. The same command resumes an interrupted run.

    \b
    Examples:
      recognizer finetune-layout registers/ --out runs/layout
      recognizer read scans/ --layout runs/layout --out readings/
    """
    from recognizer.training.layout.finder_finetuning import finetune_finder

    click.echo(finetune_finder(data, out, **settings))
    click.echo(f"Read with it: recognizer read SCANS --layout {out}")
