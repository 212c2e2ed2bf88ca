"""Scoring a study's models. Each score is kept, so that an interrupted study reads nothing twice."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from recognizer.evaluation.score_tables import Summary
from recognizer.evaluation.scoring import evaluate, evaluate_both_ways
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
        key = digest(model.key, self.dataset.fingerprint, split, self.limit, code_digest(evaluate.__module__))
        paths = {name: self.folder / f"{key}-{name}.json" for name in ("greedy", "default")}
        if not paths[decoding].exists():
            reader = _reader(model, self.device)
            if reader.engine.has_frames:  # the other decoding then costs little, and most tables want it too
                evaluations = list(evaluate_both_ways(reader, self.dataset, split, self.limit))
            else:
                evaluations = [evaluate(reader, self.dataset, split, decoding == "greedy", self.limit)]
            for evaluation in evaluations:
                write_json(paths["greedy" if evaluation.greedy else "default"], evaluation.summary())
        return _KeptScore.read(paths[decoding]).as_dict()


@lru_cache(1)
def _reader(model: StudyModel, device: str) -> Reader:
    return Reader(model.folder, device)
