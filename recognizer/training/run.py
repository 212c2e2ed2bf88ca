"""Carry out a plan: claim the folder, train, fit the language model, and save."""

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch

from recognizer import storage
from recognizer.alphabet import Alphabet
from recognizer.data.stream import Stream
from recognizer.decoding.adaptation import MAX_VALIDATION_LINES
from recognizer.decoding.language import LanguageModel
from recognizer.models import build_network
from recognizer.models.base import Recognizer, Search
from recognizer.models.ctc import CtcRecognizer
from recognizer.models.mdlstm.paragraph_network import MdlstmAttentionConfig
from recognizer.reader import Reader
from recognizer.runtime import ranks
from recognizer.runtime.devices import memory_advice
from recognizer.training.finishing import search_fitting
from recognizer.training.finishing.batch_norm import has_batch_norms
from recognizer.training.finishing.final_network import Finishing
from recognizer.training.inputs.label_survey import Labels, survey, warn_of_known_validation
from recognizer.training.plan import Plan
from recognizer.training.run_folder import RECORD, read_record, run_folder
from recognizer.training.schedules.curriculum import Curriculum
from recognizer.training.schedules.selftraining import SelfTraining
from recognizer.training.schedules.spliced import Splicing
from recognizer.training.trainer import Batches, Budget, State, Trainer
from recognizer.training.validation import Validation, prepared
from synthgen.common.errors import UserError
from synthgen.common.files import digest, write_json

logger = logging.getLogger(__name__)

OUTPUTS = [storage.CONFIG, storage.WEIGHTS, RECORD, LanguageModel.FILE]
PLAIN_NAMES = {  # for the refusal to resume
    "model": "the fingerprint of the starting model",
    "data": "the fingerprint of DATA",
    "valid": "the fingerprint of --valid",
    "corpus": "the fingerprint of --corpus",
    "generators": "the fingerprint of the drawn lines' settings, corpus, fonts and release",
}
TRAINING_LINES_SCORED = 200  # where there is nothing else to score


def run(plan: Plan, out: Path, started: float) -> dict[str, Any]:
    if plan.parent and plan.parent.resolve() == out.resolve():
        raise UserError(f"{out} is the model to start from, and is left as it is. Give --out another folder.")
    plan = _for_all_ranks(plan)
    advice = "Lower --set training.micro_batch=N, stop what else uses the device, or train a smaller network."
    with memory_advice(plan.device, advice):
        _run(plan, out, started)
    return ranks.by_leader(lambda: read_record(out / RECORD))


def _for_all_ranks(plan: Plan) -> Plan:
    """Join the other ranks, and return the plan of one process with all their batches in one."""
    if ranks.count() == 1:
        return plan
    ranks.join(plan.device)
    if len(set(ranks.gather(digest(plan.identity())))) > 1:
        raise UserError("The processes have different settings, data or code. Give every machine the same.")
    training = plan.recipe.training.model_copy(update={"batch_size": plan.recipe.training.batch_size * ranks.count()})
    return replace(plan, recipe=plan.recipe.model_copy(update={"training": training}))


def _run(plan: Plan, out: Path, started: float) -> None:
    labels = survey(plan)
    start = storage.load_model(plan.parent)[0] if plan.parent else None
    network = _starting_network(plan, labels, start)
    settings = {PLAIN_NAMES.get(key, key): value for key, value in plan.identity().items()}
    folder = run_folder(out, "a model", settings, plan.options.restart, OUTPUTS)
    with ExitStack() as claimed:
        if ranks.by_leader(lambda: claimed.enter_context(folder)):
            return
        if ranks.is_leader():
            _train(plan, labels, network, start, out, started)
        else:
            trainer = _trainer(plan, network, out, started, closing_lines=0)
            trainer.fit(_stream(plan, trainer), None)


