"""What every run of a recognizer does, whatever it learns from: claim the folder, train, and save."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from recognizer import leaks, storage
from recognizer.alphabet import Alphabet
from recognizer.data.stream import ExampleCache, Stream
from recognizer.decoding.language import LanguageModel
from recognizer.decoding.search import Search
from recognizer.evaluation.scoring import evaluate
from recognizer.models import build_network
from recognizer.models.base import Recognizer
from recognizer.models.ctc import CtcRecognizer
from recognizer.preparation.line import InkImage
from recognizer.reader import Reader
from recognizer.records import Dataset, Record
from recognizer.runtime import ranks
from recognizer.runtime.devices import memory_advice
from recognizer.training.finishing import search_fitting
from recognizer.training.finishing.batch_norm import has_batch_norms
from recognizer.training.finishing.final_network import Finishing
from recognizer.training.finishing.validation import Validation
from recognizer.training.inputs.label_survey import survey, warn_of_known_validation
from recognizer.training.loop.trainer import Batches, Budget, Measurement, Trainer, TrainerState
from recognizer.training.plan import Plan
from recognizer.training.run_record import RECORD, RunRecord
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.output import output_folder

logger = logging.getLogger(__name__)

CTC_READING_COST = 0.35  # of reading a line, against training on one; a decoder takes as long to read as to learn

OUTPUTS = [storage.CONFIG, storage.WEIGHTS, RECORD, LanguageModel.FILE]
MEMORY_ADVICE = "Lower --set training.micro_batch=N, stop what else uses the device, or train a smaller network."
PLAIN_NAMES = {  # for the refusal to resume
    "model": "the fingerprint of the starting model",
    "data": "the fingerprint of DATA",
    "valid": "the fingerprint of --valid",
    "corpus": "the fingerprint of --corpus",
    "generators": "the fingerprint of the synthetic lines' settings, corpus, fonts and release",
}


class ModelRun(ABC):
    """A subclass says what is learnt from, and how the model decodes. `started` is on the monotonic clock."""

    kind_of_lines = "lines"

    def __init__(self, plan: Plan, out: Path, started: float) -> None:
        if plan.parent and plan.parent.resolve() in (out.resolve(), (out / storage.SO_FAR).resolve()):
            raise UserError(f"{out} is the model to start from, and is left as it is. Give --out another folder.")
        self.plan, self.out, self.started = _for_all_ranks(plan), out, started
        self.recipe = self.plan.recipe
        self.labels = survey(plan.stored, plan.datasets, plan.generators)
        self.start = storage.load_model(plan.parent)[0] if plan.parent else None
        with memory_advice(plan.device, MEMORY_ADVICE):
            self.network = self.starting_network()
        self._finished: dict[int, tuple[Recognizer, float]] = {}

    @abstractmethod
    def batches(self, trainer: Trainer[Recognizer]) -> Batches: ...

    @abstractmethod
    def clean_lines(self, count: int) -> Sequence[InkImage]:
        """Return up to `count` of the training lines, prepared and not distorted."""

    @abstractmethod
    def search(self, network: Recognizer, is_hurried: bool = False) -> Search | None:
        """Return what the finished network decodes with."""

    @abstractmethod
    def outcome(self, trainer: Trainer[Recognizer]) -> tuple[Recognizer, TrainerState, dict[str, Any]]:
        """Return the network to save, the training that it has had, and what the record says of it."""

    @property
    def compared(self) -> Sequence[Record]:
        """The lines that are scored with the starting model, and with the finished one."""
        return list(self.plan.valid) if self.plan.continues_model else []

    @property
    def closing_lines(self) -> int:
        """How many lines are read after the last step."""
        return len(self.plan.valid) + len(self.compared) + self.finishing.cost

    def carry_out(self) -> RunRecord:
        plan = self.plan
        settings = {PLAIN_NAMES.get(key, key): value for key, value in plan.identity().items()}
        scratch = [storage.CHECKPOINT, storage.SO_FAR]
        folder = output_folder(self.out, "a model", settings, plan.options.restart, OUTPUTS, scratch)
        with memory_advice(plan.device, MEMORY_ADVICE), ExitStack() as claimed:
            is_finished = ranks.by_leader(lambda: claimed.enter_context(folder))
            if not is_finished and ranks.is_leader():
                self._lead()
            elif not is_finished:
                trainer = self._trainer(closing_lines=0)
                trainer.fit(self.batches(trainer))
        return ranks.by_leader(lambda: RunRecord.read(self.out / RECORD))

    def starting_network(self) -> Recognizer:
        characters = self.labels.characters | ({"\n"} if self.recipe.curriculum else set())
        alphabet = (self.start.alphabet if self.start else Alphabet()).grown(characters)
        torch.manual_seed(self.plan.options.seed)
        network = build_network(self.recipe.network, self.recipe.preparation.height, alphabet)
        if self.start:
            try:
                network.inherit(self.start)
            except (RuntimeError, KeyError):
                raise UserError(
                    "A model keeps the size of its network. To change it, use `recognizer train`."
                ) from None
            if added := alphabet.symbols[len(self.start.alphabet.symbols) :].replace("\n", ""):
                logger.info("New in the alphabet: %s", " ".join(added))
        return network.to(self.plan.device)

    @cached_property
    def parent(self) -> Reader | None:
        return Reader(self.plan.parent, str(self.plan.device)) if self.plan.parent else None

    @cached_property
    def language_model(self) -> LanguageModel | None:
        """As it is before this run's transcriptions."""
        plan = self.plan
        if not self.recipe.language_model:
            return None
        return search_fitting.general_language_model(plan.corpus, plan.generators, self.parent, plan.language)

    @cached_property
    def stream(self) -> Stream:
        plan, recipe = self.plan, self.recipe
        return Stream(
            stored=plan.stored,
            generators=plan.generators,
            synthetic_share=plan.synthetic_share,
            batch_size=recipe.training.batch_size,
            preparation=recipe.preparation,
            augmentation=recipe.augmentation,
            min_width=self.network.min_width,
            seed=plan.options.seed,
            synthetic_uses=recipe.synthetic.uses,
            distort_first_use=recipe.training.distort_first_use,
            cache=ExampleCache(1e6 * recipe.training.cache_megabytes),
        )

    @cached_property
    def validation(self) -> Validation | None:
        prepare = partial(self.network.prepare, config=self.recipe.preparation)
        return Validation(self.plan.valid, prepare, self.recipe.training.micro_batch) if self.plan.valid else None

    @cached_property
    def finishing(self) -> Finishing:
        config = self.recipe.training
        start = self.start if config.blending else None
        lines = self.clean_lines(config.settling_lines if start or has_batch_norms(self.network) else 0)
        return Finishing(lines, start, config.blending, config.micro_batch, config.freeze_batch_norm)

    def finished(self, trainer: Trainer[Recognizer]) -> tuple[Recognizer, float]:
        """Return the network as it would be saved now, and its share of trained weights."""
        if (step := trainer.state.step) not in self._finished:  # the last validation's network is the one to save
            self._finished = {step: self.finishing(trainer.result)}
        return self._finished[step]

    @property
    def _earlier(self) -> storage.Provenance:
        return self.parent.config.provenance if self.parent else storage.Provenance(real_data=False, runs=())

    def _lead(self) -> None:
        logger.info(self.plan.describe(self.kind_of_lines))
        inherited = ngrams.transcriptions if (ngrams := search_fitting.inherited_ngrams(self.parent)) else ()
        learnt = leaks.LearntLabels.of(self._earlier.runs, [*inherited, *self.labels.transcriptions])
        warn_of_known_validation(self.plan.valid, learnt)
        _ = self.language_model  # built now, so that a fault in the corpus shows before the training
        summary = self._score_before()
        trainer = self._trainer(self.closing_lines)
        validate = partial(self._validate, trainer) if self.validation else None
        try:
            trainer.fit(self.batches(trainer), validate, self.plan.options.on_progress)
        except KeyboardInterrupt:
            self._keep_so_far(trainer)
            raise
        network, state, outcome = self.outcome(trainer)
        self._save(self.out, network, self.search(network), state)
        if self.compared:
            summary["cer_after"] = self._cer(Reader(self.out, str(self.plan.device)))
        self._record(network, state, trainer.seconds, summary | outcome).write(self.out / RECORD)

    def _score_before(self) -> dict[str, Any]:
        if not (self.compared and self.parent):
            return {}
        scored_on = "validation" if self.plan.valid else "training"
        return {"scored_on": scored_on, "scored_lines": len(self.compared), "cer_before": self._cer(self.parent)}

    def _cer(self, reader: Reader) -> float:
        return evaluate(reader, Dataset([replace(record, split=None) for record in self.compared])).score.cer

    def _trainer(self, closing_lines: int) -> Trainer[Recognizer]:
        plan, batch_size = self.plan, self.recipe.training.batch_size
        epoch_lines = plan.line_count / (1 - plan.synthetic_share) if plan.line_count else math.inf
        reading_cost = CTC_READING_COST if isinstance(self.network, CtcRecognizer) else 1.0
        closing_steps = closing_lines * reading_cost * ranks.count() / batch_size
        seconds = 60 * (plan.options.minutes or 0)
        budget = Budget(plan.steps, seconds, self.started, closing_steps, epoch_lines / batch_size)
        return Trainer(self.network, self.recipe.training, self.recipe.optimizer, budget, self.out / storage.CHECKPOINT)

    def _validate(self, trainer: Trainer[Recognizer]) -> Measurement:
        assert self.validation
        is_last = trainer.state.progress == 1  # finishing a network costs as much as dozens of steps
        cer = self.validation.cer(self.finished(trainer)[0] if is_last else trainer.result)
        return Measurement("valid_cer", cer, f"validation CER {cer:.2f}% (greedy)")

    def _keep_so_far(self, trainer: Trainer[Recognizer]) -> None:
        if not trainer.state.step:
            return
        logger.info("Saving the model as far as it has got. Press Ctrl-C again to skip that.")
        network, folder = self.finished(trainer)[0], self.out / storage.SO_FAR
        search = self.search(network, is_hurried=True)
        (folder / storage.CONFIG).unlink(missing_ok=True)  # so that two interruptions cannot leave a mix
        self._save(folder, network, search, trainer.state)
        logger.info("Read with it by --model %s. The finished model will replace it.", folder)

    def _totals(self, state: TrainerState) -> dict[str, Any]:
        return {
            "steps": state.step,
            "lines_seen": state.step * self.recipe.training.batch_size,
            "training_lines": self.plan.line_count,
            "synthetic_share": self.plan.synthetic_share,
        }

    def _save(self, folder: Path, network: Recognizer, search: Search | None, state: TrainerState) -> None:
        plan = self.plan
        if search:
            assert search.ngrams, "a run fits no other language model"
            search.ngrams.save(folder)
        labels = {leaks.LABELS: leaks.label_filter(self.labels.transcriptions)}
        runs = (*self._earlier.runs, self._totals(state) | plan.inputs() | labels)
        config = storage.ModelConfig(
            preset=plan.preset,
            network=self.recipe.network,
            alphabet=network.alphabet.symbols,
            preparation=self.recipe.preparation,
            decoding=search.config if search else None,
            provenance=storage.Provenance(real_data=self._earlier.real_data or plan.has_real_data, runs=runs),
        )
        storage.save_model(folder, network, config)

    def _record(self, network: Recognizer, state: TrainerState, seconds: float, summary: dict[str, Any]) -> RunRecord:
        details = {
            "seconds": round(seconds, 2),
            "step_seconds": round(state.step_seconds, 2),
            "valid_lines": len(self.plan.valid),
            "valid_cer": state.history[-1].get("valid_cer") if state.history else None,
            "parameters": sum(weight.numel() for weight in network.parameters()),
            "device": str(self.plan.device),
            "processes": ranks.count(),
            "settings": self.plan.identity(),
            "history": state.history,
        }
        return RunRecord.model_validate(self._totals(state) | details | summary)


def _for_all_ranks(plan: Plan) -> Plan:
    """Join the other ranks, and return the plan of one process with all their batches in one."""
    if ranks.count() == 1:
        return plan
    ranks.join(plan.device)
    if len(set(ranks.gather(digest(plan.identity())))) > 1:
        raise UserError("The processes have different settings, data or code. Give every machine the same.")
    training = plan.recipe.training.model_copy(update={"batch_size": plan.recipe.training.batch_size * ranks.count()})
    return replace(plan, recipe=plan.recipe.model_copy(update={"training": training}))
