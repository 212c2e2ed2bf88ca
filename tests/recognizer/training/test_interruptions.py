import errno
import itertools
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

import recognizer
from recognizer import storage
from recognizer.cli import main
from recognizer.training import train
from recognizer.training.loop.progress_log import progress_log
from recognizer.training.loop.trainer import Trainer
from recognizer.training.run_record import RECORD
from synthgen.common import output
from synthgen.common.errors import UserError

ALWAYS_SAVE = "training.checkpoint_seconds=0"


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def lines(dataset, phrases):
    return dataset(phrases(16, seed=1))


@pytest.fixture(scope="module")
def whole(lines, options, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    train([lines], out, options())
    return out


@pytest.fixture
def words(lines, options):
    settings = [word for setting in options(ALWAYS_SAVE).overrides for word in ("--set", setting)]
    return lambda out: ["train", str(lines), "--steps", "3", "--device", "cpu", "--out", str(out), *settings]


def content(out):
    return sorted(path.name for path in out.iterdir()), storage.fingerprint(out)


def killed_at(moment):
    """From this change of a folder on, none succeeds: a killed process cannot clean up either."""
    changes = itertools.count()

    def mortal(method):
        def change(*arguments, **options):
            if next(changes) >= moment:
                raise Killed
            return method(*arguments, **options)

        return change

    return patch.multiple(Path, replace=mortal(Path.replace), unlink=mortal(Path.unlink))


def test_a_run_killed_at_any_moment_ends_the_same_and_keeps_its_work(lines, options, whole, tmp_path):
    steps_left = []
    for moment in itertools.count():
        out = tmp_path / str(moment)
        try:
            with killed_at(moment):
                train([lines], out, options(ALWAYS_SAVE))
            break
        except Killed:
            pass
        with patch.object(Trainer, "_step", autospec=True, side_effect=Trainer._step) as step:
            train([lines], out, options())
        steps_left.append(step.call_count)
        assert content(out) == content(whole)
    assert steps_left == sorted(steps_left, reverse=True)
    assert set(steps_left) == {3, 2, 1, 0}


@pytest.mark.parametrize(("name", "saves", "resumed"), [(storage.CHECKPOINT, 2, 2), (storage.WEIGHTS, 0, 3)])
def test_a_full_disk_is_reported_and_loses_no_checkpoint(name, saves, resumed, words, whole, tmp_path):
    write, writes = Path.write_bytes, itertools.count()

    def filling(path, data):
        if name in path.name and next(writes) >= saves:
            write(path, data[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with patch.object(Path, "write_bytes", filling):
        assert "Free some space" in CliRunner().invoke(main, words(tmp_path)).stderr
    with pytest.raises(UserError, match="unfinished run"):
        storage.load_model(tmp_path)
    assert f"Resuming at step {resumed}" in CliRunner().invoke(main, words(tmp_path)).stderr
    assert content(tmp_path) == content(whole)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('{"steps": 3}', "has no valid 'lines_seen'"),
        ('{"steps": "3"}', "has no valid 'steps'"),
        ("{", "is missing or damaged"),
    ],
)
def test_an_edited_record_is_named(text, fault, words, whole, tmp_path):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    (tmp_path / RECORD).write_text(text)
    assert f"run.json {fault}" in CliRunner().invoke(main, words(tmp_path)).stderr


def test_a_second_command_leaves_a_run_in_progress_alone(lines, options, whole, tmp_path, monkeypatch):
    step = Trainer._step

    def disturbed(self, *arguments):
        with patch.object(Trainer, "_step", step), pytest.raises(UserError, match="still writing"):
            train([lines], tmp_path, options(seed=1, restart=True))
        return step(self, *arguments)

    monkeypatch.setattr(output, "LOCK_SECONDS", 0)
    monkeypatch.setattr(Trainer, "_step", disturbed)
    train([lines], tmp_path, options())
    assert content(tmp_path) == content(whole)


def test_an_unfinished_run_refuses_other_settings_and_data(lines, dataset, phrases, options, tmp_path):
    with killed_at(4), pytest.raises(Killed):
        train([lines], tmp_path, options(ALWAYS_SAVE))
    with pytest.raises(UserError, match="steps was 3 and is now 4"):
        train([lines], tmp_path, options(steps=4))
    with pytest.raises(UserError, match="fingerprint of DATA"):
        train([dataset(phrases(16, seed=2))], tmp_path, options())
    assert (tmp_path / storage.CHECKPOINT).exists()


@pytest.mark.parametrize("restart", [[], ["--restart"]])
@pytest.mark.parametrize("command", ["train", "finetune", "train-lm", "fewshot", "import"])
def test_a_folder_that_holds_something_else_is_left_as_it_is(command, restart, model, dataset, corpus, tmp_path):
    data = dataset(["so", "to", "go"], ["train", "train", "valid"])
    more = {
        "finetune": ["--model", model, "--set", "synthetic.share=0"],
        "fewshot": ["--model", model],
        "train-lm": ["--corpus", corpus],
    }
    (tmp_path / storage.WEIGHTS).write_text("mine")
    result = CliRunner().invoke(main, [*map(str, [command, data, "--out", tmp_path, *more.get(command, ())]), *restart])
    assert "holds other files" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_spawned_workers_and_a_windows_console_change_nothing(words, whole, tmp_path):
    out = tmp_path / "Łódź"
    code = "import multiprocessing, recognizer.cli; multiprocessing.set_start_method('spawn'); recognizer.cli.main()"
    result = subprocess.run(
        [sys.executable, "-c", code, *words(out), "--set", "training.workers=1"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        check=True,
    )
    assert "Łódź: 3 steps" in result.stdout.decode()
    assert b"%|" not in result.stderr, "a progress bar reached a pipe"
    assert content(out) == content(whole)


def test_ctrl_c_leaves_a_model_that_reads_and_says_how_to_resume(model, lines, draw, tmp_path):
    command = ["finetune", lines, "--model", model, "--steps", 4, "--set", "synthetic.share=0", "--out", tmp_path]
    command, step = list(map(str, command)), Trainer._step

    def interrupted(self, *arguments):
        if self.state.step == 2:
            raise KeyboardInterrupt
        return step(self, *arguments)

    with patch.object(Trainer, "_step", interrupted):
        result = CliRunner().invoke(main, [*command, "--restart"])
    assert result.exit_code == 1
    assert f"--model {tmp_path / 'so-far'}" in result.stderr
    assert "repeat the same command without --restart" in result.stderr
    reader = recognizer.load(tmp_path / "so-far")
    assert reader.read(draw("a great basket")).text == "a great basket"
    assert reader.config.provenance.runs[-1]["steps"] == 2
    assert CliRunner().invoke(main, command).exit_code == 0
    assert not (tmp_path / "so-far").exists()


def test_a_run_without_a_terminal_says_how_long_it_will_take_and_how_far_it_is(caplog):
    caplog.set_level(logging.INFO, "recognizer")
    with progress_log(0) as log:
        for second in range(1, 101):
            log.update(second, second / 600, second, 600 - second)
    assert [message.partition(". ")[0] for message in caplog.messages] == [
        "This will take about 10 minutes",
        "Step 33, 5% done, about 9 minutes left.",
        "Step 63, 10% done, about 9 minutes left.",
        "Step 93, 15% done, about 8 minutes left.",
    ]
