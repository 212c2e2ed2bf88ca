"""Tables that are built on first use and kept in the user's cache."""

from collections.abc import Callable
from contextlib import suppress

import safetensors.numpy
from numpy.typing import NDArray

from synthgen.common.files import atomic_write, cache_dir


def cached_tables(name: str, build: Callable[[], dict[str, NDArray]]) -> dict[str, NDArray]:
    """Of several threads or workers that need the same tables, one builds them and the others wait."""
    path = cache_dir("language") / f"{name}.safetensors"
    with suppress(OSError, safetensors.SafetensorError):
        return safetensors.numpy.load_file(path)
    from filelock import FileLock  # slow to import

    with FileLock(path.with_suffix(".lock")):
        with suppress(OSError, safetensors.SafetensorError):
            return safetensors.numpy.load_file(path)
        tables = build()
        with atomic_write(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tables))
    return tables
