"""The settings of a line finder's training."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from recognizer.layout.finder_files import FinderNetworkConfig
from recognizer.layout.maps import SIDE_MULTIPLE
from recognizer.training.loop.optimizer import OptimizerConfig
from recognizer.training.loop.training_config import LoopConfig
from synthgen.settings import Share, load_settings

OPTIMIZER = {"learning_rate": 0.008, "average_steps": 100}


class FinderRecipe(LoopConfig):
    steps: PositiveInt = Field(default=2200, description="The length of the run.")
    seed: NonNegativeInt = Field(default=0, description="The same seed gives the same finder.")
    hands: PositiveInt = Field(default=100_000, description="Most synthetic pages, each by another writer.")
    batch_size: int = Field(default=6, ge=1, le=4096, description="Windows on pages in each step.")
    height: int = Field(
        default=224, ge=32, le=2048, multiple_of=SIDE_MULTIPLE, description="A window's usual height, in pixels."
    )
    width: int = Field(
        default=384, ge=32, le=2048, multiple_of=SIDE_MULTIPLE, description="A window's usual width, in pixels."
    )
    real_share: Share = Field(default=0.6, description="The share of windows that show real pages, if there are any.")
    unmarked_weight: Share = Field(
        default=0.25, description="How firmly writing that has no line is learned as no text. 0 ignores it."
    )
    holdout: float = Field(
        default=0.0,
        ge=0,
        le=0.5,
        description="The share of pages set aside for scoring, if there is no validation set.",
    )
    size_weight: float = Field(default=0.15, ge=0, description="The weight of the x-height's error in the loss.")
    end_weight: float = Field(default=5.0, ge=0, description="The weight of the lines' ends in the loss.")
    region_weight: float = Field(default=0.15, ge=0, description="The weight of the lines' regions in the loss.")
    row_weight: float = Field(default=0.06, ge=0, description="The weight of the tables' rows in the loss.")
    network: FinderNetworkConfig = FinderNetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig.model_validate(OPTIMIZER)

    @model_validator(mode="after")
    def _has_context(self) -> Self:
        if not self.network.context:
            raise ValueError("network.context must be above 0 for a finder to learn line ends and regions")
        return self


def load_finder_recipe(seed: int, steps: int | None, overrides: Iterable[str], *layers: dict[str, Any]) -> FinderRecipe:
    given = {"seed": seed} | ({"steps": steps} if steps else {})
    return load_settings(FinderRecipe, {"optimizer": OPTIMIZER}, *layers, given, overrides=overrides)
