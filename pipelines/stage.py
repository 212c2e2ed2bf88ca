"""What the stages share: resuming or restarting, and calling the two command-line tools."""

import hashlib
import logging
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from string import Template
from typing import Any

from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, digest, is_clutter
from synthgen.settings import as_overrides, read_yaml

log = logging.getLogger(__name__)

STAMP, RESULTS = "inputs.txt", "results.txt"
EARLIER = Path("runs/earlier")  # training whose inputs have changed since
TOOLS = ("recognizer", "synthgen")


def prepare(folder: Path, inputs: str) -> None:
    """Give a stage's folder what an earlier run on the same inputs left, or nothing. No model is ever deleted."""
    # The stamp lies inside the output, so that it stays true when DVC checks out another version of the folder.
    stamp = folder / STAMP
    if stamp.is_file() and stamp.read_text() == inputs:
        return
    if folder.exists():
        log.info("The parameters, data or code behind %s changed.", folder)
        _clear(folder)
    if (earlier := _place_aside(folder, inputs)).is_dir():
        log.info("Taking back %s, which was made from the present ones.", earlier)
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(earlier, folder)
    with atomic_write(stamp) as temporary:
        temporary.write_text(inputs)


def _clear(folder: Path) -> None:
    stamp = folder / STAMP
    if not any(folder.rglob("*.safetensors")):
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder)
        return
    first = _place_aside(folder, stamp.read_text() if stamp.is_file() else "")
    aside = next(path for path in chain([first], (Path(f"{first}-{n}") for n in count(2))) if not path.exists())
    aside.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder, aside)
    log.info("Its training is kept in %s. Delete that when you no longer need it.", aside)


def _place_aside(folder: Path, inputs: str) -> Path:
    return EARLIER / "-".join([*(part for part in folder.parts if part != "runs"), digest(inputs)[:12]])


def fingerprint(dvc_file: Path, name: str, variables: Mapping[str, Any]) -> str:
    """Digest the params and deps that a DVC file declares for a stage."""
    stage = read_yaml(dvc_file)["stages"][name]

    def resolve(path: str) -> Path:
        return dvc_file.parent / Template(path).substitute(variables)

    params = [
        read_yaml(resolve(file))[key]
        for entry in stage.get("params", ())
        for file, keys in entry.items()
        for key in keys
    ]
    return digest(params, [list(contents(resolve(path))) for path in stage["deps"]])


def contents(path: Path) -> Iterator[str]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not is_clutter(child.name):
                yield child.name
                yield from contents(child)
    else:
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


def copy_model(source: Path, target: Path, config: str = "config.json") -> None:
    # A folder without its config is never taken for a model, so an interrupted copy cannot mix two of them.
    (target / config).unlink(missing_ok=True)
    for file in [*source.glob("*.safetensors"), source / config]:
        with atomic_write(target / file.name) as temporary:
            shutil.copyfile(file, temporary)


def write_results(folder: Path, results: str) -> None:
    with atomic_write(folder / RESULTS) as temporary:
        temporary.write_text(results, encoding="utf-8")
    if "RESULTS_FOLLOW" not in os.environ:  # `make run` shows them last, also when no stage had to run
        print(results)


def call(
    *words: str | Path, launcher: Sequence[str] = (), settings: Sequence[Mapping[str, Any]] = (), **options: Any
) -> None:
    """Run a command, and end if it fails. An option that is a list is repeated; None is left out."""
    command = [str(word) for word in words]
    options["set"] = as_overrides(*settings)
    for name, values in options.items():
        for value in values if isinstance(values, list | tuple) else [values] * (values is not None):
            command += ["--" + name.replace("_", "-"), str(value)]
    if launcher and shutil.which(launcher[0]) is None:
        raise UserError(f"{launcher[0]} is not on PATH. Use `make run`, or first run `. .venv/bin/activate`.")
    log.info("$ %s", shlex.join([*launcher, *command]))
    # The tools on PATH may belong to another clone. With -m, Python takes this folder's code, which DVC has hashed.
    module = [sys.executable, "-m"] * (command[0] in TOOLS)
    # A stage's own results are progress to the reader of the whole run, whose result is the final table.
    if status := subprocess.run([*launcher, *module, *command], stdout=sys.stderr).returncode:
        sys.exit(status)
