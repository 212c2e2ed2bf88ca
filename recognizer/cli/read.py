"""`recognizer read`."""

from pathlib import Path

import click

import recognizer
from recognizer.cli import options


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.INPUT, metavar="FILE|FOLDER...")
@options.model_option
@options.layout_option
@click.option(
    "--unit",
    type=click.Choice(["auto", "line", "page"]),
    default="auto",
    show_default=True,
    help="What each image holds. auto tells a line from a page.",
)
@click.option(
    "--format", "format_", type=click.Choice(["text", "jsonl", "page", "alto"]), default="text", show_default=True
)
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Write a file for each page, and a spreadsheet, here.")
@options.greedy_option
@click.option("--restart", is_flag=True, help="Replace the readings in --out, except those that you have changed.")
@options.device_option
def read(
    paths: tuple[str, ...],
    model: Path | None,
    layout: Path | None,
    unit: str,
    format_: str,
    out: Path | None,
    greedy: bool,
    restart: bool,
    device: str,
) -> None:
    """Read pages or lines from images, TIFF and PDF files.

    The lines of a PAGE or ALTO file are read where they lie, and --format page or alto fills them in.
    The same command with --out carries on where it stopped, and never overwrites a file that you have corrected.
    A file that cannot be read is named, the others are read, and the exit status is 1.

    \b
    Examples:
      recognizer read scan.jpg
      recognizer read scans/ --out texts/
      recognizer read scans/ --model runs/letters --format page --out xml/
    """
    from recognizer.collection.read_files import read_files

    if read_files(recognizer.load(model, device, layout), paths, format_, out, greedy, unit, restart):
        raise SystemExit(1)
