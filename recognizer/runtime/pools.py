"""Where jobs can run: in processes, in threads or on a Dask cluster. Each is a `concurrent.futures` executor."""

import gc
import logging
import multiprocessing
import os
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from synthgen.common.errors import UserError
from synthgen.common.processes import allowed_workers, end_with_parent

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

CONNECTION_SECONDS = 10
GARBAGE_THRESHOLD = 10_000  # objects; at the default, searching libraries for garbage slows their loading by a third


class Pool:
    """Threads of this process, and the contract of the other pools."""

    executor: Executor
    loss: type[Exception] = BrokenExecutor  # what a task raises when it has lost its worker

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self.executor = self._started()

    def _started(self) -> Executor:
        return ThreadPoolExecutor(self._workers)

    def workers(self) -> int:
        return self._workers

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self.executor.submit(task)

    def recover(self) -> None:
        """Be ready for tasks again after a loss."""
        self.close()
        self.executor = self._started()

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)


class Processes(Pool):
    def _started(self) -> Executor:
        context = multiprocessing.get_context("fork" if can_fork() else "spawn")
        return ProcessPoolExecutor(allowed_workers(self._workers), context, _start_worker)


class Cluster(Pool):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise UserError('--cluster needs Dask. Install it: pip install "dask[distributed]"') from None
        try:
            self._client = Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints."
            ) from None
        self.loss = KilledWorker
        self.executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            logger.info("Waiting for a worker to join the cluster at %s.", address)

    def workers(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        """As bytes, or the scheduler would load the whole package before any worker could begin to."""
        from distributed.protocol.pickle import dumps

        return self.executor.submit(_call_pickled, dumps(task))

    def recover(self) -> None:
        """Dask replaces its own workers."""

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        self._client.close()


def _call_pickled(task: bytes) -> Any:
    gc.set_threshold(GARBAGE_THRESHOLD)
    return pickle.loads(task)()


def can_fork() -> bool:
    """A forked worker shares all that is loaded. It would also inherit the locks of other threads, held for ever."""
    return sys.platform == "linux" and len([*Path("/proc/self/task").iterdir()]) == 1 and "torch" not in sys.modules


def _start_worker() -> None:
    # The workers fill the cores already. Libraries read these as they load, which is still to come.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    gc.set_threshold(GARBAGE_THRESHOLD)
    end_with_parent()
