"""The one training loop. It knows a network's contract and a stream of batches, and nothing of where they came from."""

import json
import logging
import math
import os
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from recognizer.data.batch import Batch
from recognizer.models.base import Recognizer
from recognizer.runtime import ranks
from recognizer.runtime.devices import memory_advice
from recognizer.storage import save_tensors
from recognizer.training.gradients import Gradients
from recognizer.training.optimizer import Average, Optimizer
from recognizer.training.recipe import Recipe
from synthgen.common.console import progress
from synthgen.common.errors import UserError

logger = logging.getLogger(__name__)

HISTORY_POINTS = 100
MAX_GPU_WORKERS = 12
CLOSING_SECONDS = 1.5  # to save the model and leave


class Batches(Protocol):
    @property
    def seed(self) -> int: ...

    def batches(self, first_step: int, device: torch.device, workers: int) -> Generator[Batch, None, None]:
        """Each batch is asked for after the step before it. If they end, so does the run, short of its budget."""


@dataclass(frozen=True)
class Budget:
    """The length of a run: a number of steps, or else seconds from the start of the command to its end."""

    steps: int | None
    seconds: float
    started: float  # on the monotonic clock
    closing_lines: int  # to be read after the last step, which a timed run must leave room for
    epoch_steps: float = math.inf  # lines drawn on the fly have no epochs


@dataclass
class State:
    step: int = 0
    progress: float = 0.0  # from 0 to 1
    seconds: float = 0.0  # over all the commands that worked on this run
    step_seconds: float = 0.0  # of those, the ones spent on steps: not on starting, validating or saving
    history: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last entry of the history
    notes: dict[str, Any] = field(default_factory=dict)  # what the batches took from the network, as JSON values


class Trainer:
    def __init__(self, network: Recognizer, recipe: Recipe, budget: Budget, checkpoint: Path) -> None:
        self.network, self.config, self.budget, self.checkpoint = network, recipe.training, budget, checkpoint
        self.optimizer = Optimizer(network, recipe.optimizer)
        steps = recipe.optimizer.average_steps
        self.average = Average(network, steps) if steps else None
        self.state = self._resume()
        self.gradients = Gradients(network, recipe.training)
        self._origin = budget.started - self.state.seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def result(self) -> Recognizer:
        """The network as it would be kept if the run ended now."""
        return self.average.network if self.average else self.network

    def fit(self, stream: Batches, validate: Callable[[], float] | None) -> None:
        """Train to the end of the budget. `validate` returns the result's CER, and only the leading rank needs it."""
        state = self.state
        batches = stream.batches(state.step, self.network.device, self._workers())
        first_step = state.step
        began = saved = state.seconds = self.seconds
        self.network.train()
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        hidden = None if ranks.is_leader() else True
        advice = (
            f"Repeat the command with --set training.micro_batch=N, below its present {self.gradients.pass_lines}, "
            "and it resumes from its last checkpoint. Or lower training.batch_size, with --restart."
        )
        with (
            progress(desc="Training", total=1.0, initial=state.progress, bar_format=layout, disable=hidden) as bar,
            memory_advice(self.network.device, advice),
            closing(batches),
        ):
            batch = next(batches, None) if state.progress < 1 else None
            while batch:
                before, step_began = state.progress, self.seconds
                outcome = self._step(batch, stream.seed)
                self._advance((self.seconds - began) / (state.step + 1 - first_step))
                # Fetched before the loss is looked at, so that a GPU is still busy with the step meanwhile.
                batch = next(batches, None) if state.progress < 1 else None
                state.losses.append(self._checked_loss(outcome))
                state.step_seconds += self.seconds - step_began
                bar.update(state.progress - bar.n)
                is_validated = _crossed(before, state.progress, self.config.validations)
                if is_validated or _crossed(before, state.progress, HISTORY_POINTS):
                    entry = self._record(validate if is_validated else None)
                    bar.set_postfix_str(f"step {state.step}, loss {entry['loss']:.3f}", refresh=False)
                    if is_validated:
                        cer = f", validation CER {entry['valid_cer']:.2f}% (greedy)" if validate else ""
                        logger.info("Step %d: loss %.3f%s", state.step, entry["loss"], cer)
                if ranks.is_leader() and self.seconds - saved >= self.config.checkpoint_seconds:
                    self._save()
                    saved = self.seconds

    def _step(self, batch: Batch, seed: int) -> Tensor:
        """Return the loss and the gradient's norm, without waiting for them."""
        step = self.state.step
        torch.manual_seed(hash((seed, step, ranks.rank())))  # so that dropout needs no state in the checkpoint
        loss = self.gradients.compute(batch)
        rate = self.optimizer.config.rate(step, self.state.progress, step / self.budget.epoch_steps)
        norm = self.optimizer.step(rate)
        if self.average:
            self.average.update(step)
        return torch.stack([loss, norm])

    def _checked_loss(self, outcome: Tensor) -> float:
        loss, norm = outcome.tolist()
        if not math.isfinite(loss + norm):
            raise UserError(
                f"Training diverged at step {self.state.step}. "
                "Pass --restart with a lower --set optimizer.learning_rate=RATE."
            )
        return loss

    def _advance(self, seconds_per_step: float) -> None:
        state, budget, now = self.state, self.budget, self.seconds
        state.step += 1
        if budget.steps:
            state.progress = state.step / budget.steps
        else:
            # The closing work is timed by the steps so far, and the first few are too slow to judge by.
            closing_steps = budget.closing_lines / (self.config.batch_size / ranks.count())
            reading = closing_steps * self.network.reading_cost * seconds_per_step
            end = budget.seconds - CLOSING_SECONDS - min(reading, budget.seconds / 4)
            spent = now - state.seconds
            own = 1.0 if now >= end else state.progress + (1 - state.progress) * spent / (spent + end - now)
            state.progress = ranks.by_leader(lambda: own)  # by their own clocks, ranks would stop at different steps
        state.seconds = now

    def _record(self, validate: Callable[[], float] | None) -> dict[str, float]:
        state = self.state
        entry = {"step": state.step, "loss": round(sum(state.losses) / len(state.losses), 5)}
        if validate:
            entry["valid_cer"] = validate()
        state.history.append(entry)
        state.losses.clear()
        return entry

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
        save_tensors(self.checkpoint, self._tensors(), {"state": json.dumps(asdict(self.state))})

    def _resume(self) -> State:
        if not ranks.by_leader(self.checkpoint.exists):
            return State()
        saved, state = ranks.by_leader(self._load)  # other machines need not see the leader's disk
        for name, tensor in self._tensors().items():
            tensor.copy_(saved[name])
        logger.info("Resuming at step %d.", state.step)
        return state

    def _load(self) -> tuple[dict[str, Tensor], State]:
        try:
            with safe_open(self.checkpoint, "pt") as file:
                tensors = {name: file.get_tensor(name) for name in self._tensors()}
                return tensors, State(**json.loads(file.metadata()["state"]))
        except SafetensorError:
            raise UserError(f"{self.checkpoint} is damaged. Pass --restart to train from the beginning.") from None


def _crossed(before: float, after: float, marks: int) -> bool:
    """Tell whether one of `marks` evenly spaced points, the last being 1, lies in (before, after]."""
    return int(after * marks) > int(before * marks)
