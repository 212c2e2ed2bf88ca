"""The one training loop. It knows a network's contract and a stream of batches, and nothing of where they came from."""

import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from recognizer.config import Recipe
from recognizer.data.batch import Batch
from recognizer.data.stream import Stream
from recognizer.devices import has_bfloat16
from recognizer.models.base import Recognizer
from recognizer.storage import save_tensors
from recognizer.training.optimizer import Average, Optimizer
from synthgen.console import progress
from synthgen.errors import UserError

logger = logging.getLogger(__name__)

HISTORY_POINTS = 100
MAX_GPU_WORKERS = 12
CLOSING_SECONDS = 1.5  # to save the model and leave
READING_COST = 0.35  # of reading a line, against training on one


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
    history: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last entry of the history


class Trainer:
    def __init__(self, network: Recognizer, recipe: Recipe, budget: Budget, checkpoint: Path) -> None:
        self.network, self.config, self.budget, self.checkpoint = network, recipe.training, budget, checkpoint
        self.optimizer = Optimizer(network, recipe.optimizer)
        steps = recipe.optimizer.average_steps
        self.average = Average(network, steps) if steps else None
        self.state = self._resume() if checkpoint.exists() else State()
        self._origin = budget.started - self.state.seconds
        self._bfloat16 = has_bfloat16(network.device)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def fit(self, stream: Stream, validate: Callable[[Recognizer], float] | None) -> None:
        """Train to the end of the budget. `validate` returns a CER."""
        state = self.state
        batches = stream.batches(state.step, self.network.device, self._workers())
        first_step = state.step
        began = saved = state.seconds = self.seconds
        self.network.train()
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with progress(desc="Training", total=1.0, initial=state.progress, bar_format=layout) as bar:
            while state.progress < 1:
                before = state.progress
                state.losses.append(self._step(next(batches), stream.seed))
                self._advance((self.seconds - began) / (state.step + 1 - first_step))
                bar.update(state.progress - bar.n)
                is_validated = _crossed(before, state.progress, self.config.validations)
                if is_validated or _crossed(before, state.progress, HISTORY_POINTS):
                    entry = self._record(validate if is_validated else None)
                    bar.set_postfix_str(f"step {state.step}, loss {entry['loss']:.3f}", refresh=False)
                    if is_validated:
                        cer = f", validation CER {entry['valid_cer']:.2f}% (greedy)" if validate else ""
                        logger.info("Step %d: loss %.3f%s", state.step, entry["loss"], cer)
                if self.seconds - saved >= self.config.checkpoint_seconds:
                    self._save()
                    saved = self.seconds
        batches.close()
        if self.average:
            self.network.load_state_dict(self.average.network.state_dict())

    def _step(self, batch: Batch, seed: int) -> float:
        step, device = self.state.step, self.network.device
        torch.manual_seed(hash((seed, step)))  # so that dropout needs no state in the checkpoint
        try:
            with torch.autocast(device.type, torch.bfloat16, enabled=self._bfloat16):
                total, symbols = self.network.loss(batch)
            loss = total / max(symbols, len(batch.texts))
            loss.backward()
        except torch.OutOfMemoryError:
            raise UserError(f"{device} ran out of memory. Lower it with --set training.batch_size=N.") from None
        if not math.isfinite(value := loss.item()):
            raise UserError(
                f"Training diverged at step {step}. Pass --restart with a lower --set optimizer.learning_rate=RATE."
            )
        self.optimizer.step(self.optimizer.config.rate(step, self.state.progress, step / self.budget.epoch_steps))
        if self.average:
            self.average.update(step)
        return value

    def _advance(self, seconds_per_step: float) -> None:
        state, budget, now = self.state, self.budget, self.seconds
        state.step += 1
        if budget.steps:
            state.progress = state.step / budget.steps
        else:
            # The closing work is timed by the steps so far, and the first few are too slow to judge by.
            reading = budget.closing_lines / self.config.batch_size * READING_COST * seconds_per_step
            end = budget.seconds - CLOSING_SECONDS - min(reading, budget.seconds / 4)
            spent = now - state.seconds
            state.progress = 1.0 if now >= end else state.progress + (1 - state.progress) * spent / (spent + end - now)
        state.seconds = now

    def _record(self, validate: Callable[[Recognizer], float] | None) -> dict[str, float]:
        state = self.state
        entry = {"step": state.step, "loss": round(sum(state.losses) / len(state.losses), 5)}
        if validate:
            entry["valid_cer"] = validate(self.average.network if self.average else self.network)
        state.history.append(entry)
        state.losses.clear()
        return entry

    def _workers(self) -> int:
        if self.config.workers is not None:
            return self.config.workers
        # On a CPU the network has every core, and workers would only take turns with it.
        return 0 if self.network.device.type == "cpu" else min(torch.get_num_threads(), MAX_GPU_WORKERS)

    def _tensors(self) -> dict[str, Tensor]:
        average = self.average.network.state_dict(prefix="average.") if self.average else {}
        return {**self.network.state_dict(prefix="network."), **self.optimizer.state(), **average}

    def _save(self) -> None:
        save_tensors(self.checkpoint, self._tensors(), {"state": json.dumps(asdict(self.state))})

    def _resume(self) -> State:
        try:
            with safe_open(self.checkpoint, "pt") as file:
                for name, tensor in self._tensors().items():
                    tensor.copy_(file.get_tensor(name))
                state = State(**json.loads(file.metadata()["state"]))
        except SafetensorError:
            raise UserError(f"{self.checkpoint} is damaged. Pass --restart to train from the beginning.") from None
        logger.info("Resuming at step %d.", state.step)
        return state


def _crossed(before: float, after: float, marks: int) -> bool:
    """Tell whether one of `marks` evenly spaced points, the last being 1, lies in (before, after]."""
    return int(after * marks) > int(before * marks)
