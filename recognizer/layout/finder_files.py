"""A line finder on disk: a folder with finder.json and finder.safetensors."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from recognizer.layout.maps import END, FIRST_REGION, MAPS, START, Mapper
from recognizer.runtime.graphs import open_network
from recognizer.storage import read_config
from synthgen.common.errors import UserError
from synthgen.common.types import Floats
from synthgen.settings import Settings

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 2  # a finder of version 1 has no context, and only the maps up to SIZE
CONFIG, WEIGHTS = "finder.json", "finder.safetensors"
SHIPPED = Path(__file__).parent / "shipped"
CERTAIN, UNLIKELY = 10.0, -0.6  # logits


class FinderNetworkConfig(Settings):
    stem: PositiveInt = Field(default=16, description="Channels of the first convolution.")
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = Field(
        default=(32, 48, 64, 64), description="Channels at each level of the U-Net, from the finest."
    )
    context: NonNegativeInt = Field(
        default=80,
        description="Channels of the coarsest level, which tells regions apart.",
    )


class FinderConfig(Settings):
    format_version: int = FORMAT_VERSION
    network: FinderNetworkConfig
    provenance: dict[str, Any]


def load_finder_config(folder: Path) -> FinderConfig:
    with suppress(UserError):
        old = read_config(folder / CONFIG, FinderConfig, 1)
        return old.model_copy(update={"network": old.network.model_copy(update={"context": 0})})
    return read_config(folder / CONFIG, FinderConfig, FORMAT_VERSION)


def network_settings(folder: Path) -> dict[str, Any]:
    """Return what fixes the network's graph, together with its weights."""
    return load_finder_config(folder).network.model_dump(mode="json")


def build_network(folder: Path) -> "nn.Module":
    from recognizer.layout.network import load_network

    return load_network(folder).for_reading()


def load_mapper(folder: Path, device: str) -> Mapper:
    settings = network_settings(folder)
    run = open_network(folder / WEIGHTS, settings, lambda: build_network(folder), device)

    def without_context(ink: Floats) -> Floats:
        """It knows neither a picture's edge nor regions. It marks no line ends, so only narrow gaps are closed."""
        known = run(np.maximum(ink, 0)[None, None])[0]
        maps = np.full((MAPS, *known.shape[1:]), -CERTAIN, np.float32)
        maps[: len(known)], maps[FIRST_REGION], maps[[START, END]] = known, CERTAIN, UNLIKELY
        return maps

    return (lambda ink: run(ink[None, None])[0]) if settings["context"] else without_context
