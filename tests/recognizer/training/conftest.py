"""Fixtures of the training tests."""

import pytest

from recognizer.training.finishing import search_fitting


@pytest.fixture
def modelled(monkeypatch):
    """The lines that each run gives its language model, which keeps none of them."""
    runs, adapt = [], search_fitting.adapt_decoding
    spy = lambda model, lines, *rest: runs.append(list(lines)) or adapt(model, lines, *rest)  # noqa: E731
    monkeypatch.setattr(search_fitting, "adapt_decoding", spy)
    return runs
