"""The processes that `torchrun` starts for one run. A process started in any other way is the only rank of its run."""

import atexit
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from synthgen.common.errors import UserError

T = TypeVar("T")

PATIENCE = timedelta(hours=2)  # the others wait while the leader validates or builds a language model


def _setting(name: str, alone: int) -> int:
    # Schedulers export these names too, to jobs that are no part of a distributed run.
    return int(os.environ[name]) if dist.is_torchelastic_launched() else alone


def count() -> int:
    return _setting("WORLD_SIZE", 1)


def rank() -> int:
    return _setting("RANK", 0)


def local_count() -> int:
    return _setting("LOCAL_WORLD_SIZE", 1)


def local_rank() -> int:
    return _setting("LOCAL_RANK", 0)


def is_leader() -> bool:
    """The leader alone writes files, validates, keeps the time and reports."""
    return rank() == 0


def refuse_several(command: str) -> None:
    if count() > 1:
        raise UserError(f"`{command}` runs in one process. Start it without torchrun.")


def join(device: torch.device) -> None:
    if count() == 1 or dist.is_initialized():
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Lines and messages go by gloo, so that they never wait for the GPU.
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    atexit.register(dist.destroy_process_group)
    if not is_leader():
        logging.disable(logging.INFO)


def by_leader(action: Callable[[], T]) -> T:
    """Act on the leader alone, and give every rank the result, or the UserError."""
    outcome: T | UserError | None = None
    try:
        outcome = action() if is_leader() else None
    except UserError as error:
        outcome = error
    if isinstance(shared := _broadcast(outcome, 0), UserError):
        raise shared
    return shared


def gather(value: T) -> list[T]:
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def in_turns(own: Iterable[T]) -> Iterator[T]:
    """Yield, on every rank, the first item of each rank, then the second of each, and so on."""
    for item in own:
        for source in range(count()):
            yield _broadcast(item, source)


def summed(tensor: Tensor) -> Tensor:
    if count() > 1:
        tensor = tensor.clone()
        dist.all_reduce(tensor)
    return tensor


def _broadcast(value: Any, source: int) -> Any:
    box = [value]
    if count() > 1:
        dist.broadcast_object_list(box, source)
    return box[0]
