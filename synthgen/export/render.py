"""Draws a dataset to disk. The batches depend on the count alone, so any workers and parts write the same bytes."""

import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import cv2
from filelock import FileLock

from synthgen.common.console import progress
from synthgen.common.errors import UserError
from synthgen.common.files import PARTIAL_SUFFIX
from synthgen.common.output import claim_output, mark_finished
from synthgen.common.processes import allowed_workers, end_with_parent
from synthgen.export.exporters import EXPORTS, Export, sample_id
from synthgen.generator import Generator
from synthgen.pages.page_generator import PageGenerator
from synthgen.shards import MANIFEST

log = logging.getLogger(__name__)

# About a second of work and ten megabytes each: short enough to share evenly, and to lose little in a crash.
BATCH_SAMPLES = {"word": 2000, "line": 1000, "paragraph": 250, "page": 50}
# Ids have eight digits, and shards' numbers five.
MOST_SAMPLES = {unit: min(10**8, 10**5 * batch) for unit, batch in BATCH_SAMPLES.items()}
FEWEST_BATCHES = 12  # so that a small set can still be cut into parts
_BATCHES_WORTH_A_WORKER = 2  # full ones; starting a process can take as long


@dataclass(frozen=True)
class _Job:
    generator: Generator | PageGenerator
    export: Export
    count: int
    batch_size: int

    def indices(self, batch: int) -> range:
        return range(self.count)[batch * self.batch_size : (batch + 1) * self.batch_size]

    def size(self, batches: Sequence[int]) -> int:
        return sum(len(self.indices(batch)) for batch in batches)

    def write(self, batch: int) -> int:
        seed, indices = self.generator.config.seed, self.indices(batch)
        self.export.write_batch(batch, ((sample_id(seed, index), self.generator[index]) for index in indices))
        return len(indices)


def render(
    generator: Generator | PageGenerator,
    out: str | Path,
    count: int,
    *,
    format: str = "shards",
    workers: int | None = None,
    part: tuple[int, int] = (1, 1),
    restart: bool = False,
) -> None:
    """Write the first `count` samples, or part I of N of them, carrying on from where an earlier run stopped."""
    out, config = Path(out), generator.config
    full_batch = BATCH_SAMPLES[config.unit]
    if not 1 <= count <= MOST_SAMPLES[config.unit]:
        raise UserError(
            f"--count is from 1 to a limit of {MOST_SAMPLES[config.unit]:,} {config.unit}s. "
            "For more, render several sets, each with its own --seed."
        )
    job = _Job(generator, EXPORTS[format](out), count, min(full_batch, math.ceil(count / FEWEST_BATCHES)))
    batches = range(math.ceil(count / job.batch_size))
    ours = _share(batches, *part)
    # The part is left out, so that all parts can claim one folder. Paths are too: the fingerprint covers their content.
    settings = config.without_paths() | {"count": count, "format": format}
    settings["the fingerprint of settings, corpus, fonts and release"] = generator.fingerprint
    finished = claim_output(out, "synthetic samples", settings, restart, job.export.outputs)

    missing = [batch for batch in ours if not job.export.batch_file(batch).exists()]
    if finished and not missing:
        log.info("%s is already finished.", out)
        return
    if missing:
        (out / MANIFEST).unlink(missing_ok=True)
        _remove_partial_files([job.export.batch_file(batch) for batch in missing])
        if workers is None:
            workers = min(cv2.getNumberOfCPUs(), job.size(missing) // (_BATCHES_WORTH_A_WORKER * full_batch))
        done = job.size(ours) - job.size(missing)
        with progress(desc="Drawing", total=job.size(ours), initial=done, unit=f" {config.unit}s") as bar:
            for written in _write_batches(job, missing, min(workers, len(missing))):
                bar.update(written)

    with FileLock(out / ".lock"):  # other parts may be finishing in the same folder
        present = [batch for batch in batches if job.export.batch_file(batch).exists()]
        info = {"synthetic": True, "count": count, "generator": generator.fingerprint, "config": config.model_dump()}
        job.export.finish(present, info)
        if len(present) == len(batches):
            for path in out.glob(f".*{PARTIAL_SUFFIX}"):  # tables that a killed run was writing
                path.unlink()
            mark_finished(out)
    log.info("%s holds %s of %s %ss.", out, f"{job.size(present):,}", f"{count:,}", config.unit)


def _share(batches: range, part: int, parts: int) -> range:
    if not 1 <= part <= parts:
        raise UserError(f"There is no part {part}/{parts}. Parts are numbered from 1/N to N/N.")
    if parts > len(batches):
        raise UserError(f"So few samples cannot be cut into {parts} parts. Use at most {len(batches)}.")
    return batches[(part - 1) * len(batches) // parts : part * len(batches) // parts]


def _remove_partial_files(targets: Sequence[Path]) -> None:
    """Delete what killed workers left of these files, sparing those that other parts are writing."""
    names = {target.name for target in targets}
    for path in targets[0].parent.glob(f".*{PARTIAL_SUFFIX}"):
        if path.name[1:].rsplit(".", 2)[0] in names:
            path.unlink(missing_ok=True)


def _write_batches(job: _Job, batches: Sequence[int], workers: int) -> Iterator[int]:
    if workers <= 1:
        yield from map(job.write, batches)
        return
    job.generator[0]  # compiles the kernels once, rather than in every worker
    pool = ProcessPoolExecutor(allowed_workers(workers), initializer=_start_worker, initargs=(job,))
    try:
        for future in as_completed([pool.submit(_write_in_worker, batch) for batch in batches]):
            yield future.result()
    except BrokenProcessPool:
        raise UserError(
            "A worker was killed, perhaps for lack of memory. Run the command again, with fewer --workers, to carry on."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


_worker_job: _Job


def _start_worker(job: _Job) -> None:
    global _worker_job
    _worker_job = job
    cv2.setNumThreads(1)
    end_with_parent()


def _write_in_worker(batch: int) -> int:
    return _worker_job.write(batch)
