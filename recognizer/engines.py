"""The two ways to run a model on prepared lines: its ONNX graph on the processor, or its torch network anywhere."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from recognizer import storage
from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.search import Search
from recognizer.preparation.line import InkImage
from recognizer.runtime import graphs
from recognizer.runtime.lockstep import together

if TYPE_CHECKING:
    from recognizer.models.base import Recognizer
    from recognizer.models.ctc import CtcRecognizer

FRAME_WIDTH = 4  # pixels, in every network that has a graph
MEMORY_ADVICE = "Stop what else uses it, or choose another with --device."


class GraphEngine:
    """Reads each line alone and unpadded, so that no result depends on which lines are read together."""

    has_frames = True

    def __init__(self, graph: graphs.Graph) -> None:
        self._graph = graph

    def log_probs(self, lines: Sequence[InkImage]) -> list[LogProbs]:
        return [self._graph(graph_input(line))[0] for line in lines]


class TorchEngine:
    """Reads in batches, which jobs in lockstep share."""

    def __init__(self, folder: Path, device: str) -> None:
        from recognizer.runtime.devices import choose_device

        network, _ = storage.load_model(folder)
        self._device, self._lock = choose_device(device), threading.Lock()
        with self._turn():
            self.network = network.for_reading().to(self._device)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One batch at a time, for a decoder's CUDA graphs have fixed buffers."""
        from recognizer.runtime.devices import memory_advice

        with self._lock, memory_advice(self._device, MEMORY_ADVICE):
            yield

    @cached_property
    def has_frames(self) -> bool:
        from recognizer.models.ctc import CtcRecognizer

        return isinstance(self.network, CtcRecognizer)

    def log_probs(self, lines: Sequence[InkImage]) -> list[LogProbs]:
        return together(self._log_probs, lines)

    def decode(self, lines: Sequence[InkImage], search: Search | None) -> list[Hypothesis]:
        return together(self._decode, [(line, search) for line in lines])

    def _log_probs(self, lines: Sequence[InkImage]) -> list[LogProbs]:
        from recognizer.models.inference import in_batches

        with self._turn():
            return in_batches(cast("CtcRecognizer", self.network).log_probs, lines, self.network.device)

    def _decode(self, requests: Sequence[tuple[InkImage, Search | None]]) -> list[Hypothesis]:
        from recognizer.models.inference import decode_lines

        readings: dict[int, Hypothesis] = {}
        for search in {id(search): search for _, search in requests}.values():
            lines = {number: line for number, (line, own) in enumerate(requests) if own is search}
            with self._turn():
                readings.update(zip(lines, decode_lines(self.network, list(lines.values()), search), strict=True))
        return [readings[number] for number in range(len(requests))]


def open_engine(folder: Path, config: storage.ReadingConfig, device: str) -> GraphEngine | TorchEngine:
    """Choose the graph wherever the model can have one, unless a GPU is asked for."""
    if device in graphs.GRAPH_DEVICES:
        name = line_graph_name(folder, config)
        if graph := graphs.stored_graph(folder, name):
            return GraphEngine(graph)
        if has_graph(folder):
            return GraphEngine(graphs.cached_graph(name, lambda: line_graph(*storage.load_model(folder))))
    return TorchEngine(folder, device)


def has_graph(folder: Path) -> bool:
    from recognizer.models import ARCHITECTURES

    return bool(getattr(ARCHITECTURES[storage.load_config(folder).network.architecture], "is_traceable", False))


def line_graph_name(folder: Path, config: storage.ReadingConfig) -> str:
    return graphs.graph_name(folder / storage.WEIGHTS, [config.network, config.preparation.height, config.alphabet])


def line_graph(network: "Recognizer", config: storage.ReadingConfig, examples: Sequence[InkImage] = ()) -> bytes:
    """Export a network as a graph from ink, (1, 1, height, width), to log-probabilities, (1, frames, 1 + symbols).

    Given prepared lines as examples, the graph is in 8 bits.
    """
    from recognizer.models.ctc import LineScorer
    from recognizer.runtime.onnx_export import to_onnx

    scorer, shape = LineScorer(network.for_reading()).eval(), (1, 1, config.preparation.height, 16 * FRAME_WIDTH)
    export = partial(to_onnx, shape=shape, free_axes={"ink": {3: "width"}, "log_probs": {1: "frames"}})
    if not examples:
        return export(scorer)
    from recognizer.runtime.quantizing import quantized

    return quantized(scorer, list(map(graph_input, examples)), export)


def graph_input(line: InkImage) -> LogProbs:
    height, width = line.shape
    ink = np.zeros((1, 1, height, width + -width % FRAME_WIDTH), np.float32)
    np.divide(line, np.float32(255), out=ink[0, 0, :, :width])
    return ink
