"""Three printed pages on their way through `read --out`."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from recognizer.cli import main
from recognizer.formats import read_dataset
from recognizer.formats.corrections.migration import open_collection
from recognizer.layout import Line
from recognizer.reader import Reader


@pytest.fixture(scope="session")
def texts(phrases):
    lines = [" ".join(phrases(2, seed)) for seed in range(100, 115)]
    return [lines[:5], lines[5:10], lines[10:]]


@pytest.fixture(autouse=True)
def one_column(monkeypatch):
    """Which lines the finder takes for heads or notes is not under test here."""
    cut = Reader.cut

    def plainly_cut(*arguments, **options):
        page = cut(*arguments, **options)
        if not all(page.places):
            return page
        lines = sorted(zip(page.places, page.images, strict=True), key=lambda line: line[0].baseline[0, 1])
        places = [Line(place.polygon, place.baseline) for place, _ in lines]
        return replace(page, places=places, images=[image for _, image in lines])

    monkeypatch.setattr(Reader, "cut", plainly_cut)


@pytest.fixture
def pages(draw, texts, tmp_path, monkeypatch):
    """The first page is scans/a.png, and the others are in scans/book.pdf."""
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    pages = [Image.fromarray(np.vstack([draw(line.ljust(36))[:, :700] for line in lines])) for lines in texts]
    pages[0].save("scans/a.png")
    pages[1].save("scans/book.pdf", save_all=True, append_images=pages[2:], quality=95)
    return pages


@pytest.fixture
def run(model):
    def run(command, *words):
        options = ["--workers", "1"] * (command == "read")
        options += ["--model", str(model)] * (command in ("read", "evaluate", "finetune"))
        return CliRunner().invoke(main, [command, *options, *words], catch_exceptions=False)

    return run


class Folder:
    """The collection in out/."""

    def lines(self, name="a.txt"):
        return Path("out", name).read_text("utf-8").splitlines()

    def save(self, lines, name="a.txt"):
        Path("out", name).write_text("\n".join(lines) + "\n", "utf-8")

    def correct(self, name="a.txt", number=0):
        """Capitalize one line, as if in an editor, and return it."""
        lines = self.lines(name)
        lines[number] = lines[number].capitalize()
        self.save(lines, name)
        return lines[number]

    def files(self, folder="out"):
        paths = (path for path in Path(folder).rglob("[!.]*.*") if path.suffix not in (".sqlite", ".csv"))
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def sheet(self, name="readings.csv"):
        with Path("out", name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def stored(self):
        with open_collection(Path("out")) as database:
            return list(database.pages())

    def truth(self, data="out", **options):
        return [record.text for record in read_dataset(data, **options).records]


@pytest.fixture
def out():
    return Folder()


@pytest.fixture
def collection(run, pages, out):
    assert run("read", "scans", "--out", "out").exit_code == 0
    return out
