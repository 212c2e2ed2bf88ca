"""`recognizer read`."""

import os
from pathlib import Path

import click

import recognizer
from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import trust_coordinates_option
from recognizer.formats.writers import OUTPUT_FORMATS


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.INPUT, metavar="FILE|FOLDER...")
@options.model_option
@options.language_option
@click.option("--characters", metavar="TEXT", help="The only characters that may be read, such as 0123456789.")
@options.layout_option
@click.option(
    "--unit",
    type=click.Choice(["auto", "line", "page"]),
    default="auto",
    show_default=True,
    help="What each image holds. auto tells a line from a page.",
)
@click.option("--format", "format_", type=click.Choice(list(OUTPUT_FORMATS)), default="text", show_default=True)
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Keep a collection here, with a file for each page.")
@options.greedy_option
@click.option("--restart", is_flag=True, help="Read these scans again. What you have corrected in --out is kept.")
@click.option(
    "--reread",
    type=click.Choice(["machine", "all"]),
    help="In PAGE or ALTO input, also read the lines that have a model's text, or all lines. The input stays as it is.",
)
@click.option(
    "--workers", type=options.POSITIVE, metavar="N", help="Processes to read with.  [default: one for each core]"
)
@click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers read instead. They must see the same files."
)
@options.device_option
@trust_coordinates_option
def read(
    paths: tuple[str, ...],
    model: Path | None,
    language: str,
    characters: str | None,
    layout: Path | None,
    unit: str,
    format_: str,
    out: Path | None,
    greedy: bool,
    restart: bool,
    reread: str | None,
    workers: int | None,
    cluster: str | None,
    device: str,
) -> None:
    """Read pages or lines from images, TIFF and PDF files.

    The lines of a PAGE or ALTO file are read where they lie, and --format page or alto fills them in.
    The same command with --out carries on where it stopped, and never overwrites what you have corrected.
    A file that cannot be read is named, the others are read, and the exit status is 1.

    \b
    Examples:
      recognizer read scan.jpg
      recognizer read scans/ --out texts/
      recognizer read scans/ --model runs/letters --format page --out xml/
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would only compete with the workers
    from recognizer.collection.read_files import ReadCommand, read_files
    from recognizer.reader import ReadOptions

    if out is not None and model is None:
        from recognizer.collection.filing import taught_model

        model = taught_model(out)
    reader, choices = recognizer.load(model, device, layout), ReadOptions(unit, greedy, language, characters)
    if read_files(ReadCommand(reader, choices, format_, restart, reread, workers, cluster), paths, out):
        raise SystemExit(1)
