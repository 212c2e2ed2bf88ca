"""One study, from its design to its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipelines.job import STAGE_MODELS, Job
from pipelines.stage import STAMP, call, prepare
from pipelines.studies.paragraphs import excerpt_tables, scans_table, stacked_table
from recognizer.evaluation.report import write_html
from recognizer.formats import read_dataset
from recognizer.records import Dataset
from recognizer.studies.kept_scores import Scorer
from recognizer.studies.runner import Invocation, Study, StudyModel
from recognizer.studies.tabulation import TableRow, measure, tabulate
from recognizer.training import RunOptions
from synthgen.common.files import digest, write_json
from synthgen.settings import as_overrides


@dataclass(frozen=True)
class _StampedStudy(Study):
    """Each run has a stamp of its own, so that changing one row leaves the others as they are."""

    launcher: Sequence[str] = field(kw_only=True)
    stamp: str = field(kw_only=True)  # of the data and code that all runs share

    def place(self, name: str, key: str) -> Path:
        prepare(self.folder / name, digest(self.stamp, key))
        return self.folder / name / "model"

    def launch(self, invocation: Invocation, out: Path) -> None:
        if not self.launcher or invocation.command not in ("train", "finetune"):
            return super().launch(invocation, out)
        given = {name: getattr(invocation, name) for name in ("model", "preset", "lines")}
        given |= {name: getattr(invocation.options, name) for name in ("steps", "valid", "seed", "corpus", "device")}
        words = [word for override in invocation.options.overrides for word in ("--set", override)]
        return call(
            "recognizer", invocation.command, str(invocation.data), *words, launcher=self.launcher, out=out, **given
        )


def run_study(job: Job, name: str) -> str:
    """Return the tables as text."""
    design, folder, dataset = job.design(name), job.study(name), read_dataset(job.real_lines)
    study, recipes = _study(job, folder / "runs", dataset), job.profile.studies[name]
    models = study.train(design.runs, recipes, _stage_models(job))
    scorer = Scorer(dataset, folder / "scores" / _shared_stamp(job), job.profile.device)
    figures: dict[str, Sequence[TableRow]] = {}
    tables = {}
    for split in job.profile.evaluate.splits:
        for table in design.tables:
            title = f"{table.title} ({split} split)"
            figures[title] = measure(table, models, split, scorer)
            tables[title] = tabulate(table, figures[title])
        if design.paragraphs:
            title = f"Paragraphs of stacked lines ({split} split)"
            figures[title], tables[title] = stacked_table(models[design.paragraphs][0], job.real_lines, split, scorer)
    if design.paragraphs and (scans := job.profile.paragraph_scans):
        title = f"Scans of whole paragraphs ({scans.name})"
        figures[title], tables[title] = scans_table(models[design.paragraphs][0], scans, scorer)
    for title, rows, shown in excerpt_tables(design, recipes, models, study, scorer, job.profile.evaluate.splits):
        figures[title], tables[title] = rows, shown
    write_json(folder / "tables.json", figures)
    write_html(folder / "tables.html", Path(__file__).with_name("tables.html"), name=name, tables=tables)
    parts = [f"{title}\n{table}" for title, table in tables.items()]
    return "\n\n".join(["", *parts, f"Tables: {folder / 'tables.html'}"])


def _study(job: Job, folder: Path, dataset: Dataset) -> Study:
    profile = job.profile
    options = RunOptions(seed=profile.seed, device=profile.device, corpus=profile.corpus)
    tuning = RunOptions(seed=profile.seed, device=profile.device, overrides=as_overrides(job.synthetic_mix))
    synthetic = job.synthetic_lines, job.synthetic_valid
    return _StampedStudy(
        folder, job.real_lines, dataset, options, tuning, synthetic, launcher=profile.launcher, stamp=_shared_stamp(job)
    )


def _stage_models(job: Job) -> dict[str, StudyModel]:
    return {stage: StudyModel(job.model(stage), _stamp(job, stage), stage == "finetune") for stage in STAGE_MODELS}


def _shared_stamp(job: Job) -> str:
    """Pretraining's stamp covers the synthetic lines and all the code that trains and reads."""
    return digest(_stamp(job, "real"), _stamp(job, "pretrain"))


def _stamp(job: Job, stage: str) -> str:
    return (job.folder(stage) / STAMP).read_text()
