"""Keeping freed memory in the process. Otherwise each training step faults in all its tensors' pages anew."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's names
KEPT_BYTES = 2**30
USUAL_BYTES = 2**25  # where glibc's own thresholds settle in a process with large arrays


@contextmanager
def memory_reused() -> Iterator[None]:
    """This saves about a tenth of a step on a CPU. The memory goes back to the system at the end."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)

    def keep(size: int) -> None:
        libc.mallopt(M_TRIM_THRESHOLD, size)
        libc.mallopt(M_MMAP_THRESHOLD, size)

    keep(KEPT_BYTES)
    try:
        yield
    finally:
        keep(USUAL_BYTES)
        libc.malloc_trim(0)
