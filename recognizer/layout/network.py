"""The network that marks the middle and the ends of every line, and tells its size and its region."""

from pathlib import Path
from typing import Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from recognizer.layout.finder_files import CONFIG, WEIGHTS, FinderConfig, FinderNetworkConfig, load_finder_config
from recognizer.layout.maps import END, LEVEL, MAPS, SIDEWAYS, START
from recognizer.models.compact import Residual, Shrink, fold_norms
from recognizer.storage import load_weights, save_tensors
from synthgen.common.files import write_json

STRIDES = ((2, 2), (2, 2), (2, 2), (1, 2))  # after the stem's; the last widens the view along the lines only
QUIET = 0.1  # scale of a layer's first weights, where it should begin by changing little

Layer = TypeVar("Layer", Residual, nn.Conv2d)


class LineNetwork(nn.Module):
    """A U-Net that does nearly all its work at a quarter of the resolution or less."""

    def __init__(self, config: FinderNetworkConfig) -> None:
        super().__init__()
        widths, context = config.channels, config.context
        self.stem = Shrink(1, config.stem, (2, 2))
        self.down = nn.ModuleList(
            nn.Sequential(Shrink(inputs, outputs, stride), Residual(outputs))
            for inputs, outputs, stride in zip((config.stem, *widths), widths, STRIDES, strict=False)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(widths[i + 1], widths[i], 1, bias=False) for i in (2, 1, 0))
        self.up = nn.ModuleList(Residual(widths[i]) for i in (2, 1, 0))
        self.refine = nn.ModuleList(_quiet(Residual(widths[i])) if context else nn.Identity() for i in (2, 1, 0))
        self.context = None
        if context:  # it sees about 90 x-heights across, enough to tell a margin from a column
            back = nn.Conv2d(context, widths[3], 1, bias=False)
            layers = Shrink(widths[3], context, (2, 2)), Residual(context), Residual(context), _quiet(back)
            self.context = nn.Sequential(*layers)
        self.output = _quiet(nn.Conv2d(widths[0], (MAPS if context else START) * 2 * 2, 1))
        assert self.output.bias is not None
        priors = torch.zeros(MAPS)
        priors[[LEVEL, SIDEWAYS, START, END]] = torch.tensor([-2.0, -4.0, -4.0, -4.0])  # most cells are no line
        self.output.bias.data.copy_(priors.repeat_interleave(4)[: len(self.output.bias)])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, ink: Tensor) -> Tensor:
        """(batch, 1, height, width) -> (batch, maps, height / CELL, width / CELL)"""
        maps, skips = self.stem(ink), []
        for stage in self.down:
            maps = stage(maps)
            skips.append(maps)
        if self.context is not None:
            maps = _merged(maps, self.context(maps), (2, 2))
        for level, (narrow, merge, refine) in enumerate(zip(self.narrow, self.up, self.refine, strict=True)):
            maps = refine(merge(_merged(skips[-2 - level], narrow(maps), STRIDES[-1 - level])))
        return functional.pixel_shuffle(self.output(maps), 2)

    def hidden_matrices(self) -> list[nn.Parameter]:
        matrices = [weight for weight in self.parameters() if weight.ndim > 1 and weight.shape[1] > 1]
        return [weight for weight in matrices if weight is not self.output.weight]

    def for_reading(self) -> Self:
        return fold_norms(self.eval())

    def start_from(self, other: "LineNetwork") -> None:
        """Take the weights of a network of the same widths, which may lack the context and its maps."""
        own = self.state_dict()
        for name, weight in other.state_dict().items():
            (own[name][: len(weight)] if weight.ndim else own[name]).copy_(weight)


def _merged(fine: Tensor, coarse: Tensor, stride: tuple[int, int]) -> Tensor:
    return fine + functional.interpolate(coarse, scale_factor=stride)[:, :, : fine.shape[2], : fine.shape[3]]


def _quiet(layer: Layer) -> Layer:
    (layer.norm if isinstance(layer, Residual) else layer).get_parameter("weight").data.mul_(QUIET)
    return layer


def save_network(folder: Path, network: LineNetwork, config: FinderConfig) -> None:
    save_tensors(folder / WEIGHTS, network.state_dict())
    write_json(folder / CONFIG, config.model_dump(mode="json"))


def load_network(folder: Path) -> LineNetwork:
    config = load_finder_config(folder)
    return load_weights(folder / WEIGHTS, lambda: LineNetwork(config.network))
