"""Dropout that is quick on a CPU, where torch's own draws its mask at half the speed of `torch.rand`."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        return values * torch.rand(values.shape).ge_(self.p).div_(1 - self.p).to(values.dtype)
