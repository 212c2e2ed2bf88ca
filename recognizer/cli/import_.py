"""`recognizer import`."""

from pathlib import Path

import click

from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.formats import FORMATS


@click.command("import")
@click.argument("data", type=options.FOLDER)
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the shards.")
@click.option("--format", "format_", type=click.Choice(FORMATS), help="Read only this format.  [default: all]")
@options.restart_option
@data_choices
def import_(data: Path, out: Path, format_: str | None, restart: bool) -> None:
    """Convert transcribed lines to Parquet shards.

    Every command takes every format, so this only saves time on data that is used often.

    \b
    Example:
      recognizer import downloads/iam --out data/iam
    """
    from recognizer.formats import import_dataset

    import_dataset(data, out, restart, format_)
