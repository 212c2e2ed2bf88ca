"""The settings of preparation, which a model keeps for life."""

from pydantic import Field

from synthgen.settings import Settings


class PreparationConfig(Settings):
    """A spread is the standard deviation of the strokes about the middle of the line, about 0.4 x-heights."""

    height: int = Field(
        default=32, ge=16, le=256, multiple_of=8, description="The height of a prepared line, in pixels."
    )
    spreads: float = Field(
        default=5.2,
        ge=1,
        le=100,
        description="How many spreads, of about 0.4 x-heights, the height covers. More gives smaller letters.",
    )
    squeeze: float = Field(
        default=0.4,
        ge=0,
        le=1,
        description="How much ascenders and descenders are compressed, to leave more rows for small letters.",
    )
    pitch: float = Field(
        default=6.5,
        ge=1,
        le=100,
        description="The pixels of width given to each stroke that crosses the middle of a line.",
    )
    pitch_weight: float = Field(
        default=0.7, ge=0, le=1, description="How far the width follows the pitch. 0 keeps the line's proportions."
    )
    max_stretch: float = Field(
        default=2.0, ge=1, le=10, description="The most by which a line may be widened or narrowed."
    )
    upright: bool = Field(default=True, description="Whether the slant is removed.")
    margin: int = Field(default=8, ge=0, le=256, description="The pixels of blank paper at each end of a line.")
    faint: float = Field(
        default=0.15, ge=0, lt=1, description="Marks lighter than this share of a stroke's darkness count as paper."
    )
    min_contrast: float = Field(
        default=0.06,
        ge=0,
        lt=1,
        description="An image is blank if its ink takes away less than this share of the paper's brightness.",
    )
    min_signal: float = Field(
        default=3.5,
        ge=0,
        le=100,
        description="An image is blank if its ink is within this many standard deviations of its noise.",
    )
    window: float = Field(
        default=1.25,
        ge=0.5,
        le=100,
        description="Strokes further than this many spreads from a line's middle count less in locating it.",
    )
    bend: float = Field(
        default=20.0, ge=1, le=1000, description="The width, in spreads, over which a line's curve is smoothed."
    )
    max_spread: float = Field(
        default=1.2,
        gt=0,
        le=100,
        description="The largest spread, in half heights of the densest rows. It keeps other lines out.",
    )
    min_spread: float = Field(
        default=1.3,
        ge=0,
        le=10,
        description="The smallest spread, in stroke widths. It keeps a dot or dash from being enlarged.",
    )
