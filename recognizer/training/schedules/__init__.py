"""Streams of batches that change as a run goes on."""
