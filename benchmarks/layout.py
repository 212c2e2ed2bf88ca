"""Measure the line finder.

    python benchmarks/layout.py lines FOLDER... [--overlays DIR]     PAGE or ALTO files beside their images
    python benchmarks/layout.py reading SCANS IAM [--model DIR]      FORM.png scans, and IAM for the forms' cut lines

Matching rule: a found line and a given line match if at least 75% of each one's baseline lies within 0.4 line
distances of the other's. The line distance is the page's median from a given line to the nearest other. Matches are
one to one. Recall counts the given lines of three or more words. Every found line without a match counts against
precision, unless most of it lies on a given line of fewer words. So a page number that nobody transcribed is an error.
"""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

import recognizer
from recognizer.evaluation.metrics import score
from recognizer.formats.detection import read_dataset
from recognizer.formats.xml import alto, pagexml
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.parsing import parse_xml
from recognizer.images.loading import IMAGE_SUFFIXES, load_grey
from recognizer.layout import Line, LineFinder, cut_line
from synthgen.common.files import find_files
from synthgen.common.types import GreyImage

COVER = 0.75
TOLERANCE = 0.4
FEWEST_WORDS = 3
COLOURS = ((0, 0, 220), (0, 150, 0), (220, 0, 0))


def distances(lines: Sequence[Outline], others: Sequence[Outline]) -> np.ndarray:
    """Return (lines, others, points): how far each point of a line is from another line."""
    trees = [KDTree(cv2.resize(other.axis, (2, 1000))) for other in others]
    return np.array([[tree.query(line.axis)[0] for tree in trees] for line in lines])


def match(found: Sequence[Line], given: Sequence[Outline]) -> Counter[str]:
    is_long = np.array([len(line.text.split()) >= FEWEST_WORDS for line in given], bool)
    if not found or not given:
        return Counter(missed=int(is_long.sum()), false=len(found))
    ours = [Outline("", "", line.polygon, line.baseline) for line in found]
    apart = np.median(distances(given, given), axis=2) + np.diag([np.inf] * len(given))
    tolerance = TOLERANCE * (np.median(apart.min(axis=1)) if len(given) > 1 else given[0].thickness)
    on_given = (distances(ours, given) <= tolerance).mean(axis=2)
    cover = np.minimum(on_given, (distances(given, ours) <= tolerance).mean(axis=2).T)
    rows, columns = linear_sum_assignment(np.where(cover >= COVER, 1 + cover, 0), maximize=True)
    rows, columns = (index[cover[rows, columns] >= COVER] for index in (rows, columns))
    is_false = ~(on_given[:, ~is_long] > 0.5).any(axis=1)
    is_false[rows] = False
    order = columns[is_long[columns]]
    return Counter(
        matched=len(order),
        missed=int(is_long.sum()) - len(order),
        false=int(is_false.sum()),
        out_of_order=int((np.diff(order) < 0).sum()),
    )


def overlay(image: GreyImage, lines: Sequence[Line]) -> np.ndarray:
    picture, thickness = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), max(image.shape) // 900 + 1
    for number, line in enumerate(lines):
        colour = COLOURS[number % len(COLOURS)]
        cv2.polylines(picture, [line.polygon.astype(np.int32)], True, colour, thickness)
        cv2.polylines(picture, [line.baseline.astype(np.int32)], False, colour, thickness)
        place = line.baseline[0].astype(int).tolist()
        cv2.putText(picture, f"{line.block}.{number}", place, cv2.FONT_HERSHEY_PLAIN, thickness, colour, thickness)
    return picture


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folders", nargs=-1, required=True)
@click.option("--overlays", type=click.Path(path_type=Path), help="Folder for pictures of the lines found.")
def lines(folders: Sequence[str], overlays: Path | None) -> None:
    """Score the lines found against the lines given."""
    finder, total, seconds = LineFinder(), Counter[str](), []
    images = {path.stem: path for path in find_files(folders, IMAGE_SUFFIXES)}
    for file in find_files(folders, [".xml"]):
        if file.stem not in images:
            continue
        root, image = parse_xml(file, str(file)), load_grey(images[file.stem])
        layout = (pagexml if root.tag == pagexml.ROOT else alto).parse(root)
        scale = np.divide(image.shape[::-1], layout.size or image.shape[::-1])
        given = [line.scaled(scale) for line in layout.lines if line.polygon is not None or line.baseline is not None]
        started = time.process_time()
        found = finder.find(image)
        for line in found:
            cut_line(image, line)
        seconds.append(time.process_time() - started)
        total += (counts := match(found, given))
        click.echo(f"{file.stem}: {dict(+counts)}", err=True)
        if overlays:
            overlays.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(overlays / f"{file.stem}.jpg"), overlay(image, found))
    matched, missed, false = total["matched"], total["missed"], total["false"]
    click.echo(
        f"{len(seconds)} pages, {matched + missed} lines: F1 {2 * matched / (2 * matched + missed + false):.3f}, "
        f"recall {matched / (matched + missed):.3f}, precision {matched / (matched + false):.3f}, "
        f"{total['out_of_order']} out of order; median {np.median(seconds):.2f} CPU-seconds to find and cut"
    )


@main.command()
@click.argument("scans")
@click.argument("iam")
@click.option("--model", type=click.Path(path_type=Path))
def reading(scans: str, iam: str, model: Path | None) -> None:
    """Compare the CER on whole scans with that on the same forms' ready-cut lines. A line break counts as a space."""
    reader, finder, records = recognizer.load(model), LineFinder(), read_dataset(iam).records
    truths, whole, ready = [], [], []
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