def _starting_network(plan: Plan, labels: Labels, parent: Recognizer | None) -> Recognizer:
    alphabet = (parent.alphabet if parent else Alphabet()).grown(labels.characters)
    torch.manual_seed(plan.options.seed)
    network = build_network(plan.recipe.network, plan.recipe.preparation.height, alphabet)
    if parent:
        try:
            network.inherit(parent)
        except (RuntimeError, KeyError):
            raise UserError("A model keeps the size of its network. To change it, use `recognizer train`.") from None
        if added := alphabet.symbols[len(parent.alphabet.symbols) :].replace("\n", ""):
            logger.info("New in the alphabet: %s", " ".join(added))
    return network.to(plan.device)


def _train(
    plan: Plan, labels: Labels, network: Recognizer, start: Recognizer | None, out: Path, started: float
) -> None:
    recipe = plan.recipe
    parent = Reader(plan.parent, str(plan.device)) if plan.parent else None
    logger.info(_describe(plan))
    inherited = ngrams.transcriptions if (ngrams := search_fitting.inherited_ngrams(parent)) else ()
    warn_of_known_validation(plan, [*inherited, *labels.transcriptions])
    prepare = partial(network.prepare, config=recipe.preparation)
    scored = partial(Validation, prepare=prepare, at_once=recipe.training.micro_batch)
    validation = scored(plan.valid) if plan.valid else None
    # Validation labels set the search's weights only in a run that may use every label of real handwriting.
    is_tuned = bool(recipe.language_model and validation and labels.transcriptions and plan.lines is None)
    comparison, summary = None, {}
    if parent and not recipe.encoder_from and (plan.valid or (plan.stored and not recipe.adaptation)):
        comparison = validation or scored(plan.stored.sample(TRAINING_LINES_SCORED, 0))
        summary = {
            "scored_on": "validation" if validation else "training",
            "scored_lines": len(comparison.lines),
            "cer_before": comparison.cer(parent.network, parent.search),
        }
    language_model = search_fitting.general_language_model(plan, parent) if recipe.language_model else None
    texts, symbols = labels.transcriptions, network.alphabet.symbols
    # Synthetic labels are mostly the corpus again, and would only crowd out the transcriptions of later runs.
    if (
        language_model
        and labels.synthetic
        and not search_fitting.is_familiar(language_model, labels.synthetic, symbols)
    ):
        texts = [*labels.synthetic, *texts]

    finish = _finishing(plan, network, start if recipe.training.blending else None)
    closing_lines = len(plan.valid) + (len(comparison.lines) if comparison else 0) + finish.cost
    closing_lines += 3 * min(len(plan.valid), MAX_VALIDATION_LINES) * is_tuned  # tuning searches each line many times
    trainer = _trainer(plan, network, out, started, closing_lines)
    search = search_fitting.inherited_search(network, language_model, parent) if recipe.adaptation else None
    state = trainer.state
    finished_at = lru_cache(1)(lambda step: finish(trainer.result))  # the last validation's network is the one to save
    validate = (lambda: validation.cer(finished_at(state.step)[0])) if validation else None
    trainer.fit(_stream(plan, trainer, search, start), validate)
    if state.progress == 1:
        network, summary["trained_share"] = finished_at(state.step)
    else:  # self-training gave up
        network, summary["trained_share"], state = _starting_network(plan, labels, start), 0.0, State()
    if recipe.adaptation:
        summary["adapted"] = state.progress == 1
    elif language_model:
        search = search_fitting.fit_search(network, language_model, texts, validation if is_tuned else None)
    if search:
        assert search.ngrams, "a run fits no other language model"
        search.ngrams.save(out)
    if comparison:
        summary["cer_after"] = comparison.cer(network, search)
    totals = {
        "steps": state.step,
        "lines_seen": state.step * recipe.training.batch_size,
        "training_lines": len(plan.stored),
        "synthetic_share": plan.synthetic_share,
    }
    storage.save_model(out, network, _model_config(plan, network, search, parent, totals))
    details = {
        "seconds": round(trainer.seconds, 2),
        "step_seconds": round(state.step_seconds, 2),
        "groups": len(labels.groups),
        "valid_lines": len(plan.valid),
        "valid_cer": state.history[-1].get("valid_cer") if state.history else None,
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "device": str(plan.device),
        "processes": ranks.count(),
    }
    write_json(out / RECORD, totals | details | summary | {"settings": plan.identity(), "history": state.history})


