"""What every pool of worker processes needs."""

import multiprocessing
import os
import signal
import sys
import threading

_MOST_WINDOWS_WORKERS = 61  # ProcessPoolExecutor refuses more there


def allowed_workers(wanted: int) -> int:
    return min(wanted, _MOST_WINDOWS_WORKERS) if sys.platform == "win32" else wanted


def end_with_parent() -> None:
    """End this worker at once on Ctrl-C, and when its parent is killed, for which it would otherwise wait for ever."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_wait_for_parent, daemon=True).start()


def _wait_for_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
