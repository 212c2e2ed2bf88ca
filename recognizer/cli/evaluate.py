"""`recognizer evaluate`."""

import json
import logging
from pathlib import Path

import click

import recognizer
from recognizer.cli import options
from recognizer.evaluation.score_tables import score_table

log = logging.getLogger(__name__)

REPORT_SIGNATURE = b'<meta name="generator" content="recognizer">'  # in templates/page.html


@click.command()
@click.argument("data", type=options.FOLDER)
@options.model_option
@click.option("--split", type=click.Choice(["train", "valid", "test"]), help="[default: test, or all without splits]")
@options.greedy_option
@options.json_option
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
    from recognizer.evaluation import scoring as evaluating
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
