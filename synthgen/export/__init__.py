"""Writing a generator's samples to disk."""
