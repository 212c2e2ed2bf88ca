"""Train the character LSTM, and give it to a model that writes one character at a time."""

import logging
import re
import shutil
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveInt

from recognizer import leaks, storage
from recognizer.alphabet import Alphabet
from recognizer.data.sources import Lines, chosen_lines, training_parts
from recognizer.decoding.language import sample_evenly
from recognizer.decoding.lm.lstm import CharacterLstm
from recognizer.decoding.search_config import SearchConfig
from recognizer.formats import read_datasets
from recognizer.formats.splits.safe_corpus import without_held_out
from recognizer.limits import Width
from recognizer.models import ARCHITECTURES
from recognizer.models.attention import AttentionRecognizer
from recognizer.models.base import Loss
from recognizer.records import Dataset
from recognizer.runtime import ranks
from recognizer.runtime.devices import choose_device, memory_advice
from recognizer.training.inputs.page_text import as_lines
from recognizer.training.loop.optimizer import OptimizerConfig
from recognizer.training.loop.trainer import Budget, Trainer
from recognizer.training.loop.training_config import MACHINE_SETTINGS, LoopConfig
from recognizer.training.run_options import RunOptions
from recognizer.training.run_record import RECORD, LstmRecord
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, digest, write_json
from synthgen.common.output import output_folder
from synthgen.corpus import Corpus, load_corpus
from synthgen.settings import Settings, load_settings

logger = logging.getLogger(__name__)

LINE_LENGTH = 50  # characters
LINE = re.compile(rf"\S.{{0,{LINE_LENGTH - 1}}}\S{{0,20}}")
PAPER_FUSION = {"language_model": "lstm", "beam": 1, "weight": 0.2, "bonus": 0.0}


class LstmRecipe(Settings):
    units: Width = Field(default=256, description="Units of the LSTM. Kang et al. use 2,400.")
    corpus_lines: PositiveInt = Field(
        default=130_000, description="A longer corpus is sampled evenly down to this many lines."
    )
    optimizer: OptimizerConfig = OptimizerConfig()
    training: LoopConfig = LoopConfig()


LSTM_DEFAULTS = {"optimizer": {"learning_rate": 0.005}, "training": {"batch_size": 32}}


class TextBatch(NamedTuple):
    texts: list[str]

    def rows(self, chosen: slice) -> "TextBatch":
        return TextBatch(self.texts[chosen])


@dataclass(frozen=True)
class TextStream:
    """Lines of text for the trainer, in place of lines of handwriting. A batch depends on the seed and the step."""

    lines: Sequence[str]
    batch_size: int
    seed: int

    def batches(self, first_step: int, *_: object) -> Generator[TextBatch, None, None]:
        order = np.random.default_rng(self.seed).permutation(len(self.lines))
        for start in count(first_step * self.batch_size, self.batch_size):
            chosen = order.take(range(start, start + self.batch_size), mode="wrap")
            yield TextBatch([self.lines[index] for index in chosen])


class _TrainableLstm(CharacterLstm):
    def loss(self, batch: TextBatch) -> Loss:
        return Loss(self.negative_log_likelihood(batch.texts), sum(len(text) + 1 for text in batch.texts))


def train_lstm(data: Sequence[str | Path], out: Path, lines: int | None, options: RunOptions) -> LstmRecord:
    """Learn from the corpus and from the labels that `train` would choose with the same `lines` and seed."""
    started = time.monotonic()
    ranks.refuse_several("recognizer train-lm")
    recipe = load_settings(LstmRecipe, LSTM_DEFAULTS, overrides=options.overrides)
    device = choose_device(options.device)
    datasets = [_cut(*each, lines, options.device) for each in zip(read_datasets(data), data, strict=True)]
    stored = Lines.of(*training_parts(data, datasets))
    if lines is not None:
        stored = chosen_lines(stored, lines, options.seed)
    labels = [line for _, record in stored.with_parts() for line in record.text.splitlines()]
    learnt, labelled = (record for _, record in stored.with_parts()), chain(*(each.records for each in datasets))
    corpus = load_corpus(without_held_out(options.corpus, data, learnt, labelled))
    texts = [*_corpus_lines(corpus, recipe.corpus_lines), *labels]
    epoch_steps = len(texts) / recipe.training.batch_size
    steps = options.steps or max(1, round(epoch_steps))

    fingerprints = [dataset.fingerprint for dataset in datasets]
    inputs = {"steps": steps, "data": fingerprints, "corpus": corpus.digest, "lines": lines, "seed": options.seed}
    identity = inputs | recipe.model_dump(mode="json", exclude={"training": MACHINE_SETTINGS})
    outputs, scratch = [CharacterLstm.FILE, RECORD], [storage.CHECKPOINT]
    with output_folder(out, "a language model", identity, options.restart, outputs, scratch) as is_finished:
        if not is_finished:
            logger.info(
                f"Training for {steps:,} steps ({device}) on {len(texts):,} lines, {len(labels):,} of them labels."
            )
            figures = _fit(
                texts, recipe, Budget(steps, started=started, epoch_steps=epoch_steps), options.seed, device, out
            )
            known = {leaks.LABELS: leaks.label_filter(labels)}
            real_data = any(not (dataset.synthetic or dataset.stand_in) for dataset in datasets)
            LstmRecord(**figures, real_data=real_data, inputs=inputs | known).write(out / RECORD)
    return LstmRecord.read(out / RECORD)


