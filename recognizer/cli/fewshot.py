"""`recognizer fewshot`."""

import json
import re
from pathlib import Path
from typing import Any

import click

from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.evaluation.score_tables import fewshot_table
from recognizer.training import RunOptions


class _SpacedSizes(click.Command):
    """Takes `--sizes 16 64` as `--sizes 16,64`: click has no option with any number of values."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if joined[-2:-1] == ["--sizes"] and re.fullmatch(r"(\d+|all|,)+", word):
                joined[-1] += f",{word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def _parse_sizes(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[int | None]:
    words = " ".join(values).replace(",", " ").split()
    for word in words:
        if not re.fullmatch(r"[1-9]\d*|all", word):
            raise click.BadParameter(f"{word!r} is neither a number of lines above 0 nor `all`.")
    return [None if word == "all" else int(word) for word in words]


@click.command(cls=_SpacedSizes)
@click.argument("data", type=options.FOLDER)
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the models and results.")
@options.model_option
@click.option(
    "--sizes",
    multiple=True,
    callback=_parse_sizes,
    metavar="N,N,...",
    help="Numbers of labelled lines, or `all`.  [default: 16,64,256, as far as DATA goes]",
)
@click.option("--repeats", type=options.POSITIVE, default=1, metavar="N", help="Subsets of each size.  [default: 1]")
@click.option("--split", type=click.Choice(["valid", "test"]), help="Lines to score.  [default: valid]")
@click.option("--score-lines", type=options.POSITIVE, metavar="N", help="Score only N lines, spread over the split.")
@options.steps_option
@options.seed_option
@options.corpus_option
@options.device_option
@options.set_option
@options.json_option
@options.restart_option
@data_choices
def fewshot(
    data: Path,
    out: Path,
    model: Path | None,
    sizes: list[int | None],
    repeats: int,
    split: str | None,
    score_lines: int | None,
    as_json: bool,
    **run_options: Any,
) -> None:
    """Measure what pretraining is worth with few labels.

    At each size the model is fine-tuned, and the same network is trained from scratch, on the same lines. Where DATA
    has no splits, a fifth of it is held out in whole pages. The same command resumes an interrupted study.

    \b
    Example:
      recognizer fewshot data/iam --sizes 16,64,320 --repeats 3 --out runs/fewshot
    """
    from recognizer.studies.fewshot_study import run_study

    study = run_study(data, out, model, sizes, repeats, split, score_lines, RunOptions(**run_options))
    click.echo(json.dumps(study) if as_json else str(fewshot_table(study)))
