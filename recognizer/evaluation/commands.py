"""The `evaluate` and `fewshot` commands. They import the library only when they run."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import click

import recognizer
from recognizer import options
from recognizer.evaluation.tables import fewshot_table, score_table
from recognizer.training import RunOptions

log = logging.getLogger(__name__)

REPORT_SIGNATURE = b'<meta name="generator" content="recognizer">'  # in templates/page.html

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")


@click.command()
@click.argument("data", type=options.FOLDER)
@options.model_option
@click.option("--split", type=click.Choice(["train", "valid", "test"]), help="[default: test, or all without splits]")
@options.greedy_option
@json_option
@click.option(
    "--report",
    type=options.FILE,
    metavar="FILE.html",
    help="Also write the worst lines, the commonest confusions and each page's score.",
)
@options.device_option
def evaluate(
    data: Path, model: Path | None, split: str | None, greedy: bool, as_json: bool, report: Path | None, device: str
) -> None:
    """Score a model on transcribed lines or pages.

    \b
    Examples:
      recognizer evaluate other-letters/ --model runs/letters --report errors.html
      recognizer evaluate data/iam --split valid --greedy --json
    """
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(
            f"{report} would be overwritten with HTML. End the name in .html.", param_hint="--report"
        )
    if report and report.exists() and REPORT_SIGNATURE not in report.read_bytes():
        raise click.BadParameter(f"{report} is not an earlier report, and is left as it is.", param_hint="--report")
    from recognizer.evaluation import evaluate as evaluating
    from recognizer.formats import read_dataset

    dataset = read_dataset(data, for_scoring=True)
    reader = recognizer.load(model, device)
    evaluation = evaluating.evaluate(reader, dataset, split, greedy)
    if evaluation.split in (None, "train") and evaluating.has_learnt(reader, dataset, evaluation.records):
        log.warning("The model was trained on lines of %s, so new lines will score worse.", data)
    name, summary = str(model or "shipped"), evaluation.summary()
    click.echo(json.dumps(summary) if as_json else str(score_table([(name, summary)])))
    if report:
        from recognizer.evaluation.report import write_evaluation_report

        write_evaluation_report(report, evaluation, str(data), name)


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
@json_option
@options.restart_option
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
    from recognizer.evaluation.fewshot import run_study

    study = run_study(data, out, model, sizes, repeats, split, score_lines, RunOptions(**run_options))
    click.echo(json.dumps(study) if as_json else str(fewshot_table(study)))
