"""Training the line finder. A run is a pure function of its recipe, so it can stop and carry on at any step."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from recognizer.layout import network as files
from recognizer.layout.maps import SIDE_MULTIPLE, SIZE
from recognizer.layout.network import FinderConfig, LineNetwork, NetworkConfig, as_batch
from recognizer.storage import CHECKPOINT, save_tensors
from recognizer.training.layout.scenes import Hand, compose, draw_hand, pool_generator
from recognizer.training.loop.optimizer import Optimizer, OptimizerConfig
from recognizer.training.run_folder import run_folder
from synthgen import Generator
from synthgen.common.code import code_digest
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.settings import Settings

logger = logging.getLogger(__name__)


class FinderRecipe(Settings):
    """The defaults made the shipped weights."""

    steps: PositiveInt = 2200
    seed: NonNegativeInt = 0
    hands: PositiveInt = Field(default=1200, description="paragraphs in the pool, each by another writer")
    batch_size: PositiveInt = 6
    height: int = Field(default=128, gt=0, multiple_of=SIDE_MULTIPLE, description="pixels of a picture")
    width: int = Field(default=224, gt=0, multiple_of=SIDE_MULTIPLE, description="pixels of a picture")
    size_weight: float = Field(default=0.15, ge=0, description="of the error in the writing's size, in the loss")
    checkpoint_steps: PositiveInt = 100
    network: NetworkConfig = NetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig(learning_rate=0.008)


def train_finder(recipe: FinderRecipe, out: Path, restart: bool = False) -> None:
    generator = pool_generator(recipe.seed)
    pictures = digest(generator.fingerprint, code_digest(compose.__module__))
    provenance = {"recipe": recipe.model_dump(mode="json"), "pictures": pictures}
    with run_folder(out, "a line finder", provenance, restart, [files.CONFIG, files.WEIGHTS]) as is_finished:
        if not is_finished:
            network = _fit(recipe, generator, out)
            files.save_network(out, network, FinderConfig(network=recipe.network, provenance=provenance))


def _fit(recipe: FinderRecipe, generator: Generator, out: Path) -> LineNetwork:
    hands = [draw_hand(generator, index) for index in progress(range(recipe.hands), "Drawing", unit="paragraph")]
    torch.manual_seed(recipe.seed)
    network = LineNetwork(recipe.network)
    optimizer = Optimizer(network, recipe.optimizer)
    done = torch.tensor(0)
    state = {**network.state_dict(prefix="network."), **optimizer.state(), "steps": done}
    if (out / CHECKPOINT).exists():
        _restore(state, out / CHECKPOINT)
    losses = []
    for step in progress(range(int(done), recipe.steps), "Training", initial=int(done), total=recipe.steps):
        inks, truth = _batch(hands, recipe, step)
        loss = _loss(network(inks), truth, recipe.size_weight)
        loss.backward()
        optimizer.step(recipe.optimizer.rate(step, step / recipe.steps, epochs=0))
        losses.append(loss.item())
        if done.add_(1) % recipe.checkpoint_steps == 0:
            save_tensors(out / CHECKPOINT, state)
            logger.info("Step %d: loss %.4f", step + 1, np.mean(losses[-recipe.checkpoint_steps :]))
    return network


def _batch(hands: Sequence[Hand], recipe: FinderRecipe, step: int) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng([recipe.seed, step])
    scenes = [compose(hands, (recipe.height, recipe.width), rng) for _ in range(recipe.batch_size)]
    inks, maps = map(np.stack, zip(*scenes, strict=True))
    return as_batch(np.ascontiguousarray(inks)), torch.from_numpy(maps)


def _loss(maps: Tensor, truth: Tensor, size_weight: float) -> Tensor:
    middles = functional.binary_cross_entropy_with_logits(maps[:, :SIZE], truth[:, :SIZE]) * SIZE
    on_line = truth[:, :SIZE].sum(dim=1)
    size = ((maps[:, SIZE] - truth[:, SIZE]).abs() * on_line).sum() / (on_line.sum() + 1)
    return middles + size_weight * size


def _restore(state: dict[str, Tensor], checkpoint: Path) -> None:
    try:
        saved = safetensors.torch.load_file(checkpoint)
    except SafetensorError:
        raise UserError(f"{checkpoint} is damaged. Pass --restart to train from the beginning.") from None
    for name, tensor in state.items():
        tensor.copy_(saved[name])
    logger.info("Resuming at step %d.", saved["steps"])
