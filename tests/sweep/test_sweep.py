import json
import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest

import neurosim
from neurosim import InputError
from neurosim.plot.figures.style import ManagedFigure
from neurosim.sweep import Sweep, parse_vary
from neurosim.sweep.figure import curves
from tests.helpers import run_cli


def run_sweep(*arguments):
    return json.loads(run_cli("sweep", *arguments, "--jobs", 1, "--json").stdout)


def test_parse_vary_accepts_scalars_ranges_and_collections():
    texts = ["a=1..3,7", "b=1,all", "c=[4],[8, 4]", "d=1e-3, ../x.csv", "e={uniform: [-1, 1]}"]
    assert parse_vary(["a=1，all，'x，y'"]) == {"a": [1, "all", "x，y"]}
    assert parse_vary(texts) == {
        "a": [1, 2, 3, 7],
        "b": [1, "all"],
        "c": [[4], [8, 4]],
        "d": [0.001, "../x.csv"],
        "e": [{"uniform": [-1, 1]}],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--vary training.rate", "write KEY=V1,V2"),
        ("--vary training.rat=1,2", "did you mean 'rate'"),
        ("--vary training.rate=1,-2", "-2"),
        ("--vary training.rate=0.1..0.5", "two integers"),
        ("--vary training.seed=5..1", "ascending order"),
        ("--vary training.seed=1,x", "such as 1,2,3 or 1..100"),
        ("--vary training.rate=1,[", "close each bracket"),
        ("--vary training.seed=1..3,2", "twice"),
        ("--vary training.seed=1 --vary training.seed=2", "varied twice"),
        ("--vary training.seed=1..9999999999999999999", "over the limit"),
        ("--vary training.seed=1..1000 --vary training.epochs=1..1000", "over the limit"),
        ("--vary network.activation=tanh,step", "cannot be trained"),
        ("--vary training.seed=1 --plot curves.jpg", ".png"),
        ("--vary training.epochs=1..50 --plot curves.png", "at most 40"),
        ("--vary training.seed=1 --by update", "add --plot"),
        ("--vary training.seed=1 --jobs 2 --cluster somewhere", "either"),
    ],
)
def test_invalid_input_is_rejected_before_any_run(arguments, message):
    result = run_cli("sweep", "xor", *arguments.split(), status=2)
    assert message in result.stderr and not result.stdout


def test_a_rate_expression_is_validated_for_every_epoch_before_any_run():
    vary = {"training.rate": [0.1, "1 - epoch / 2000"]}
    assert Sweep("xor", vary | {"training.epochs": [2000]}).run_count == 2
    with pytest.raises(InputError, match="in epoch 2,001"):
        Sweep("xor", vary | {"training.epochs": [2001]})


def test_command_reproduces_each_run(tmp_path):
    table = tmp_path / "my table.csv"
    table.write_text("x,y\n" + "".join(f"{k % 7}.5,{k % 7 * 2}.25\n" for k in range(30)))
    result = run_sweep(
        table, "--epochs", 7, "--hidden", "3,2", "--seed", 99,
        "--vary", "network.init=he,{uniform: [-1e-3, 0.1]}", "--vary", "training.seed=3..4",
    )  # fmt: skip
    assert len({row["error"] for row in result["runs"]}) == 4
    for row in result["runs"]:
        program, command, *arguments = shlex.split(row["command"])
        single_run = json.loads(run_cli("train", *arguments, "--json").stdout)
        assert (program, command) == ("neurosim", "debug")
        assert (row["error"], row["test_rmse"]) == (single_run["error"], single_run["test"]["rmse"])
    assert "epoch" in run_cli("debug", *arguments, "-c", "where").stdout


def test_command_keeps_only_last_override_of_each_key():
    (row,) = run_sweep(
        "xor", "--rate", 3, "--vary", "training={epochs: 5}", "--vary", "training.rate=1"
    )["runs"]
    assert shlex.split(row["command"])[4:-2:2] == ["training.epochs=5", "training.rate=1"]


def test_failure_prints_success_criterion_unless_target_error_is_set():
    arguments = "sweep", "xor", "--vary", "training.epochs=1"
    assert "A success fits" in run_cli(*arguments).stderr
    assert "A success fits" not in run_cli(*arguments, "--set", "training.stop.error=0.1").stderr


def test_summary_matches_run_records():
    result = run_sweep("xor", "--vary", "training.seed=1..20")
    (summary,), errors = result["settings"], [row["error"] for row in result["runs"]]
    success_count = sum(row["train_accuracy"] == 1 for row in result["runs"])
    assert 0 < success_count < 20 and summary["success_rate"] == success_count / 20
    assert list(summary["error"].values()) == pytest.approx(
        [min(errors), np.median(errors), max(errors)]
    )


