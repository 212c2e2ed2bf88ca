"""Networks as ONNX graphs. A graph is exported from its torch network once, and then runs without torch.

A graph's file is named after the weights and settings that it came from, so a stale one is never found.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthgen.common.files import atomic_write, cache_dir, digest
from synthgen.common.types import Floats

if TYPE_CHECKING:
    from torch import nn

logger = logging.getLogger(__name__)

GRAPH_VERSION = 1  # raise it when the same weights and settings should give another graph
MOST_CACHED = 24  # graphs; a study makes a model for each of its runs
GRAPH_DEVICES = ("auto", "cpu")  # for networks this small, a GPU saves less than it costs to start and to feed
PAGE_SHAPE = (1, 1, 64, 96)  # any would do, since height and width stay free

_EXPORTING = threading.Lock()  # torch's exporter keeps global state


class Graph:
    """An ONNX graph with one input and one output. It runs on the calling thread, and several may share it."""

    def __init__(self, content: bytes) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that loaded it before this package
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # whole pages are spread over the cores instead
        options.enable_mem_pattern = False  # it would keep a plan for every width
        options.log_severity_level = 4  # faults are raised, so they need not be printed too
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, values: Floats) -> Floats:
        return self._session.run(None, {self._input: values})[0]


def graph_name(weights: Path, settings: Any) -> str:
    content = weights.read_bytes() if weights.is_file() else b""  # loading the network says what is missing
    return f"graph-{digest(GRAPH_VERSION, settings, content)}.onnx"


def stored_graph(folder: Path, name: str) -> Graph | None:
    """Return the graph that a model brings along in its folder, or else the one in the cache."""
    return _opened(folder / name) or _opened(cache_dir("graphs") / name)


def cached_graph(name: str, export: Callable[[], bytes]) -> Graph:
    cache = cache_dir("graphs")
    with _EXPORTING:
        if graph := _opened(cache / name):
            return graph
        content = export()
        with atomic_write(cache / name) as temporary:
            temporary.write_bytes(content)
    with suppress(FileNotFoundError):  # another process is tidying up too
        for old in sorted(cache.glob("*.onnx"), key=lambda path: path.stat().st_mtime)[:-MOST_CACHED]:
            old.unlink()
    return Graph(content)


def bring_along(folder: Path, name: str, content: bytes) -> None:
    """Make this the only graph in a model's folder."""
    with atomic_write(folder / name) as temporary:
        temporary.write_bytes(content)
    for path in folder.glob("graph-*.onnx"):
        if path.name != name:
            path.unlink()


def open_network(
    weights: Path, settings: Any, build: Callable[[], "nn.Module"], device: str
) -> Callable[[Floats], Floats]:
    """Return a function that runs a network of whole pictures, (1, 1, height, width). Only `build` imports torch."""
    if device not in GRAPH_DEVICES:
        from recognizer.runtime.onnx_export import on_device

        return on_device(build(), device)
    name = graph_name(weights, settings)
    return stored_graph(weights.parent, name) or cached_graph(name, lambda: picture_graph(build()))


def picture_graph(network: "nn.Module") -> bytes:
    from recognizer.runtime.onnx_export import to_onnx

    return to_onnx(network, PAGE_SHAPE, {"ink": {2: "height", 3: "width"}, "maps": {2: "rows", 3: "columns"}})


def _opened(path: Path) -> Graph | None:
    if not path.is_file():
        return None
    try:
        return Graph(path.read_bytes())
    except Exception:  # ONNX Runtime's errors share no other base
        logger.warning("%s is damaged, so it is not used. You can delete it.", path)
        return None
