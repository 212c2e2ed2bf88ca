"""A model's ONNX graphs: one for other programs, and a faster one in 8 bits for `read`."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import onnx

from recognizer import storage
from recognizer.engines import GraphEngine, has_graph, line_graph, line_graph_name
from recognizer.evaluation.metrics import score
from recognizer.formats import read_dataset
from recognizer.reader import Reader, ReadOptions
from recognizer.records import Record
from recognizer.runtime.graphs import Graph, bring_along
from synthgen import Generator
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, user_path

MOST_COST = 0.1  # points of CER
EXAMPLE_LINES = 32  # synthetic, so that no real writing shapes the graph
MOST_LINES = 1000  # scored of each dataset


@dataclass(frozen=True)
class Comparison:
    """The CER in percent, with default decoding, in floats and in 8 bits."""

    name: str
    lines: int
    exact: float
    quantized: float

    @property
    def is_close(self) -> bool:
        return self.quantized - self.exact <= MOST_COST


def export_onnx(model: str | Path | None, out: str | Path) -> None:
    """Write a model's network as one ONNX file, in floats.

    Args:
        model: "general", "synthetic" or a model's folder.
        out: The new file. Its input `ink` is a prepared line divided by 255, (1, 1, height, width), padded with zeros
            to a width that is a multiple of 4. Its output `log_probs` is (1, frames, 1 + symbols), where column 0 is
            CTC's blank. Its metadata holds `alphabet` and `preparation`.

    Example:
        export_onnx("runs/letters", "letters.onnx")
    """
    folder, out = _with_graph(model), user_path(out)
    if out.exists():
        raise UserError(f"{out} exists, and is left as it is. Delete it, or give --out another name.")
    network, config = storage.load_model(folder)
    graph = onnx.load_from_string(line_graph(network, config))
    onnx.helper.set_model_props(
        graph, {"alphabet": config.alphabet, "preparation": config.preparation.model_dump_json()}
    )
    with atomic_write(out) as temporary:
        temporary.write_bytes(graph.SerializeToString())


def quantize(model: str | Path | None, data: Sequence[str | Path], lines: int = MOST_LINES) -> list[Comparison]:
    """Give a model a graph in 8 bits, which reading then uses, if that costs at most 0.1 CER on these lines.

    Args:
        model: A model's folder, in which the graph is kept.
        data: Transcribed lines. Where they have splits, only the validation split is used.
        lines: The most lines to score of each dataset.

    Returns:
        A comparison for each dataset, then one for all together, which decides.

    Example:
        is_kept = quantize("runs/letters", ["checked/"])[-1].is_close
    """
    folder = _with_graph(model)
    datasets = {str(path): _validation_pages(path, lines) for path in data}
    network, config = storage.load_model(folder)
    exact, generator = Reader(folder, "cpu"), Generator(seed=0)
    examples = [exact.prepare(generator[index].image) for index in range(EXAMPLE_LINES)]
    content, rounded = line_graph(network, config, examples), copy(exact)
    exact.engine, rounded.engine = GraphEngine(Graph(line_graph(network, config))), GraphEngine(Graph(content))

    texts: dict[str, list[tuple[str, str, str]]] = {name: [] for name in datasets}
    for name, pages in datasets.items():
        for page in progress(pages, desc=name, unit="page", leave=False):
            images = [record.image() for record in page]
            before, after = (reader.read_lines(images, ReadOptions()).lines for reader in (exact, rounded))
            texts[name] += [(r.text, a.text, b.text) for r, a, b in zip(page, before, after, strict=True)]
    everything = [row for rows in texts.values() for row in rows]
    comparisons = [_compared(name, rows) for name, rows in (*texts.items(), ("All", everything))]
    if comparisons[-1].is_close:
        bring_along(folder, line_graph_name(folder, exact.config), content)
    return comparisons


def _with_graph(model: str | Path | None) -> Path:
    if not has_graph(folder := storage.model_folder(model)):
        raise UserError(f"The network in {folder} has no ONNX form. Give a compact model, such as general.")
    return folder


def _validation_pages(path: str | Path, most: int) -> list[list[Record]]:
    """Return whole pages from all parts of the data, since each costs a scan to decode."""
    dataset = read_dataset(path, for_scoring=True)
    records = [r for r in (dataset.split("valid") if dataset.has_splits else dataset.records) if not r.is_page]
    if not records:
        raise UserError(f"{path} has no transcribed lines to validate on. Give lines that the model has not learnt.")
    pages = [list(page) for _, page in groupby(records, key=lambda record: record.page or record.id)]
    count = max(1, min(len(pages), len(pages) * most // len(records)))
    return [pages[number * len(pages) // count] for number in range(count)]


def _compared(name: str, rows: Sequence[tuple[str, str, str]]) -> Comparison:
    labels, exact, quantized = zip(*rows, strict=True)
    return Comparison(name, len(rows), score(labels, exact).cer, score(labels, quantized).cer)
