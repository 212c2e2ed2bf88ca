"""Teaching from the web page: fine-tune on what is checked, test on held-out lines, and read the rest again.

It runs as a process of its own, and tells how far it is through a note in the collection's store.
"""

import json
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recognizer import storage
from recognizer.collection.filing import adopt, file_reading, settings_of
from recognizer.collection.page_reading import PageJob
from recognizer.collection.read_files import ReadCommand
from recognizer.collection.spreadsheet import write_spreadsheet
from recognizer.collection.view_files import Views
from recognizer.formats.corrections.checked_lines import page_records, with_scans
from recognizer.formats.corrections.edited_files import take_edits
from recognizer.formats.corrections.migration import MODELS, open_collection
from recognizer.leaks import LearntLabels, is_tracked
from recognizer.reader import Reader, ReadOptions
from recognizer.records import Record
from recognizer.review.workspace import located, model_of, options_of
from recognizer.transcripts.database import Database, printable
from recognizer.transcripts.identity import ScanFinder
from synthgen.common.errors import UserError
from synthgen.common.files import cache_dir, digest

log = logging.getLogger(__name__)

FEWEST_LINES = 10
ONE_HELD_OUT_IN = 8
FEWEST_HELD_OUT, MOST_HELD_OUT = 3, 200
PAGES_AT_ONCE = 200  # in memory while they are read again
REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Lesson:
    steps: int | None = None  # None suits the number of lines, and 0 only reads again
    overrides: Sequence[str] = ()


LESSONS = {"quick": Lesson(280), "thorough": Lesson(), "read": Lesson(0)}


class _Stopped(Exception):
    pass


def start(folder: Path, lesson: Lesson, device: str) -> "subprocess.Popen[bytes]":
    with open_collection(folder) as database:
        database.set_note("stop_teaching", False)
        database.set_note("teaching", {"phase": "preparing", "progress": 0})
    return subprocess.Popen([sys.executable, "-P", "-m", __name__, str(folder), json.dumps(asdict(lesson)), device])


def is_running(folder: Path) -> bool:
    try:
        with _lock(folder).acquire(0):
            return False
    except Timeout:
        return True


def _lock(folder: Path) -> FileLock:
    return FileLock(cache_dir("locks") / digest("teaching", folder.resolve()))


def held_out(records: Sequence[Record]) -> list[Record]:
    """Choose by each line's image, so that a line once held out is never learnt from by a later model."""

    def lot(record: Record) -> float:
        image = record.encoded() if isinstance(record.source, Path | bytes) else record.source.digest
        return int(digest(image)[:8], 16) / 16**8

    lots = sorted((lot(record), number) for number, record in enumerate(records) if not record.is_page)
    share = sum(value < 1 / ONE_HELD_OUT_IN for value, _ in lots)
    return [records[number] for _, number in lots[: min(max(share, FEWEST_HELD_OUT), MOST_HELD_OUT)]]


def _new_to(model: str | Path, records: Sequence[Record]) -> Sequence[Record]:
    """A model from `finetune` may have learnt some of these lines. One that it does not track may be too."""
    learnt = LearntLabels.of(storage.load_config(storage.model_folder(model)).provenance.runs)
    new = [record for record in records if not learnt.share_of([record])]
    has_learnt = learnt.leak_into(records)
    return [record for record in new if not has_learnt or is_tracked(record.text)]


