"""A recognizer's forward and backward pass as CUDA graphs, one for each of a few shapes that batches are padded to."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from recognizer.data.batch import Batch, Extent, Images, to_device
from recognizer.models.base import Loss, Recognizer
from recognizer.runtime import replay


class CapturedPasses:
    """Adds each batch's gradients to the weights', as `network.loss(batch).total.backward()` would."""

    def __init__(self, network: Recognizer, autocast: Callable[[], AbstractContextManager[Any]]) -> None:
        self._network, self._autocast = network, autocast
        self._weights: list[Tensor] = list(network.parameters())
        # All graphs add to these. Gradients of their own would take eight times the memory.
        self._sums = {weight: torch.zeros_like(weight) for weight in self._weights}
        self._trained: list[Tensor] = []  # some settings leave weights unused
        self._replays: dict[tuple[int, Extent], replay.Replay] = {}
        self._addresses: list[int] = []

    def __call__(self, batch: Batch) -> Loss:
        network, images, needed = self._network, batch.images, batch.extent
        if all(weight.grad is None for weight in self._weights):  # the optimiser has used the last sums
            torch._foreach_zero_(list(self._sums.values()))
        extent = next((extent for extent in network.extents(needed.height) if extent.holds(needed)), None)
        run = self._replay(len(batch.texts), extent) if extent else self._pass  # a rare giant is not worth a graph
        extent = extent or needed
        pixels = F.pad(images.pixels, (0, extent.width - needed.width, 0, extent.height - needed.height))
        (total,) = run(
            pixels, images.sizes, *(to_device(part, network.device) for part in network.labels(batch, extent))
        )
        for weight in self._trained:
            weight.grad = self._sums[weight]
        return Loss(total, network.symbols(batch))

    def _replay(self, rows: int, extent: Extent) -> replay.Replay:
        # A graph knows the weights by their addresses, and would go on training a copy that has been left behind.
        if (addresses := [weight.data_ptr() for weight in self._weights]) != self._addresses:
            self._addresses, self._replays, self._pool = addresses, {}, replay.new_pool()
        return self._replays.setdefault((rows, extent), replay.Replay(self._pass, self._pool))

    def _pass(self, pixels: Tensor, sizes: Tensor, *labels: Tensor) -> list[Tensor]:
        with self._autocast():
            total = self._network.total_loss(Images(pixels, (), (), sizes), *labels)
        found = zip(self._weights, torch.autograd.grad(total, self._weights, allow_unused=True), strict=True)
        gradients = {weight: gradient for weight, gradient in found if gradient is not None}
        self._trained = list(gradients)
        torch._foreach_add_([self._sums[weight] for weight in gradients], list(gradients.values()))
        return [total.detach()]