def _finishing(plan: Plan, network: Recognizer, start: Recognizer | None) -> Finishing:
    recipe, config = plan.recipe, plan.recipe.training
    sample = plan.stored.sample(config.settling_lines if start or has_batch_norms(network) else 0, 0)
    prepare = partial(network.prepare, config=recipe.preparation)
    lines = [record.image() if recipe.adaptation else prepared(record, prepare) for record in sample]
    return Finishing(lines, start, config.blending, config.micro_batch)


def _trainer(plan: Plan, network: Recognizer, out: Path, started: float, closing_lines: int) -> Trainer:
    epoch_lines = len(plan.stored) / (1 - plan.synthetic_share) if plan.stored else math.inf
    epoch_steps = epoch_lines / plan.recipe.training.batch_size
    budget = Budget(plan.steps, 60 * (plan.options.minutes or 0), started, closing_lines, epoch_steps)
    return Trainer(network, plan.recipe, budget, out / storage.CHECKPOINT)


def _describe(plan: Plan) -> str:
    drawn = f"{plan.synthetic_share:.0%} " * bool(plan.stored) + "lines drawn on the fly"
    stored = f"{len(plan.stored):,} {'unlabelled lines' if plan.recipe.adaptation else 'lines'}"
    sources = " with ".join([stored] * bool(plan.stored) + [drawn] * bool(plan.synthetic_share))
    length = f"{plan.steps:,} steps" if plan.steps else f"{plan.options.minutes:g} minutes"
    validation = f", validating on {len(plan.valid):,} others" if plan.valid else ""
    return f"Training for {length} ({plan.device}) on {sources}{validation}."


def _stream(plan: Plan, trainer: Trainer, search: Search | None = None, start: Recognizer | None = None) -> Batches:
    recipe, network = plan.recipe, trainer.network
    lines = Stream(
        stored=plan.stored,
        generators=plan.generators,
        synthetic_share=plan.synthetic_share,
        batch_size=recipe.training.batch_size,
        preparation=recipe.preparation,
        augmentation=recipe.augmentation,
        min_width=network.min_width,
        seed=plan.options.seed,
        synthetic_uses=recipe.synthetic.uses,
    )
    if isinstance(recipe.network, MdlstmAttentionConfig):
        return Curriculum(lines, recipe.curriculum, recipe.network.max_pixels, lambda: trainer.state.progress)
    if recipe.adaptation:
        assert start, "adapting always starts from a model"
        return SelfTraining(lines, recipe.adaptation, trainer.result, start, search, trainer.state)
    if recipe.splicing.share and 0 < len(plan.stored) <= recipe.splicing.max_lines:
        assert isinstance(network, CtcRecognizer)
        return Splicing(lines, recipe.splicing, network, trainer.state)
    return lines


def _model_config(
    plan: Plan, network: Recognizer, search: Search | None, parent: Reader | None, totals: dict[str, Any]
) -> storage.ModelConfig:
    earlier = parent.config.provenance if parent else storage.Provenance(real_data=False, runs=())
    return storage.ModelConfig(
        preset=plan.preset,
        network=plan.recipe.network,
        alphabet=network.alphabet.symbols,
        preparation=plan.recipe.preparation,
        decoding=search.config if search else None,
        provenance=storage.Provenance(
            real_data=earlier.real_data or plan.has_real_data, runs=(*earlier.runs, totals | plan.inputs())
        ),
    )
