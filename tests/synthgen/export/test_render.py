import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from synthgen import Generator
from synthgen.cli import main
from synthgen.common import files
from synthgen.export.exporters import EXPORTS, sample_id
from synthgen.labels import clean_label
from synthgen.shards import Shards

FONT = ["--fonts", "bundled:caveat"]
LABELS = ["a\\b/c", '"it\'s" <space> =1+1', "NA", "007", "long " * 80 + "line"]
SPAWNING = "import multiprocessing as m; m.set_start_method('spawn'); from synthgen.cli import main; main()"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), *FONT], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def render(out, *arguments, count=24, status=0):
    return run("render", "--out", out, "--count", count, *arguments, status=status)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def labels_in(folder, format):
    if format == "shards":
        return list(Shards(folder).column("text"))
    if format == "pairs":
        return [file.read_text("utf-8") for file in sorted(folder.glob("*.gt.txt"))]
    if format == "imagefolder":
        return [json.loads(line)["text"] for line in (folder / "metadata.jsonl").read_bytes().splitlines()]
    rows = [line.split(" ")[1:] for line in (folder / "text.txt").read_text("utf-8").splitlines()]
    symbols = {line.split(" ")[0] for line in (folder / "syms.txt").read_text("utf-8").splitlines()}
    assert symbols == {"<ctc>"}.union(*rows)
    return ["".join({"<space>": " ", "<newline>": "\n"}.get(token, token) for token in row) for row in rows]


@pytest.mark.parametrize("format", EXPORTS)
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.text(min_size=1).map(clean_label).filter(bool), min_size=1).map("\n".join), min_size=1))
def test_any_label_survives_every_format(tmp_path_factory, format, labels):
    export = EXPORTS[format](tmp_path_factory.mktemp("labels"))
    samples = [SimpleNamespace(image=np.zeros((2, 2), np.uint8), text=label, metadata={}) for label in labels]
    export.write_batch(0, [(sample_id(0, index), sample) for index, sample in enumerate(samples)])
    export.finish([0], {})
    assert labels_in(export.folder, format) == labels


@pytest.mark.parametrize("format", EXPORTS)
def test_labels_come_back_unchanged(tmp_path, format):
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    options = "--corpus", tmp_path / "labels.txt", "--keep-lines", "--format", format
    render(tmp_path / "lines", *options, count=7)
    assert labels_in(tmp_path / "lines", format) == LABELS + LABELS[:2]
    render(tmp_path / "two", *options, "--unit", "paragraph", "--set", "paragraph_lines=[2,2]", count=1)
    assert labels_in(tmp_path / "two", format) == ["\n".join(LABELS[:2])]


def test_the_files_hold_what_the_generator_draws(tmp_path):
    render(tmp_path, "--format", "imagefolder", "--seed", 3, "--height", 40, count=2)
    row = json.loads((tmp_path / "metadata.jsonl").read_bytes().splitlines()[1])
    sample = Generator(fonts=FONT[1], seed=3, height=40)[1]
    assert (row["text"], row["metadata"]) == (sample.text, json.loads(json.dumps(sample.metadata)))
    with Image.open(tmp_path / row["file_name"]) as image:
        assert image.tobytes() == sample.image.tobytes()


@pytest.mark.parametrize("format", EXPORTS)
def test_parts_together_equal_the_whole(tmp_path, format):
    render(tmp_path / "whole", "--format", format)
    for part in (3, 1, 2):
        render(tmp_path / "shared", "--format", format, "--part", f"{part}/3")
        render(tmp_path / f"part{part}", "--format", format, "--part", f"{part}/3")
    assert contents(tmp_path / "shared") == contents(tmp_path / "whole")
    apart = [label for part in (1, 2, 3) for label in labels_in(tmp_path / f"part{part}", format)]
    assert apart == labels_in(tmp_path / "whole", format)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_spawned_workers_end_with_a_killed_run_which_resumes_to_the_same_bytes(tmp_path):
    render(tmp_path / "whole", "--workers", 1, count=600)
    options = "render", "--out", str(tmp_path / "killed"), "--count", "600", "--workers", "2", *FONT
    # Every worker inherits the pipe, so it closes only when they have all gone.
    process = subprocess.Popen([sys.executable, "-c", SPAWNING, *options], stderr=subprocess.PIPE, process_group=0)
    try:
        while process.poll() is None and not any(tmp_path.glob("killed/*.parquet")):
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=60)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    written = {file: file.stat().st_mtime_ns for file in tmp_path.glob("killed/*.parquet")}
    render(tmp_path / "killed", "--workers", 1, count=600)
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")
    assert written and all(file.stat().st_mtime_ns == modified for file, modified in written.items())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize(
    ("format", "name"), [("shards", "shard-00005.parquet"), ("shards", "manifest.json"), ("pylaia", "text.txt")]
)
def test_a_full_disk_is_named_and_the_run_carries_on(tmp_path, monkeypatch, format, name):
    out, write = tmp_path / "out", files.atomic_write

    @contextlib.contextmanager
    def fill(path):
        with write(path) as temporary:
            if path.name == name:
                temporary.symlink_to("/dev/full")
            yield temporary

    with monkeypatch.context() as patch:
        for module in ("common.files", "shards", "export.exporters"):
            patch.setattr(f"synthgen.{module}.atomic_write", fill)
        message = render(out, "--format", format, status=1).stderr
    assert message.startswith(f"Error: {out / name}: No space left on device. Free some space")
    assert not (out / "manifest.json").exists()
    (out / ".manifest.json.1.partial").write_text("left by a killed run")
    for folder in (out, tmp_path / "whole"):
        render(folder, "--format", format)
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize(("event", "message"), [(KeyboardInterrupt, "Aborted"), (MemoryError, "Memory ran out")])
def test_a_stopped_run_leaves_no_manifest_and_carries_on(tmp_path, monkeypatch, event, message):
    draw = Generator.__getitem__

    def stop_midway(generator, index):
        if index == 11:
            raise event
        return draw(generator, index)

    with monkeypatch.context() as patch:
        patch.setattr(Generator, "__getitem__", stop_midway)
        assert message in render(tmp_path, status=1).stderr
    assert not (tmp_path / "manifest.json").exists()
    render(tmp_path)
    assert len({row.image for row in Shards(tmp_path)}) == 24


