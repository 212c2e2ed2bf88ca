"""DVC runs a queued experiment in a copy of the files that git tracks. These keep such a copy true to its original."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from pipelines.job import DEFAULT_IAM
from pipelines.stage import contents
from synthgen.common.errors import UserError

FONTS = Path("fonts")


def link_original_iam() -> None:
    """Without this, the copy would find its default IAM folder empty, and score the stand-in instead."""
    original = Path(os.environ.get("DVC_ROOT", "."), DEFAULT_IAM).resolve()
    if original != DEFAULT_IAM.resolve():
        # File by file, because DVC does not look inside a linked folder.
        shutil.copytree(original, DEFAULT_IAM, copy_function=_link, dirs_exist_ok=True)


def _link(original: str, copy: str) -> None:
    if not os.path.lexists(copy):
        Path(copy).symlink_to(original)


def refuse_other_fonts() -> None:
    """Python finds the bundled fonts through the installation, not in the current folder as it does the code."""
    package = find_spec("synthgen_fonts")
    assert package and package.origin
    installed = Path(package.origin).resolve().parent
    if installed != FONTS.resolve() and list(contents(installed)) != list(contents(FONTS)):
        raise UserError(f"This Python has other fonts than {FONTS}/: those of {installed}. Run `make install` here.")
