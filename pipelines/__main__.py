"""The commands that dvc.yaml and the Makefile run."""

from importlib import import_module
from pathlib import Path

import click

from pipelines import job as jobs
from pipelines.stage import fingerprint, prepare
from synthgen.console import Commands
from synthgen.files import read_text


@click.group(cls=Commands)
def main() -> None:
    """Parts of the pipeline. `make run` or `dvc repro` runs it all."""


@main.command()
@click.option("--profile", default="")
@click.option("--iam", default="")
def configure(profile: str, iam: str) -> None:
    """Set the profile and the IAM folder in params.yaml."""
    jobs.configure(profile, iam)


@main.command()
def check() -> None:
    """Refuse parameters that a later stage would fail on."""
    jobs.load_job()


@main.command()
@click.argument("name")
def stage(name: str) -> None:
    """Run or resume one stage of dvc.yaml."""
    job = jobs.load_job()
    prepare(job.folder(name), fingerprint(Path("dvc.yaml"), name, dict(job.params)))
    import_module(f"pipelines.stages.{name}").run(job, job.folder(name))


@main.command()
def results() -> None:
    """Show the last run's results."""
    click.echo(read_text(jobs.load_job().folder("report") / "results.txt"))


@main.command()
def ship() -> None:
    """Train the model that ships in the package."""
    from pipelines.ship import rebuild_shipped_model

    rebuild_shipped_model()


if __name__ == "__main__":
    main()
