"""Training a line finder, from nothing or from another, on synthetic pages and on real ones."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recognizer.evaluation.line_matching import LineCounts, LineMatching
from recognizer.evaluation.page_truth import TruePage
from recognizer.layout import LineFinder
from recognizer.layout.finder_files import CONFIG, SHIPPED, WEIGHTS, FinderConfig, load_finder_config
from recognizer.layout.network import load_network, save_network
from recognizer.runtime import ranks
from recognizer.runtime.devices import choose_device
from recognizer.storage import CHECKPOINT
from recognizer.training.layout.examples import scanned_example
from recognizer.training.layout.finder_recipe import FinderRecipe
from recognizer.training.layout.learning import LineLearner, WindowStream, page_generator
from recognizer.training.loop.trainer import Budget, Trainer
from recognizer.training.loop.training_config import MACHINE_SETTINGS
from synthgen.common.code import code_digest
from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.output import output_folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FinderScores:
    """How the lines of some pages were found before and after training."""

    pages: int
    are_held_out: bool
    before: LineCounts
    after: LineCounts

    @classmethod
    def of(cls, folder: Path) -> "FinderScores | None":
        if not (saved := load_finder_config(folder).provenance.get("scores")):
            return None
        return cls(**saved | {key: LineCounts(**saved[key]) for key in ("before", "after")})

    def __str__(self) -> str:
        which = "held out from training" if self.are_held_out else "that it trained on, so new pages will score worse"
        return f"On {self.pages} page{'s' * (self.pages > 1)} {which}:\nBefore: {self.before}\nAfter:  {self.after}"


def train_finder(
    recipe: FinderRecipe,
    out: Path,
    restart: bool = False,
    pages: Sequence[TruePage] = (),
    valid: Sequence[TruePage] = (),
    start: Path | None = None,
    device: str = "cpu",
) -> FinderScores | None:
    """Write a line finder to `out`. It is scored on `valid`, or else on the pages held out or trained on."""
    ranks.refuse_several("Training a line finder")
    if start and out.resolve() == start.resolve():
        raise UserError(f"{out} is the finder that training starts from, and is left as it is. Choose another --out.")
    if not valid:
        pages, valid = _held_out(pages, recipe)
    identity: dict[str, Any] = {
        "recipe": recipe.model_dump(mode="json", exclude=MACHINE_SETTINGS),
        "pictures": digest(page_generator(recipe.seed).fingerprint, code_digest(WindowStream.__module__)),
        "pages": digest([page.digest for page in pages], [page.digest for page in valid]),
        "start": start and _digest_of(start, recipe),
    }
    with output_folder(out, "a line finder", identity, restart, [CONFIG, WEIGHTS], [CHECKPOINT]) as is_finished:
        if not is_finished:
            first = LineFinder(folder=start or SHIPPED) if pages else None
            network = _fit(recipe, out, pages, first, start, device)
            save_network(out, network, config := FinderConfig(network=recipe.network, provenance=identity))
            if first:
                scored = valid or pages
                counts = (_counts(finder, scored) for finder in (first, LineFinder(folder=out)))
                config.provenance["scores"] = asdict(FinderScores(len(scored), bool(valid), *counts))
                save_network(out, network, config)
    return FinderScores.of(out)


def _digest_of(start: Path, recipe: FinderRecipe) -> str:
    network = load_finder_config(start).network
    if network not in (recipe.network, recipe.network.model_copy(update={"context": 0})):
        raise UserError(f"The network in {start} has other sizes than the settings ask for. Leave out --set network.")
    load_network(start)  # a damaged one is refused before anything is written
    return digest((start / WEIGHTS).read_bytes())


def _held_out(pages: Sequence[TruePage], recipe: FinderRecipe) -> tuple[list[TruePage], list[TruePage]]:
    chosen = np.random.default_rng(recipe.seed).permutation(len(pages))[: int(recipe.holdout * len(pages))].tolist()
    return [page for index, page in enumerate(pages) if index not in chosen], [pages[index] for index in sorted(chosen)]


def _fit(
    recipe: FinderRecipe,
    out: Path,
    pages: Sequence[TruePage],
    first: LineFinder | None,
    start: Path | None,
    device: str,
) -> LineLearner:
    scans = {
        page.name: scanned_example(page, first.mapper, recipe.unmarked_weight)
        for page in progress(pages, "Preparing", unit="page", leave=False)
        if first
    }
    logger.info("Training for %d steps on synthetic pages and %d real ones.", recipe.steps, len(scans))
    torch.manual_seed(recipe.seed)
    network = LineLearner(recipe)
    if start:
        network.start_from(load_network(start))
    network.to(choose_device(device))
    trainer = Trainer(network, recipe, recipe.optimizer, Budget(recipe.steps), out / CHECKPOINT)
    trainer.fit(WindowStream(recipe, scans))
    return trainer.result


def _counts(finder: LineFinder, pages: Iterable[TruePage]) -> LineCounts:
    total = LineCounts()
    for page in progress(pages, "Scoring", unit="page", leave=False):
        total += LineMatching([line.baseline for line in finder.find(page.pixels())], page.lines).counts
    return total
