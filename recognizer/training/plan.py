"""Decide what a run will do, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recognizer import storage
from recognizer.data import sources
from recognizer.data.sources import Lines
from recognizer.decoding.document import check_language
from recognizer.formats import read_dataset, read_datasets
from recognizer.formats.splits.safe_corpus import without_held_out
from recognizer.models import ARCHITECTURES
from recognizer.records import Dataset
from recognizer.runtime.devices import choose_device
from recognizer.training.encoder import recipe_and_encoder
from recognizer.training.finishing.search_fitting import language_of_labels
from recognizer.training.inputs.page_text import as_lines, checked_pages
from recognizer.training.loop.training_config import MACHINE_SETTINGS
from recognizer.training.recipe import Recipe, load_recipe
from recognizer.training.run_options import RunOptions
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.corpus import Corpus, load_corpus

# Defaults that follow the number of stored lines.
LINES_SEEN_IF_ALL_SYNTHETIC = 80_000
SYNTHETIC_SHARE_BY_LINES = {16: 0.4, 640: 0.1}  # between these, linear in the logarithm of the lines
FEWEST_LINES_COUNTED = 64  # in the length of fine-tuning; a shorter run may not learn a new character
LINES_FOR_LANGUAGE = 200
FEWEST_LINES_FOR_HOLDOUT = 100  # below this every line is needed, and a tenth would measure nothing


@dataclass(frozen=True)
class Plan:
    preset: str
    recipe: Recipe
    options: RunOptions
    device: torch.device
    parent: Path | None  # the model to start from
    datasets: Sequence[Dataset]
    lines: int | None  # --lines
    stored: Lines
    generators: Sequence[Generator]
    corpus: Corpus | None  # --corpus
    valid: Lines
    valid_fingerprint: str | None  # of --valid
    language: str | None  # of the writing, if it is known

    @property
    def line_count(self) -> int:
        """How many lines there are to learn from, beside those that are made on the fly."""
        return len(self.stored)

    @property
    def continues_model(self) -> bool:
        return self.parent is not None and not self.recipe.encoder_from

    @property
    def data_fingerprints(self) -> list[str]:
        return [dataset.fingerprint for dataset in self.datasets]

    @property
    def steps(self) -> int | None:
        """The length of the run, unless that is a time."""
        if self.options.steps or self.options.minutes:
            return self.options.steps
        counted = max(self.line_count, FEWEST_LINES_COUNTED) if self.continues_model else self.line_count
        lines_seen = self.recipe.training.length * counted**0.5 if self.line_count else LINES_SEEN_IF_ALL_SYNTHETIC
        return max(1, round(lines_seen / self.recipe.training.batch_size))

    @property
    def synthetic_share(self) -> float:
        if not self.line_count or not self.generators:
            return float(not self.line_count)
        if self.recipe.synthetic.share is not None:
            return self.recipe.synthetic.share
        sizes, shares = zip(*SYNTHETIC_SHARE_BY_LINES.items(), strict=True)
        return round(float(np.interp(np.log(self.line_count), np.log(sizes), shares)), 3)

    @property
    def has_real_data(self) -> bool:
        return any(not (dataset.synthetic or dataset.stand_in) for dataset in self.datasets)

    def describe(self, kind: str) -> str:
        synthetic = f"{self.synthetic_share:.0%} " * bool(self.line_count) + "synthetic lines"
        sources = [f"{self.line_count:,} {kind}"] * bool(self.line_count) + [synthetic] * bool(self.synthetic_share)
        length = f"{self.steps:,} steps" if self.steps else f"{self.options.minutes:g} minutes"
        validation = f", validating on {len(self.valid):,} others" if self.valid else ""
        return f"Training for {length} ({self.device}) on {' with '.join(sources)}{validation}."

    def inputs(self) -> dict[str, Any]:
        """What the run learns from, by content and never by path."""
        return {
            "model": storage.fingerprint(self.parent) if self.parent else None,
            "data": self.data_fingerprints,
            "generators": [generator.fingerprint for generator in self.generators],
            "corpus": self.corpus.digest if self.corpus else None,
            "lines": self.lines,
            "language": self.language,
            "seed": self.options.seed,
        }

    def identity(self) -> dict[str, Any]:
        """All that must be the same for a run to be resumed."""
        ignored: Any = {"training": {*MACHINE_SETTINGS, "length"}, "synthetic": {"generator"}, "encoder_from": True}
        settings = self.recipe.model_dump(mode="json", exclude=ignored)
        length = {"steps": self.steps, "minutes": self.options.minutes}
        return {"preset": self.preset, **length, **self.inputs(), "valid": self.valid_fingerprint, **settings}


def plan_training(data: Sequence[str | Path], preset: str, lines: int | None, options: RunOptions) -> Plan:
    return _plan(data, preset, *recipe_and_encoder(preset, options.overrides), lines, options)


def plan_from_model(
    data: Sequence[str | Path], model: str | Path | None, lines: int | None, options: RunOptions, command: str
) -> Plan:
    parent = storage.model_folder(model)
    config = storage.load_config(parent)
    inherited = config.model_dump(include={"network", "preparation"})
    recipe = load_recipe(config.preset, options.overrides, inherited, command)
    if recipe.preparation != config.preparation:
        raise UserError("A model keeps its preparation settings. To change them, use `recognizer train`.")
    if recipe.encoder_from:
        raise UserError("encoder_from starts a new model. Use it with `recognizer train`.")
    return _plan(data, config.preset, recipe, parent, lines, options)


def _plan(
    data: Sequence[str | Path], preset: str, recipe: Recipe, parent: Path | None, lines: int | None, options: RunOptions
) -> Plan:
    device = choose_device(options.device)
    check_language(options.language)
    if options.language == "none":
        recipe = recipe.model_copy(update={"language_model": False})
    paths = [entry for entry in data if not sources.is_synthetic(entry)]

    def cut(dataset: Dataset, path: str | Path) -> Dataset:
        if ARCHITECTURES[recipe.network.architecture].reads_paragraphs:
            return checked_pages(dataset, path)
        return as_lines(dataset, path, parent, options.device)

    read = cache(read_dataset)
    valid, valid_fingerprint = Lines.of(), None
    if options.valid is not None:
        dataset, records = sources.read_validation(options.valid, lambda path: cut(read(path), path))
        valid, valid_fingerprint = Lines.of(records), dataset.fingerprint
    given_valid = read(Path(options.valid)) if options.valid is not None else None
    datasets = list(map(cut, read_datasets(paths, given_valid), paths))
    stored = Lines.of(*sources.training_parts(paths, datasets))
    if lines is not None:
        stored = sources.chosen_lines(stored, lines, options.seed)
    elif not valid:
        valid = Lines.of(*(dataset.split("valid") for dataset in datasets))
        if not valid and recipe.training.holdout and len(stored) >= FEWEST_LINES_FOR_HOLDOUT:
            stored, valid = sources.hold_out(stored, recipe.training.holdout, options.seed)
    valid = valid.sample(recipe.training.max_valid_lines, 0)
    labelled = chain(*(dataset.records for dataset in [*datasets, given_valid] if dataset and not dataset.synthetic))
    places = [*paths, *filter(None, [options.valid])]
    learnt = (record for _, record in stored.with_parts())
    options = replace(options, corpus=without_held_out(options.corpus, places, learnt, labelled))

    configs = _generator_configs(data, recipe, is_finetuning=parent is not None and not recipe.encoder_from)
    sample = (record.text for _, record in stored.sample(LINES_FOR_LANGUAGE, 0).with_parts())
    language = language_of_labels(options.language, sample)
    generators = [sources.open_generator(config, options.corpus, language) for config in configs]
    corpus = load_corpus(options.corpus) if options.corpus else None
    return Plan(
        preset,
        recipe,
        options,
        device,
        parent,
        datasets,
        lines,
        stored,
        generators,
        corpus,
        valid,
        valid_fingerprint,
        language,
    )


def _generator_configs(data: Sequence[str | Path], recipe: Recipe, is_finetuning: bool) -> list[str | None]:
    synthetic = recipe.synthetic
    if named := [str(entry).removeprefix(sources.SYNTHETIC_PREFIX) for entry in data if sources.is_synthetic(entry)]:
        return [config or synthetic.generator for config in named]
    is_mixed = bool(is_finetuning or synthetic.generator) if synthetic.share is None else synthetic.share > 0
    return [synthetic.generator] if is_mixed else []
