"""The `recognizer` command. It parses options and calls the library, which it imports only when a command runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import recognizer
from recognizer import training
from recognizer.decoding.commands import attention, fuse, train_lm
from recognizer.evaluation.commands import evaluate, fewshot
from recognizer.formats import FORMATS
from recognizer.options import (
    FOLDER,
    INPUT,
    POSITIVE,
    corpus_option,
    device_option,
    greedy_option,
    model_option,
    restart_option,
    seed_option,
    set_option,
    steps_option,
)
from synthgen.console import Commands

Command = Callable[..., None]


def run_options(command: Command) -> Command:
    options = [
        click.option("--out", type=FOLDER, metavar="DIR", required=True, help="Folder for the model."),
        steps_option,
        click.option(
            "--minutes",
            type=click.FloatRange(0, 1e6, min_open=True),
            metavar="M",
            help="Time for the whole command, instead of --steps.",
        ),
        seed_option,
        corpus_option,
        device_option,
        set_option,
        restart_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def data_options(command: Command) -> Command:
    options = [
        click.argument("data", nargs=-1, required=True, type=INPUT),
        click.option("--lines", type=POSITIVE, metavar="N", help="Use N lines, chosen by --seed, and no other label."),
        click.option(
            "--valid", type=INPUT, metavar="DATA", help="Lines to validate on.  [default: DATA's validation split]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="synthgen-recognizer")
def main() -> None:
    """Read handwriting, and train models that read it."""


@main.command()
@click.argument("paths", nargs=-1, required=True, type=INPUT, metavar="FILE|FOLDER...")
@model_option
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
@click.option("--out", type=FOLDER, metavar="DIR", help="Write a file for each page, and a spreadsheet, here.")
@greedy_option
@click.option("--restart", is_flag=True, help="Replace the readings in --out, except those that you have changed.")
@device_option
def read(
    paths: tuple[str, ...],
    model: Path | None,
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
    from recognizer.transcripts.run import read_files

    if read_files(recognizer.load(model, device), paths, format_, out, greedy, unit, restart):
        raise SystemExit(1)


@main.command("import")
@click.argument("data", type=FOLDER)
@click.option("--out", type=FOLDER, metavar="DIR", required=True, help="Folder for the shards.")
@click.option("--format", "format_", type=click.Choice(FORMATS), help="[default: detected]")
@restart_option
def import_(data: Path, out: Path, format_: str | None, restart: bool) -> None:
    """Convert transcribed lines to Parquet shards.

    Every command takes every format, so this only saves time on data that is used often.

    \b
    Example:
      recognizer import downloads/iam --out data/iam
    """
    from recognizer.formats import import_dataset

    import_dataset(data, out, restart, format_)


@main.command()
@run_options
@data_options
@click.option("--preset", default="compact", show_default=True, metavar="NAME", help="The model and its recipe.")
def train(data: tuple[str, ...], out: Path, lines: int | None, preset: str, **options: Any) -> None:
    """Train a new model.

    DATA is transcribed lines in any format, or "synth:" or "synth:CONFIG.yaml" for lines drawn on the fly.
    The same command resumes an interrupted run.

    \b
    Examples:
      recognizer train synth: --minutes 5 --out runs/pretrained
      recognizer train data/iam --steps 20000 --set network.features=256 --out runs/iam
    """
    _report(training.train(data, out, training.RunOptions(**options), lines, preset), out)


@main.command()
@run_options
@data_options
@model_option
def finetune(data: tuple[str, ...], out: Path, lines: int | None, model: Path | None, **options: Any) -> None:
    """Fit a model to your own transcribed lines.

    Synthetic lines are mixed in. Where DATA has no splits, a tenth of it is held out, in whole pages, to measure
    the error before and after. The same command resumes an interrupted run.

    \b
    Examples:
      recognizer finetune letters/ --out runs/letters
      recognizer finetune data/iam --lines 64 --model runs/pretrained --out runs/iam-64
    """
    _report(training.finetune(data, out, model, lines, training.RunOptions(**options)), out)


@main.command()
@click.argument("images", nargs=-1, required=True, type=INPUT)
@run_options
@click.option(
    "--valid", type=INPUT, metavar="DATA", help="Transcribed lines to measure the error on. They change nothing."
)
@model_option
def adapt(images: tuple[str, ...], out: Path, model: Path | None, **options: Any) -> None:
    """Fit a model to scans that have no transcriptions.

    IMAGES are lines or pages, as files or folders. The model learns from its own confident readings, for 1 to 30
    minutes by the number of lines. If it reads them too badly for that, it is saved unchanged. The same command
    resumes an interrupted run.

    \b
    Examples:
      recognizer adapt scans/ --out runs/adapted
      recognizer adapt scans/ --model runs/letters --minutes 60 --out runs/letters-adapted
    """
    _report(training.adapt(images, out, model, training.RunOptions(**options)), out)


def _report(run: dict[str, Any], out: Path) -> None:
    from recognizer import ranks

    if not ranks.is_leader():
        return
    if run.get("adapted") is False:
        click.echo(f"{out}: the starting model, unchanged, as it reads these scans too badly to learn from them")
        return
    click.echo(f"{out}: {run['steps']:,} steps, {run['lines_seen']:,} lines seen, {run['seconds']:.0f} seconds")
    if "cer_after" in run:
        caveat = " (new lines will score worse)" if run["scored_on"] == "training" else ""
        click.echo(
            f"CER on {run['scored_lines']:,} {run['scored_on']} lines: "
            f"{run['cer_before']:.2f}% before, {run['cer_after']:.2f}% after{caveat}"
        )
    elif run["valid_lines"]:
        click.echo(f"CER on {run['valid_lines']:,} validation lines: {run['valid_cer']:.2f}% (greedy)")


main.add_command(evaluate)
main.add_command(fewshot)
main.add_command(attention)
main.add_command(train_lm)
main.add_command(fuse)
