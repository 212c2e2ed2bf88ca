"""The gradients of one batch, which may be shared between ranks and taken in several passes."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from recognizer.data.batch import Batch
from recognizer.models.base import Loss, Recognizer
from recognizer.runtime import ranks
from recognizer.runtime.devices import has_bfloat16
from recognizer.runtime.replay import SWITCH, replays
from recognizer.training.loop.captured import CapturedPasses
from recognizer.training.loop.training_config import LoopConfig
from synthgen.common.errors import UserError


class Gradients:
    def __init__(self, network: Recognizer, config: LoopConfig) -> None:
        # A CPU's bfloat16 kernels are compiled for each shape. Paragraphs repeat none, and would fill gigabytes.
        shapes_repeat = not getattr(network, "reads_paragraphs", False)
        self.network, self._batch_size = network, config.batch_size
        self._bfloat16 = has_bfloat16(network.device) and (shapes_repeat or network.device.type == "cuda")
        share = config.batch_size // ranks.count()
        self.pass_lines = min(config.micro_batch or share, share)
        first, end = ranks.rank() * share, (ranks.rank() + 1) * share
        self._passes = [slice(row, min(row + self.pass_lines, end)) for row in range(first, end, self.pass_lines)]
        self._objective: nn.Module = _Objective(network)
        if ranks.count() > 1:
            _share_batch_norms(network)
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=True)
        if config.compile:
            _compile_blocks(network)
        self._captured = None
        if replays(network.device) and isinstance(network, Recognizer):
            if ranks.count() > 1 or config.compile:
                raise UserError(f"CUDA graphs work with neither torchrun nor training.compile. Unset {SWITCH}.")
            self._captured = CapturedPasses(network, self._autocast)

    def compute(self, batch: Batch) -> Tensor:
        """Give the weights the gradient of the whole batch's loss for each symbol, and return that loss."""
        sums = torch.zeros(2, device=self.network.device)  # of the loss and of the symbols
        for rows in self._passes:
            total, symbols = self._captured(batch.rows(rows)) if self._captured else self._pass(batch, rows)
            sums[0] += total.detach()
            sums[1] += symbols
        total, symbols = ranks.summed(sums)
        symbols = symbols.clamp(min=self._batch_size)
        gradients = [weight.grad for weight in self.network.parameters() if weight.grad is not None]
        torch._foreach_mul_(gradients, ranks.count() / symbols)  # DDP leaves the mean over the ranks, not the sum
        return total / symbols

    def _pass(self, batch: Batch, rows: slice) -> Loss:
        objective = self._objective
        is_held_back = isinstance(objective, DistributedDataParallel) and rows != self._passes[-1]
        with objective.no_sync() if is_held_back else nullcontext():  # type: ignore[operator]
            with self._autocast():
                total, symbols = objective(batch.rows(rows))
            total.backward()
        return Loss(total, symbols)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, enabled=self._bfloat16)


class _Objective(nn.Module):
    """DDP sees only what goes through `forward`."""

    def __init__(self, network: Recognizer) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Loss:
        return self.network.loss(batch)


def _compile_blocks(module: nn.Module) -> None:
    """Compile a network's parts, which take tensors. Its loss takes strings, and would compile anew for each batch."""
    for child in module.children():
        if isinstance(child, nn.ModuleList):
            _compile_blocks(child)
        else:
            child.compile(dynamic=True)


def _share_batch_norms(network: Recognizer) -> None:
    nn.SyncBatchNorm.convert_sync_batchnorm(network)
    if network.device.type == "cpu":
        for module in network.modules():
            if isinstance(module, nn.SyncBatchNorm):
                module.__class__ = _CpuSyncBatchNorm  # type: ignore[assignment]


class _CpuSyncBatchNorm(_BatchNorm):
    """torch's SyncBatchNorm refuses to train on a CPU."""

    def _check_input_dim(self, input: Tensor) -> None:
        """It stands for batch norms of every dimension."""

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return super().forward(maps)
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        values = maps.movedim(1, -1).float()
        rows = values.flatten(0, -2)
        count = ranks.summed(torch.tensor(float(len(rows))))
        mean = _Summed.apply(rows.sum(0)) / count
        variance = _Summed.apply((rows - mean).square().sum(0)) / count
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * count / (count - 1), self.momentum)
            self.get_buffer("num_batches_tracked").add_(1)
        values = (values - mean) * (variance + self.eps).rsqrt()
        return (values * self.weight + self.bias if self.affine else values).movedim(-1, 1).to(maps.dtype)


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor) -> Tensor:
        return ranks.summed(own)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ranks.summed(gradient)
