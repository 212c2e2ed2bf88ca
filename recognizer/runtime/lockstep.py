"""Taking several jobs through their steps together, on one thread.

A torch network then gets their lines in one batch, and each step finds its code and weights still in the processor's
cache. Jobs take their turns in order, so the batches, and with them the results, never depend on timing.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from itertools import islice
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

Item = TypeVar("Item")
Result = TypeVar("Result")
Batched = Callable[[Sequence[Item]], list[Result]]  # one result for each item


class _Member(greenlet):
    """A job. `outcome` is the call that it waits for, or at last its result."""

    outcome: Any

    def __init__(self, work: Callable[[Any], Any]) -> None:
        super().__init__(work)
        self.gr_context = copy_context()  # it would start with none of the caller's context variables

    def resume(self, value: Any) -> None:
        self.outcome = self.throw(value) if isinstance(value, Exception) else self.switch(value)


def in_lockstep(work: Callable[[Item], Result], jobs: Sequence[Item]) -> Iterator[Result]:
    """Yield each job's result, as soon as it and those before it have finished."""
    members = deque(_Member(work) for _ in jobs)
    turns: list[tuple[_Member, Any]] = list(zip(members, jobs, strict=True))
    while turns:
        calls = defaultdict(list)
        for member, value in turns:
            member.resume(value)
            if not member.dead:
                function, items = member.outcome
                calls[function].append((member, items))
            while members and members[0].dead:
                yield members.popleft().outcome
        turns = [turn for function, callers in calls.items() for turn in _answers(function, callers)]


def together(function: Batched[Item, Result], items: Sequence[Item]) -> list[Result]:
    """Return `function(items)`. In lockstep, the jobs that call the same function share one call."""
    member = getcurrent()
    if isinstance(member, _Member) and member.parent is not None:
        return member.parent.switch((function, items))
    return function(items)


def end_step() -> None:
    """In lockstep, let the other jobs catch up."""
    together(list, ())


def _answers(
    function: Batched[Any, Any], callers: Sequence[tuple[_Member, Sequence[Any]]]
) -> list[tuple[_Member, Any]]:
    try:
        results = iter(function([item for _, items in callers for item in items]))
    except Exception as error:  # each job raises it for itself
        return [(member, error) for member, _ in callers]
    return [(member, list(islice(results, len(items)))) for member, items in callers]
