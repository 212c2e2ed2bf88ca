"""DVC runs a queued experiment in a copy of the files that git tracks. These keep such a copy true to its original."""

import os
from importlib.util import find_spec
from pathlib import Path

from pipelines.job import DEFAULT_IAM
from pipelines.stage import contents
from synthgen.common.errors import UserError

FONTS = Path("fonts")


def link_original_iam() -> None:
    """Without this, the copy would find its default IAM folder empty, and score the stand-in instead."""
    for original in Path(os.environ.get("DVC_ROOT", "."), DEFAULT_IAM).glob("*"):
        if not os.path.lexists(DEFAULT_IAM / original.name):
            (DEFAULT_IAM / original.name).symlink_to(original.resolve())


def refuse_other_fonts() -> None:
    """Python finds the bundled fonts through the installation, not in the current folder as it does the code."""
    package = find_spec("synthgen_fonts")
    assert package and package.origin
    installed = Path(package.origin).resolve().parent
    if installed != FONTS.resolve() and list(contents(installed)) != list(contents(FONTS)):
        raise UserError(f"This Python has other fonts than {FONTS}/: those of {installed}. Run `make install` here.")
