"""The baseline of Bluche, Louradour and Messina (2016): MDLSTM layers and subsampling convolutions under CTC."""

import math
from functools import partial
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Images
from recognizer.limits import Width
from recognizer.models.ctc import CtcRecognizer, narrowest_line
from recognizer.models.mdlstm.layer import DIRECTIONS, MDLSTM, Sizes, inside
from synthgen.settings import Settings

Pixels = Annotated[int, Field(ge=1, le=16)]
Stride = tuple[Pixels, Pixels]  # rows, columns


class MdlstmEncoderConfig(Settings):
    tile: Stride = Field(default=(4, 4), description="Height and width of the pixel tiles that the first layer reads.")
    units: tuple[Width, Width, Width] = Field(
        default=(32, 48, 96), description="Units of the three MDLSTM layers, for each scanning direction."
    )
    channels: tuple[Width, Width] = Field(
        default=(64, 96), description="Output channels of the two convolutions between the MDLSTM layers."
    )
    strides: tuple[Stride, Stride] = Field(
        default=((2, 2), (2, 1)), description="Height and width by which each of the two convolutions subsamples."
    )
    features: Width = Field(default=80, description="Size of the encoder's output at each position.")
    normalise: bool = Field(default=True, description="Put a layer norm after each convolution.")
    dropout: float = Field(default=0.0, ge=0, lt=1, description="Dropout rate after the last MDLSTM layer.")

    @property
    def cell(self) -> tuple[int, int]:
        """The height and width, in pixels, of one place on the map of features."""
        height, width = map(math.prod, zip(self.tile, *self.strides, strict=True))
        return height, width


class MdlstmCtcConfig(Settings):
    architecture: Literal["mdlstm-ctc"] = "mdlstm-ctc"
    encoder: MdlstmEncoderConfig = MdlstmEncoderConfig()


class Subsample(nn.Module):
    """A convolution whose stride is its size, summed over the four directions."""

    def __init__(self, units: int, channels: int, stride: Stride, normalise: bool) -> None:
        super().__init__()
        self.stride = stride
        self.linear = nn.Linear(DIRECTIONS * math.prod(stride) * units, channels)
        self.norm = nn.LayerNorm(channels) if normalise else nn.Identity()

    def forward(self, scans: Tensor) -> Tensor:
        return self.norm(self.linear(_patches(scans, self.stride))).tanh()


class MdlstmEncoder(nn.Module):
    def __init__(self, config: MdlstmEncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(map(MDLSTM, (math.prod(config.tile), *config.channels), config.units))
        subsample = partial(Subsample, normalise=config.normalise)
        self.convolutions = nn.ModuleList(map(subsample, config.units, config.channels, config.strides))
        self.dropout = nn.Dropout(config.dropout)
        self.linear = nn.Linear(DIRECTIONS * config.units[-1], config.features)

    def forward(self, images: Images) -> tuple[Tensor, Sizes]:
        """Return (batch, rows, columns, features), zero in the padding, and each image's rows and columns."""
        sizes = _in_steps(images.sizes, self.config.tile)
        first, *others = self.layers.children()
        scans = first.scan(_patches(images.pixels[None, :, 0, :, :, None], self.config.tile), sizes)  # type: ignore[operator]
        for convolution, stride, layer in zip(self.convolutions, self.config.strides, others, strict=True):
            sizes = _in_steps(sizes, stride)
            scans = layer.scan(convolution(scans), sizes)  # type: ignore[operator]
        features = self.linear(self.dropout(_patches(scans, (1, 1))))
        return features * inside(sizes, features.shape[1], features.shape[2])[..., None], sizes


class MdlstmCtc(CtcRecognizer):
    def __init__(self, config: MdlstmCtcConfig, height: int, alphabet: Alphabet) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.frame_width = config.encoder.cell[1]
        # Not a method, which would take the whole network along to the processes that load lines.
        self.min_width = partial(narrowest_line, frame_width=self.frame_width)
        self.encoder = MdlstmEncoder(config.encoder)
        self.output = nn.Linear(config.encoder.features, 1 + len(alphabet.symbols))

    def forward(self, images: Images) -> Tensor:
        features, _ = self.encoder(images)
        return self.output(features.sum(1))

    def hidden_matrices(self) -> list[nn.Parameter]:
        return weight_matrices(self.encoder)


def weight_matrices(*modules: nn.Module) -> list[nn.Parameter]:
    named = (entry for module in modules for entry in module.named_parameters())
    return [weight for name, weight in named if weight.ndim == 2 and "weight" in name]


def _in_steps(sizes: Sizes, stride: Stride) -> Sizes:
    return torch.stack([-(-size // step) for size, step in zip(sizes.unbind(1), stride, strict=True)], 1)


def _patches(scans: Tensor, size: Stride) -> Tensor:
    """Turn (directions, batch, height, width, units) into (batch, rows, columns, all that lies in one patch)."""
    height, width = size
    below, beside = -scans.shape[2] % height, -scans.shape[3] % width
    if below or beside:
        scans = F.pad(scans, (0, 0, 0, beside, 0, below))
    return scans.unflatten(3, (-1, width)).unflatten(2, (-1, height)).permute(1, 2, 4, 0, 3, 5, 6).flatten(3)
