"""The --out folder of a run that trains: one process at a time, and a checkpoint until the run is marked finished."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recognizer.storage import CHECKPOINT
from synthgen.common.errors import UserError
from synthgen.common.files import PARTIAL_SUFFIX, cache_dir, digest
from synthgen.common.output import claim_output, mark_finished

logger = logging.getLogger(__name__)

RECORD = "run.json"
FIGURES = {"steps", "lines_seen", "seconds", "scored_lines", "valid_lines", "cer_before", "cer_after", "loss"}
LOCK_SECONDS = 10  # the workers of a killed run hold its lock until they notice, which takes up to 5


@contextmanager
def run_folder(
    out: Path, kind: str, settings: Mapping[str, Any], restart: bool, outputs: Sequence[str]
) -> Iterator[bool]:
    """Claim `out`, and tell whether its run has finished. If not, it has when the block ends without an error."""
    try:
        # Not in `out`, which may yet prove to be someone else's.
        lock = FileLock(cache_dir("locks") / digest(out.resolve())).acquire(LOCK_SECONDS)
    except Timeout:
        raise UserError(f"Another command is still writing to {out}. Stop it, or choose another --out.") from None
    with lock:
        if is_finished := claim_output(out, kind, settings, restart, [*outputs, CHECKPOINT]):
            logger.info("%s already holds this run, finished.", out)
        for half_written in out.glob(f".*{PARTIAL_SUFFIX}"):
            half_written.unlink()
        yield is_finished
        if not is_finished:
            mark_finished(out, scratch=[CHECKPOINT])
        if (out / CHECKPOINT).exists():  # last, or an interruption could lose the whole run
            (out / CHECKPOINT).unlink()


class _Fields(dict[str, Any]):
    """A JSON object that names its file when a key has been edited out, or a figure spoilt."""

    def __init__(self, path: Path, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.path = path

    def __getitem__(self, key: str) -> Any:
        # Settings have no steps in a timed run, and a run without validation lines has no CER.
        is_figure = (key in FIGURES and "preset" not in self) or (key == "valid_cer" and self.get("valid_lines"))
        if key not in self or (is_figure and not isinstance(self.get(key), int | float)):
            what = f"number for {key!r}" if key in self else repr(key)
            raise UserError(
                f"{self.path} has no {what}. Put it back, or repeat the command that made it, with --restart."
            )
        return super().__getitem__(key)


def read_record(path: Path) -> dict[str, Any]:
    try:
        return _Fields(path, json.loads(path.read_bytes(), object_hook=partial(_Fields, path)))
    except (ValueError, TypeError, FileNotFoundError):
        raise UserError(f"{path} is missing or damaged. Repeat the command that made it, with --restart.") from None
