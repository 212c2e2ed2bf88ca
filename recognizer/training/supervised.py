"""`train` and `finetune`: a run that learns from labels."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from recognizer.data.sources import sampled_positions
from recognizer.decoding.adaptation import MAX_VALIDATION_LINES
from recognizer.decoding.search import Search
from recognizer.models.base import Recognizer
from recognizer.models.ctc import CtcRecognizer
from recognizer.models.mdlstm.paragraph_network import MdlstmAttentionConfig
from recognizer.preparation.line import InkImage
from recognizer.records import Record
from recognizer.training.finishing import search_fitting
from recognizer.training.finishing.validation import prepared
from recognizer.training.loop.trainer import Batches, Trainer, TrainerState
from recognizer.training.run import ModelRun
from recognizer.training.schedules.curriculum import Curriculum
from recognizer.training.schedules.cut_and_splice import CutAndSplice

TRAINING_LINES_SCORED = 200  # where there is nothing else to score
TUNING_READS = 3  # tuning searches each line many times, which takes as long as reading it this often


class SupervisedRun(ModelRun):
    def batches(self, trainer: Trainer[Recognizer]) -> Batches:
        recipe = self.recipe
        if isinstance(config := recipe.network, MdlstmAttentionConfig):
            return Curriculum(
                self.stream, recipe.curriculum, config.max_pixels, lambda: trainer.state.progress, config.photo_height
            )
        if recipe.splicing.cuts_lines and 0 < self.plan.line_count <= recipe.splicing.max_lines:
            assert isinstance(self.network, CtcRecognizer)
            return CutAndSplice(self.stream, recipe.splicing, self.network, trainer.state)
        return self.stream

    def clean_lines(self, count: int) -> Sequence[InkImage]:
        positions = sampled_positions(self.plan.line_count, count, 0).tolist()
        if self.network.reads_paragraphs:
            prepare = partial(self.network.prepare, config=self.recipe.preparation)
            return [prepared(self.plan.stored[position], prepare) for position in positions]
        return [self.stream.example(position)[0] for position in positions]  # which training then finds prepared

    def search(self, network: Recognizer, is_hurried: bool = False) -> Search | None:
        if not self.language_model:
            return None
        texts, synthetic = self.labels.transcriptions, self.labels.synthetic
        # Synthetic labels are mostly the corpus again, and would only crowd out the transcriptions of later runs.
        if synthetic and not search_fitting.is_familiar(self.language_model, synthetic, network.alphabet.symbols):
            texts = [*synthetic, *texts]
        tuning = self.validation if self._tunes_search and not is_hurried else None
        return search_fitting.fit_search(network, self.language_model, texts, tuning)

    def outcome(self, trainer: Trainer[Recognizer]) -> tuple[Recognizer, TrainerState, dict[str, Any]]:
        network, share = self.finished(trainer)
        return network, trainer.state, {"trained_share": share, "groups": len(self.labels.groups)}

    @property
    def compared(self) -> Sequence[Record]:
        plan = self.plan
        return list(plan.valid or plan.stored.sample(TRAINING_LINES_SCORED, 0)) if plan.continues_model else []

    @property
    def closing_lines(self) -> int:
        tuned = min(len(self.plan.valid), MAX_VALIDATION_LINES) * self._tunes_search
        return super().closing_lines + TUNING_READS * tuned

    @property
    def _tunes_search(self) -> bool:
        """Validation labels set the search's weights only in a run that may use every label of real handwriting."""
        return bool(self.recipe.language_model and self.labels.transcriptions and self.plan.lines is None)
