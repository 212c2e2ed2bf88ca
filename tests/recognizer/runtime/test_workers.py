"""Results are the same however the work is spread, and a lost worker loses nothing."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import pytest

import recognizer
from recognizer.engines import TorchEngine
from recognizer.runtime.lockstep import in_lockstep, together
from recognizer.runtime.workers import Workplace, spread
from synthgen.common.errors import UserError

PLACE = Workplace("", lambda: str)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A module that workers can import, which a test file is not."""
    folder = tmp_path_factory.mktemp("jobs")
    (folder / "fragile_jobs.py").write_text(
        "import logging, os\n"
        "def square(tool, job, fatal=(), once=None):\n"
        "    if job in fatal and not (once and once.exists()):\n"
        "        once and once.touch()\n"
        "        os._exit(1)\n"
        "    job == 5 and logging.getLogger('recognizer.job').warning('%s is odd', job)\n"
        "    return job * job\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield __import__("fragile_jobs")
    del sys.modules["fragile_jobs"]


@pytest.fixture(scope="module")
def cluster(jobs):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def files(draw, phrases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, text in enumerate(phrases(9)):
        cv2.imwrite(f"{number}.png", draw(text))
    return [f"{number}.png" for number in range(9)]


def test_processes_and_a_cluster_read_as_one_process_does(model, cluster, files):
    reader = recognizer.load(os.path.relpath(model))
    alone = reader.read(files)
    assert len({reading.text for reading in alone}) == len(files)
    assert reader.read(files, workers=2) == alone
    assert reader.read(files, cluster=cluster) == alone


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_command_forks_its_workers_and_loses_neither_a_page_nor_a_warning(files, tmp_path):
    code = """if True:
        import logging, os, sys
        from recognizer.cli import main
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        from recognizer.line_reader import LineReader
        parent, read = os.getpid(), LineReader.read_cut

        def fragile(*arguments):  # a spawned worker would not have this
            if os.getpid() != parent:
                logging.getLogger("recognizer.job").warning("forked")
                if sys.argv[-1] == "2" and not os.path.exists("died"):
                    open("died", "w").close()
                    os._exit(1)
            return read(*arguments)

        LineReader.read_cut = fragile
        main()
    """
    command = [sys.executable, "-c", code, "read", *files, "--workers"]
    alone, bereft, forked = (subprocess.run([*command, n], capture_output=True, text=True, check=True) for n in "123")
    assert forked.stdout == bereft.stdout == alone.stdout != ""
    assert forked.stderr.count("forked") == len(files)
    assert "A worker was lost" in bereft.stderr  # its successors may be spawned, while the old pool's threads end


def test_onnx_runtime_stores_no_identifier_to_report_with(files, tmp_path):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    command = [sys.executable, "-m", "recognizer", "read", files[0], "--greedy"]
    subprocess.run(command, env=variables | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_a_worker_with_other_weights_is_refused(model, cluster, files):
    reader = recognizer.load(model)
    reader._fingerprint = "of another release"
    with pytest.raises(UserError, match="another version"):
        reader.read(files, cluster=cluster)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_lost_worker_loses_nothing(jobs, cluster, on_cluster, tmp_path, caplog):
    work = partial(jobs.square, fatal=[17], once=tmp_path / "died")
    assert list(spread(work, range(40), PLACE, 2, cluster if on_cluster else None)) == [n * n for n in range(40)]
    assert Path(tmp_path, "died").exists()
    assert caplog.messages.count("5 is odd") == 1


def test_a_job_that_always_kills_its_worker_is_named_and_the_rest_are_done(jobs):
    results = list(spread(partial(jobs.square, fatal=[3]), range(8), PLACE, 2))
    assert "3 killed its worker" in str(results.pop(3))
    assert results == [n * n for n in range(8) if n != 3]


def test_jobs_in_lockstep_share_their_batches_in_order():
    batches = []

    def negated(numbers):
        batches.append(list(numbers))
        return [-number for number in numbers]

    def work(job):
        return [together(negated, [job, 10 * job]) for _ in range(job)]

    assert list(in_lockstep(work, [2, 0, 1])) == [[[-2, -20]] * 2, [], [[-1, -10]]]
    assert batches == [[2, 20, 1, 10], [2, 20]]


def test_a_fault_in_a_shared_batch_reaches_its_jobs():
    with pytest.raises(ZeroDivisionError):
        list(in_lockstep(partial(together, lambda numbers: [1 / 0]), [[1], [2]]))


def test_a_torch_network_gets_the_lines_of_several_files_at_once(model, files):
    reader = recognizer.load(model)
    texts = [reading.text for reading in reader.read(files)]
    reader.engine, sizes = TorchEngine(model, "cpu"), []
    reader.network.register_forward_pre_hook(lambda network, inputs: sizes.append(len(inputs[0].pixels)))
    assert [reading.text for reading in reader.read(files, unit="line")] == texts
    assert sum(sizes) == len(files) and max(sizes) > 1


def test_for_a_gpu_the_next_group_is_prepared_while_one_is_read():
    later_group_started = threading.Event()

    def network(numbers):
        assert later_group_started.wait(30)
        return [list(numbers)] * len(numbers)

    def work(tool, job):
        if job > 1:
            later_group_started.set()
        return together(network, [job])[0]

    place = replace(PLACE, group=2, on_gpu=True)
    assert list(spread(work, range(5), place, workers=1)) == [[0, 1], [0, 1], [2, 3], [2, 3], [4]]
