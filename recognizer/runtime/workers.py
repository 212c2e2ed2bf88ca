"""Doing the same work for many jobs: in this process, in one process for each core, or on a cluster."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import cv2

from recognizer.runtime.jit import expect_much_work
from recognizer.runtime.lockstep import in_lockstep
from synthgen.common.errors import UserError

Tool = TypeVar("Tool")
Job = TypeVar("Job")
Result = TypeVar("Result")

JOBS_WORTH_A_WORKER = 3  # starting one takes as long as a few pages
JOBS_IN_LOCKSTEP = 32
MOST_GPU_FEEDERS = 4  # threads; each holds a group of pages, and they share one interpreter

Message = tuple[str, int, str]  # a logger's name, a level and a text
_MESSAGES: ContextVar[list[Message] | None] = ContextVar("messages", default=None)


@dataclass(frozen=True)
class Workplace(Generic[Tool]):
    """The tool that jobs are done with, such as a reader, and how they share it."""

    tool: Tool
    opener: Callable[[], Callable[[], Tool]]  # gives a small, hashable callable that makes the same tool elsewhere
    group: int | None = None  # jobs that share each batch of a torch network, which itself uses every core or a GPU
    on_gpu: bool = False  # if so, threads decode the next groups while one is being read
    jobs_worth_a_worker: int = JOBS_WORTH_A_WORKER
    warm_up: Callable[[], object] = lambda: None  # loads what each job will need, for forked workers to share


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
    jobs, attempt = iter(jobs), partial(_attempt, work, place.tool)
    first = list(islice(jobs, place.jobs_worth_a_worker * workers))
    jobs, processes = chain(first, jobs), 0 if place.group else len(first) // place.jobs_worth_a_worker
    if len(first) > 2:
        expect_much_work()
    if not (cluster or place.on_gpu or processes > 1):
        while group := list(islice(jobs, place.group or JOBS_IN_LOCKSTEP)):
            yield from in_lockstep(attempt, group)
        return
    from recognizer.runtime import pools  # one line must not wait for multiprocessing
    from recognizer.runtime.dispatch import dispatch

    if place.on_gpu and not cluster:
        threads = pools.Pool(min(max(workers, 2), MOST_GPU_FEEDERS))
        yield from dispatch(lambda group: list(in_lockstep(attempt, group)), jobs, threads, place.group)
        return
    opener = place.opener()
    task = partial(_in_worker, work, opener)
    if not cluster and pools.can_fork():
        place.warm_up()
        _INHERITED[opener] = place.tool
    pool = pools.Cluster(cluster) if cluster else pools.Processes(processes)
    with closing(dispatch(task, jobs, pool, place.group)) as outcomes:
        for outcome in outcomes:
            result, messages = (outcome, []) if isinstance(outcome, UserError) else outcome
            for name, level, text in messages:
                logging.getLogger(name).log(level, "%s", text)
            yield result


class _Keeper(logging.Handler):
    """Keeps a job's warnings for the caller, who cannot see a worker's log."""

    def emit(self, record: logging.LogRecord) -> None:
        if (messages := _MESSAGES.get()) is not None:
            messages.append((record.name, record.levelno, record.getMessage()))


_KEEPER = _Keeper()
_INHERITED: WeakValueDictionary[Callable[[], Any], Any] = WeakValueDictionary()  # tools, by their openers


@lru_cache(maxsize=2)
def _opened(opener: Callable[[], Any]) -> Any:
    cv2.setNumThreads(1)
    expect_much_work()
    package = logging.getLogger("recognizer")
    package.handlers, package.propagate = [_KEEPER], False  # a forked worker has the caller's handlers
    return _INHERITED.get(opener) or opener()


def _in_worker(
    work: Callable[[Tool, Job], Result], opener: Callable[[], Tool], jobs: Sequence[Job]
) -> list[tuple[Result | UserError, list[Message]]]:
    tool = _opened(opener)

    def attempt(job: Job) -> tuple[Result | UserError, list[Message]]:
        messages: list[Message] = []
        _MESSAGES.set(messages)
        return _attempt(work, tool, job), messages

    return list(in_lockstep(attempt, jobs))


def _attempt(work: Callable[[Tool, Job], Result], tool: Tool, job: Job) -> Result | UserError:
    try:
        return work(tool, job)
    except UserError as error:
        return error
