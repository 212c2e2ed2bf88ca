"""Fitting a line finder to a user's own pages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recognizer.evaluation.page_truth import TruePage, true_pages
from recognizer.formats.splits.several import held_out_by_name
from recognizer.layout.finder_files import SHIPPED, load_finder_config
from recognizer.training.layout.finder_recipe import load_finder_recipe
from recognizer.training.layout.finder_training import FinderScores, train_finder
from synthgen.common.errors import UserError

STEPS_PER_ROOT_PAGE, MOST_STEPS = 250, 4000
DEFAULTS = {
    "real_share": 0.7,
    "unmarked_weight": 1.0,  # whoever marks their own pages leaves out what they do not want read
    "holdout": 0.2,
    "optimizer": {"learning_rate": 0.002, "average_steps": 50},
}


def finetune_finder(
    data: Sequence[str | Path],
    out: Path,
    valid: str | Path | None = None,
    layout: Path | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overrides: Sequence[str] = (),
    restart: bool = False,
) -> FinderScores | None:
    start = layout or SHIPPED
    network = load_finder_config(start).network
    sizes = network.model_dump(exclude=set() if network.context else {"context"})
    pages = _pages(data)
    held = [page for page in pages if page.split == "valid"]
    if valid is not None:
        held = [page for page in true_pages(valid) if page.split in (None, "valid")]
        if not held:
            raise UserError(f"{valid} has splits, but no validation page. Give --valid other pages.")
    scored = {page.image_digest for page in (*held, *(page for page in pages if page.split == "test"))}
    pages = [page for page in pages if page.split in (None, "train") and page.image_digest not in scored]
    if not pages:
        raise UserError("Every page is for validation or testing, so none is left to train on. Give more DATA.")
    length = {"steps": min(round(STEPS_PER_ROOT_PAGE * len(pages) ** 0.5), MOST_STEPS), "network": sizes}
    recipe = load_finder_recipe(seed, steps, overrides, DEFAULTS, length)
    return train_finder(recipe, out, restart, pages, held, start, device)


def _pages(data: Sequence[str | Path]) -> list[TruePage]:
    """Each scan counts once, under a name that keeps the folders of DATA apart."""
    pages = {
        page.image_digest: replace(page, name=f"{number}/{page.name}", split=split or page.split)
        for number, (path, split) in enumerate(zip(data, held_out_by_name(data), strict=True))
        for page in true_pages(path)
    }
    return list(pages.values())
