"""Ownership of an output folder: resume our own run, and never touch anything else."""

import glob
import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from synthgen.common.errors import UserError
from synthgen.common.files import PARTIAL_SUFFIX, cache_dir, digest, is_clutter, write_json

log = logging.getLogger(__name__)

CLAIM = ".claim.json"
LOCK_SECONDS = 10  # the workers of a killed run hold its lock until they notice, which takes up to 5
_EVERYTHING = ["*"]
_DIFFERENCES_SHOWN = 5


@contextmanager
def output_folder(
    folder: Path,
    kind: str,
    settings: Mapping[str, Any],
    restart: bool = False,
    outputs: Sequence[str] = _EVERYTHING,
    scratch: Sequence[str] = (),
    marks: Sequence[str] = (),
) -> Iterator[bool]:
    """Hold `folder` for one command, and tell whether its run has finished. If not, it has when the block ends well.

    `kind` says what the run makes, such as "a model": a restart never replaces something of another kind.
    `outputs` are glob patterns for what the run writes: a restart deletes nothing else.
    `scratch` are patterns for what it needs only until it has finished.
    `marks` are files by which a folder without a claim is still known to be of this kind.
    """
    from filelock import FileLock, Timeout  # slow to import

    try:
        # Not in the folder, which may yet prove to be someone else's.
        lock = FileLock(cache_dir("locks") / digest(folder.resolve())).acquire(LOCK_SECONDS)
    except Timeout:
        raise UserError(f"Another command is still writing to {folder}. Stop it, or choose another --out.") from None
    with lock:
        is_finished = claim_output(folder, kind, settings, restart, [*outputs, *scratch], marks)
        if is_finished and outputs:
            log.info("%s already holds this run, finished.", folder)
        _delete(folder, [f".*{PARTIAL_SUFFIX}"])
        try:
            yield is_finished
        except KeyboardInterrupt:
            log.info("Stopped. To carry on, repeat the same command%s.", " without --restart" * restart)
            raise
        if not is_finished:
            mark_finished(folder, scratch)
        _delete(folder, scratch)  # last, or an interruption could lose the whole run


def claim_output(
    folder: Path,
    kind: str,
    settings: Mapping[str, Any],
    restart: bool = False,
    outputs: Sequence[str] = _EVERYTHING,
    marks: Sequence[str] = (),
) -> bool:
    """The first half of `output_folder`, without its lock, for a run that several commands share."""
    settings = json.loads(json.dumps(settings, default=str))
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new or empty folder.")
    foreign = next((path for path in folder.glob("*") if not is_clutter(path.name)), None)
    claim = _read_claim(folder)
    if claim is None:
        if foreign is not None and not any((folder / mark).exists() for mark in marks):
            raise UserError(
                f"{folder} holds other files, such as {foreign.name}, and is left as it is. "
                "Give --out a new or empty folder."
            )
    elif claim["kind"] != kind:
        raise UserError(f"{folder} holds {claim['kind']}, and is left as it is. Give --out a new or empty folder.")
    elif restart:
        # Withdrawn first, so that an interrupted clean-up is neither resumed nor taken for a finished run.
        write_json(folder / CLAIM, claim | {"settings": {"restart": "interrupted"}, "finished": False})
        _delete(folder, [*claim["outputs"], f".*{PARTIAL_SUFFIX}"])
    elif differences := list(_differences(claim["settings"], settings)):
        raise UserError(
            f"{folder} holds a run with other settings or data: {'; '.join(differences[:_DIFFERENCES_SHOWN])}. "
            "Pass --restart to replace it, or choose another --out."
        )
    else:
        return claim["finished"] and all(any(folder.glob(pattern)) for pattern in claim.get("results", ()))
    write_json(folder / CLAIM, {"kind": kind, "settings": settings, "outputs": list(outputs), "finished": False})
    return False


def mark_finished(folder: Path, scratch: Sequence[str] = ()) -> None:
    """Record that the run which claimed `folder` is complete, for as long as its outputs but `scratch` are there."""
    claim = _read_claim(folder)
    assert claim is not None, "mark_finished follows claim_output"
    if claim["outputs"] == _EVERYTHING:
        claim["outputs"] = sorted(glob.escape(path.name) for path in folder.iterdir() if not is_clutter(path.name))
    results = [pattern for pattern in claim["outputs"] if pattern not in scratch and any(folder.glob(pattern))]
    write_json(folder / CLAIM, claim | {"finished": True, "results": results})


def _read_claim(folder: Path) -> dict[str, Any] | None:
    try:
        claim = json.loads((folder / CLAIM).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        claim = None
    match claim:
        case {"kind": str(), "settings": dict(), "outputs": list(outputs), "finished": bool()}:
            if all(map(_stays_inside, [*outputs, *claim.get("results", ())])):
                return claim
    raise UserError(f"{folder / CLAIM} is damaged. Delete the folder, or choose another --out.")


def _stays_inside(pattern: object) -> bool:
    path = Path(pattern if isinstance(pattern, str) else "")
    return bool(path.name) and not path.anchor and ".." not in path.parts


def _delete(folder: Path, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        for path in folder.glob(pattern):
            if is_clutter(path.name) and not pattern.startswith("."):
                continue
            if not path.parent.resolve().is_relative_to(folder.resolve()):  # reached through a link
                continue
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        yield f"{key} was {old!r:.60} and is now {new!r:.60}"
