"""One study, from its design to its tables."""

from collections.abc import Sequence
from pathlib import Path

from pipelines.job import Job
from pipelines.studies.design import load_design
from pipelines.studies.paragraphs import scans_table, stacked_table
from pipelines.studies.runs import train_all
from pipelines.studies.tables import Row, Scorer, measure, tabulate
from recognizer.evaluation.report import write_html
from recognizer.formats import read_dataset
from synthgen.common.files import write_json


def run_study(job: Job, name: str) -> str:
    """Return the tables as text."""
    recipes, folder = job.profile.studies[name], job.study(name)
    design = load_design(name, recipes)
    models = train_all(job, design, recipes, folder / "runs")
    scorer = Scorer(job, read_dataset(job.real_lines), folder / "scores")
    figures: dict[str, Sequence[Row]] = {}
    tables = {}
    for split in job.profile.evaluate.splits:
        for table in design.tables:
            title = f"{table.title} ({split} split)"
            figures[title] = measure(table, models, split, scorer)
            tables[title] = tabulate(table, figures[title])
        if design.paragraphs:
            title = f"Paragraphs of stacked lines ({split} split)"
            figures[title], tables[title] = stacked_table(models[design.paragraphs][0], split, scorer)
    if design.paragraphs and (scans := job.profile.paragraph_scans):
        title = f"Scans of whole paragraphs ({scans.name})"
        figures[title], tables[title] = scans_table(models[design.paragraphs][0], scans, scorer)
    write_json(folder / "tables.json", figures)
    write_html(folder / "tables.html", Path(__file__).with_name("tables.html"), name=name, tables=tables)
    parts = [f"{title}\n{table}" for title, table in tables.items()]
    return "\n\n".join(["", *parts, f"Tables: {folder / 'tables.html'}"])
