"""Handing jobs to a pool of workers. Results come back in order, and a lost worker loses none of them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from recognizer.runtime.pools import Pool
from synthgen.common.errors import UserError

logger = logging.getLogger(__name__)

Job = TypeVar("Job")
Result = TypeVar("Result")

TASK_SECONDS = 0.25  # of CPU time; enough to hide the cost of sending a task, and yet the last ones are shared evenly
MOST_JOBS_IN_A_TASK = 64
TASKS_AHEAD = 3  # for each worker; bounds the results that wait in memory behind a slow one
ATTEMPTS_ALONE = 2  # before a job is blamed for the loss of its worker
MOST_FAILURES_IN_A_ROW = 3  # after that, the fault is not in the jobs


def dispatch(
    work: Callable[[Sequence[Job]], list[Result]], jobs: Iterable[Job], pool: Pool, task_size: int | None = None
) -> Generator[Result | UserError, None, None]:
    """Yield each job's result, or a UserError for a job that keeps killing its worker. The pool is closed at the end.

    `work` gets several jobs at a time: `task_size`, or else as many as take about TASK_SECONDS.
    """
    try:
        yield from _Dispatcher(work, pool, task_size).results(iter(jobs))
    finally:
        pool.close()


def _timed(work: Callable[[Sequence[Job]], list[Result]], jobs: Sequence[Job]) -> tuple[list[Result], float]:
    start = time.thread_time()
    return work(jobs), time.thread_time() - start


class _Dispatcher(Generic[Job, Result]):
    def __init__(self, work: Callable[[Sequence[Job]], list[Result]], pool: Pool, task_size: int | None) -> None:
        self._work, self._pool, self._task_size = work, pool, task_size
        self._tasks: deque[tuple[list[Job], Future[tuple[list[Result], float]]]] = deque()
        self._failures = 0

    def results(self, jobs: Iterator[Job]) -> Iterator[Result | UserError]:
        size = self._task_size or 1
        while True:
            ahead = TASKS_AHEAD * self._pool.workers()  # asked anew, since a cluster may grow
            for _ in range(ahead):
                while len(self._tasks) < ahead and (task := list(islice(jobs, size))):
                    self._tasks.append((task, self._submit(task)))
                if not self._tasks:
                    return
                task, future = self._tasks.popleft()
                try:
                    results, seconds = future.result()
                except self._pool.loss:
                    yield from self._after_loss(task)
                    continue
                self._failures = 0
                fitting = int(TASK_SECONDS * len(task) / max(seconds, 1e-6))
                size = self._task_size or max(1, min(fitting, 4 * size, MOST_JOBS_IN_A_TASK))
                yield from results

    def _submit(self, task: list[Job]) -> Future[tuple[list[Result], float]]:
        try:
            return self._pool.submit(partial(_timed, self._work, task))
        except self._pool.loss as error:  # a worker was lost since the last result
            lost: Future[tuple[list[Result], float]] = Future()
            lost.set_exception(error)
            return lost

    def _after_loss(self, task: list[Job]) -> Iterator[Result | UserError]:
        """Do the first lost task again with nothing beside it, which shows whether one of its jobs is the cause."""
        logger.warning("A worker was lost, perhaps for lack of memory. Its work is done again.")
        self._pool.recover()
        for job in task:
            yield self._alone(job)
        for _ in range(len(self._tasks)):
            other, future = self._tasks.popleft()
            is_lost = future.cancelled() or (future.done() and isinstance(future.exception(), self._pool.loss))
            self._tasks.append((other, self._submit(other) if is_lost else future))

    def _alone(self, job: Job) -> Result | UserError:
        for _ in range(ATTEMPTS_ALONE):
            try:
                (result,), _ = self._submit([job]).result()
            except self._pool.loss:
                self._pool.recover()
            else:
                self._failures = 0
                return result
        self._failures += 1
        if self._failures >= MOST_FAILURES_IN_A_ROW:
            raise UserError("The workers keep dying. Free some memory, or read with --workers 1 to see the cause.")
        return UserError(f"{job} killed its worker each time, perhaps for lack of memory. Scale it down or cut it up.")
