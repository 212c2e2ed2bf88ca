"""Speed and memory of `recognizer read` with default settings, side by side with another checkout.

    python benchmarks/read.py LINES [PAGES] [--against CHECKOUT] [--cluster] [--reference reference_networks.py]

LINES is a folder of line images, such as IAM's, and PAGES a folder of scans. Without PAGES they are synthetic, A4 at
300 dpi with 25 lines. Each figure covers the whole command, start-up included. CPU time is measured with one thread for
each library, since threads that wait for each other would count too. Figures by the clock leave that to the libraries,
and need an idle machine: --no-clock leaves them out. Needs Linux or macOS.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click
from cost import Cost, apart, measure

A4 = 2480, 3508  # pixels
PAGE_LINES = 25
DIFFERENT_PAGES = 10
REPEATS = 3
LARGER_JOB = 5  # times the pages
SCAN_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
HERE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Checkout:
    folder: Path
    options: tuple[str, ...] = ()

    def read(self, *arguments: object, threads: int | None = 1) -> Cost:
        command = [sys.executable, "-P", "-m", "recognizer", "read", *self.options, *arguments]
        return measure(command, threads=threads, variables={"PYTHONPATH": str(self.folder)})

    def cold_start(self, file: Path, threads: int | None = 1) -> Cost:
        return middle(self.read(file, threads=threads) for _ in range(REPEATS))


def middle(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def linked(files: list[Path], count: int, folder: Path) -> Path:
    """Fill a folder with `count` links, spread evenly over the files, or going round them."""
    folder.mkdir()
    for number in range(count):
        file = files[number * max(len(files) // count, 1) % len(files)]
        (folder / f"{number}{file.suffix}").symlink_to(file.resolve())
    return folder


def draw_pages(folder: Path, count: int = DIFFERENT_PAGES) -> list[Path]:
    from PIL import Image

    from synthgen import Generator

    generator = Generator(unit="paragraph", paragraph_lines=(PAGE_LINES, PAGE_LINES), height=96, seed=1)
    files = [folder / f"page{number}.jpg" for number in range(count)]
    for number, file in enumerate(files):
        Image.fromarray(generator[number].image).resize(A4).convert("RGB").save(file, quality=90)
    return files


def on_cluster(checkout: Checkout, pages: Path) -> Cost:
    """Read on a local Dask cluster of two workers that are running already, but have not yet loaded a model."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        return checkout.read(pages, "--cluster", cluster.scheduler_address)


def images_in(folder: Path) -> list[Path]:
    if files := sorted(path for path in folder.rglob("*") if path.suffix.lower() in SCAN_SUFFIXES):
        return files
    raise click.ClickException(f"{folder} holds no images.")


def show(name: str, costs: list[Cost], figure: Callable[[Cost], float], less_is_better: bool = False) -> None:
    ours, *others = map(figure, costs)
    cells = (f"{other:9.2f} {other / ours if less_is_better else ours / other:9.2f}" for other in others)
    click.echo(f"{name:44} {ours:9.2f} {' '.join(cells)}")


FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("line_folder", metavar="LINES", type=FOLDER)
@click.argument("page_folder", metavar="[PAGES]", type=FOLDER, required=False)
@click.option("--against", type=FOLDER, help="Another checkout of this project.")
@click.option("--clock/--no-clock", default=True, help="Also measure by the clock.")
@click.option("--cluster", is_flag=True, help="Also compare a local Dask cluster of two workers with --workers 2.")
@click.option("--reference", type=click.Path(exists=True, dir_okay=False), help="A script that times a plain CRNN.")
@click.option("--lines", default=2000, show_default=True, type=click.IntRange(1))
@click.option("--pages", default=60, show_default=True, type=click.IntRange(1))
@click.option("--model", help="For this checkout.  [default: general]")
def main(
    line_folder: Path,
    page_folder: Path | None,
    against: Path | None,
    clock: bool,
    cluster: bool,
    reference: str | None,
    lines: int,
    pages: int,
    model: str | None,
) -> None:
    ours = Checkout(HERE, ("--model", model) if model else ())
    checkouts = [ours, Checkout(against)] if against else [ours]
    with tempfile.TemporaryDirectory() as name:
        scratch, files = Path(name), images_in(line_folder)
        scans = images_in(page_folder) if page_folder else apart(draw_pages, scratch)
        many_lines, many_pages = linked(files, lines, scratch / "lines"), linked(scans, pages, scratch / "pages")
        for checkout in checkouts:
            checkout.read(many_lines, scans[0])  # fills the caches of compiled code and of language models
        click.echo(f"{'':44} {'this':>9} " + (f"{'other':>9} {'gain':>9}" if against else ""))

        turns = [[checkout.read(many_lines) for checkout in checkouts] for _ in range(REPEATS)]
        costs = list(map(middle, zip(*turns, strict=True)))
        show("Lines per CPU-second", costs, lambda cost: lines / cost.cpu_seconds)
        if reference:
            speed = json.loads(subprocess.check_output([sys.executable, reference, "read"]))["per_cpu_second"]
            costs = [costs[0], Cost(0, lines / speed, 0)]
            show("  beside the reference network alone", costs, lambda cost: lines / cost.cpu_seconds)
        costs = [checkout.read(many_pages) for checkout in checkouts]
        show("Pages per CPU-second", costs, lambda cost: pages / cost.cpu_seconds)
        show("Peak MB of the largest process, on pages", costs, lambda cost: cost.megabytes, less_is_better=True)
        costs = [checkout.cold_start(files[0]) for checkout in checkouts]
        show("CPU-seconds for one line from a cold start", costs, lambda cost: cost.cpu_seconds, less_is_better=True)
        if clock:
            costs = [checkout.cold_start(files[0], threads=None) for checkout in checkouts]
            show("Seconds for one line from a cold start", costs, lambda cost: cost.seconds, less_is_better=True)
            costs = [checkout.read(many_pages, threads=None) for checkout in checkouts]
            show("Pages per second", costs, lambda cost: pages / cost.seconds)
        if cluster:
            for count in (pages, LARGER_JOB * pages):
                folder = linked(scans, count, scratch / f"cluster-{count}")
                costs = [on_cluster(ours, folder), ours.read(folder, "--workers", 2)]
                show(f"Seconds, {count} pages: Dask, then --workers 2", costs, lambda cost: cost.seconds, True)


if __name__ == "__main__":
    main()