class Teacher:
    def __init__(self, database: Database, lesson: Lesson, device: str) -> None:
        self._database, self._lesson, self._device = database, lesson, device
        self._options, self._layout = options_of(database), database.note("model", {}).get("layout")
        self._status: dict[str, Any] = {}
        self._reported = 0.0
        self._phase_start = 0.0, 0.0  # the time, and the progress then

    def run(self) -> None:
        try:
            take_edits(self._database)
            if self._lesson.steps == 0 or self._teach():
                self._read_again()
            self._status |= {"phase": "done"}
        except (_Stopped, KeyboardInterrupt):
            self._status |= {"phase": "stopped"}
        except (UserError, OSError) as error:
            self._status |= {"phase": "failed", "message": printable(str(error))}
        self._database.set_note("teaching", self._status)

    def _report(self, phase: str, progress: float) -> None:
        now = time.monotonic()
        if phase != self._status.get("phase"):
            self._phase_start = now, progress
        elif now - self._reported < REPORT_SECONDS:
            return
        seconds, gained = now - self._phase_start[0], progress - self._phase_start[1]
        left = seconds * (1 - progress) / gained if gained > 0.03 else None
        self._status |= {"phase": phase, "progress": progress, "seconds_left": left}
        self._database.set_note("teaching", self._status)
        self._reported = now
        if self._database.note("stop_teaching"):
            raise _Stopped

    def _teach(self) -> bool:
        """Return whether the new model is the better one, and so is now the collection's."""
        database, folder = self._database, self._database.folder
        self._report("preparing", 0)
        records = [
            record
            for scan, page in with_scans(database, lambda *skipped: None)
            for record in page_records(page, scan, lambda *skipped: None)
        ]
        if sum(not record.is_page for record in records) < FEWEST_LINES:
            raise UserError(f"Check at least {FEWEST_LINES} lines first, on pages whose scans can be found.")
        # Each model starts from the first one and learns all that is checked, so none has seen a held-out line.
        place = database.note("model", {}).get("place", "general")
        if not place.startswith(f"./{MODELS}/"):
            database.set_note("first_model", place)
        first = located(database.note("first_model", "general"), folder)
        held = sorted(held_out(_new_to(first, records)), key=lambda record: record.id)
        if len(held) < FEWEST_HELD_OUT:
            raise UserError("The model has already learnt from these lines. Check some more, to test the new one on.")
        out = next(path for number in count(1) if not (path := folder / MODELS / str(number)).exists())
        names, is_kept = {record.id for record in held}, False
        try:
            taught = [record for record in records if record.id not in names]
            self._finetune(taught, first, out)
            self._report("testing", 0)
            readers = [Reader(model, self._device, self._layout) for model in (model_of(database), out)]
            before, after = (_cer(reader, held, self._options) for reader in readers)
            result = {"before": before, "after": after, "lines": len(taught), "held_out": len(held)}
            self._status["result"] = result = result | {"is_kept": after <= before, "time": time.time()}
            with database.writing():
                database.set_note("lessons", [*database.note("lessons", []), result])
                if is_kept := after <= before:
                    self._adopt(readers[1])
        finally:
            if not is_kept:
                shutil.rmtree(out, ignore_errors=True)
        return is_kept

    def _finetune(self, records: Sequence[Record], model: str | Path, out: Path) -> None:
        from recognizer import training
        from recognizer.records import Dataset
        from recognizer.training.inputs.page_text import as_lines
        from synthgen.shards import Row, write_dataset

        # A copy, since people go on correcting meanwhile.
        lines = as_lines(Dataset(records), self._database.folder, model, self._device).records
        with tempfile.TemporaryDirectory() as data:
            rows = (Row(line.id, line.encoded(), line.text, metadata={"page_id": line.group}) for line in lines)
            write_dataset(Path(data), rows, {"synthetic": False})
            options = training.RunOptions(
                steps=self._lesson.steps,
                device=self._device,
                overrides=["training.holdout=0", *self._lesson.overrides],
                on_progress=lambda share: self._report("learning", share),
            )
            training.finetune(data, out, model, options=options)

    def _adopt(self, reader: Reader) -> str:
        reread = self._database.note("settings", {}).get("reread")
        return adopt(self._database, reader, self._options, settings_of(reader, self._options, reread))

    def _read_again(self) -> None:
        database, finder = self._database, ScanFinder(self._database.folder)
        self._report("reading", 0)
        reader = Reader(model_of(database), self._device, self._layout)
        run, name = self._adopt(reader), database.note("model")["name"]
        waiting = [page.id for page in database.headings() if page.run != run]
        command, views = ReadCommand(reader, self._options), Views(database, finder=finder)
        for first in range(0, len(waiting), PAGES_AT_ONCE):
            jobs, ids = [], []
            for page in filter(None, map(database.find, waiting[first : first + PAGES_AT_ONCE])):
                try:
                    job = PageJob(page.name, finder.find(page.scan), page.scan, self._options)
                except UserError as error:
                    command.fail(error)
                    continue
                jobs.append(
                    replace(job, in_place=page) if any(map(page.is_placed, page.lines)) or page.is_mended else job
                )
                ids.append((page.id, page.given_content))
            for number, read in command.pages(jobs):
                read = replace(read, id=ids[number][0], model=name, run=run, given_content=ids[number][1])
                page = file_reading(database, views, reader, jobs[number], read, spares_edited_files=False)
                with suppress(UserError):  # `refresh` says why
                    views.write(page)
                self._report("reading", (first + number + 1) / len(waiting))
        for fault in views.refresh():
            log.warning(fault)
        self._status["unread"] = command.failures
        write_spreadsheet(database)


def _cer(reader: Reader, records: Sequence[Record], options: ReadOptions) -> float:
    from recognizer.evaluation.metrics import score

    lines = reader.read_lines([record.image() for record in records], replace(options, word_boxes=False)).lines
    return score([record.text for record in records], [line.text for line in lines]).cer


if __name__ == "__main__":
    # The server holds the lock for a moment each time that it looks.
    with _lock(Path(sys.argv[1])).acquire(5), open_collection(Path(sys.argv[1])) as store:
        Teacher(store, Lesson(**json.loads(sys.argv[2])), sys.argv[3]).run()
