"""Integration tests: commands, the debugger and saved models agree on the same run."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim import Debugger, InputError, Network, Neuron, Simulation
from neurosim.debug import Interpreter
from neurosim.explain import NOTATIONS
from tests.helpers import run_cli
from tests.networks import get_state_bytes

UNROLLED = """
network:
  inputs: [a]
  neurons:
    h: {activation: tanh, threshold: false}
    y: {activation: linear, threshold: false}
  outputs: [y]
  links: {a -> h: 0.5, h -> h: {delay: 1, value: -0.3}, h -> y: 0.8}
  unroll: 2
data:
  samples:
    - {input: [1, 0.5], target: [0.2]}
    - {input: [-1, 1], target: [0.9]}
    - {input: [0.3, -0.7], target: [-0.4]}
training: {optimizer: adam, rate: 0.05, batch: 2, average: true, l2: 0.01, epochs: 50}
"""
CONVOLUTIONAL = """
network:
  inputs: {shape: [4]}
  neurons:
    c: {convolution: {from: inputs, channels: 2, kernel: 3}, activation: relu}
    p: {pool: {from: c, kernel: 2}}
    y:
  outputs: [y]
  links: {p -> y: }
data:
  samples:
    - {input: [1, 1, 0, 0], target: [1]}
    - {input: [0, 0, 1, 1], target: [0]}
    - {input: [1, 0, 0, 0], target: [1]}
