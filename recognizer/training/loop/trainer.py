"""The one training loop. It knows a network's loss and a stream of batches, and nothing of where they came from."""

import json
import logging
import math
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from recognizer.runtime import ranks
from recognizer.runtime.devices import memory_advice
from recognizer.runtime.heap import memory_reused
from recognizer.storage import save_tensors
from recognizer.training.loop.gradients import Gradients
from recognizer.training.loop.optimizer import Average, Optimizer, OptimizerConfig
from recognizer.training.loop.progress_log import ProgressLog, progress_log
from recognizer.training.loop.training_config import LoopConfig
from synthgen.common.errors import UserError

logger = logging.getLogger(__name__)

HISTORY_POINTS = 100
MAX_GPU_WORKERS = 12
CLOSING_SECONDS = 1.5  # to save the model and leave


class Learner(Protocol):
    """An `nn.Module` that can be trained. Its batches have `rows(slice)`, which takes some of their examples."""

    @property
    def device(self) -> torch.device: ...

    def loss(self, batch: Any) -> tuple[Tensor, Any]:
        """Return the summed loss, and the count by which to divide it."""

    def hidden_matrices(self) -> list[nn.Parameter]: ...

    def parameters(self) -> Iterator[nn.Parameter]: ...

    def state_dict(self, *, prefix: str = ...) -> dict[str, Any]: ...

    def train(self) -> Any: ...


Network = TypeVar("Network", bound=Learner)


class Batches(Protocol):
    @property
    def seed(self) -> int: ...

    def batches(self, first_step: int, device: torch.device, workers: int) -> Generator[Any, None, None]:
        """Each batch is asked for after the step before it. If they end, so does the run, short of its budget."""


class Measurement(NamedTuple):
    """What a validation found."""

    key: str  # in the history
    value: float
    text: str  # for the log


@dataclass(frozen=True)
class Budget:
    """The length of a run: a number of steps, or else seconds from the start of the command to its end."""

    steps: int | None
    seconds: float = 0.0
    started: float = field(default_factory=time.monotonic)
    closing_steps: float = 0.0  # the work after the last step takes as long as this many steps
    epoch_steps: float = math.inf  # data that is made on the fly has no epochs


@dataclass
class TrainerState:
    step: int = 0
    progress: float = 0.0  # from 0 to 1
    seconds: float = 0.0  # over all the commands that worked on this run
    step_seconds: float = 0.0  # of those, the ones spent on steps: not on starting, validating or saving
    history: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last entry of the history
    notes: dict[str, Any] = field(default_factory=dict)  # what the batches took from the network, as JSON values


