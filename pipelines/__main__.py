"""The commands that dvc.yaml and the Makefile run."""

from importlib import import_module
from pathlib import Path

import click

from pipelines import job as jobs
from pipelines.queued_copy import link_original_iam, refuse_other_fonts
from pipelines.stage import RESULTS, fingerprint, prepare, write_results
from synthgen.common.console import Commands
from synthgen.common.files import read_text


@click.group(cls=Commands)
def main() -> None:
    """Parts of the pipeline. `make run` or `dvc repro` runs it all."""


@main.command()
@click.option("--profile", default="")
@click.option("--iam", default="")
@click.option("--start", default="")
@click.option("--model", default="")
def configure(profile: str, iam: str, start: str, model: str) -> None:
    """Set the parameters in params.yaml."""
    jobs.configure(profile, iam, start, model)


@main.command()
def check() -> None:
    """Refuse parameters that a later stage would fail on."""
    link_original_iam()
    job = jobs.load_job()
    jobs.check_recipes(job)
    refuse_other_fonts()
    prepare(job.folder("check"), "checked")


@main.command()
@click.argument("name")
def stage(name: str) -> None:
    """Run or resume one stage of dvc.yaml."""
    job = jobs.load_job()
    prepare(job.folder(name), fingerprint(Path("dvc.yaml"), name, dict(job.params)))
    import_module(f"pipelines.stages.{name}").run(job, job.folder(name))


@main.command()
def studies() -> None:
    """Run or resume the profile's studies."""
    job = jobs.load_job()
    tables = []
    for name in job.profile.studies:
        from pipelines.studies.study import run_study  # it imports torch, and most profiles have no study

        tables.append(run_study(job, name))
    write_results(job.folder("studies"), "".join(tables))


@main.command()
def results() -> None:
    """Show the last run's results."""
    job = jobs.load_job()
    click.echo("".join(read_text(job.folder(name) / RESULTS) for name in ("report", "studies")))


@main.command()
def settings_page() -> None:
    """Write docs/settings.md from the config classes."""
    from pipelines.settings_page import PAGE, page

    PAGE.write_text(page(), encoding="utf-8")


@main.command()
@click.argument("name")
def ship(name: str) -> None:
    """Run or resume one stage of pipelines/shipped/dvc.yaml."""
    from pipelines.ship import rebuild

    rebuild(name)


if __name__ == "__main__":
    main()
