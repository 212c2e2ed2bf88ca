"""From a page to its regions and lines, in reading order."""

from recognizer.layout.cutting import cut_line
from recognizer.layout.finder import LineFinder
from recognizer.layout.geometry import FoundLines, Line
from recognizer.layout.units import may_be_page

__all__ = ["FoundLines", "Line", "LineFinder", "cut_line", "may_be_page"]
