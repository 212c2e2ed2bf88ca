"""CPU time and peak memory of every command and Python entry point, on a small input and on ten times the usual one.

    python benchmarks/everything.py [--only WORD]... [--times 10]

Each figure is for a whole command, start-up and workers included. The inputs are synthetic, and training takes a few
steps only, so its rows show what the size of the data costs. To see whether a cost grows faster than its input, compare
the last column with that of another --times. The first run on a machine also fills the caches, which inflates some
small rows. Needs Linux or macOS.
"""

import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click
from cost import RECOGNIZER, SYNTHGEN, Cost, apart, measure
from read import A4, draw_pages, linked
from render import write_corpus


class Case(NamedTuple):
    name: str
    unit: str
    small: int
    usual: int
    command: str  # {n} is the size, {out} a new path, and any other {name} is made by that method of Inputs


CASES = (
    Case("synthgen render", "lines", 10, 1000, "--count {n} --workers 1 --out {out}"),
    Case("synthgen render", "kB of new text", 10, 1000, "--corpus {text} --count 10 --out {out}"),
    Case("synthgen render", "pages with regions", 1, 2, "--layout mixed --count {n} --workers 1 --out {out}"),
    Case("synthgen scenes", "scenes", 10, 100, "--count {n} --out {out}"),
    Case("synthgen preview", "lines", 1, 16, "--count {n} --out {out}.png"),
    Case("synthgen fonts", "kB of text", 10, 1000, "--corpus {text}"),
    Case("recognizer read", "lines", 1, 100, "{lines}"),
    Case("recognizer read", "A4 pages", 1, 3, "{pages} --format page --out {out}"),
    Case("recognizer search", "A4 pages", 1, 3, "{collection} which government"),
    Case("recognizer export", "A4 pages", 1, 3, "{collection} --format pdf --out {out}"),
    Case("recognizer finetune-layout", "pages", 3, 2, "{layouts} --steps 3 --out {out}"),
    Case("recognizer export-onnx", "mixing blocks", 1, 2, "--model {deep_model} --out {out}.onnx"),
    Case("recognizer import", "lines", 10, 1000, "{lines} --out {out}"),
    Case("recognizer evaluate", "lines", 1, 100, "{lines} --report {out}.html"),
    Case("recognizer evaluate", "pages", 1, 2, "{layouts} --unit page"),
    Case("recognizer train", "lines", 10, 1000, "{lines} --steps 10 --out {out}"),
    Case("recognizer finetune", "lines", 10, 300, "{lines} --steps 3 --out {out}"),
    Case("recognizer adapt", "lines", 10, 100, "{lines} --steps 3 --out {out}"),
    Case("recognizer fewshot", "lines", 10, 100, "{lines} --sizes 4 --steps 1 --out {out}"),
    Case("recognizer train-lm", "kB of text", 10, 1000, "--corpus {text} --steps 10 --out {out}"),
    Case("recognizer fuse", "LSTM units", 16, 256, "--model {attentive} --lm {lstm} --out {out}"),
    Case("recognizer attention", "characters", 10, 40, "{long_line} --model {attentive} --greedy --out {out}.png"),
    Case("Generator", "pages", 1, 10, "g = synthgen.Generator(unit='page')\nfor i in range({n}): g[i]"),
    Case("Reader.read", "characters", 10, 40, "recognizer.load().read('{long_line}')"),
    Case("Reader.read", "megapixels", 1, 9, "recognizer.load().read('{large_page}')"),
    Case(
        "quantize", "lines", 10, 100, "from recognizer import deployment as d; d.quantize('{own_model}', ['{lines}'])"
    ),
    Case(
        "read_dataset",
        "lines",
        10,
        1000,
        "from recognizer.formats import read_dataset\nfor r in read_dataset('{lines}').records: r.image()",
    ),
    Case(
        "score",
        "lines",
        10,
        3000,
        "from recognizer.evaluation.metrics import score; score(['a line'] * {n}, ['a lime'] * {n}).cer_interval",
    ),
    Case(
        "LanguageModel",
        "kB of text",
        10,
        1000,
        "from recognizer.decoding.language import LanguageModel; LanguageModel.from_text(open('{text}').read())",
    ),
    Case(
        "MDLSTM",
        "columns of 64",
        8,
        512,
        "import torch, recognizer.models as m; m.MDLSTM(12, 20)(torch.ones(1, 12, 64, {n})).sum().backward()",
    ),
)


