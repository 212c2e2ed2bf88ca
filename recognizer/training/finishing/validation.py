"""Scoring a network during a run, by the same route as `recognizer evaluate`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from recognizer.decoding.greedy import LogProbs
from recognizer.decoding.reading_order import logical_frames
from recognizer.decoding.search import Search
from recognizer.evaluation.metrics import score
from recognizer.models.base import Recognizer
from recognizer.models.ctc import CtcRecognizer
from recognizer.models.inference import decode_lines, in_batches
from recognizer.preparation.line import InkImage
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

T = TypeVar("T")


def prepared(record: Record, prepare: Callable[[GreyImage], InkImage]) -> InkImage:
    image = record.image()
    try:
        return prepare(image)
    except UserError as error:
        raise UserError(f"{record.id} cannot be read. {error}") from None


class Validation:
    """Lines that are prepared once and read many times, at most `at_once` in a batch if memory is short."""

    def __init__(
        self, records: Iterable[Record], prepare: Callable[[GreyImage], InkImage], at_once: int | None = None
    ) -> None:
        self.at_once = at_once
        records = list(records)
        self.lines = [prepared(record, prepare) for record in records]
        self.texts = [record.text for record in records]

    def cer(self, network: Recognizer, search: Search | None = None) -> float:
        hypotheses = self._in_parts(partial(decode_lines, network.for_reading(), search=search), self.lines)
        return score(self.texts, [hypothesis.text for hypothesis in hypotheses]).cer

    def log_probs(self, network: CtcRecognizer, limit: int) -> list[tuple[LogProbs, str]]:
        """Return the scores and labels of at most `limit` lines, evenly spaced."""
        stride = -(-len(self.lines) // limit)
        read = partial(in_batches, network.for_reading().log_probs, device=network.device)
        scores = [logical_frames(line, network.alphabet.symbols) for line in self._in_parts(read, self.lines[::stride])]
        return list(zip(scores, self.texts[::stride], strict=True))

    def _in_parts(self, read: Callable[[Sequence[InkImage]], list[T]], lines: Sequence[InkImage]) -> list[T]:
        size = self.at_once or len(lines)
        return [result for start in range(0, len(lines), size) for result in read(lines[start : start + size])]
