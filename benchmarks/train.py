"""Compare `recognizer train --preset compact` with a reference network, in lines per CPU-second.

    python benchmarks/train.py path/to/reference_networks.py [DATA]

Our figure covers the whole command: start-up, drawing or loading, preparation, the optimiser and saving. The
reference times its network's forward and backward pass alone. Run it on an idle machine, on Linux or macOS.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from cost import RECOGNIZER, measure


def train(data: str, steps: int, threads: int) -> tuple[int, float, float]:
    """Return the lines seen, the CPU-seconds and the seconds on the clock of one run."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--steps", steps, "--device", "cpu", "--set", "training.validations=1"]
        cost = measure([RECOGNIZER, "train", data, "--preset", "compact", "--out", out, *options], threads=threads)
        return json.loads(Path(out, "run.json").read_bytes())["lines_seen"], cost.cpu_seconds, cost.seconds


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(exists=True, dir_okay=False))
@click.argument("data", default="synth:")
@click.option("--steps", default=500, show_default=True)
@click.option("--threads", default=1, show_default=True, help="Ours; the reference always uses one.")
def main(reference: str, data: str, steps: int, threads: int) -> None:
    train(data, 1, threads)  # fills the caches of fonts, compiled code and language model
    baseline = json.loads(subprocess.check_output([sys.executable, reference, "train"]))["per_cpu_second"]
    lines, cpu_seconds, seconds = train(data, steps, threads)
    click.echo(f"reference  {baseline:7.1f} lines per CPU-second")
    click.echo(f"compact    {lines / cpu_seconds:7.1f} lines per CPU-second ({lines / seconds:.1f} per second)")
    click.echo(f"ratio      {lines / cpu_seconds / baseline:7.1f}")


if __name__ == "__main__":
    main()
