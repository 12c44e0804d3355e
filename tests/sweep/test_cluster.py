"""Sweeps on a real Dask scheduler and workers, which the tests start on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
from distributed import Client

from neurosim import InputError, NeurosimError
from neurosim.scenario import list_examples
from neurosim.sweep import Sweep, executors

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(
            subprocess.Popen(command, cwd=self.directory, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def start_scheduler(self):
        file = self.directory / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port=0", f"--scheduler-file={file}")
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def start_workers(self, count):
        options = "--nthreads=1", "--no-nanny", f"--local-directory={self.directory}"
        started = [self.start("worker", self.address, *options) for _ in range(count)]
        with Client(self.address) as client:
            client.wait_for_workers(count, timeout=60)
        return started


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def test_killing_one_worker_loses_no_runs(cluster, tmp_path):
    table = tmp_path / "flowers.csv"
    table.write_bytes(list_examples()["iris"].with_suffix(".csv").read_bytes())
    vary = {"training.rate": [0.01, 0.001], "training.seed": range(30)}
    local, remote = Sweep(table, vary).run(jobs=1), Sweep(table, vary)
    table.unlink()  # the workers need no shared disk
    worker, _ = cluster.start_workers(2)
    progress = []

    def kill_a_worker(done):
        progress.append(done)
        worker.kill()

    remote.run(cluster=cluster.address, progress=kill_a_worker)
    assert progress[0] < progress[-1] == 60
    assert remote.as_dict() == local.as_dict()


def test_missing_workers_version_mismatch_and_lost_scheduler_raise(cluster, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT", 1)
    sweep = Sweep("xor", {"training.seed": range(5000)})
    with pytest.raises(InputError, match="no workers"):
        sweep.run(cluster=cluster.address)
    cluster.start_workers(1)
    parent_pid = os.getpid()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="install 1 there"):
        patch.setattr(executors, "version", lambda name: "1" if os.getpid() == parent_pid else "2")
        sweep.run(cluster=cluster.address)
    with pytest.raises(NeurosimError, match=r"cluster at .* failed"):
        sweep.run(cluster=cluster.address, progress=lambda done: cluster.scheduler.kill())
    assert 0 < sweep.finished_count < 5000


def test_losing_the_last_worker_raises_and_keeps_the_finished_runs(cluster, monkeypatch):
    monkeypatch.setattr(executors, "WORKER_RESTART_TIMEOUT", 0.5)
    sweep = Sweep("xor", {"training.seed": range(5000)})
    (worker,) = cluster.start_workers(1)
    with pytest.raises(NeurosimError, match="its last worker has left"):
        sweep.run(cluster=cluster.address, progress=lambda done: worker.kill())
    assert 0 < sweep.finished_count < 5000


@pytest.mark.parametrize("is_open", [False, True])
def test_unreachable_scheduler_raises_input_error(is_open, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT", 0.3)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if is_open:
            listener.listen()
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
            Sweep("xor", {}).run(cluster=address)


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port"])
def test_malformed_address_raises_input_error(address):
    with pytest.raises(InputError, match="give the address"):
        Sweep("xor", {}).run(cluster=address)


def test_missing_dask_error_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install"):
        Sweep("xor", {}).run(cluster="unused")
