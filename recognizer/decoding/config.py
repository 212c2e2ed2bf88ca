"""Settings of the beam search and of the n-gram models."""

from pydantic import Field

from synthgen.settings import Settings


class SearchConfig(Settings):
    """A reading scores log P(text | image) + weight * log P(text) + bonus * characters."""

    beam: int = Field(12, ge=1)
    weight: float = Field(0.45, ge=0)
    bonus: float = 1.0
