"""Doing the same work for many jobs: in this process, in one process for each core, or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import cv2

from recognizer.runtime.jit import expect_much_work
from recognizer.runtime.lockstep import in_lockstep
from synthgen.common.errors import UserError

Tool = TypeVar("Tool")
Job = TypeVar("Job")
Result = TypeVar("Result")

JOBS_WORTH_A_WORKER = 3  # starting one takes as long as a few pages


@dataclass(frozen=True)
class Workplace(Generic[Tool]):
    """The tool that jobs are done with, such as a reader, and how they share it."""

    tool: Tool
    opener: Callable[[], Callable[[], Tool]]  # gives a small, hashable callable that makes the same tool elsewhere
    lockstep: int | None = None  # jobs that share each batch of a torch network, which itself uses every core or a GPU
    groups: int = 1  # of such jobs at a time: while one is on a GPU, the next can be decoded


def spread(
    work: Callable[[Tool, Job], Result],
    jobs: Iterable[Job],
    place: Workplace[Tool],
    workers: int | None = None,
    cluster: str | None = None,
) -> Generator[Result | UserError, None, None]:
    """Yield `work(tool, job)` for each job in order, or the UserError that it raised."""
    if workers is not None and workers < 1:
        raise UserError(f"There cannot be {workers} workers. Give 1 or more.")
    workers = workers or cv2.getNumberOfCPUs()  # unlike Python's count, it heeds a container's or scheduler's limit
    jobs = iter(jobs)
    if not (cluster or place.lockstep) and workers > 1:
        first = list(islice(jobs, JOBS_WORTH_A_WORKER * workers))
        jobs, workers = chain(first, jobs), len(first) // JOBS_WORTH_A_WORKER
    if not (cluster or place.lockstep) and workers <= 1:
        yield from (_attempt(work, place.tool, job) for job in jobs)
        return
    from recognizer.runtime import pools  # one line must not wait for multiprocessing
    from recognizer.runtime.dispatch import dispatch

    if place.lockstep and not cluster:
        task = partial(_attempts, work, place.tool, threads=workers)
        yield from dispatch(task, jobs, pools.Pool(place.groups), place.lockstep)
    else:
        task = partial(_in_worker, work, place.opener(), threads=1 if place.lockstep else None)
        yield from dispatch(task, jobs, pools.Cluster(cluster) if cluster else pools.Processes(workers), place.lockstep)


@lru_cache(maxsize=2)
def _opened(opener: Callable[[], Any]) -> Any:
    cv2.setNumThreads(1)
    expect_much_work()
    return opener()


def _in_worker(
    work: Callable[[Tool, Job], Result], opener: Callable[[], Tool], jobs: Sequence[Job], threads: int | None
) -> list[Result | UserError]:
    return _attempts(work, _opened(opener), jobs, threads)


def _attempts(
    work: Callable[[Tool, Job], Result], tool: Tool, jobs: Sequence[Job], threads: int | None
) -> list[Result | UserError]:
    attempt = partial(_attempt, work, tool)
    return in_lockstep(attempt, jobs, threads) if threads else list(map(attempt, jobs))


def _attempt(work: Callable[[Tool, Job], Result], tool: Tool, job: Job) -> Result | UserError:
    try:
        return work(tool, job)
    except UserError as error:
        return error
