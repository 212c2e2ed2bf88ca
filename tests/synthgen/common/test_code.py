import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import synthgen


def output_of(code, folder):
    return subprocess.run([sys.executable, "-B", "-c", code], cwd=folder, capture_output=True, check=True).stdout


def test_a_kernel_is_compiled_again_when_only_a_module_that_it_calls_changes(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    header = "from synthgen.common.code import compiled\n"
    (package / "outer.py").write_text(
        f"{header}from kernels.inner import one\n@compiled()\ndef two(): return 2 * one()"
    )
    for value in (1, 4):
        (package / "inner.py").write_text(f"{header}@compiled()\ndef one(): return {value}")
        assert int(output_of("from kernels.outer import two; print(two())", tmp_path)) == 2 * value
    assert list(package.rglob("outer*.nbi"))


@pytest.mark.parametrize(("file", "matters"), [("fonts/glyphs.py", True), ("export/preview.py", False)])
def test_the_generators_digest_follows_the_code_that_draws_in_any_folder(tmp_path, file, matters):
    copy = shutil.copytree(Path(synthgen.__file__).parent, tmp_path / "synthgen", ignore=lambda *_: ["__pycache__"])
    code = "import synthgen.common.code as c; print(c.code_digest('synthgen.generator'))"
    before = output_of(code, tmp_path)
    with (copy / file).open("a") as source:
        source.write("CHANGED = True\n")
    assert (output_of(code, tmp_path) != before) == matters