def _fit(
    texts: Sequence[str], recipe: LstmRecipe, budget: Budget, seed: int, device: torch.device, out: Path
) -> dict[str, Any]:
    with memory_advice(device, "Lower --set units=N, or stop what else uses the device."):
        torch.manual_seed(seed)
        model = _TrainableLstm(Alphabet(" ").grown("".join(texts)), recipe.units).to(device)
        trainer = Trainer(model, recipe.training, recipe.optimizer, budget, out / storage.CHECKPOINT)
    trainer.fit(TextStream(texts, recipe.training.batch_size, seed))
    storage.save_tensors(out / CharacterLstm.FILE, trainer.result.state_dict(), {"alphabet": model.alphabet.symbols})
    return {
        "steps": trainer.state.step,
        "lines_seen": trainer.state.step * recipe.training.batch_size,
        "seconds": round(trainer.seconds, 2),
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "history": trainer.state.history,
    }


def _cut(dataset: Dataset, path: str | Path, lines: int | None, device: str) -> Dataset:
    """A page's text is taken whole, unless lines are counted or some of it may be a machine's."""
    is_doubtful = dataset.has_pages and any(record.unchecked for record in dataset.records)
    return as_lines(dataset, path, device=device) if lines or is_doubtful else dataset


def _corpus_lines(corpus: Corpus, wanted: int) -> list[str]:
    text = sample_evenly(corpus.chunks(), sum(corpus.characters.values()), wanted * LINE_LENGTH)
    return [line.rstrip() for line in LINE.findall(text)]


def fuse(model: Path, lstm: Path, out: Path, overrides: Sequence[str] = (), restart: bool = False) -> SearchConfig:
    """Write a copy of a model that decodes with the LSTM, as in the paper unless `overrides` change the search."""
    _, config = storage.load_model(model)
    if not issubclass(ARCHITECTURES[config.network.architecture], AttentionRecognizer):
        raise UserError(f"{model} is a CTC model, which decodes with n-grams. Fuse a model that has attention.")
    if out.resolve() in (model.resolve(), lstm.resolve()):
        raise UserError(f"{out} is an input, and is left as it is. Give --out another folder.")
    decoding = load_settings(SearchConfig, PAPER_FUSION, overrides=overrides)
    if decoding.language_model != "lstm":
        raise UserError("A fused model decodes with its LSTM. For n-grams, use the model that it is made from.")
    if decoding.ctc_weight and not getattr(config.network, "ctc_share", 0):
        raise UserError(f"{model} has no CTC output to decode with. Leave out ctc_weight.")
    CharacterLstm.load(lstm)  # a damaged one is refused before anything is written
    run = LstmRecord.read(lstm / RECORD)
    provenance = storage.Provenance(
        real_data=config.provenance.real_data or run.real_data, runs=(*config.provenance.runs, run.inputs)
    )
    fused = config.model_copy(update={"decoding": decoding, "provenance": provenance}).model_dump(mode="json")

    files = [model / storage.WEIGHTS, lstm / CharacterLstm.FILE]
    identity = {"weights": digest(*(file.read_bytes() for file in files)), "decoding": fused["decoding"]}
    outputs = [storage.CONFIG, *(file.name for file in files)]
    with output_folder(out, "a fused model", identity, restart, outputs) as is_finished:
        if not is_finished:
            for file in files:
                with atomic_write(out / file.name) as temporary:
                    shutil.copyfile(file, temporary)
            write_json(out / storage.CONFIG, fused)
    return decoding
