"""Errors, types, the console, files and output folders. `recognizer` uses these too."""
