"""Speed and memory of `recognizer read`, beside a reference network on the same machine.

    python benchmarks/read.py path/to/reference_networks.py LINES

LINES is a folder of line images, such as IAM's. Our figure for lines covers the whole command: start-up, decoding the
files, preparation and beam search. The reference times its network alone. The pages are synthetic, A4 at 300 dpi with
25 lines. Run it on an idle machine, on Linux or macOS.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
from cost import RECOGNIZER, Cost, apart, measure

A4 = 2480, 3508  # pixels
PAGE_LINES = 25
DIFFERENT_PAGES = 10
FEW_PAGES = 20


def read(*arguments: object) -> Cost:
    return measure([RECOGNIZER, "read", "--device", "cpu", *arguments])


def linked(files: list[Path], count: int, folder: Path) -> Path:
    """Fill a folder with `count` links, going round the files."""
    folder.mkdir()
    for number in range(count):
        file = files[number % len(files)]
        (folder / f"{number}{file.suffix}").symlink_to(file.resolve())
    return folder


def draw_pages(folder: Path) -> list[Path]:
    from PIL import Image

    from synthgen import Generator

    generator = Generator(unit="paragraph", paragraph_lines=(PAGE_LINES, PAGE_LINES), height=96, seed=1)
    files = [folder / f"page{number}.jpg" for number in range(DIFFERENT_PAGES)]
    for number, file in enumerate(files):
        Image.fromarray(generator[number].image).resize(A4).convert("RGB").save(file, quality=90)
    return files


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(exists=True, dir_okay=False))
@click.argument("folder", metavar="LINES", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--lines", default=2915, show_default=True, type=click.IntRange(1))
@click.option("--pages", default=1000, show_default=True, type=click.IntRange(FEW_PAGES + 1))
@click.option("--model", help="A model's folder.  [default: the shipped one]")
def main(reference: str, folder: Path, lines: int, pages: int, model: str | None) -> None:
    options = ["--model", model] if model else []
    files = sorted(folder.rglob("*.png"))
    if not files:
        raise click.ClickException(f"{folder} holds no PNG files. Give a folder of line images.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scans = apart(draw_pages, scratch)
        read(files[0], scans[0], *options)  # fills the cache of compiled code
        baseline = json.loads(subprocess.check_output([sys.executable, reference, "read"]))["per_cpu_second"]
        speed = lines / read(linked(files, lines, scratch / "lines"), *options).cpu_seconds
        click.echo(f"reference  {baseline:7.1f} lines per CPU-second")
        click.echo(f"read       {speed:7.1f} lines per CPU-second, {speed / baseline:.1f} times the reference")
        seconds, cpu_seconds, _ = map(median, zip(*(read(files[0], *options) for _ in range(3)), strict=True))
        click.echo(f"one line   {seconds:7.2f} seconds from a cold start ({cpu_seconds:.2f} CPU-seconds)")
        few, many = (
            read(linked(scans, count, scratch / f"pages{count}"), "--out", scratch / f"out{count}", *options)
            for count in (FEW_PAGES, pages)
        )
    click.echo(f"one page   {(many.cpu_seconds - few.cpu_seconds) / (pages - FEW_PAGES):7.2f} CPU-seconds once loaded")
    click.echo(f"memory     {few.megabytes:7.0f} MB for {FEW_PAGES} pages, {many.megabytes:.0f} MB for {pages:,}")


if __name__ == "__main__":
    main()
