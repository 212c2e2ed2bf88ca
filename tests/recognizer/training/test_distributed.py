import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from recognizer import storage
from recognizer.runtime.devices import choose_device
from recognizer.training import train
from synthgen.common.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

STEPS = 6
TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")


@pytest.fixture(scope="module")
def lines(dataset, phrases):
    return dataset(phrases(32, seed=1))


def launch(lines, folder, settings):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = [Path(__file__).with_name("two_ranks.py"), lines, folder, json.dumps(asdict(settings))]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, *loopback, *script], env=environment, check=True)
    return [json.loads((folder / f"seen{rank}.json").read_bytes()) for rank in range(2)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def seen(lines, folder, options):
    return launch(lines, folder, options("training.checkpoint_seconds=0", steps=STEPS))


def test_two_processes_equal_one_with_the_doubled_batch(seen, folder, lines, options, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # float32, as in two_ranks.py
    one = train([lines], tmp_path, options("training.batch_size=16", steps=STEPS))
    two = json.loads((folder / "rank0/whole/run.json").read_bytes())
    assert (two["processes"], two["lines_seen"], two["settings"]) == (2, one["lines_seen"], one["settings"])
    rounding = 1e-4
    assert [entry["loss"] for entry in two["history"]] == pytest.approx([e["loss"] for e in one["history"]], rounding)
    weights = (load_file(path / storage.WEIGHTS) for path in (folder / "rank0/whole", tmp_path))
    torch.testing.assert_close(*weights, atol=10 * rounding, rtol=rounding)  # Adam magnifies that of tiny gradients


def test_no_line_is_prepared_twice(seen):
    assert [rank["pools"] for rank in seen] == [[0, 2], [1, 3]]


def test_the_leader_alone_writes_and_all_resume_from_its_checkpoint(seen, folder):
    assert not (folder / "rank1").exists()
    assert [rank["resumed_steps"] for rank in seen] == [STEPS - 3] * 2
    assert storage.fingerprint(folder / "rank0/parts") == storage.fingerprint(folder / "rank0/whole")


def test_ranks_with_unlike_clocks_stop_at_one_step(seen):
    assert seen[0]["timed_steps"] == seen[1]["timed_steps"] > 1


def test_every_rank_is_told_of_a_refusal(seen):
    for rank in seen:
        assert "--restart" in rank["refusal_whole"]
        assert "different settings" in rank["refusal_unlike"]


@pytest.fixture
def second_rank_sees(monkeypatch):
    for key, value in {"TORCHELASTIC_RUN_ID": 0, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2, "LOCAL_RANK": 1}.items():
        monkeypatch.setenv(key, str(value))

    def sees(gpus):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)

    return sees


def test_each_rank_takes_a_gpu_of_its_own(second_rank_sees):
    second_rank_sees(2)
    assert choose_device("auto") == torch.device("cuda:1")


@pytest.mark.parametrize(
    ("gpus", "name", "refusal"),
    [(1, "cuda", "Lower --nproc"), (2, "cuda:0", "Every process"), (0, "cuda", "not available")],
)
def test_ranks_never_share_a_gpu(gpus, name, refusal, second_rank_sees):
    second_rank_sees(gpus)
    with pytest.raises(UserError, match=refusal):
        choose_device(name)


@TWO_GPUS
def test_two_gpus_train_as_one_with_the_doubled_batch(lines, options, tmp_path):
    launch(lines, tmp_path, options("training.checkpoint_seconds=0", "training.workers=0", steps=STEPS, device="cuda"))
    one = train([lines], tmp_path / "one", options("training.batch_size=16", steps=STEPS, device="cuda"))
    two = json.loads((tmp_path / "rank0/whole/run.json").read_bytes())
    assert two["history"][-1]["loss"] == pytest.approx(one["history"][-1]["loss"], rel=0.05)
