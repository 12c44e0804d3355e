"""The matrix notation agrees with a NumPy implementation that shares no code with neurosim."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest

from neurosim import InputError, Network, Neuron, Simulation
from neurosim.explain import Explainer, as_data
from neurosim.explain.formula import Compound, Matrix, Quantity
from tests.helpers import run_cli

ACTIVATIONS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda z: np.exp(-z) / (1 + np.exp(-z)) ** 2),
    "tanh": (np.tanh, lambda z: np.cosh(z) ** -2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
    "linear": (lambda z: z, np.ones_like),
}
OUTPUT_ACTIVATIONS = {"cross_entropy": "sigmoid", "softmax": "linear"}
LOSSES = ["half_squared", "squared", *OUTPUT_ACTIVATIONS]


def make_model(seed, loss, **options):
    """Return a simulation, and its W, b, activations, and inputs and targets as columns."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 5, rng.integers(2, 5))
    weights = [rng.normal(size=(rows, columns)) for columns, rows in pairwise(sizes)]
    biases = [rng.normal(size=(size, 1)) for size in sizes[1:]]
    names = random.Random(seed).choices(list(ACTIVATIONS), k=len(weights))
    names[-1] = OUTPUT_ACTIVATIONS.get(loss, names[-1])
    net = Network.from_matrices([w.T for w in weights], [b.ravel() for b in biases], names)
    inputs, targets = rng.normal(size=(4, sizes[0])), rng.dirichlet(np.ones(sizes[-1]), 4)
    sim = Simulation(net, inputs, targets, loss=loss, rate=0.3, shuffle=False, **options)
    return sim, weights, biases, names, inputs.T, targets.T


def backpropagate_columns(weights, biases, names, inputs, targets, loss):
    """Return Z, A, dZ, dW and db by name. dW and db are summed over the columns."""
    values, depth = {"A0": inputs}, len(weights)
    for k, (w, b, name) in enumerate(zip(weights, biases, names), 1):
        values[f"Z{k}"] = w @ values[f"A{k - 1}"] + b
        values[f"A{k}"] = ACTIVATIONS[name][0](values[f"Z{k}"])
    a = values[f"A{depth}"]
    if loss == "softmax":
        a = np.exp(a) / np.exp(a).sum(axis=0)
    gradient = (a - targets) * (2 if loss == "squared" else 1)
    for k in range(depth, 0, -1):
        if k < depth or loss not in OUTPUT_ACTIVATIONS:
            gradient = gradient * ACTIVATIONS[names[k - 1]][1](values[f"Z{k}"])
        values[f"dZ{k}"], values[f"dW{k}"] = gradient, gradient @ values[f"A{k - 1}"].T
        values[f"db{k}"] = gradient.sum(axis=1, keepdims=True)
        gradient = weights[k - 1].T @ gradient
    return values


def explain_next_sample(sim):
    sim.finish_sample("literal")
    return Explainer.of(sim, terms=None).explain_matrices(1, 1)


def convert_to_numpy(atoms, operands):
    """Return `atoms` as a NumPy expression over the list `operands`, to which it appends."""
    source = ""
    for atom in atoms:
        if isinstance(atom, Matrix | Quantity):
            operands.append(atom.values if isinstance(atom, Matrix) else atom.value)
            source += f"operands[{len(operands) - 1}]"
        elif isinstance(atom, Compound):
            source += "({}/{})".format(*(convert_to_numpy(p, operands) for p in atom.operands))
        else:
            source += atom.replace(" · ", "@").translate(str.maketrans("·⊙−", "**-"))
    return source


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("seed", range(4))
def test_sample_matches_numpy(seed, loss):
    sim, weights, biases, names, inputs, targets = make_model(seed, loss)
    expected = backpropagate_columns(weights, biases, names, inputs[:, :1], targets[:, :1], loss)
    for k, (w, b) in enumerate(zip(weights, biases), 1):
        expected[f"W{k}_new"] = w - 0.3 * expected[f"dW{k}"]
        expected[f"b{k}_new"] = b - 0.3 * expected[f"db{k}"]
    actual = as_data(explain_next_sample(sim))["values"]
    for name, matrix in expected.items():
        np.testing.assert_allclose(actual[name], matrix, 1e-9, 1e-12, err_msg=name, strict=True)


def test_batch_matches_numpy():
    sim, weights, biases, names, inputs, targets = make_model(1, "softmax", batch=4, average=True)
    expected = backpropagate_columns(weights, biases, names, inputs, targets, "softmax")
    samples = [as_data(explain_next_sample(sim))["values"] for _ in range(4)]
    assert ["W1_new" in values for values in samples] == [False, False, False, True]
    np.testing.assert_allclose(samples[-1]["SW1"], expected["dW1"])
    np.testing.assert_allclose(samples[-1]["b1_new"], biases[0] - 0.3 * expected["db1"] / 4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "options",
    [{}, {"momentum": 0.8, "l2": 0.1}, {"l1": 0.1, "clip": 0.2}, {"batch": 2, "average": True}],
)
def test_each_printed_formula_evaluates_to_its_result(options, loss):
    sim = make_model(2, loss, **options)[0]
    sim.network[sim.network.wiring.generations[1][0]].dropout = 0.5
    sim.finish_sample("literal")
    sections = explain_next_sample(sim).sections
    equations = [e for s in sections for e in s.equations if e.numeric and e.numeric[0]]
    assert len(equations) >= 8
    for equation in equations:
        operands = []
        source = convert_to_numpy(equation.numeric[0], operands)
        result = eval(source, {"operands": operands, "clip": np.clip, "sign": np.sign})
        np.testing.assert_allclose(result, equation.matrix.values, atol=1e-12, err_msg=source)


def test_absent_link_has_zero_weight_and_gradient():
    net = Network.from_matrices([[[1, 2], [3, 4]]], [[0, 0]], "linear")
    net.unlink("x2", "y1")
    values = as_data(explain_next_sample(Simulation(net, [[1, 1]], [[0, 0]])))["values"]
    assert (values["W1"], values["dW1"]) == ([[1, 0], [2, 4]], [[1, 0], [6, 6]])


def test_command_prints_the_published_weights_of_mazur():
    (sample,) = json.loads(run_cli("trace mazur --notation matrix --format json").stdout)
    expected = [[0.35891648, 0.408666186], [0.511301270, 0.561370121]]
    np.testing.assert_allclose(sample["values"]["W2_new"], expected, atol=1e-8)
    assert "dW[2]    = dZ[2] · A[1]ᵀ" in run_cli("trace mazur --notation matrix").stdout


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [("xor-shortcut", "x1 -> y skips a layer"), ("rbf-xor", "has the aggregation distance")],
)
def test_network_without_layers_is_refused(scenario, reason):
    result = run_cli(f"trace {scenario} --notation matrix", status=2)
    assert reason in result.stderr and not result.stdout


def test_neuron_subclass_is_refused():
    class DoubledNeuron(Neuron):
        def activate(self, z):
            return 2 * z

    sim = Simulation(Network.from_matrices([[[1]]], [[0]], "linear").copy(DoubledNeuron), [1], [0])
    with pytest.raises(InputError, match="a Neuron subclass computes"):
        explain_next_sample(sim)
