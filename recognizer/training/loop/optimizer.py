"""The rules that turn gradients into steps, the schedule of their one learning rate, and weight averaging."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from statistics import mode
from typing import Annotated, Generic, Literal, Protocol, TypeVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from recognizer.limits import Width
from recognizer.runtime.devices import has_bfloat16
from synthgen.settings import Settings

# An odd quintic that lifts small singular values steeply and leaves large ones near 1 (Keller Jordan's coefficients).
QUINTIC = (3.4445, -4.7750, 2.0315)
ADAM_UPDATE_SIZE = 0.2  # the usual RMS of an Adam update; matching it lets both rules share one learning rate
EPSILON = 1e-8
LONGEST_AVERAGE = 0.1  # share of the steps so far, so that the random start is soon forgotten

Decay = Annotated[float, Field(ge=0, lt=1)]
Network = TypeVar("Network", bound=nn.Module)


class Trainable(Protocol):
    def parameters(self) -> Iterator[nn.Parameter]: ...

    def hidden_matrices(self) -> list[nn.Parameter]: ...


class OptimizerConfig(Settings):
    rule: Literal["muon", "adam", "rmsprop"] = Field(
        default="muon", description="The update rule. Muon trains the hidden matrices, and leaves the rest to Adam."
    )
    learning_rate: float = Field(default=0.01, gt=0, le=10, description="The learning rate at its peak.")
    rate_factor: float = Field(
        default=1.0, gt=0, le=100, description="Multiplies the learning rate, so that one change suits any preset."
    )
    reference_width: Width | None = Field(
        default=None,
        description="Layer width that the learning rate is for. A network half as wide gets twice the rate.",
    )
    warmup_steps: int = Field(default=30, ge=1, description="Steps over which the learning rate rises from zero.")
    decay_share: float = Field(
        default=0.7, ge=0, le=1, description="Last share of the run, over which the learning rate falls to zero."
    )
    halving_epochs: float | None = Field(
        default=None, gt=0, description="The learning rate is halved every so many epochs of stored lines."
    )
    weight_decay: float = Field(default=0.02, ge=0, le=10, description="Decoupled weight decay of the hidden matrices.")
    momentum: Decay = Field(default=0.9, description="Muon's momentum.")
    betas: tuple[Decay, Decay] = Field(
        default=(0.9, 0.99),
        description="Adam's decay rates for the mean and squared gradient. RMSProp uses the second.",
    )
    rounds: int = Field(
        default=3, ge=1, le=20, description="Newton-Schulz iterations that orthogonalise Muon's update."
    )
    max_gradient_norm: float | None = Field(
        default=1.0, gt=0, description="Gradients are clipped to this norm. null turns clipping off."
    )
    average_steps: int | None = Field(
        default=None,
        ge=1,
        description="Keep a moving average of the weights over about this many steps, and save that.",
    )

    def rate(self, step: int, progress: float, epochs: float) -> float:
        warmup = min(1, (step + 1) / self.warmup_steps)
        decay = min(1, (1 - progress) / self.decay_share) if self.decay_share else 1
        halvings = epochs // self.halving_epochs if self.halving_epochs else 0
        return self.learning_rate * self.rate_factor * warmup * decay * 0.5**halvings


class Optimizer:
    """Its whole state is a flat mapping of tensors, so a checkpoint needs no pickle."""

    def __init__(self, network: Trainable, config: OptimizerConfig) -> None:
        self.config = config
        self.weights: list[Tensor] = list(network.parameters())
        self.matrices: list[Tensor] = list(network.hidden_matrices())
        self.momenta = {matrix: torch.zeros_like(_as_rows(matrix)) for matrix in self.matrices if config.rule == "muon"}
        others = [weight for weight in self.weights if weight not in self.momenta]
        self.means = {weight: torch.zeros_like(weight) for weight in others if config.rule != "rmsprop"}
        self.squares = {weight: torch.zeros_like(weight) for weight in others}
        self.counts = {weight: weight.new_zeros(()) for weight in others}
        # Adam moves every weight about as far, so a layer's output changes in proportion to its number of inputs.
        widths = (matrix.shape[1] for matrix in self.matrices if matrix.ndim == 2)
        self._rate_scale = config.reference_width / mode(widths) if config.reference_width else 1
        # Newton-Schulz is a rough iteration anyway, and takes a quarter of a small network's step in float32.
        self._precision = torch.bfloat16 if has_bfloat16(self.weights[0].device) else torch.float32

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors: copying into them restores a checkpoint."""
        kinds = {"momentum": self.momenta, "mean": self.means, "square": self.squares, "count": self.counts}
        return {f"{kind}.{i}": tensor for kind, tensors in kinds.items() for i, tensor in enumerate(tensors.values())}

    @torch.no_grad()
    def step(self, rate: float) -> Tensor:
        """Apply the gradients, clear them, and return their norm. A weight that has none stays as it is."""
        config, rate = self.config, rate * self._rate_scale
        gradients = {weight: weight.grad for weight in self.weights if weight.grad is not None}
        norm = torch.nn.utils.get_total_norm(list(gradients.values()), foreach=True)
        if config.max_gradient_norm:
            torch.nn.utils.clip_grads_with_norm_(list(gradients), config.max_gradient_norm, norm, foreach=True)
        if config.weight_decay and (decaying := [matrix for matrix in self.matrices if matrix in gradients]):
            torch._foreach_mul_(decaying, 1 - rate * config.weight_decay)
        self._muon({weight: gradient for weight, gradient in gradients.items() if weight in self.momenta}, rate)
        self._adaptive({weight: gradient for weight, gradient in gradients.items() if weight in self.squares}, rate)
        for weight in gradients:
            weight.grad = None
        return norm

    def _muon(self, gradients: dict[Tensor, Tensor], rate: float) -> None:
        config = self.config
        alike = defaultdict(list)  # taken together, because a GPU waits longer for each small product than it takes
        for matrix in gradients:
            alike[self.momenta[matrix].shape].append(matrix)
        for shape, matrices in alike.items():
            rows = [_as_rows(gradients[matrix]) for matrix in matrices]
            momenta = [self.momenta[matrix] for matrix in matrices]
            # The offset keeps a dead unit's momentum out of the subnormal numbers, on which CPUs are very slow.
            torch._foreach_add_(rows, 1e-12)
            torch._foreach_lerp_(momenta, rows, 1 - config.momentum)
            torch._foreach_lerp_(rows, momenta, config.momentum)
            updates = orthogonalise(torch.stack(rows).to(self._precision), config.rounds)
            for matrix, update in zip(matrices, updates, strict=True):
                target = matrix.movedim(1, -1)
                target.sub_(update.view_as(target), alpha=rate * ADAM_UPDATE_SIZE * max(shape) ** 0.5)

    def _adaptive(self, gradients: dict[Tensor, Tensor], rate: float) -> None:
        first, second = self.config.betas
        squares, counts = ([state[weight] for weight in gradients] for state in (self.squares, self.counts))
        given = list(gradients), list(gradients.values())
        if self.config.rule == "rmsprop":
            rmsprop(
                *given, squares, [], [], counts, foreach=True,
                lr=rate, alpha=second, eps=EPSILON, weight_decay=0, momentum=0, centered=False,
            )  # fmt: skip
        else:
            adam(
                *given, [self.means[weight] for weight in gradients], squares, [], counts, fused=True,
                lr=rate, beta1=first, beta2=second, eps=EPSILON, weight_decay=0, amsgrad=False, maximize=False,
            )  # fmt: skip


class Average(Generic[Network]):
    """A copy of a network that holds the exponential moving average of its weights and batch statistics."""

    def __init__(self, network: Network, steps: int) -> None:
        self.network, self._followed, self._steps = deepcopy(network), network, steps

    @torch.no_grad()
    def update(self, step: int) -> None:
        span = min(self._steps, 1 + LONGEST_AVERAGE * step)
        torch._foreach_lerp_(_floats(self.network), _floats(self._followed), 1 / span)


def orthogonalise(matrices: Tensor, rounds: int) -> Tensor:
    """Push the singular values of each of (matrices, rows, columns) towards 1 by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / _sizes(x)
    linear, cubic, quintic = QUINTIC
    for done in range(rounds):
        gram = x @ x.mT
        if not done:
            # The Gram matrix bounds the largest singular value more tightly, which saves about one round.
            bound = _sizes(gram)
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.mT if tall else x


def _sizes(matrices: Tensor) -> Tensor:
    return torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _as_rows(weight: Tensor) -> Tensor:
    """Return a matrix or a convolution as (outputs, inputs), which for a channels-last one needs no copy."""
    return weight.movedim(1, -1).reshape(len(weight), -1)