training: {epochs: 20}
"""
FRUIT = "size,skin,kind\n1,soft,fig\n2,soft,fig\nNA,hard,nut\n3,hard,nut\n8,soft,pear\n9,,pear\n"
TABLE = """
network: {hidden: [2], activation: tanh, output_activation: linear}
data: {file: fruit.csv, target: kind}
training: {loss: softmax, rate: 0.05, momentum: 0.5, l2: 0.01, epochs: 500, stop: {error: 2}}
"""


@pytest.fixture(autouse=True)
def write_scenario_files(working_directory):
    files = {"rnn.yaml": UNROLLED, "conv.yaml": CONVOLUTIONAL, "table.yaml": TABLE}
    for name, text in (files | {"fruit.csv": FRUIT}).items():
        (working_directory / name).write_text(text)


def get_stdout(command_line, status=0):
    return run_cli(command_line, status=status).stdout


def run_debugger_commands(scenario, *lines):
    interpreter = Interpreter(Debugger(neurosim.load(scenario)))
    for line in lines:
        interpreter.execute(line)
    return interpreter.debugger


def compute_negative_gradient(w, first, second, target):
    """Return −∂E/∂w for the three weights of UNROLLED, by backpropagation through time."""
    h1 = np.tanh(w[0] * first)
    h2 = np.tanh(w[0] * second + w[1] * h1)
    residual = target - w[2] * h2
    delta2 = residual * w[2] * (1 - h2**2)
    delta1 = delta2 * w[1] * (1 - h1**2)
    return np.array([delta1 * first + delta2 * second, delta2 * h1, residual * h2])


def test_debugged_unrolled_network_matches_hand_written_adam():
    w, m, s = np.array([0.5, -0.3, 0.8]), 0, 0
    for t, batch in enumerate([[(1, 0.5, 0.2), (-1, 1, 0.9)], [(0.3, -0.7, -0.4)]] * 50, 1):
        if t == 21:
            w[1] = 0.4
        g = np.mean([compute_negative_gradient(w, *sample) for sample in batch], axis=0) - 0.01 * w
        m, s = 0.9 * m + 0.1 * g, 0.999 * s + 0.001 * g**2
        w = w + 0.05 * m / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)

    debugger = run_debugger_commands(
        "rnn.yaml",
        *("continue", "break a@1 if epoch == 11 and sample == 1", "reverse-continue", "delete"),
        *("set w(h@1, h@2) = 0.4", "finish", "step 9", "save mid.yaml"),  # between two updates
        *("continue", "goto epoch 2", "continue"),
    )
    resumed = run_debugger_commands("mid.yaml", "reverse-step 4", "continue")
    names = "w(a@1, h@1)", "w(h@1, h@2)", "w(h@2, y@2)"
    assert [debugger.print(name) for name in names] == pytest.approx(w, 1e-9)
    assert [resumed.print(name) for name in names] == [debugger.print(name) for name in names]


def test_diagnose_finds_dead_neurons_in_a_saved_convolutional_model():
    run_cli("train conv.yaml -o model.yaml")
    assert get_stdout("diagnose model.yaml --budget 0") == get_stdout(
        "diagnose conv.yaml --budget 0"
    )
    run_debugger_commands(
        "model.yaml", "set bias(c_1_1) = -9", "set bias(c_1_2) = -9", "save dead.yaml"
    )
    report = get_stdout("diagnose dead.yaml")
    assert "Dead" in report and "layer c (4 neurons)" in report


@pytest.mark.parametrize("notation", NOTATIONS)
def test_trace_matches_debugger_predict_and_check_on_a_shuffled_table(notation):
    line = f"trace table.yaml --epoch 10000 --sample 4 --notation {notation}"
    (traced,) = json.loads(get_stdout(f"{line} --format json"))
    values, debugger = (
        traced["values"],
        run_debugger_commands("table.yaml", "goto epoch 10000 sample 4"),
    )
    row = debugger.sim.schedule.get_row_index(debugger.position)
    assert traced["note"].startswith(f"row {debugger.sim.data.train.row_numbers[row]},")

    debugger.save("before.yaml")
    predicted = list(csv.DictReader(get_stdout("predict before.yaml fruit.csv").splitlines()))[row]
    probabilities = [values[f"p(y{k})"] for k in (1, 2, 3)]
    assert [float(cell) for cell in [*predicted.values()][-3:]] == pytest.approx(
        probabilities, 1e-5
    )

    debugger.finish()
    assert {name: debugger.print(name) for name in values} == values
    Path("answers.json").write_text(json.dumps([{"epoch": 10000, "sample": 4, "values": values}]))
    assert f"All {len(values)} answers are right" in get_stdout("check table.yaml answers.json")
    for output_format in "text", "table", "markdown", "latex":
        assert f"{values['o(h1)']:.6g}" in get_stdout(f"{line} --format {output_format}")


def test_every_command_stops_early_at_the_same_epoch():
    trained = json.loads(get_stdout("train table.yaml --json"))
    epochs, debugger = trained["epochs"], run_debugger_commands("table.yaml", "continue")
    assert epochs < 500 and list(debugger.error_history.error[epochs - 1 :]) == [trained["error"]]
    assert f"After {epochs} epochs" in get_stdout("diagnose table.yaml")
    assert f"after epoch {epochs}" in run_cli("export table.yaml -o net.dot").stderr
    assert repr(trained["error"]) in get_stdout(
        "sweep table.yaml --vary training.seed=0 --jobs 1 --json"
    )
    # A further `continue` ignores the early stopping condition.
    assert "fell below" not in Interpreter(debugger).execute("continue")


@pytest.mark.parametrize(("option", "epochs"), [("", "after 5 "), ("--epoch 9", "after 9 ")])
def test_plot_ignores_early_stopping_only_with_the_epoch_option(option, epochs):
    run_cli(f"plot and --kind gradients {option} -o a.svg")
    assert epochs in Path("a.svg").read_text()


def test_a_model_saved_in_mid_sample_is_traced_whole_and_not_plotted_earlier():
    run_debugger_commands("rnn.yaml", "goto epoch 3 sample 2 event 9", "save mid.yaml")
    assert get_stdout("trace mid.yaml --steps 2") == get_stdout(
        "trace rnn.yaml --epoch 3 --sample 2 --steps 2"
    )
    assert "saved in epoch 3" in run_cli("plot mid.yaml --epoch 2 -o a.svg", status=2).stderr


def test_trace_and_the_debugger_agree_on_where_a_run_diverges():
    debugger = run_debugger_commands("exploding", "continue")
    (*_, last) = json.loads(get_stdout("trace exploding --steps 9 --format json", status=1))
    assert (last["epoch"], last["sample"]) == debugger.position[:2]
    assert last["sections"][-1]["title"] == debugger.sim.divergence.neuron
    assert last["sections"][-1]["equations"][-1]["note"] == ""  # NaN is not "inhibited"


def test_custom_neuron_supports_reverse_execution_but_not_saving():
    class Clipped(Neuron):
        def gradient(self, delta, x):
            return max(-0.01, min(0.01, -delta * x))

    def create_simulation():
        network = Network.layered([2, 2, 1]).copy(Clipped)
        return Simulation(network, [[0, 1], [1, 1]], [[1], [0]], momentum=0.9, epochs=20)

    debugger, expected = Debugger(create_simulation()), create_simulation()
    debugger.continue_()
    debugger.break_(condition="epoch == 7 and abs(grad(h1, y1)) == 0.01")
    debugger.reverse_continue()
    expected.train(7)
    assert get_state_bytes(debugger.sim) == get_state_bytes(expected)
    with pytest.raises(InputError, match="holds no code"):
        debugger.save("model.yaml")
