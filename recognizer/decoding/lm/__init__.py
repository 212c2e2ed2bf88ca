"""The parts of the language models."""
