"""What each process of test_distributed.py does. One launch serves all its tests, because starting up is slow."""

import itertools
import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from recognizer import training
from recognizer.data.stream import Stream
from recognizer.runtime import ranks
from recognizer.training import RunOptions, train
from recognizer.training.loop import trainer
from recognizer.training.loop.trainer import Trainer
from synthgen.common.errors import UserError

lines, folder, options = sys.argv[1], Path(sys.argv[2]), RunOptions(**json.loads(sys.argv[3]))
out = folder / f"rank{ranks.rank()}"  # as on machines that share no disk
seen = {}
torch.cpu.get_capabilities = dict  # no bfloat16, whose rounding would hide a small fault

with patch.object(Stream, "_pool", autospec=True, side_effect=Stream._pool) as prepare:
    train([lines], out / "whole", options)
seen["pools"] = [call.args[1] for call in prepare.call_args_list]

step = Trainer._step


def interrupted(self, *arguments):
    if self.state.step == 3:
        raise KeyboardInterrupt
    return step(self, *arguments)


with patch.object(Trainer, "_step", interrupted), pytest.raises(KeyboardInterrupt):
    train([lines], out / "parts", options)
with patch.object(Trainer, "_step", autospec=True, side_effect=step) as steps:
    train([lines], out / "parts", options)
seen["resumed_steps"] = steps.call_count

clock = SimpleNamespace(monotonic=itertools.count(step=1 + 3 * ranks.rank()).__next__)
with (
    patch.object(trainer, "time", clock),
    patch.object(training, "time", clock),
    patch.object(Trainer, "_step", autospec=True, side_effect=step) as steps,
):
    train([lines], out / "timed", replace(options, steps=None, minutes=0.5))
seen["timed_steps"] = steps.call_count

for name, seed in (("whole", 7), ("unlike", ranks.rank())):
    with pytest.raises(UserError) as refusal:
        train([lines], out / name, replace(options, seed=seed))
    seen[f"refusal_{name}"] = str(refusal.value)

(folder / f"seen{ranks.rank()}.json").write_text(json.dumps(seen))
