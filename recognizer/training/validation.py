"""Scoring a network during a run, by the same route as `recognizer evaluate`."""

from collections.abc import Iterable

from recognizer.decoding.ctc import LogProbs
from recognizer.evaluation.metrics import score
from recognizer.models.base import Recognizer, Search
from recognizer.models.ctc import CtcRecognizer
from recognizer.predictor import decode_lines, in_batches
from recognizer.preparation import PreparationConfig, prepare
from recognizer.records import Record


class Validation:
    """Lines that are prepared once and read many times."""

    def __init__(self, records: Iterable[Record], preparation: PreparationConfig) -> None:
        examples = [(prepare(record.image(), preparation), record.text) for record in records]
        self.lines = [line for line, _ in examples]
        self.texts = [text for _, text in examples]

    def cer(self, network: Recognizer, search: Search | None = None) -> float:
        hypotheses = decode_lines(network.for_reading(), self.lines, search)
        return score(self.texts, [hypothesis.text for hypothesis in hypotheses]).cer

    def log_probs(self, network: CtcRecognizer, limit: int) -> list[tuple[LogProbs, str]]:
        """Return the scores and labels of at most `limit` lines, evenly spaced."""
        stride = -(-len(self.lines) // limit)
        scores = in_batches(network.for_reading().log_probs, self.lines[::stride], network.device)
        return list(zip(scores, self.texts[::stride], strict=True))