@dataclass(frozen=True)
class Inputs:
    """Each method fills a path with an input of size n. Indexing gives that path, and makes it only once."""

    folder: Path
    n: int

    def __getitem__(self, name: str) -> object:
        if name in ("n", "out"):
            return self.n if name == "n" else Path(tempfile.mkdtemp(dir=self.folder), "out")
        suffix = {"text": ".txt", "long_line": ".png", "large_page": ".jpg"}.get(name, "")
        path = self.folder / f"{name}-{0 if name == 'attentive' else self.n}{suffix}"
        if not path.exists():
            apart(getattr(self, name), path)
        return path

    def text(self, path: Path) -> None:
        write_corpus(path, 1000 * self.n)

    def lines(self, path: Path) -> None:
        measure([SYNTHGEN, "render", "--count", self.n, "--format", "pairs", "--workers", 1, "--out", path])

    def pages(self, path: Path) -> None:
        linked(sorted(self.folder.glob("page?.jpg")) or draw_pages(self.folder), self.n, path)

    def collection(self, path: Path) -> None:
        measure([RECOGNIZER, "read", self["pages"], "--out", path])

    def layouts(self, path: Path) -> None:
        """Pages with their lines in PAGE XML, as the model reads them, but without the marks of a model's text."""
        pages = Path(str(self["pages"]))
        measure([RECOGNIZER, "export", self["collection"], "--format", "page", "--out", path])
        for file in path.rglob("*.xml"):
            file.write_bytes(re.sub(rb' recognizer {[^}]*}| conf="[^"]*"', b"", file.read_bytes()))
        for page in pages.iterdir():
            if not any(path.rglob(page.name)):
                shutil.copy(page, path)

    def own_model(self, path: Path) -> None:
        from recognizer import storage

        shutil.copytree(storage.GENERAL, path, ignore=shutil.ignore_patterns("*.onnx"))

    def deep_model(self, path: Path) -> None:
        from recognizer.training import RunOptions, train

        options = RunOptions(steps=1, device="cpu", overrides=["language_model=false", f"network.mixers={self.n}"])
        train(str(Inputs(self.folder, 10)["lines"]), path, options)

    def long_line(self, path: Path) -> None:
        from PIL import Image

        from synthgen import Generator

        label = path.with_suffix(".label")
        label.write_text(("the quick brown fox " * self.n)[: self.n])
        Image.fromarray(Generator(corpus=label, keep_lines=True)[0].image).save(path)

    def large_page(self, path: Path) -> None:
        from PIL import Image

        scale = (1e6 * self.n / (A4[0] * A4[1])) ** 0.5
        with Image.open(Path(str(Inputs(self.folder, 1)["pages"]), "0.jpg")) as page:
            page.resize([round(scale * side) for side in A4]).save(path)

    def attentive(self, path: Path) -> None:
        """An untrained model that never ends a line early, so that the width sets the work."""
        from recognizer import storage
        from recognizer.decoding.autoregressive import END
        from recognizer.training import RunOptions, train

        options = RunOptions(steps=1, device="cpu", overrides=["language_model=false"])
        train(str(Inputs(self.folder, 10)["lines"]), path, options, preset="transformer-small")
        network, config = storage.load_model(path)
        network.get_parameter("output.bias").data[END] = -100
        storage.save_model(path, network, config)

    def lstm(self, path: Path) -> None:
        from recognizer.training import RunOptions
        from recognizer.training.fusion import train_lstm

        overrides = [f"units={self.n}", "optimizer.rule=adam", "training.batch_size=1"]
        train_lstm([], path, None, RunOptions(1, corpus=[str(Inputs(self.folder, 10)["text"])], overrides=overrides))


def run(case: Case, inputs: Inputs) -> Cost:
    tool, _, command = case.name.partition(" ")
    if not command:
        return measure([sys.executable, "-c", "import recognizer, synthgen\n" + case.command.format_map(inputs)])
    words = (word.format_map(inputs) for word in case.command.split())
    return measure([{"synthgen": SYNTHGEN, "recognizer": RECOGNIZER}[tool], command, *words])


@click.command(help=__doc__)
@click.option("--only", multiple=True, metavar="WORD", help="Run the rows whose name holds this. Repeatable.")
@click.option("--times", default=10, show_default=True, type=click.IntRange(1), help="The large input, in usual ones.")
def main(only: tuple[str, ...], times: int) -> None:
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    click.echo("| Entry point | Input | Small | CPU s | MB | Large | CPU s | MB | CPU ms for each more |")
    click.echo("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for case in (case for case in CASES if not only or any(word in case.name for word in only)):
            sizes = case.small, times * case.usual
            small, large = costs = [run(case, Inputs(Path(folder), n)) for n in sizes]
            cells = (f"{n:,} | {c.cpu_seconds:.1f} | {c.megabytes:,.0f}" for n, c in zip(sizes, costs, strict=True))
            each = 1000 * (large.cpu_seconds - small.cpu_seconds) / (sizes[1] - sizes[0])
            click.echo(f"| `{case.name}` | {case.unit} | {' | '.join(cells)} | {each:.2f} |")


if __name__ == "__main__":
    main()
