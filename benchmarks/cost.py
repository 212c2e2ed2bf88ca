"""What the benchmarks share: the time and memory of child processes. Needs Linux or macOS."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import click

RECOGNIZER, SYNTHGEN = (Path(sys.executable).with_name(name) for name in ("recognizer", "synthgen"))
MAXRSS_MEGABYTES = 1e-6 if sys.platform == "darwin" else 1024e-6
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all the processes
    megabytes: float  # peak resident memory of the largest


def measure(*commands: Sequence[object], threads: int | None = 1, variables: Mapping[str, str] | None = None) -> Cost:
    """Run the commands, all at once. Their output is shown only if one fails. With no `threads`, libraries choose."""
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_SETTINGS}
    environment |= {**dict.fromkeys(THREAD_SETTINGS if threads else (), str(threads)), **(variables or {})}
    with tempfile.TemporaryFile("w+") as log:
        start, usages = time.perf_counter(), []
        processes = [
            subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log, env=environment)
            for command in commands
        ]
        for process in processes:
            _, process.returncode, usage = os.wait4(process.pid, 0)
            usages.append(usage)
        seconds = time.perf_counter() - start
        if failed := [process.args for process in processes if process.returncode]:
            log.seek(0)
            raise click.ClickException(f"{failed[0]} failed:\n{log.read()}")
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Cost(seconds, cpu_seconds, max(usage.ru_maxrss for usage in usages) * MAXRSS_MEGABYTES)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process. A child's peak memory starts at its parent's, so this one must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
