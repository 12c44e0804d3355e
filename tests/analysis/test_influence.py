"""Top losses, importance and attribution, against NumPy formulas."""

import numpy as np
import pandas as pd
import pytest

import neurosim
from neurosim import Network, Simulation
from neurosim.analysis.influence import compute_attribution, compute_importance, find_top_losses
from neurosim.analysis.rows import decode_row, select_row
from tests.networks import make_linear_network


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, 60).round(1), rng.choice(["Old Town", "B", "C"], 60)
    price = 3 * area + 100 * (town == "B") + rng.normal(size=60)
    return pd.DataFrame({"area": area, "town": town, "price": price})


def make_softmax_simulation():
    rng = np.random.default_rng(1)
    network = Network.layered([3, 4, 3], "tanh", output_activation="linear")
    sim = Simulation(network, rng.normal(size=(20, 3)), rng.integers(0, 3, 20), loss="softmax")
    sim.train(5)
    return sim


def compute_probabilities(network, inputs, replaced=None):
    """Return p, with the output of the neuron `replaced` set to its mean."""
    values = dict(zip(network.inputs, inputs.T))
    for neuron in network.wiring.neurons:
        if not neuron.is_input:
            z = neuron.bias + sum(w * values[source] for source, w in neuron.weights.items())
            values[neuron.name] = z if neuron.is_output else np.tanh(z)
        if neuron.name == replaced:
            values[replaced] = np.full(len(inputs), values[replaced].mean())
    exponentials = np.exp([values[name] for name in network.outputs]).T
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def compute_losses(sim, replaced=None):
    probabilities = compute_probabilities(sim.network, sim.data.train.inputs, replaced)
    return -(sim.data.train.targets * np.log(probabilities)).sum(axis=1)


def test_top_losses_are_the_largest():
    losses = compute_losses(sim := make_softmax_simulation())
    actual = find_top_losses(sim, count=4)
    assert [item.row.number for item in actual] == list(np.argsort(-losses)[:4] + 1)
    assert [item.loss for item in actual] == pytest.approx(np.sort(losses)[:-5:-1])


def test_importance_matches_brute_force():
    sim = make_softmax_simulation()
    loss, inputs = compute_losses(sim).mean(), sim.data.train.inputs.copy()
    names = [neuron.name for neuron in sim.network if not neuron.is_output]
    expected = {name: compute_losses(sim, name).mean() - loss for name in names}
    actual = {ablation.neuron: ablation.change for ablation in compute_importance(sim).ablations}
    assert actual == pytest.approx(expected)
    assert list(actual) == sorted(names, key=expected.get, reverse=True)
    assert (sim.data.train.inputs == inputs).all()


def test_constant_neuron_has_no_importance():
    network = make_linear_network([("x", "h", 0.0), ("h", "y", 5.0), ("x", "y", 1.0)], ["y"])
    network["h"].activation = "sigmoid"
    ablations = compute_importance(Simulation(network, [[0], [2]], [[2.5], [4.5]])).ablations
    assert ablations == [("x", 0.5, 1.0), ("h", 0.0, 0.5)]


def test_attribution_matches_finite_differences_along_the_path():
    sim = make_softmax_simulation()
    mean, row = sim.data.train.inputs.mean(axis=0), sim.data.train.inputs[6]
    path = mean + np.outer((np.arange(500) + 0.5) / 500, row - mean)
    expected = {}
    for name, offset, difference in zip(sim.network.inputs, 1e-6 * np.eye(3), row - mean):
        high, low = (compute_probabilities(sim.network, path + s * offset)[:, 1] for s in (1, -1))
        expected[name] = difference * (high - low).mean() / 2e-6
    attribution = compute_attribution(sim, 7, "y2")
    actual = {item.column: item.effect for item in attribution.contributions}
    assert actual == pytest.approx(expected, abs=1e-6)
    assert abs(attribution.residual) < 1e-7


def test_attribution_of_a_linear_model_is_in_table_units(frame):
    sim = neurosim.load(frame, {"network.hidden": [], "training.l2": 0, "training.epochs": 50})
    sim.train()
    attribution = compute_attribution(sim, "150, Old Town")
    by_column = {item.column: item for item in attribution.contributions}
    mean_area = frame.area[sim.data.train.row_numbers - 1].mean()
    high, low = sim.predict([[150, "Old Town"], [mean_area, "Old Town"]])[:, 0]
    assert by_column["area"][1:] == pytest.approx((150, mean_area, high - low))
    assert by_column["town"].value == "Old Town"
    assert attribution.prediction == pytest.approx(high)
    assert by_column["town"].effect == pytest.approx(low - attribution.baseline)


def test_row_numbers_count_the_table_in_both_parts(frame):
    sim = neurosim.load(frame, {"training.l2": 0})
    rows = [select_row(sim, number) for number in range(1, 61)]
    assert {row.part for row in rows} == {"train", "test"}
    for row, expected in zip(rows, frame.to_dict("records")):
        cells = decode_row(sim, row.inputs, "inputs") | decode_row(sim, row.targets, "targets")
        assert cells == pytest.approx(expected)
