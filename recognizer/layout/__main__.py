"""`python -m recognizer.layout train` rebuilds the line finder's weights."""

from pathlib import Path

import click

from recognizer.cli.shared.options import FOLDER, seed_option, set_option, steps_option
from synthgen.common.console import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """The line finder."""


@main.command()
@click.option("--out", type=FOLDER, metavar="DIR", required=True, help="Folder for the weights.")
@steps_option
@seed_option
@set_option
@click.option("--restart", is_flag=True, help="Replace the earlier run in --out.")
def train(out: Path, steps: int | None, seed: int, overrides: tuple[str, ...], restart: bool) -> None:
    """Train a line finder on synthetic pages. The same command resumes an unfinished run."""
    from recognizer.training.layout.finder_recipe import load_finder_recipe
    from recognizer.training.layout.finder_training import train_finder

    train_finder(load_finder_recipe(seed, steps, overrides), out, restart)


if __name__ == "__main__":
    main()
