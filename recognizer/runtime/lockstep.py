"""Running jobs in threads, so that a network gets their lines in one batch.

The network runs only when every unfinished job waits for it. So the batches, and with them the results, never depend
on timing.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Batched = Callable[[Sequence[Item]], list[Result]]  # one result for each item

_MEMBER: ContextVar[tuple["_Group", int] | None] = ContextVar("member", default=None)


def in_lockstep(work: Callable[[Item], Result], jobs: Sequence[Item], threads: int) -> list[Result]:
    """Return each job's result. At most `threads` of them compute at a time."""
    group = _Group(len(jobs), threads)

    def run(number: int, job: Item) -> Result:
        _MEMBER.set((group, number))
        try:
            with group.turns:
                return work(job)
        finally:
            group.leave()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, range(len(jobs)), jobs))


def together(function: Batched[Item, Result], items: Sequence[Item]) -> list[Result]:
    """Return `function(items)`. In lockstep, the jobs that call the same function share one call."""
    if (member := _MEMBER.get()) is None:
        return function(items)
    group, number = member
    return group.call(number, function, items)


class _Group:
    def __init__(self, jobs: int, threads: int) -> None:
        self.turns = threading.Semaphore(threads)
        self._unfinished = jobs
        self._calls: dict[int, tuple[Batched[Any, Any], Sequence[Any], Future[list[Any]]]] = {}
        self._lock = threading.Lock()

    def call(self, number: int, function: Batched[Item, Result], items: Sequence[Item]) -> list[Result]:
        answer: Future[list[Result]] = Future()
        self.turns.release()
        try:
            with self._lock:
                self._calls[number] = function, items, answer
                self._answer_if_all_wait()
            return answer.result()
        finally:
            self.turns.acquire()

    def leave(self) -> None:
        with self._lock:
            self._unfinished -= 1
            self._answer_if_all_wait()

    def _answer_if_all_wait(self) -> None:
        if len(self._calls) < self._unfinished:
            return
        by_function = defaultdict(list)
        for number in sorted(self._calls):
            function, items, answer = self._calls.pop(number)
            by_function[function].append((items, answer))
        for function, calls in by_function.items():
            try:
                results = iter(function([item for items, _ in calls for item in items]))
            except Exception as error:  # each job raises it in its own thread
                for _, answer in calls:
                    answer.set_exception(error)
            else:
                for items, answer in calls:
                    answer.set_result(list(islice(results, len(items))))
