"""Muon for the hidden weight matrices and Adam for the rest, and the schedule of their one learning rate."""

import torch
from pydantic import Field
from torch import Tensor

from recognizer.models.base import Recognizer
from synthgen.settings import Settings

# An odd quintic that lifts small singular values steeply and leaves large ones near 1 (Keller Jordan's coefficients).
QUINTIC = (3.4445, -4.7750, 2.0315)
ADAM_UPDATE_SIZE = 0.2  # the usual RMS of an Adam update; matching it lets both rules share one learning rate
ADAM_BETAS = (0.9, 0.99)


class OptimizerConfig(Settings):
    learning_rate: float = Field(default=0.01, gt=0)
    warmup_steps: int = Field(default=30, ge=1)
    decay_share: float = Field(
        default=0.7, gt=0, le=1, description="last share of the run, over which the rate falls to 0"
    )
    weight_decay: float = Field(default=0.02, ge=0, description="of the hidden matrices")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="Muon's")
    rounds: int = Field(default=3, ge=1, description="of Muon's Newton-Schulz iteration")
    max_gradient_norm: float = Field(default=1.0, gt=0)

    def rate(self, step: int, progress: float) -> float:
        return self.learning_rate * min(1, (step + 1) / self.warmup_steps) * min(1, (1 - progress) / self.decay_share)


class Optimizer:
    """Its whole state is a flat mapping of tensors, so a checkpoint needs no pickle."""

    def __init__(self, network: Recognizer, config: OptimizerConfig) -> None:
        self.config = config
        self.matrices = network.hidden_matrices()
        self.others = [weight for weight in network.parameters() if all(weight is not m for m in self.matrices)]
        self.momenta = [torch.zeros_like(_as_rows(matrix)) for matrix in self.matrices]
        self.means = [torch.zeros_like(weight) for weight in self.others]
        self.squares = [torch.zeros_like(weight) for weight in self.others]

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors: copying into them restores a checkpoint."""
        kinds = {"momentum": self.momenta, "mean": self.means, "square": self.squares}
        return {f"{kind}.{i}": tensor for kind, tensors in kinds.items() for i, tensor in enumerate(tensors)}

    @torch.no_grad()
    def step(self, step: int, rate: float) -> None:
        """Apply the gradients, as step number `step` counted from 0, and clear them."""
        weights = [*self.matrices, *self.others]
        torch.nn.utils.clip_grad_norm_(weights, self.config.max_gradient_norm, foreach=True)
        self._muon(rate)
        self._adam(step + 1, rate)
        for weight in weights:
            weight.grad = None

    def _muon(self, rate: float) -> None:
        config = self.config
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            # The offset keeps a dead unit's momentum out of the subnormal numbers, on which CPUs are very slow.
            gradient = _as_rows(_gradient(matrix)).add_(1e-12)
            momentum.lerp_(gradient, 1 - config.momentum)
            update = orthogonalise(gradient.lerp_(momentum, config.momentum), config.rounds)
            size = rate * ADAM_UPDATE_SIZE * max(update.shape) ** 0.5
            _as_rows(matrix).mul_(1 - rate * config.weight_decay).sub_(update, alpha=size)

    def _adam(self, count: int, rate: float) -> None:
        first, second = ADAM_BETAS
        gradients = [_gradient(weight) for weight in self.others]
        torch._foreach_lerp_(self.means, gradients, 1 - first)
        torch._foreach_lerp_(self.squares, torch._foreach_mul(gradients, gradients), 1 - second)
        scales = torch._foreach_sqrt(self.squares)
        torch._foreach_add_(scales, 1e-8)
        size = rate * (1 - second**count) ** 0.5 / (1 - first**count)
        torch._foreach_addcdiv_(list[Tensor](self.others), self.means, scales, -size)


def orthogonalise(matrix: Tensor, rounds: int) -> Tensor:
    """Push the singular values of `matrix` towards 1 by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    linear, cubic, quintic = QUINTIC
    for done in range(rounds):
        gram = x @ x.T
        if not done:
            # The Gram matrix bounds the largest singular value more tightly, which saves about one round.
            bound = gram.norm() + 1e-12
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.T if tall else x


def _gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None, "every weight takes part in the loss"
    return weight.grad


def _as_rows(weight: Tensor) -> Tensor:
    """View a matrix, or a channels-last convolution, as (outputs, inputs)."""
    return weight.movedim(1, -1).view(len(weight), -1)