@pytest.mark.parametrize("format", EXPORTS)
def test_only_restart_replaces_a_run_and_it_spares_other_files(tmp_path, format):
    render(tmp_path, "--format", format)
    (tmp_path / "mine.png").write_bytes(b"mine")
    before = contents(tmp_path)
    assert "already finished" in render(tmp_path, "--format", format).stderr
    assert "seed was 0 and is now 1" in render(tmp_path, "--format", format, "--seed", 1, status=1).stderr
    assert contents(tmp_path) == before
    render(tmp_path, "--restart", count=1)
    kept = {name for name in contents(tmp_path) if name not in (".claim.json", ".lock")}
    assert kept == {"mine.png", "manifest.json", "shard-00000.parquet"}


def test_an_edited_corpus_is_not_resumed(tmp_path):
    for text, status in (("one text", 0), ("another", 1)):
        (tmp_path / "corpus.txt").write_text(text)
        result = render(tmp_path / "out", "--corpus", tmp_path / "corpus.txt", count=1, status=status)
    assert "--restart" in result.stderr


def test_other_files_in_the_output_folder_are_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    assert "holds other files" in render(tmp_path, "--restart", status=1).stderr
    assert contents(tmp_path) == {"manifest.json": b"mine"}


def test_patterns_need_no_shell(tmp_path):
    for name in ("b10.txt", "b9.txt", "c.txt"):
        (tmp_path / name).write_text(name)
    render(tmp_path / "out", "--corpus", tmp_path / "b*.txt", "--keep-lines", count=3)
    assert labels_in(tmp_path / "out", "shards") == ["b9.txt", "b10.txt", "b9.txt"]


def test_a_section_of_the_config_may_be_empty(tmp_path):
    (tmp_path / "config.yaml").write_text("writer:\n  # slant: 1\npaper:\ntext:")
    assert Generator(tmp_path / "config.yaml", fonts=FONT[1]).config == Generator(fonts=FONT[1]).config


def test_options_win_over_the_config_file(tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 5\nheight: 32\ntext: {dates: 0.5}")
    render(tmp_path / "out", "--config", tmp_path / "config.yaml", "--seed", 0, "--set", "text.money=0.25", count=1)
    config = Shards(tmp_path / "out").info["config"]
    assert (config["seed"], config["height"], config["text"]["dates"], config["text"]["money"]) == (0, 32, 0.5, 0.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--part", "0/2"], "numbered from 1"),
        (["--part", "1/99"], "at most 12"),
        (["--set", "hieght=3"], "no setting hieght"),
        (["--corpus", "absent.txt"], "absent.txt"),
        (["--config", "absent.yaml"], "absent.yaml"),
        (["--count", 10**12], "limit of 100,000,000 lines"),
        (["--height", 10**6], "height cannot be 1000000"),
        (["--set", "writer.slant=.nan"], "writer.slant"),
        (["--set", "corpus=1880"], "Put it in quotes"),
        (["--fonts", os.devnull], "not a font file"),
    ],
)
def test_bad_options_write_nothing(tmp_path, arguments, message):
    assert message in render(tmp_path / "out", *arguments, status=1).stderr
    assert not (tmp_path / "out").exists()


def test_preview_replaces_only_its_own_sheet(tmp_path):
    (tmp_path / "corpus.txt").write_text("café\nplain\n字\n", "utf-8")
    options = "preview", "--corpus", tmp_path / "corpus.txt", "--keep-lines", "--count", 2, "--out"
    for _ in range(2):
        result = run(*options, tmp_path / "sheet.png")
    assert result.stdout == "café\nplain\n" and "U+5B57" in result.stderr
    Image.new("L", (2, 2)).save(tmp_path / "scan.png")
    assert "not an earlier preview" in run(*options, tmp_path / "scan.png", status=1).stderr


def test_fonts_reports_on_a_narrow_console(tmp_path):
    (tmp_path / "corpus.txt").write_text("plain 字", "utf-8")
    command = [sys.executable, "-c", SPAWNING, "fonts", "--corpus", tmp_path / "corpus.txt", *FONT]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
    assert "caveat" in output and "字" in output


def test_a_sheet_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("synthgen.export.preview.MOST_PIXELS", 100_000)
    assert "limit of 100,000 pixels" in run("preview", "--out", tmp_path / "sheet.png", status=1).stderr


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)])
def test_each_help_has_an_example(command):
    assert f"    synthgen {' '.join(command)}" in CliRunner().invoke(main, [*command, "--help"]).stdout


def test_help_loads_nothing_heavy():
    code = "import sys, synthgen.cli; sys.exit(bool({'numpy', 'pydantic', 'tqdm'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_progress_shows_only_on_a_terminal(tmp_path, monkeypatch):
    assert render(tmp_path / "piped").stderr == f"{tmp_path / 'piped'} holds 24 of 24 lines.\n"
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    assert "24/24" in render(tmp_path / "terminal").stderr
