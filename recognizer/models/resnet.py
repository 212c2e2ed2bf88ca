"""ResNet-50 (He et al., 2016) for one channel. Its last two stages keep the width, so that a frame is 8 pixels."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from recognizer.data.batch import Images
from recognizer.limits import Depth, Width
from recognizer.models.compact import Convolution, inside_lines
from synthgen.settings import Settings

STRIDES = ((1, 1), (2, 2), (2, 1), (2, 1))  # of the four stages
EXPANSION = 4
ROW_HEIGHT = 32  # pixels


class ResNetConfig(Settings):
    channels: tuple[Width, Width, Width, Width] = Field(
        default=(64, 128, 256, 512), description="Channels inside the ResNet's bottleneck blocks, for each stage."
    )
    blocks: tuple[Depth, Depth, Depth, Depth] = Field(
        default=(3, 4, 6, 3), description="Number of bottleneck blocks in each stage of the ResNet."
    )


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, channels: int, stride: tuple[int, int]) -> None:
        super().__init__()
        outputs = EXPANSION * channels
        self.narrow = _convolution(inputs, channels, 1)
        self.middle = _convolution(channels, channels, 3, stride)
        self.widen = _convolution(channels, outputs, 1)
        keeps_shape = inputs == outputs and stride == (1, 1)
        self.shortcut = nn.Identity() if keeps_shape else _convolution(inputs, outputs, 1, stride)
        # A block starts as its shortcut, unless that skips pixels: all those together would see two strips of a line.
        if keeps_shape:
            nn.init.zeros_(self.widen.norm.get_parameter("weight"))

    def forward(self, maps: Tensor, inside: Tensor | None) -> Tensor:
        return (self.shortcut(maps) + self.widen(self.middle(self.narrow(maps).relu_(), inside).relu_())).relu_()


class ResNet(nn.Module):
    frame_width = 8

    def __init__(self, config: ResNetConfig, height: int) -> None:
        super().__init__()
        inputs = config.channels[0]
        self.stem = _convolution(1, inputs, 7, (2, 2))
        self.blocks = nn.ModuleList()
        for channels, blocks, stride in zip(config.channels, config.blocks, STRIDES, strict=True):
            for block in range(blocks):
                self.blocks.append(Bottleneck(inputs, channels, (1, 1) if block else stride))
                inputs = EXPANSION * channels
        self.features = inputs * -(-height // ROW_HEIGHT)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Images) -> Tensor:
        """Return (batch, frames, features), with the rows of each column side by side."""
        inside = None if self.training else inside_lines(images, self.frame_width)
        # The pooling needs no mask: its windows reach past their frame only on the left.
        maps = F.max_pool2d(self.stem(images.pixels, inside).relu_(), 3, 2, padding=1)
        for block in self.blocks:
            maps = block(maps, inside)
        return maps.permute(0, 3, 2, 1).flatten(2)


def _convolution(inputs: int, outputs: int, size: int, stride: tuple[int, int] = (1, 1)) -> Convolution:
    return Convolution(nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False))
