"""numba kernels that do not load numba for one short line, which Python decodes in a fraction of that time."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import numpy as np

from synthgen.common.code import compiled

Function = Callable[..., Any]

_INTERPRETING = ContextVar("interpreting", default=False)
_LOADING = threading.Lock()
_unregistered: list[tuple[Function, Function]] = []
_seconds_left = 0.15  # about half of what numba takes to load; once they are spent, more work is likely to follow


def kernel(function: Function) -> Any:
    """Like `compiled(nogil=True)`, but numba is loaded by the first call outside `brief_work`.

    A kernel may call other kernels, and must give the same result in plain Python.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return function(*arguments) if _INTERPRETING.get() else _compiled(function)(*arguments)

    _unregistered.append((call, function))
    return call


@contextmanager
def brief_work() -> Iterator[None]:
    """Run kernels as plain Python, unless numba is loaded already or such work has kept coming."""
    global _seconds_left
    token = _INTERPRETING.set(_seconds_left > 0 and "numba" not in sys.modules)
    start = time.perf_counter()
    try:
        with np.errstate(over="ignore"):  # hashes wrap around
            yield
    finally:
        _INTERPRETING.reset(token)
        _seconds_left -= time.perf_counter() - start


def expect_much_work() -> None:
    global _seconds_left
    _seconds_left = 0


@cache
def _compiled(function: Function) -> Function:
    from numba.extending import overload

    with _LOADING:
        while _unregistered:
            call, body = _unregistered.pop()
            overload(call, strict=False)(_giving(body))  # so that compiled code can call it
        return compiled(nogil=True)(function)


def _giving(body: Function) -> Function:
    return lambda *arguments: body
