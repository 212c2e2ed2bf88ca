"""A first short job runs its kernels as plain Python, which must give what the compiled ones do."""

import subprocess
import sys

import cv2

SCRIPT = """
import sys, recognizer
from recognizer.runtime import jit

reader, jit._seconds_left = recognizer.load(), 60
plain = reader.read(sys.argv[1], unit="line")
assert "numba" not in sys.modules
jit.expect_much_work()
compiled = reader.read(sys.argv[1], unit="line")
assert "numba" in sys.modules
plain, compiled = ([(word.text, word.box) for word in each.lines[0].words] for each in (plain, compiled))
assert plain == compiled
print(" ".join(text for text, _ in plain))
"""


def test_a_long_first_line_is_read_and_boxed_as_later_ones_are(tmp_path, draw):
    text = "we have sent the letters to your brother in the country and hope to hear from him"
    cv2.imwrite(str(tmp_path / "line.png"), draw(text))
    command = [sys.executable, "-c", SCRIPT, tmp_path / "line.png"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(result.stdout) > 2**6  # beyond which the path's states outgrow a signed byte
