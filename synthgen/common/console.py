"""What both command-line tools share: plain errors, messages and progress bars."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from synthgen.common.errors import UserError

if TYPE_CHECKING:
    from tqdm import tqdm

_FULL = (errno.ENOSPC, errno.EDQUOT)
_GARBAGE_THRESHOLDS = (10_000, 10, 100)


class Commands(click.Group):
    """A command group that reports the user's faults in one line, and logs to standard error."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Searching numba's and PyTorch's objects for garbage, as they load and at exit, takes a third of a short run.
        gc.set_threshold(*_GARBAGE_THRESHOLDS)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        for package in ("synthgen", "recognizer", "pipelines"):
            logger = logging.getLogger(package)
            logger.setLevel(logging.INFO)
            logger.addHandler(_MESSAGES)
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # as after `| head`; click ends quietly
                raise
            # Arrow puts a long text of its own in place of the system's.
            message = os.strerror(error.errno) if error.errno in _FULL else error.strerror or str(error)
            message = f"{error.filename}: {message}." if error.filename else f"{message.rstrip('.')}."
            if error.errno in _FULL:
                message += " Free some space and run the same command again."
            raise click.ClickException(message) from None
        except MemoryError:
            raise click.ClickException("Memory ran out. Free some, or use smaller images or fewer workers.") from None


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


_MESSAGES = _AboveProgressBars()


def progress(iterable: Iterable[Any] | None = None, desc: str | None = None, **options: Any) -> "tqdm":
    """Return a tqdm bar on standard error, shown only on a terminal."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # that thread would keep workers from being forked
    return tqdm(iterable, desc, **{"disable": None, "dynamic_ncols": True, **options})
