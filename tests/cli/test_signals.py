"""A run with `-o` is saved however it ends, and replaces no file that it should not."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import neurosim
from neurosim.training import Simulation
from tests.helpers import run_cli

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
LONG_RUN = "train iris --epochs 100000 --engine literal -o m.yaml"


@pytest.fixture(autouse=True)
def use_default_handlers():
    """A background job, or one under `nohup`, inherits ignored signals."""
    numbers = signal.SIGINT, signal.SIGHUP, signal.SIGQUIT
    previous_handlers = {n: signal.signal(n, signal.default_int_handler) for n in numbers}
    yield
    for number, handler in previous_handlers.items():
        signal.signal(number, handler)


def call_during_training(monkeypatch, callback):
    """Call `callback` once, after the first progress report."""
    train = Simulation.train

    def train_with_callback(sim, epochs, engine, progress):
        monkeypatch.setattr(Simulation, "train", train)
        callbacks = [callback]

        def report_progress(sim):
            should_stop = progress(sim)
            if callbacks:
                callbacks.pop()()
            return should_stop

        return train(sim, epochs, engine, report_progress)

    monkeypatch.setattr(Simulation, "train", train_with_callback)


def assert_resumes_exactly(path):
    resumed, expected = neurosim.load(path), neurosim.load("iris")
    assert resumed.position != expected.position
    resumed.train(1, "literal")
    expected.train(len(resumed.history))
    assert resumed.history.error.tobytes() == expected.history.error.tobytes()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGXCPU"])
def test_repeated_signals_in_training_and_in_the_save_keep_the_run(monkeypatch, name):
    number = getattr(signal, name)

    def send_signals(*_):
        for _ in range(3):
            signal.raise_signal(number)

    call_during_training(monkeypatch, send_signals)
    monkeypatch.setattr(os, "fsync", send_signals)
    previous_handler = signal.getsignal(number)
    assert "saving epoch" in run_cli(LONG_RUN, status=128 + number).stderr
    assert os.listdir() == ["m.yaml"]
    assert signal.getsignal(number) == previous_handler
    assert_resumes_exactly("m.yaml")


def test_a_signal_during_the_final_save_keeps_the_finished_model(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    run_cli("train xor --epochs 3 -o m.yaml", status=130)
    assert len(neurosim.load("m.yaml").history) == 3


def test_an_ignored_signal_stays_ignored(monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    call_during_training(monkeypatch, lambda: signal.raise_signal(signal.SIGHUP))
    run_cli("train xor --epochs 3 -o m.yaml")


@pytest.mark.parametrize(
    ("line", "script"), [("export xor --epochs 0 -o n.dot", None), ("debug xor", "save m.yaml\n")]
)
def test_sigterm_during_any_write_removes_the_temporary_file(monkeypatch, line, script):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    run_cli(line, status=143, stdin=script)
    assert os.listdir() == []


def test_sigterm_draws_the_run_so_far(monkeypatch):
    def train_and_terminate(sim, epochs, progress):
        train(sim, 2)
        signal.raise_signal(signal.SIGTERM)

    train = Simulation.train
    monkeypatch.setattr(Simulation, "train", train_and_terminate)
    assert "drew the run" in run_cli("plot xor --kind error -o e.svg", status=143).stderr
    assert os.listdir() == ["e.svg"]


def test_a_closed_pipe_saves_the_run():
    command = [sys.executable, "-m", "neurosim", *LONG_RUN.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 1
    assert_resumes_exactly("m.yaml")


def test_each_interrupted_run_gets_an_unused_name(monkeypatch):
    run_cli("train xor --epochs 3 -o m.yaml")
    Path("m-interrupted-2.yaml").write_text("my notes")
    for expected_name in "m-interrupted.yaml", "m-interrupted-3.yaml":
        contents = {path: path.read_bytes() for path in Path().iterdir()}
        call_during_training(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM))
        assert f"to {expected_name}" in run_cli(LONG_RUN, status=143).stderr
        assert {path: path.read_bytes() for path in contents} == contents


@pytest.mark.parametrize("source", ["m.yaml", "xor"])
def test_the_later_of_two_concurrent_runs_is_saved_under_another_name(monkeypatch, source):
    if source == "m.yaml":
        run_cli("train xor --epochs 0 -o m.yaml")
    call_during_training(monkeypatch, lambda: run_cli(f"train {source} --epochs 2 -o m.yaml"))
    notes = run_cli(f"train {source} --epochs 5 -o m.yaml").stderr
    assert "m.yaml was changed by another process" in notes and "to m-finished.yaml" in notes
    assert [len(neurosim.load(name).history) for name in ("m.yaml", "m-finished.yaml")] == [2, 5]


def test_a_failed_write_exits_with_1(monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "No space left" in run_cli("train xor --epochs 1 -o m.yaml", status=1).stderr
    assert "No space left" in run_cli("debug xor", status=1, stdin="save m.yaml\n").stderr
    assert os.listdir() == []
