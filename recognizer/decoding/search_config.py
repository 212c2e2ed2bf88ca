"""Settings of the beam search."""

from typing import Literal

from pydantic import Field

from synthgen.settings import Settings


class SearchConfig(Settings):
    """A reading scores log P(text | image) + weight * log P(text) + bonus * characters."""

    language_model: Literal["ngram", "lstm"] = Field(default="ngram", description="`recognizer fuse` adds an LSTM.")
    beam: int = Field(default=16, ge=1, le=1024, description="Readings kept after each frame.")
    weight: float = Field(default=0.6, ge=0, le=5)
    bonus: float = Field(default=1.7, ge=-20, le=20, description="Offsets the language model's liking for short text.")
    ctc_weight: float = Field(
        default=0.0, ge=0, le=1, description="CTC's share of an attention model's P(text | image)."
    )
    views: bool = Field(default=False, description="A CTC model also reads two distorted copies, and takes the mean.")
    set_apart: str = Field(default="", description="Marks that get a space between them and their words.")
    frame_margin: float = Field(default=6.5, gt=0, description="Skip symbols this many nats below a frame's best.")
    beam_margin: float = Field(default=8.0, gt=0, description="Drop readings this many nats below the best.")
