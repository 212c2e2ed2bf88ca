"""What the stages share: resuming or restarting, and calling the two command-line tools."""

import hashlib
import json
import logging
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any

from synthgen.errors import UserError
from synthgen.files import atomic_write, digest, is_clutter
from synthgen.settings import read_yaml

log = logging.getLogger(__name__)

STAMP = "inputs.txt"


def prepare(folder: Path, inputs: str) -> None:
    """Keep what an earlier run left in a stage's folder only if its inputs were the same."""
    # The stamp lies inside the output, so that it stays true when DVC checks out another version of the folder.
    stamp = folder / STAMP
    if stamp.is_file() and stamp.read_text() == inputs:
        return
    if folder.exists():
        log.info("The parameters, data or code behind %s changed, so it starts afresh.", folder)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder)
    with atomic_write(stamp) as temporary:
        temporary.write_text(inputs)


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
    return digest(params, [list(_contents(resolve(path))) for path in stage["deps"]])


def _contents(path: Path) -> Iterator[str]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not is_clutter(child.name):
                yield child.name
                yield from _contents(child)
    else:
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


def call(*words: str | Path, settings: Mapping[str, Any] | None = None, **options: Any) -> None:
    """Run a command from PATH, and end if it fails. An option that is a list is repeated; None is left out."""
    command = [str(word) for word in words]
    options["set"] = [f"{key}={json.dumps(value)}" for key, value in (settings or {}).items()]
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values] * (values is not None):
            command += ["--" + name.replace("_", "-"), str(value)]
    if shutil.which(command[0]) is None:
        raise UserError(f"{command[0]} is not on PATH. Use `make run`, or first run `. .venv/bin/activate`.")
    log.info("$ %s", shlex.join(command))
    # A stage's own results are progress to the reader of the whole run, whose result is the final table.
    if status := subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(status)
