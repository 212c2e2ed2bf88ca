"""From files to grey pixels."""

from recognizer.images.loading import load_grey

__all__ = ["load_grey"]