class Trainer(Generic[Network]):
    """Trains a network, and resumes from `checkpoint` if that file exists."""

    def __init__(
        self, network: Network, config: LoopConfig, optimizer: OptimizerConfig, budget: Budget, checkpoint: Path
    ) -> None:
        self.network, self.config, self.budget, self.checkpoint = network, config, budget, checkpoint
        module: Any = network  # a protocol cannot say that it is an nn.Module
        self.optimizer = Optimizer(network, optimizer)
        self.average = Average(module, optimizer.average_steps) if optimizer.average_steps else None
        self.state = self._resume()
        self.gradients = Gradients(module, config)
        self._origin = budget.started - self.state.seconds
        self._unread: list[Tensor] = []  # the latest steps' outcomes; reading each at once would stall a GPU

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def result(self) -> Network:
        """The network as it would be kept if the run ended now."""
        return self.average.network if self.average else self.network

    @memory_reused()
    def fit(
        self,
        stream: Batches,
        validate: Callable[[], Measurement] | None = None,
        on_progress: Callable[[float], None] | None = None,
    ) -> None:
        """Train to the end of the budget. Only the leading rank needs `validate`."""
        state = self.state
        batches = stream.batches(state.step, self.network.device, self._workers())
        advice = (
            f"Repeat the command with --set training.micro_batch=N, below its present {self.gradients.pass_lines}, "
            "and it resumes from its last checkpoint. Or lower training.batch_size, with --restart."
        )
        for module in self.network.train().modules():
            if self.config.freeze_batch_norm and isinstance(module, _BatchNorm):
                module.eval()
        with progress_log(state.progress) as log, memory_advice(self.network.device, advice), closing(batches):
            batch = next(batches, None) if state.progress < 1 else None
            first_step = state.step
            began = saved = state.seconds = self.seconds
            while batch is not None:
                before, step_began = state.progress, self.seconds
                self._unread.append(self._step(batch, stream.seed))
                state.step += 1
                pace = (self.seconds - began) / (state.step - first_step)
                seconds_left = self._advance(pace)
                batch = next(batches, None) if state.progress < 1 else None
                state.step_seconds += self.seconds - step_began
                log.update(state.step, state.progress, state.seconds - began, seconds_left)
                if on_progress:
                    on_progress(state.progress)
                is_validated = _crossed(before, state.progress, self.config.validations)
                if is_validated or _crossed(before, state.progress, HISTORY_POINTS):
                    self._record(log, validate if is_validated else None)
                if ranks.is_leader() and self.seconds - saved >= self.config.checkpoint_seconds:
                    self._save()
                    saved = self.seconds

    def _step(self, batch: Any, seed: int) -> Tensor:
        """Return the loss and the gradient's norm, without waiting for them."""
        step = self.state.step
        torch.manual_seed(hash((seed, step, ranks.rank())))  # so that dropout needs no state in the checkpoint
        loss = self.gradients.compute(batch)
        rate = self.optimizer.config.rate(step, self.state.progress, step / self.budget.epoch_steps)
        norm = self.optimizer.step(rate)
        if self.average:
            self.average.update(step)
        return torch.stack([loss, norm])

    def _read_losses(self) -> None:
        outcomes = torch.stack(self._unread).tolist() if self._unread else []
        self._unread.clear()
        for step, (loss, norm) in enumerate(outcomes, self.state.step + 1 - len(outcomes)):
            if not math.isfinite(loss + norm):
                raise UserError(
                    f"Training diverged at step {step}. Pass --restart with a lower --set optimizer.learning_rate=RATE."
                )
            self.state.losses.append(loss)

    def _advance(self, seconds_per_step: float) -> float:
        """Bring the progress up to date, and return the seconds that the command still needs."""
        state, budget, now = self.state, self.budget, self.seconds
        spent, state.seconds = now - state.seconds, now
        if budget.steps:
            state.progress = state.step / budget.steps
            return (budget.steps - state.step + budget.closing_steps) * seconds_per_step + CLOSING_SECONDS
        # The closing work is timed by the steps so far, and the first few are too slow to judge by.
        end = budget.seconds - CLOSING_SECONDS - min(budget.closing_steps * seconds_per_step, budget.seconds / 4)
        own = 1.0 if now >= end else state.progress + (1 - state.progress) * spent / (spent + end - now)
        state.progress = ranks.by_leader(lambda: own)  # by their own clocks, ranks would stop at different steps
        return budget.seconds - now

    def _record(self, log: ProgressLog, validate: Callable[[], Measurement] | None) -> None:
        state = self.state
        self._read_losses()
        entry = {"step": state.step, "loss": round(sum(state.losses) / len(state.losses), 5)}
        log.note_loss(entry["loss"])
        if validate:
            measurement = validate()
            entry[measurement.key] = measurement.value
            logger.info("Step %d: loss %.3f, %s", state.step, entry["loss"], measurement.text)
        state.history.append(entry)
        state.losses.clear()

    def _workers(self) -> int:
        if self.config.workers is not None:
            return self.config.workers
        # On a CPU the network has every core, and workers would only take turns with it.
        if self.network.device.type == "cpu":
            return 0
        return min(max(1, (os.cpu_count() or 1) // ranks.local_count() - 1), MAX_GPU_WORKERS)

    def _tensors(self) -> dict[str, Tensor]:
        average = self.average.network.state_dict(prefix="average.") if self.average else {}
        return {**self.network.state_dict(prefix="network."), **self.optimizer.state(), **average}

    def _save(self) -> None:
        self._read_losses()  # also keeps a network that has diverged out of the checkpoint
        save_tensors(self.checkpoint, self._tensors(), {"state": json.dumps(asdict(self.state))})

    def _resume(self) -> TrainerState:
        if not ranks.by_leader(self.checkpoint.exists):
            return TrainerState()
        saved, state = ranks.by_leader(self._load)  # other machines need not see the leader's disk
        for name, tensor in self._tensors().items():
            tensor.copy_(saved[name])
        logger.info("Resuming at step %d.", state.step)
        return state

    def _load(self) -> tuple[dict[str, Tensor], TrainerState]:
        try:
            with safe_open(self.checkpoint, "pt") as file:
                tensors = {name: file.get_tensor(name) for name in self._tensors()}
                return tensors, TrainerState(**json.loads(file.metadata()["state"]))
        except SafetensorError:
            raise UserError(f"{self.checkpoint} is damaged. Pass --restart to train from the beginning.") from None


def _crossed(before: float, after: float, marks: int) -> bool:
    """Tell whether one of `marks` evenly spaced points, the last being 1, lies in (before, after]."""
    return int(after * marks) > int(before * marks)
