"""Keys for what is cached or resumed, which change with the code that made it."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from synthgen.common.files import digest

_IMPORT = re.compile(r"^ *from ([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
_PLUMBING = "synthgen.common"  # opens files and prints, and so decides no result


@cache
def code_digest(module: str) -> str:
    """Hash the source of a loaded module, and of all the modules of its package that it imports, however deep."""
    package = module.partition(".")[0]
    root = Path(sys.modules[package].__path__[0]).parent
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = root.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and name.startswith(package) and not name.startswith(_PLUMBING) and file.is_file():
            sources[name] = file.read_text("utf-8")
            waiting += _imported(sources[name])
    return digest(sources)


def _imported(source: str) -> Iterator[str]:
    for parent, names in _IMPORT.findall(source):
        yield parent
        yield from (f"{parent}.{name}" for name in re.findall(r"\b[a-z]\w*", names))


def compiled(signature: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit(cache=True)`, whose cache would keep old code when only a called module has changed."""
    import numba

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{code_digest(function.__module__)[:8]}"  # numba names its cache files by this
        return numba.njit(signature, cache=True, **options)(function)

    return decorate