def test_target_error_defines_success():
    rows = run_sweep("xor", "--vary", "training.stop.error=0.01,1e-9", "--seed", 1)["runs"]
    assert [(row["outcome"], row["epochs"] < 5000) for row in rows] == [
        ("success", True),
        ("failure", False),
    ]


def test_same_seed_gives_same_initial_weights_across_settings():
    rows = run_sweep("xor", "--rate", 0, "--epochs", 1, "--vary", "training.batch=1,all")["runs"]
    assert rows[0]["error"] == rows[1]["error"]


def test_diverged_run_is_reported_and_plotted(tmp_path):
    result = run_sweep("xor-linear", "--vary", "training.rate=0.01,9", "--plot", tmp_path / "c.svg")
    assert [row["outcome"] for row in result["runs"]] == ["failure", "diverged"]
    assert "training diverged in epoch" in result["runs"][1]["divergence"]
    assert "1 diverge" in (tmp_path / "c.svg").read_text()


def test_zero_epochs_produce_empty_figure(tmp_path):
    run_sweep("xor", "--vary", "training.epochs=0", "--plot", tmp_path / "c.png")
    assert (tmp_path / "c.png").stat().st_size


def test_saved_model_resumes_training(tmp_path):
    run_cli("train", "iris", "--epochs", 3, "-o", tmp_path / "m.yaml")
    rows = run_sweep(tmp_path / "m.yaml", "--vary", "training.epochs=1,2")["runs"]
    assert [row["epochs"] for row in rows] == [4, 5]
    assert "training.epochs=2" in rows[1]["command"]
    assert (
        "add --epochs" in run_cli("sweep", tmp_path / "m.yaml", "--vary", "training.rate=1").stderr
    )


def test_curves_by_update_use_update_counts_as_x():
    sweep = Sweep("xor", {"training.batch": [1, 3, "all"]}, curves=True).run(jobs=1)
    ax = ManagedFigure().add_subplot()
    lines = curves(sweep, "update", ax).lines
    assert [line.get_xdata()[-1] for line in lines] == [20_000, 10_000, 5_000]
    assert len({line.get_linestyle() for line in lines}) == 3
    assert [row["updates"] for row in sweep.as_dict()["runs"]] == [20_000, 10_000, 5_000]
    assert "updates" in str(sweep)
    assert lines[0].get_ydata()[-1] == neurosim.load("xor").train().error[-1] / 4


def test_vary_accepts_numpy_arrays_and_rejects_scalars():
    sweep = Sweep("xor", {"training.rate": np.array([0.5]), "training.seed": np.arange(2)})
    assert json.loads(json.dumps(sweep.run(jobs=1).as_dict()))["finished"] == 2
    with pytest.raises(InputError, match="give a list"):
        Sweep("xor", {"training.rate": 0.5})


def test_interrupted_sweep_can_resume():
    def interrupt(done):
        raise KeyboardInterrupt

    vary = {"training.epochs": [5, 6], "training.seed": range(30)}
    sweep = Sweep("xor", vary)
    with pytest.raises(KeyboardInterrupt):
        sweep.run(jobs=1, progress=interrupt)
    assert 0 < sweep.finished_count < 60
    assert str(sweep.run(jobs=1)) == str(Sweep("xor", vary).run(jobs=1))


def test_two_processes_give_the_same_output():
    arguments = [
        "iris",
        "--epochs",
        "5",
        "--vary",
        "training.rate=0.1,0.5",
        "--vary",
        "training.seed=1..3",
    ]
    command = [sys.executable, "-m", "neurosim", "sweep", *arguments, "--jobs=2"]
    parallel = subprocess.run(command, capture_output=True, text=True, check=True)
    assert parallel.stdout == run_cli("sweep", *arguments, "--jobs=1").stdout


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_workers_exit_when_parent_terminates(signal_name):
    command = [sys.executable, "-m", "neurosim", "sweep", "xor", "--json", "--jobs=2"]
    command.append("--vary=training.seed=1..100000")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        next(line for line in process.stderr if "/100,000 runs" in line)
        process.send_signal(getattr(signal, signal_name))
        output, _ = process.communicate(timeout=60)  # the workers hold both pipes until they exit
    if signal_name == "SIGTERM":
        assert process.returncode == 143 and json.loads(output)["runs"]


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_keeps_the_finished_rows(jobs):
    arguments = f"sweep xor --vary training.seed=1..100000 --json --jobs {jobs}".split()
    with subprocess.Popen(
        [sys.executable, "-m", "neurosim", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "/100,000 runs" in line)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does: the workers get it too
        output, notes = process.communicate()
    result = json.loads(output)
    assert process.returncode == 130
    assert 0 < len(result["runs"]) == result["finished"] < result["planned"]
    assert "Traceback" not in notes and "Warning" not in notes
