"""Settings of the beam search."""

from typing import Literal, Self

from pydantic import Field

from synthgen.settings import Settings


class SearchConfig(Settings):
    """A reading scores log P(text | image) + weight * log P(text) + bonus * characters."""

    language_model: Literal["ngram", "lstm"] = Field(
        default="ngram", description="The kind of language model. `recognizer fuse` adds an LSTM."
    )
    beam: int = Field(default=16, ge=1, le=1024, description="How many readings are kept after each frame.")
    weight: float = Field(default=0.6, ge=0, le=5, description="How much the language model counts. 0 is not at all.")
    bonus: float = Field(
        default=1.7,
        ge=-20,
        le=20,
        description="The reward for each character, which offsets the language model's liking for short text.",
    )
    ctc_weight: float = Field(
        default=0.0, ge=0, le=1, description="The share of the CTC output in an attention model's score."
    )
    views: bool = Field(
        default=False, description="A CTC model also reads two distorted copies of a line, and takes the mean."
    )
    set_apart: str = Field(
        default="", description="These marks get a space between them and their words, as in `Quoi ?`."
    )
    frame_margin: float = Field(
        default=6.5, gt=0, description="Symbols this many nats below a frame's best are not tried."
    )
    beam_margin: float = Field(default=8.0, gt=0, description="Readings this many nats below the best are dropped.")

    def scaled(self, scale: float, extra_entropy: float, bonus_shift: float = 0.0) -> Self:
        """Scale the language model's part, for text that costs `extra_entropy` more nats a character than usual."""
        weight = self.weight * scale
        # Such text would be cut short without a refund.
        bonus = self.bonus * scale + weight * extra_entropy + bonus_shift
        return self.model_copy(update={"weight": round(weight, 3), "bonus": round(bonus, 3)})
