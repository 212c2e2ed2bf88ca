"""Scoring a study's models. Each score is kept, so that an interrupted study reads nothing twice."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from recognizer.evaluation.score_tables import Summary
from recognizer.evaluation.scoring import evaluate
from recognizer.reader import Reader
from recognizer.records import Dataset
from recognizer.studies.runner import StudyModel
from recognizer.training.run_record import JsonRecord
from synthgen.common.code import code_digest
from synthgen.common.files import digest, write_json


class _KeptScore(JsonRecord):
    cer: float
    wer: float
    lines: int


@dataclass(frozen=True)
class Scorer:
    dataset: Dataset
    folder: Path
    device: str
    limit: int | None = None  # lines, spread over the split

    def __call__(self, model: StudyModel, split: str | None, decoding: str) -> Summary:
        key = digest(model.key, self.dataset.fingerprint, split, decoding, self.limit, code_digest(evaluate.__module__))
        path = self.folder / f"{key}.json"
        if not path.exists():
            reader = _reader(model, self.device)
            write_json(path, evaluate(reader, self.dataset, split, decoding == "greedy", self.limit).summary())
        return _KeptScore.read(path).as_dict()


@lru_cache(1)
def _reader(model: StudyModel, device: str) -> Reader:
    return Reader(model.folder, device)
