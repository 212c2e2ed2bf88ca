"""The network that marks the middle of every line and tells the size of its writing, and its files."""

from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from recognizer.layout.maps import CONFIG, WEIGHTS, Mapper
from recognizer.models.compact import Residual, Shrink, fold_norms
from recognizer.runtime.devices import choose_device
from recognizer.storage import load_weights, read_config, save_tensors
from synthgen.common.files import write_json
from synthgen.common.types import Floats
from synthgen.settings import Settings

FORMAT_VERSION = 1
STRIDES = ((2, 2), (2, 2), (2, 2), (1, 2))  # after the stem's; the last widens the view along the lines only


class NetworkConfig(Settings):
    stem: PositiveInt = 16
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 48, 64, 64)


class FinderConfig(Settings):
    format_version: int = FORMAT_VERSION
    network: NetworkConfig
    provenance: dict[str, Any]


class LineNetwork(nn.Module):
    """A U-Net that does nearly all its work at a quarter of the resolution or less."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        widths = config.channels
        self.stem = Shrink(1, config.stem, (2, 2))
        self.down = nn.ModuleList(
            nn.Sequential(Shrink(inputs, outputs, stride), Residual(outputs))
            for inputs, outputs, stride in zip((config.stem, *widths), widths, STRIDES, strict=False)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(widths[i + 1], widths[i], 1, bias=False) for i in (2, 1, 0))
        self.up = nn.ModuleList(Residual(widths[i]) for i in (2, 1, 0))
        self.output = nn.Conv2d(widths[0], 3 * 2 * 2, 1)
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            assert self.output.bias is not None
            self.output.bias.copy_(torch.tensor([-2.0, -4.0, 0.0]).repeat_interleave(4))  # most cells are no line
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, ink: Tensor) -> Tensor:
        """(batch, 1, height, width) -> (batch, 3 maps, height / CELL, width / CELL)"""
        maps, skips = self.stem(ink), []
        for stage in self.down:
            maps = stage(maps)
            skips.append(maps)
        for narrow, merge, skip, stride in zip(self.narrow, self.up, skips[-2::-1], STRIDES[:0:-1], strict=True):
            maps = functional.interpolate(narrow(maps), scale_factor=stride)
            maps = merge(skip + maps[:, :, : skip.shape[2], : skip.shape[3]])
        return functional.pixel_shuffle(self.output(maps), 2)

    def hidden_matrices(self) -> list[nn.Parameter]:
        matrices = [weight for weight in self.parameters() if weight.ndim > 1 and weight.shape[1] > 1]
        return [weight for weight in matrices if weight is not self.output.weight]

    def for_reading(self) -> Self:
        return fold_norms(self.eval())


def as_batch(inks: Floats) -> Tensor:
    """(batch, height, width) -> (batch, 1, height, width), with the strides that select the channels-last kernels."""
    return torch.from_numpy(inks)[..., None].permute(0, 3, 1, 2)


def save_network(folder: Path, network: LineNetwork, config: FinderConfig) -> None:
    save_tensors(folder / WEIGHTS, network.state_dict())
    write_json(folder / CONFIG, config.model_dump(mode="json"))


def load_network(folder: Path) -> LineNetwork:
    config = read_config(folder / CONFIG, FinderConfig, FORMAT_VERSION)
    return load_weights(folder / WEIGHTS, lambda: LineNetwork(config.network))


def torch_mapper(folder: Path, device: str) -> Mapper:
    place = choose_device(device)
    network = load_network(folder).for_reading().to(place)

    @torch.inference_mode()
    def run(ink: Floats) -> Floats:
        return network(as_batch(ink[None]).to(place))[0].contiguous().cpu().numpy()  # type: ignore[no-any-return]

    return run
