import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import neurosim
from neurosim.cli import COMMANDS
from neurosim.scenario import list_examples
from tests.helpers import run_cli

DIVERGING_SCENARIO = """
network: {layers: [1, 1], activation: linear, weights: [1], thresholds: false}
data: {samples: [{input: 10, target: 0}]}
training: {rate: 1}
"""


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(name):
    assert name in run_cli("--help").stdout
    assert f"neurosim {name}" in run_cli(f"{name} --help").stdout


def test_examples_are_listed_and_a_printed_example_trains():
    assert [line.split()[0] for line in run_cli("examples").stdout.splitlines()] == list(
        list_examples()
    )
    Path("mine.yaml").write_text(run_cli("examples iris").stdout, encoding="utf-8")
    assert run_cli("train mine.yaml --epochs 2").stdout == run_cli("train iris --epochs 2").stdout


def test_results_go_to_stdout_and_notes_to_stderr():
    result = run_cli(
        "train iris --epochs 3 --hidden 2,3 --rate 0.5 --seed 4 --set training.batch=2"
    )
    keys = [line.split()[0] for line in result.stdout.splitlines()]
    assert keys == ["parameters", "epochs", "error", "train", "test"]
    assert f"parameters  {5 * 2 + 3 * 3 + 4 * 3}\n" in result.stdout
    assert "150 rows" in result.stderr


def test_training_a_table_reports_the_selected_defaults():
    Path("t.csv").write_text("甲,乙,丙\n1,2,3\n2,5,4\n4,1,6", "utf-8")
    notes = run_cli("train t.csv --hidden 3，2 --target 乙，丙 --epochs 1").stderr
    assert "target 乙, 丙: regression" in notes
    assert "hidden [3, 2], activation relu; training: loss half_squared, optimizer adam" in notes


def test_json_gives_accuracy_or_rmse():
    sim = neurosim.load("sine")
    sim.train(2)
    result = json.loads(run_cli("train sine --epochs 2 --json").stdout)
    assert (result["epochs"], result["error"]) == (2, sim.history.error[-1])
    assert result["test"] == {"rmse": sim.evaluate("test").rmse, "samples": 8}
    result = json.loads(run_cli("train and --json").stdout)
    assert (result["train"]["accuracy"], result["test"]) == (1, None)


def test_epochs_option_adds_epochs_to_a_saved_model():
    command = "train xor --set training.momentum=0.9 --set training.shuffle=true"
    run_cli(f"{command} --epochs 10 -o whole.yaml")
    run_cli(f"{command} --epochs 5 -o half.yaml")
    assert "give --epochs" in run_cli("train half.yaml").stderr
    run_cli("train half.yaml --epochs 5 -o half.yaml")
    assert Path("half.yaml").read_bytes() == Path("whole.yaml").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian xor", "did you mean 'train'?"),
        ("examples xr", "did you mean 'xor'?"),
        ("train nothing.csv", "there is no file or example 'nothing.csv'"),
        ("train xor --rate fast", "training.rate: 'fast' is not a valid rate"),
        ("train xor --hidden 2,a", "'a' should be an integer"),
        ("train xor --set training.rat=1", "did you mean 'rate'?"),
        ("train iris --target speces", "did you mean 'species'?"),
        ("train xor --epochs 100000000 -o no/model.yaml", "directory no does not exist"),
    ],
)
def test_bad_input_exits_with_2_before_any_training(line, message):
    result = run_cli(line, status=2)
    assert message in result.stderr and not result.stdout


def test_divergence_is_named_exits_with_1_and_keeps_the_last_finite_weights(engine):
    Path("s.yaml").write_text(DIVERGING_SCENARIO)
    result = run_cli(f"train s.yaml -o model.yaml --engine {engine}", status=1)
    assert "epoch 78, sample 1, at neuron y1" in result.stderr and "diagnose" in result.stderr
    assert neurosim.load("model.yaml").network["y1"].weights["x1"] == pytest.approx((-99) ** 77)


def test_diverged_run_does_not_replace_an_existing_model():
    Path("s.yaml").write_text(DIVERGING_SCENARIO)
    run_cli("train s.yaml --rate 0.001 --epochs 1 -o model.yaml")
    original_content = Path("model.yaml").read_bytes()
    run_cli("train model.yaml --rate 1 --epochs 200 -o model.yaml", status=1)
    assert Path("model.yaml").read_bytes() == original_content
    assert len(neurosim.load("model-diverged.yaml").history) > 70


def test_ctrl_c_saves_a_model_that_resumes_exactly():
    arguments = "-m neurosim train iris --epochs 100000 --engine literal -o model.yaml".split()  # noqa: SIM905
    with subprocess.Popen(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    resumed, expected = neurosim.load("model.yaml"), neurosim.load("iris")
    resumed.train(1)
    expected.train(len(resumed.history), "compiled")
    assert resumed.history.error.tobytes() == expected.history.error.tobytes()


@pytest.mark.parametrize(
    ("scenario", "expected_path"), [("xor", "m-interrupted.yaml"), ("m.yaml", "m.yaml")]
)
def test_ctrl_c_replaces_only_the_resumed_model(monkeypatch, scenario, expected_path):
    def train_and_interrupt(sim, engine):
        sim.train(1)
        raise KeyboardInterrupt

    run_cli("train xor --epochs 3 -o m.yaml")
    monkeypatch.setattr("neurosim.cli.train.train_with_progress", train_and_interrupt)
    assert run_cli(f"train {scenario} -o m.yaml", status=130).stderr.count(f"to {expected_path}")
    assert len(neurosim.load("m.yaml").history) == 3 + (expected_path == "m.yaml")


def test_small_run_does_not_import_slow_libraries():
    code = (
        "import sys; from neurosim.cli import main; main(['train', 'and'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numba", "matplotlib", "rich", "chardet", "joblib"}


def test_report_names_sum_mean_and_restored_epoch():
    command = "train overfit --set training.stop.patience=100 --set training.stop.monitor=test"
    error = neurosim.load("overfit").train(9).error[-1]
    report = run_cli(command).stdout
    assert "109 (the summed test error made no new low for 100 epochs)" in report
    assert "restored from epoch 9" in report
    assert f"{error:.6g} (sum over 9 samples; mean {error / 9:.3g})" in report
    assert json.loads(run_cli(f"{command} --json").stdout)["restored_epoch"] == 9


def test_report_names_sequence_and_step_accuracy():
    sim = neurosim.load("binary-addition")
    sim.train(1)
    expected = f"on whole sequences, {sim.evaluate().step_accuracy:.1%} on time steps"
    assert expected in run_cli("train binary-addition --epochs 1").stdout


@pytest.mark.parametrize(
    ("link", "target", "expected"),
    [
        ("y -> h", 1, ["warning: Neurons that reach no output: h."]),
        ("h -> y", 5, ["warning: Targets outside the output's range: y."]),
        ("h -> y", 1, []),
    ],
)
def test_design_faults_are_reported_before_training(link, target, expected):
    links = {"x -> h": 1, "x -> y": 1, link: 1}
    network = {"inputs": ["x"], "neurons": {"h": None, "y": None}, "outputs": "y", "links": links}
    data = {"samples": [{"input": 1, "target": target}]}
    Path("s.json").write_text(json.dumps({"network": network, "data": data}))
    lines = run_cli("train s.json --epochs 1").stderr.splitlines()
    warnings = [line for line in lines if line.startswith("warning")]
    assert len(warnings) == len(expected) and all(map(str.startswith, warnings, expected))
