"""Some of torch's layers, by quicker routes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


class Dropout(nn.Dropout):
    """torch's own draws its mask at half the speed of `torch.rand`."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        return values * torch.rand(values.shape).ge_(self.p).div_(1 - self.p).to(values.dtype)


class Depthwise(nn.Conv2d):
    """Each feature looks along maps of height 1. On a GPU this avoids cuDNN, which compiles anew for every width."""

    def __init__(self, features: int, reach: int) -> None:
        super().__init__(features, features, (1, 2 * reach + 1), padding=(0, reach), groups=features, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        if maps.is_cuda:
            return self.channels_first(maps)
        if maps.dtype == torch.bfloat16 and self.training:
            return _HalfDepthwise.apply(maps, self.weight.bfloat16())
        return super().forward(maps)

    def channels_first(self, maps: Tensor) -> Tensor:
        """In this layout torch uses a kernel of its own."""
        weight = self.weight.flatten().view(self.groups, 1, -1)
        mixed = F.conv1d(maps.squeeze(2).contiguous(), weight, self.bias, padding=self.padding[1:], groups=self.groups)
        return mixed.unsqueeze(2).contiguous(memory_format=torch.channels_last)


class _HalfDepthwise(torch.autograd.Function):
    """oneDNN's own backward pass in bfloat16 takes over twice as long as this."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(maps, weight)
        return F.conv2d(maps, weight, padding=(0, weight.shape[3] // 2), groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        maps, weight = ctx.saved_tensors
        padding, groups = (0, weight.shape[3] // 2), len(weight)
        of_weight = conv2d_weight(maps.float(), weight.shape, gradient.float(), padding=padding, groups=groups)
        return F.conv2d(gradient, weight.flip(3), padding=padding, groups=groups), of_weight.bfloat16()


class Linear(nn.Linear):
    """Reads through oneDNN, which on AMD's processors is twice as fast as the default in float32."""

    def forward(self, values: Tensor) -> Tensor:
        is_reading = values.is_cpu and torch.is_inference_mode_enabled() and not torch.is_autocast_enabled("cpu")
        if is_reading and values.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            return super().forward(values.to_mkldnn()).to_dense()
        return super().forward(values)
