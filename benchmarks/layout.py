"""Measure the line finder.

    python benchmarks/layout.py lines DATA... [--kraken]             PAGE or ALTO files beside their images
    python benchmarks/layout.py reading SCANS IAM [--model DIR]      FORM.png scans, and IAM for the forms' cut lines
    python benchmarks/layout.py synthetic                            regions and order on pages of an unseen seed

The rule by which lines match is that of `evaluate --unit page`, in recognizer/evaluation/line_matching.py.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

import recognizer
from recognizer.evaluation.line_matching import LineCounts, LineMatching
from recognizer.evaluation.metrics import score
from recognizer.evaluation.page_truth import TrueLine, true_pages
from recognizer.formats.detection import read_dataset
from recognizer.images.loading import IMAGE_SUFFIXES, load_grey
from recognizer.layout import Line, LineFinder, cut_line
from recognizer.layout.finder_files import SHIPPED
from synthgen.common.files import find_files
from synthgen.common.sequences import evenly_spaced
from synthgen.common.types import GreyImage
from synthgen.pages.page_generator import KINDS, PageGenerator

COLOURS = {"main": (220, 0, 0), "margin": (0, 0, 220), "table": (0, 150, 0), "other": (200, 0, 200)}

layout_option = click.option("--layout", type=click.Path(path_type=Path), default=SHIPPED, help="Another finder.")


def overlay(image: GreyImage, lines: Sequence[Line]) -> np.ndarray:
    picture, thickness = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), max(image.shape) // 1500 + 1
    for number, line in enumerate(lines):
        colour, name = (
            COLOURS[line.region],
            f"{line.block}.{number}" if line.row is None else f"{line.row}:{line.column}",
        )
        cv2.polylines(picture, [line.polygon.astype(np.int32)], True, colour, thickness)
        cv2.polylines(picture, [line.baseline.astype(np.int32)], False, colour, thickness)
        place = line.baseline[0].astype(int).tolist()
        cv2.putText(picture, name, place, cv2.FONT_HERSHEY_PLAIN, thickness, colour, thickness)
    return picture


@cache
def kraken_finder() -> Callable[[GreyImage], list[Line]]:
    from kraken import blla
    from kraken.lib.vgsl import TorchVGSLModel

    model = TorchVGSLModel.load_model(Path(blla.__file__).with_name("blla.mlmodel"))

    def find(image: GreyImage) -> list[Line]:
        found = blla.segment(Image.fromarray(image).convert("RGB"), model=model).lines
        return [Line(np.array(line.boundary, float), np.array(line.baseline, float)) for line in found]

    return find


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folders", nargs=-1, required=True)
@layout_option
@click.option("--overlays", type=click.Path(path_type=Path), help="Folder for pictures of the lines found.")
@click.option("--pages", type=click.IntRange(1), help="Score only so many of each DATA, evenly spaced.")
@click.option("--kraken", is_flag=True, help="Also run kraken's default model, after `pip install kraken`.")
def lines(folders: Sequence[str], layout: Path, overlays: Path | None, pages: int | None, kraken: bool) -> None:
    """Score the lines found against the lines given, for each DATA."""
    finder = LineFinder(folder=layout)

    def ours(image: GreyImage) -> list[Line]:
        for line in (found := finder.find(image)):
            cut_line(image, line)
        return found

    for folder in folders:
        chosen = evenly_spaced(list(true_pages(folder)), pages)
        for name, find in {"ours": ours, **({"kraken": kraken_finder()} if kraken else {})}.items():
            total, seconds = LineCounts(), []
            for page in chosen:
                image = page.pixels()
                started = time.process_time()
                found = find(image)
                seconds.append(time.process_time() - started)
                total += (counts := LineMatching([line.baseline for line in found], page.lines).counts)
                click.echo(f"{page.name}: {counts}", err=True)
                if overlays:
                    overlays.mkdir(parents=True, exist_ok=True)
                    cv2.imwrite(str(overlays / f"{Path(page.name).name}-{name}.jpg"), overlay(image, found))
            click.echo(
                f"{folder}, {name}: {len(chosen)} pages, {total.matched + total.missed} lines: "
                f"F1 {total.f1:.3f}, {total}, "
                f"{total.out_of_order} out of order; median {np.median(seconds):.3f} CPU-seconds a page"
            )


@main.command()
@layout_option
@click.option("--pages", default=30, help="Of each kind.")
def synthetic(layout: Path, pages: int) -> None:
    """Score lines, regions and order. Every line counts here, however short."""
    finder = LineFinder(folder=layout)
    for kind in KINDS:
        generator, total, tally = PageGenerator(kind, seed=2024, height=48), LineCounts(), Counter[str]()
        for page in map(generator.__getitem__, range(pages)):
            drawn, found = page.metadata["lines"], finder.find(page.image)
            boxes = np.array([line["box"] for line in drawn], float)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
            given = [
                TrueLine("a b c", box, np.array(line["baseline"], float))
                for box, line in zip(boxes, drawn, strict=True)
            ]
            matching = LineMatching([line.baseline for line in found], given)
            total += matching.counts
            tally["regions"] += sum(found[line].region == drawn[at]["region"] for line, at in matching.pairs.items())
            text = [at for at in matching.pairs.values() if drawn[at]["region"] in ("main", "table")]
            tally["in order"] += text == sorted(text)
        click.echo(
            f"{kind}: {total}; {tally['regions'] / total.matched:.3f} of the lines in the right region; "
            f"text and tables in order on {tally['in order']} of {pages} pages"
        )


@main.command()
@click.argument("scans")
@click.argument("iam")
@click.option("--model", type=click.Path(path_type=Path))
def reading(scans: str, iam: str, model: Path | None) -> None:
    """Compare the CER on whole scans with that on the same forms' ready-cut lines. A line break counts as a space."""
    reader, finder, records = recognizer.load(model), LineFinder(), read_dataset(iam).records
    truths: list[str] = []
    whole: list[str] = []
    ready: list[str] = []
    for path in find_files([scans], IMAGE_SUFFIXES):
        image, given = load_grey(path), [record for record in records if record.id.startswith(f"{path.stem}-")]
        truths.append(" ".join(record.text for record in given))
        cuts = [cut_line(image, line) for line in finder.find(image)]
        for texts, pictures in ((whole, cuts), (ready, [record.image() for record in given])):
            texts.append(" ".join(line.text for line in reader.read(pictures, unit="line") if line.text))
    click.echo(
        f"{len(truths)} forms: CER {score(truths, whole).cer:.2f}% on whole scans, "
        f"{score(truths, ready).cer:.2f}% on ready-cut lines"
    )


if __name__ == "__main__":
    main()
