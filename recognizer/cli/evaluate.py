"""`recognizer evaluate`."""

import json
import logging
from pathlib import Path
from typing import Any

import click

import recognizer
from recognizer.cli.shared import options
from recognizer.cli.shared.data_choices import data_choices
from recognizer.evaluation.score_tables import score_table

log = logging.getLogger(__name__)

REPORT_SIGNATURE = b'<meta name="generator" content="recognizer">'  # in templates/page.html


@click.command()
@click.argument("data", type=options.FOLDER)
@options.model_option
@click.option("--split", type=click.Choice(["train", "valid", "test"]), help="[default: test, or all without splits]")
@click.option(
    "--unit",
    type=click.Choice(["line", "page"]),
    default="line",
    show_default=True,
    help="page finds the lines of PAGE or ALTO files itself, and scores that too.",
)
@options.layout_option
@options.language_option
@options.greedy_option
@options.json_option
@click.option(
    "--report",
    type=options.FILE,
    metavar="FILE.html",
    help="Also write the worst lines, the commonest confusions each page's score and the layout's faults.",
)
@click.option(
    "--workers", type=options.POSITIVE, metavar="N", help="Processes that read.  [default: one for each core]"
)
@options.device_option
@data_choices
def evaluate(
    data: Path,
    model: Path | None,
    unit: str,
    layout: Path | None,
    as_json: bool,
    report: Path | None,
    device: str,
    **reading: Any,
) -> None:
    """Score a model on transcribed lines or pages.

    \b
    Examples:
      recognizer evaluate other-letters/ --model runs/letters --report errors.html
      recognizer evaluate data/iam --split valid --greedy --json
      recognizer evaluate registers/ --unit page --report pages.html
    """
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(
            f"{report} would be overwritten with HTML. End the name in .html.", param_hint="--report"
        )
    if report and report.exists() and REPORT_SIGNATURE not in report.read_bytes():
        raise click.BadParameter(f"{report} is not an earlier report, and is left as it is.", param_hint="--report")
    from recognizer.evaluation import scoring
    from recognizer.formats import read_dataset

    reader = recognizer.load(model, device, layout=layout)
    evaluation: scoring.Evaluation
    if unit == "page":
        from recognizer.evaluation.page_scoring import evaluate_pages
        from recognizer.evaluation.page_truth import true_pages

        evaluation = evaluate_pages(reader, true_pages(data), **reading)
    else:
        evaluation = scoring.evaluate(reader, read_dataset(data, for_scoring=True), **reading)
    if scoring.has_learnt(reader, evaluation.dataset, evaluation.records):
        log.warning("The model was trained on lines of %s, so new lines will score worse.", data)
    name, summary = str(model or "general"), evaluation.summary()
    click.echo(json.dumps(summary) if as_json else str(score_table([(name, summary)])))
    if report:
        from recognizer.evaluation.report import write_evaluation_report

        write_evaluation_report(report, evaluation, str(data), name)
