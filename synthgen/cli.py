"""The `synthgen` command."""

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synthgen.common.console import Commands

if TYPE_CHECKING:
    from synthgen.generator import Generator
    from synthgen.pages.page_generator import PageGenerator

log = logging.getLogger(__name__)

MOST_WORKERS = 1024

corpus_option = click.option(
    "--corpus",
    metavar="FILE|FOLDER|nltk:NAME",
    multiple=True,
    help="Text to write; repeat it to mix sources. [default: builtin]",
)
fonts_option = click.option(
    "--fonts",
    metavar="PATH",
    multiple=True,
    help="A font file, a folder of fonts or bundled:NAME; may be repeated. [default: the bundled fonts]",
)
# These have no defaults here, so that only the options given override the config file.
_GENERATOR_OPTIONS = (
    corpus_option,
    click.option(
        "--language",
        metavar="CODE",
        help="en, fr, de, es, it, pt, nl, pl, cs, sv or fi, or a mix such as en:3,fr:1. [default: the corpus's own]",
    ),
    fonts_option,
    click.option("--height", type=int, help="Height of a line, from 16 to 512 pixels. [default: 64]"),
    click.option("--seed", type=int, help="The same seed gives the same samples. [default: 0]"),
    click.option(
        "--unit", type=click.Choice(["line", "word", "paragraph", "page"]), help="What a sample holds. [default: line]"
    ),
    click.option(
        "--layout",
        type=click.Choice(["letter", "spread", "register", "mixed"]),
        help="Draw whole pages of this kind, with each line's region in the metadata.",
    ),
    click.option("--keep-lines", is_flag=True, help="Make each line of the corpus one label, exactly."),
    click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A YAML file of settings."),
    click.option("--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Change a setting: text.dates=0.1."),
)


def generator_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_GENERATOR_OPTIONS):
        command = option(command)
    return command


def _make_generator(
    config: Path | None, overrides: tuple[str, ...], language: str | None, layout: str | None, **options: Any
) -> "Generator | PageGenerator":
    from synthgen.config import GeneratorConfig
    from synthgen.generator import Generator
    from synthgen.pages.page_generator import PageGenerator
    from synthgen.settings import load_settings
    from synthgen.text.sampling import describe_characters

    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    if language is not None:
        given["text"] = {"language": language}
    if layout and given.get("unit", "page") != "page":
        raise click.UsageError("--layout draws whole pages. Leave out --unit.")
    settings = load_settings(GeneratorConfig, config or {}, given, overrides=overrides)
    generator = PageGenerator(layout, settings) if layout else Generator(settings)
    if generator.skipped:
        log.warning(
            "No font draws %s, so the %s that hold them are skipped. Add a font with --fonts.",
            describe_characters(generator.skipped),
            "lines" if generator.config.keep_lines else "words",
        )
    return generator


def _parse_part(context: click.Context, parameter: click.Parameter, value: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)):
        raise click.BadParameter(f"{value!r} is not of the form I/N, such as 2/8.")
    return int(match[1]), int(match[2])


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
)
@click.version_option(package_name="synthgen-recognizer")
def main() -> None:
    """Turn text and fonts into handwriting.

    \b
    Examples:
      synthgen preview --out sheet.png
      synthgen render --corpus book.txt --count 100000 --out runs/lines
    """
    # Processes are the parallelism here. NumPy and OpenCV read these when they load, and workers inherit them.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")


@main.command()
@generator_options
@click.option("--count", type=click.IntRange(min=1), default=1000, help="Samples in the whole set.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="runs/synthetic", metavar="DIR", help="A new or empty folder."
)
@click.option(
    "--format",
    type=click.Choice(["shards", "pairs", "pylaia", "imagefolder"]),
    default="shards",
    help="shards is Parquet; the others are PNG files.",
)
@click.option(
    "--workers", type=click.IntRange(1, MOST_WORKERS), help="Processes that draw. [default: one for each core]"
)
@click.option("--part", default="1/1", metavar="I/N", callback=_parse_part, help="Draw only part I of N, from 1.")
@click.option("--restart", is_flag=True, help="Replace this command's earlier output in --out.")
def render(
    count: int, out: Path, format: str, workers: int | None, part: tuple[int, int], restart: bool, **options: Any
) -> None:
    """Write a dataset of labelled images.

    If it is interrupted, the same command carries on where it stopped.

    \b
    Examples:
      synthgen render --count 100000 --out runs/lines
      synthgen render --corpus labels.txt --keep-lines --format pairs --out pairs/
      synthgen render --layout register --count 50 --format imagefolder --out registers/
    """
    from synthgen.export.render import render

    render(_make_generator(**options), out, count, format=format, workers=workers, part=part, restart=restart)


@main.command()
@generator_options
@click.option("--count", type=click.IntRange(1, 1000), help="Samples on the sheet. [default: a screenful]")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="sheet.png", help="The PNG file to write."
)
def preview(count: int | None, out: Path, **options: Any) -> None:
    """Draw a sheet of samples, and print their labels.

    \b
    Examples:
      synthgen preview --out sheet.png
      synthgen preview --language fr
      synthgen preview --corpus book.txt --unit page --set writer.slant=0.8
    """
    from synthgen.export.preview import preview

    click.echo("\n".join(preview(_make_generator(**options), out, count)))
    log.info("Wrote %s.", out)


@main.command()
@fonts_option
@corpus_option
def fonts(fonts: tuple[str, ...], corpus: tuple[str, ...]) -> None:
    """Show each font's licence and coverage, and what no font can draw.

    \b
    Examples:
      synthgen fonts
      synthgen fonts --fonts my-fonts/ --corpus book.txt
    """
    from synthgen.corpus import load_corpus
    from synthgen.fonts.library import load_fonts
    from synthgen.fonts.listing import font_report

    characters = load_corpus(corpus).characters
    click.echo(font_report(load_fonts(fonts, characters=characters), characters))


@main.command()
@click.option("--count", type=click.IntRange(min=1), default=1000, help="Number of scenes.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same scenes.")
@click.option("--out", type=click.Path(path_type=Path), default="runs/scenes", metavar="DIR", help="A new folder.")
@click.option("--restart", is_flag=True, help="Replace other scenes in --out.")
def scenes(count: int, seed: int, out: Path, restart: bool) -> None:
    """Draw house numbers in cluttered scenes, for the preset mdlstm-scenes.

    \b
    Example:
      synthgen scenes --count 20000 --out runs/scenes
    """
    from synthgen.house_numbers import write_scenes

    write_scenes(out, count, seed, restart)
    log.info("%s holds %s scenes.", out, f"{count:,}")
