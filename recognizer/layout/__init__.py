"""From a page to its lines, in reading order."""

from typing import TYPE_CHECKING, Any

from recognizer.layout.cutting import cut_line
from recognizer.layout.geometry import Line, Survey
from recognizer.layout.units import may_be_page

if TYPE_CHECKING:
    from recognizer.layout.finder import LineFinder

__all__ = ["Line", "LineFinder", "Survey", "cut_line", "may_be_page"]


def __getattr__(name: str) -> Any:
    # Importing ground truth cuts lines too, and should not wait for torch.
    if name == "LineFinder":
        from recognizer.layout.finder import LineFinder

        return LineFinder
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
