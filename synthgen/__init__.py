"""Turns text and fonts into handwriting."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synthgen.generator import Generator, Sample

__all__ = ["Generator", "Sample"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for NumPy and numba.
    if name in __all__:
        from synthgen import generator

        return getattr(generator, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
