"""A collection's speed and size, and how well it finds words and their boxes.

python benchmarks/collection.py scale                 100,000 lines: search, views, a save, and bytes a line
python benchmarks/collection.py search PAGES          mean average precision on scans with PAGE or ALTO ground truth
python benchmarks/collection.py boxes                 word boxes on synthetic pages
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

import recognizer
from recognizer.collection.read_files import ReadCommand, read_files
from recognizer.collection.word_search import search_collection
from recognizer.formats.corrections.migration import open_collection
from recognizer.formats.image_lookup import ImageFinder
from recognizer.formats.writers import Leaf, rendered
from recognizer.formats.xml.given import GivenLines
from recognizer.reader import ReadOptions
from recognizer.review.collection_routes import Classroom
from recognizer.review.server import create_app
from recognizer.review.workspace import Workspace
from recognizer.transcripts.database import DATABASE
from recognizer.transcripts.identity import content_of
from recognizer.transcripts.stored_page import ScanLink
from synthgen import Generator

SHORTEST_QUERY = 6
model_option = click.option("--model", default="general")


@click.group(help=__doc__)
def main() -> None:
    pass


def collect(model: str, scans: list[Path], out: Path) -> None:
    read_files(ReadCommand(recognizer.load(model, "cpu"), ReadOptions(), workers=1), list(map(str, scans)), out)


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


@main.command()
@model_option
@click.option("--lines", default=100_000)
@click.option("--scans", type=Path, help="A folder of pages to repeat.  [default: three synthetic pages]")
def scale(model: str, lines: int, scans: Path | None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "texts")
        if scans is None:
            (scans := Path(temporary, "scans")).mkdir()
            for number in range(3):
                Image.fromarray(Generator(unit="page", seed=1)[number].image).save(scans / f"{number}.jpg")
        collect(model, [scans], folder)
        with open_collection(folder) as database, database.writing():
            pages = list(database.pages())
            total = sum(len(page.lines) for page in pages)
            for number, page in zip(count(), cycle(pages)):
                if total >= lines:
                    break
                (folder / (name := f"copy-{number}.txt")).write_bytes(rendered("text", [Leaf(page)]))
                scan = replace(page.scan, place=f"copy-{number}.jpg")
                database.save(replace(page, id=0, scan=scan, file=name, file_content=content_of(folder / name)))
                total += len(page.lines)
        letters = np.mean([len(line.text) for page in pages for line in page.lines])
        print(
            f"{total:,} lines of {letters:.0f} letters: {(folder / DATABASE).stat().st_size / total:,.0f} bytes a line"
        )
        time_requests(folder, Path(temporary), max(words_of(pages[0].text), key=lambda word: -abs(len(word) - 8)))


def time_requests(folder: Path, downloads: Path, query: str) -> None:
    workspace = Workspace(folder)
    client = create_app(workspace, Classroom(workspace, {}), downloads, "token").test_client()
    client.get("/?token=token")

    def get(*paths: str) -> Callable[[], None]:
        def run() -> None:
            for path in paths:
                assert client.get(f"/api/{path}").status_code == 200

        return run

    def save() -> None:
        typed = {"line": "l1", "text": f"edit {next(edits)}", "state": "checked", "seen": seen}
        answer = client.post("/api/pages/1/type", json=typed)
        assert answer.status_code == 200
        seen[0] = typed["text"]

    def cpu_seconds() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    (polygon,) = (line["polygon"] for line in client.get("/api/pages/1").get_json()["lines"] if line["id"] == "l1")
    edits, seen = count(), ["", "read", polygon]
    command = [sys.executable, "-m", "recognizer", "search", str(folder), query]
    for name, act in {
        "overview": get("collection"),
        "page view, with its scan": get("pages/2", "pages/2/scan"),
        "teach and export views": get("teaching", "summary"),
        "save": save,
        "search in the browser": get(f"search?q={query}"),
        "recognizer search, from a cold start": lambda: subprocess.run(command, check=True, capture_output=True),
    }.items():
        times = []
        for _ in range(3):
            start = cpu_seconds(), time.perf_counter()
            act()
            times.append(np.subtract((cpu_seconds(), time.perf_counter()), start))
        print("{}: {:.3f} CPU-seconds, {:.3f} by the clock".format(name, *np.median(times, axis=0)))


@main.command()
@model_option
@click.argument("pages", type=Path)
def search(model: str, pages: Path) -> None:
    """The lines are found, not given. A hit is right if its box's middle lies in a true line that has the word."""
    files = [GivenLines.open(file, ImageFinder(pages)) for file in sorted(pages.rglob("*.xml"))]
    truth = {file.image.resolve(): file.page(ScanLink("")).written_lines for file in files}
    occurrences: dict[str, list[tuple[Path, np.ndarray]]] = {}
    for image, lines in truth.items():
        for line in filter(lambda line: line.polygon, lines):
            for word in filter(lambda word: len(word) >= SHORTEST_QUERY, words_of(line.text)):
                occurrences.setdefault(word, []).append((image, np.float32(line.polygon)))
    with tempfile.TemporaryDirectory() as folder:
        collect(model, list(truth), Path(folder))
        results = search_collection(Path(folder), list(occurrences), limit=50)
    precisions, early, exact = [], 0, 0
    for (word, places), hits in zip(occurrences.items(), results, strict=True):
        left, ranks = list(places), []
        for rank, hit in enumerate(hits, 1):
            middle = np.reshape(hit.box, (2, 2)).mean(axis=0).tolist()
            is_in = [image == hit.source and cv2.pointPolygonTest(shape, middle, True) > -5 for image, shape in left]
            if any(is_in):
                del left[is_in.index(True)]
                ranks.append(rank)
                exact += word in words_of(hit.line.text)
        precisions.append(sum(number / rank for number, rank in enumerate(ranks, 1)) / len(places))
        early += sum(rank <= 10 for rank in ranks)
    total = sum(map(len, occurrences.values()))
    print(f"{len(occurrences)} words, {total} occurrences: mean average precision {np.mean(precisions):.3f}")
    print(f"{early / total:.0%} are in the first ten hits, and {exact / total:.0%} were read exactly")


@main.command()
@model_option
@click.option("--pages", default=12)
@click.option("--seed", default=2)
def boxes(model: str, pages: int, seed: int) -> None:
    reader, generator = recognizer.load(model, "cpu"), Generator(unit="page", seed=seed)
    of_read, of_true = [], []
    for sample in (generator[number] for number in range(pages)):
        true = np.array([word["box"] for line in sample.metadata["lines"] for word in line["words"]])[:, None]
        read = np.array([word.box for line in reader.read(sample.image).lines for word in line.words])[None]
        shared = (np.minimum(true, read)[..., 2:] - np.maximum(true, read)[..., :2]).clip(0).prod(axis=2)
        overlaps = shared / (sum((box[..., 2:] - box[..., :2]).prod(axis=2) for box in (true, read)) - shared)
        of_read += list(overlaps.max(axis=0) >= 0.5)
        of_true += list(overlaps.max(axis=1) >= 0.5)
    print(f"Intersection over union of a half or more: {np.mean(of_read):.1%} of {len(of_read):,} boxes")
    print(f"{np.mean(of_true):.1%} of {len(of_true):,} true words have such a box")


if __name__ == "__main__":
    main()
