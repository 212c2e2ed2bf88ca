"""From pixels to a network's input."""

from recognizer.preparation.line import prepare

__all__ = ["prepare"]
