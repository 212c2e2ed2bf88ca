"""Speed and memory of synthgen, beside a reference renderer on the same machine. Needs Linux or macOS.

The reference is a script run as `SCRIPT CORPUS [--png]`, which prints {"lines_per_cpu_second": ...} for lines of
43 characters and 555 pixels.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median

import click
from cost import SYNTHGEN, Cost, apart, measure

REFERENCE_WIDTH = 555
REFERENCE_CHARACTERS = 43
ROUNDS = 3


def render(scratch: Path, *options: Sequence[object]) -> Cost:
    """Run `synthgen render` with each list of options, all at once, and delete the output."""
    out = scratch / "out"
    cost = measure(*([SYNTHGEN, "render", "--out", out / str(number), *own] for number, own in enumerate(options)))
    shutil.rmtree(out)
    return cost


def write_corpus(path: Path, size: int) -> None:
    """Write `size` bytes of the built-in corpus, repeated as needed, in ASCII and in lines of a sentence."""
    from synthgen.corpus import load_corpus

    text = " ".join(load_corpus().chunks()).replace(". ", ".\n").encode("ascii", "ignore")
    with path.open("wb") as file:
        for start in range(0, size, len(text)):
            file.write(text[: size - start])


def time_generator(count: int) -> tuple[float, float, float]:
    """Return lines per CPU-second once warm, mean width and mean length."""
    from synthgen import Generator

    generator = Generator()
    for index in range(count):
        generator[count + index]
    start = time.process_time()
    sizes = [(sample.image.shape[1], len(sample.text)) for sample in map(generator.__getitem__, range(count))]
    rate = count / (time.process_time() - start)
    return rate, mean(width for width, _ in sizes), mean(length for _, length in sizes)


def time_reference(script: Path, *arguments: str | Path) -> float:
    return json.loads(subprocess.check_output([sys.executable, script, *arguments]))["lines_per_cpu_second"]


def report_speed(reference: Path, scratch: Path, count: int) -> None:
    corpus = scratch / "reference.txt"
    apart(write_corpus, corpus, 100_000)
    # Interleaved, so that a change in the machine's speed falls on both sides.
    rounds = [
        (time_reference(reference, corpus), time_reference(reference, corpus, "--png"), *apart(time_generator, lines))
        for lines in [max(1, count // 10)] * ROUNDS
    ]
    plain, png, rate, width, length = map(median, zip(*rounds, strict=True))
    scale = min(1, width / REFERENCE_WIDTH, length / REFERENCE_CHARACTERS)
    click.echo(f"Lines: {width:.0f} pixels and {length:.1f} characters on average; ratios are scaled by {scale:.2f}")
    click.echo(f"Reference: {plain:.0f} lines per CPU-second, {png:.0f} with PNG encoding")
    click.echo(f"Generator: {rate:.0f} lines per CPU-second, {scale * rate / plain:.2f} times the reference")

    one, two = (render(scratch, ["--count", count, "--workers", workers]) for workers in (1, 2))
    for name, cost in (("one worker", one), ("two workers", two)):
        rate = count / cost.cpu_seconds
        click.echo(
            f"render --count {count}, {name}: {cost.seconds:.1f} s, {rate:.0f} lines per CPU-second with start-up, "
            f"{scale * rate / png:.2f} times the reference with PNG encoding"
        )
    halves = render(scratch, *(["--count", count, "--workers", 1, "--part", f"{part}/2"] for part in (1, 2)))
    click.echo(
        f"Speed-up: {one.seconds / two.seconds:.2f} with two workers, "
        f"{one.seconds / halves.seconds:.2f} with two independent processes"
    )


def report_memory(scratch: Path, counts: Sequence[int], corpus_megabytes: int) -> None:
    for count in counts:
        cost = render(scratch, ["--count", count, "--workers", 2])
        click.echo(f"render --count {count}: {cost.megabytes:.0f} MB in the largest process, {cost.seconds:.1f} s")
    corpus = scratch / "large.txt"
    apart(write_corpus, corpus, corpus_megabytes * 10**6)
    # A cache of its own, so that the large index goes when the benchmark ends.
    os.environ["SYNTHGEN_CACHE"] = str(scratch / "cache")
    for use in ("first use, every cache empty", "second use"):
        cost = render(scratch, ["--count", min(counts), "--workers", 2, "--corpus", corpus])
        click.echo(f"{corpus_megabytes} MB corpus, {use}: {cost.megabytes:.0f} MB, {cost.seconds:.1f} s")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("reference", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["speed", "memory"]))
@click.option("--count", default=40_000, help="Lines for the speed runs.")
@click.option("--memory-counts", default=(100_000, 1_000_000), nargs=2, help="Lines for the memory runs.")
@click.option("--corpus-megabytes", default=1000, help="Size of the large corpus.")
def main(reference: Path, only: str | None, count: int, memory_counts: tuple[int, int], corpus_megabytes: int) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        render(scratch, ["--count", 100])  # fills the caches
        start_up = median(render(scratch, ["--count", 10]).seconds for _ in range(ROUNDS))
        click.echo(f"render --count 10: {start_up:.2f} s")
        if only != "memory":
            report_speed(reference, scratch, count)
        if only != "speed":
            report_memory(scratch, memory_counts, corpus_megabytes)


if __name__ == "__main__":
    main()
