"""ResNet-50 (He et al., 2016) for one channel. Its last two stages keep the width, so that a frame is 8 pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recognizer.data.batch import Images
from recognizer.models.compact import Convolution, inside_lines

STAGES = ((64, 3, (1, 1)), (128, 4, (2, 2)), (256, 6, (2, 1)), (512, 3, (2, 1)))  # channels, blocks, stride
EXPANSION = 4
ROW_HEIGHT = 32  # pixels


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, channels: int, stride: tuple[int, int]) -> None:
        super().__init__()
        outputs = EXPANSION * channels
        self.narrow = _convolution(inputs, channels, 1)
        self.middle = _convolution(channels, channels, 3, stride)
        self.widen = _convolution(channels, outputs, 1)
        self.shortcut = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1, stride)
        nn.init.zeros_(self.widen.norm.get_parameter("weight"))  # each block starts as its shortcut

    def forward(self, maps: Tensor, inside: Tensor | None) -> Tensor:
        return (self.shortcut(maps) + self.widen(self.middle(self.narrow(maps).relu_(), inside).relu_())).relu_()


class ResNet(nn.Module):
    frame_width = 8

    def __init__(self, height: int) -> None:
        super().__init__()
        inputs = STAGES[0][0]
        self.stem = _convolution(1, inputs, 7, (2, 2))
        self.blocks = nn.ModuleList()
        for channels, blocks, stride in STAGES:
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
