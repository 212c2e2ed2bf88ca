"""CUDA graphs: a function's kernels are recorded once, and then launched together without Python."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from synthgen.common.errors import UserError

SWITCH = "RECOGNIZER_CUDA_GRAPHS"


def replays(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get(SWITCH) == "1"


class Replay:
    """Calls a function of tensors that keep their shapes: plainly the first time, and from then on as a CUDA graph.

    The function must read nothing back, and use nothing on the host that changes. Each call overwrites the results of
    the one before, and those of every Replay that shares its `pool` of memory.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor]], pool: Any = None) -> None:
        self._function, self._pool = function, pool
        self._graph: torch.cuda.CUDAGraph | None = None
        self._is_warm = False

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        if not self._is_warm:  # libraries compile, choose kernels and allocate on first use, which cannot be recorded
            self._is_warm = True
            return warm_up(lambda: self._function(*inputs), inputs[0].device)
        if self._graph is None:
            self._inputs = [tensor.clone() for tensor in inputs]
            self._graph, self._outputs = record(lambda: self._function(*self._inputs), inputs[0].device, self._pool)
        else:
            for own, given in zip(self._inputs, inputs, strict=True):
                own.copy_(given)  # which does nothing where the function has returned an input
        self._graph.replay()
        return self._outputs


def new_pool() -> Any:
    return torch.cuda.graph_pool_handle()


def warm_up(work: Callable[[], Sequence[Tensor]], device: torch.device) -> Sequence[Tensor]:
    """Carry out some work on the stream on which it will be recorded, as PyTorch asks."""
    side, usual = _stream(device), torch.cuda.current_stream(device)
    side.wait_stream(usual)
    with torch.cuda.stream(side):
        results = work()
    usual.wait_stream(side)
    return results


def record(
    work: Callable[[], Sequence[Tensor]], device: torch.device, pool: Any
) -> tuple[torch.cuda.CUDAGraph, Sequence[Tensor]]:
    """Return the graph of some work, which is not carried out yet, and the tensors that will hold its results."""
    graph = torch.cuda.CUDAGraph()
    try:
        with torch.cuda.device(device), torch.cuda.graph(graph, pool, _stream(device), "thread_local"):
            return graph, work()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise UserError(
            f"A CUDA graph could not be recorded. Unset {SWITCH}, and repeat the command. {error}"
        ) from error


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """Graphs can share memory only if they are recorded on one stream."""
    return torch.cuda.Stream(device)
