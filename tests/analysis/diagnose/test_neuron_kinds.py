"""`diagnose` with aggregations, gates, dropout, clamps, masked targets and rate expressions."""

import json
from contextlib import suppress

import numpy as np
import pytest

from neurosim import DivergenceError, Network, Simulation, diagnose
from tests.networks import get_state_bytes, make_mixed_simulation

X, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def list_kinds(sim):
    diagnosis = diagnose(sim, budget=0)
    return [finding.kind for finding in (*diagnosis, *diagnosis.notes)]


@pytest.mark.parametrize("seed", range(12))
def test_any_mixed_run_is_diagnosed_and_unchanged(seed):
    sim = make_mixed_simulation(seed, epochs=12)
    with suppress(DivergenceError):
        sim.train()
    state = get_state_bytes(sim)
    json.dumps(diagnose(sim, budget=0.02).as_dict(), allow_nan=False)
    assert get_state_bytes(sim) == state


@pytest.mark.parametrize(("aggregation", "is_reported"), [("product", False), ("sum", True)])
def test_an_open_gate_is_not_saturated(aggregation, is_reported):
    network = Network()
    network.add_input("x")
    network.add_neuron("gate", "sigmoid", bias=20.0)
    network.add_output("y", "linear", aggregation=aggregation)
    network.add_links([("x", "gate"), ("gate", "y"), ("x", "y")])
    assert ("saturated" in list_kinds(Simulation(network, [1, 2, 3], [5, -5, 4]))) == is_reported


@pytest.mark.parametrize(
    ("activation", "frozen", "is_dead"),
    [("relu", False, True), ("gelu", False, True), ("relu", True, False), ("square", False, False)],
)
def test_only_trainable_rectifiers_are_dead(activation, frozen, is_dead):
    network = Network()
    network.add_input("x")
    network.add_neuron("h", activation, 20.0, frozen=frozen)
    network.add_output("y")
    network.add_links([("x", "h", 1.0, frozen), ("h", "y")])
    assert ("dead" in list_kinds(Simulation(network, [1, 2], [0, 1]))) == is_dead


@pytest.mark.parametrize(
    ("field", "value", "kind"), [("dropout", 0.9, "dropout-too-high"), ("clamp", 0.5, "clamped")]
)
def test_dropout_and_clamps_are_causes(field, value, kind):
    network = Network.layered([2, 4, 1], "tanh", "sigmoid")
    for name in network.groups["h"].names:
        setattr(network[name], field, value)
    sim = Simulation(network, X, XOR)
    sim.train()
    assert diagnose(sim, budget=0.1).kinds == [kind]


def test_a_rate_expression_is_scaled_and_masked_targets_are_skipped():
    targets = np.ma.masked_array([2.0, 4.0, 99.0, 8.0], [0, 0, 1, 0])
    network = Network.layered([1, 1], "linear")
    sim = Simulation(network, [1, 2, 3, 4], targets, rate="2 / epoch ** 0.1", epochs=20)
    with suppress(DivergenceError):
        sim.train()
    fix = diagnose(sim, budget=0.1).fixes[0]
    assert fix.set[0].endswith("* (2 / epoch ** 0.1)") and fix.after < 0.05


def test_the_output_loss_has_no_targets_to_fit():
    diagnosis = diagnose(Simulation(Network.layered([2, 2, 1], "exp"), X, loss="output", rate=0.01))
    assert not diagnosis and not diagnosis.notes and "does not fit" not in str(diagnosis)


@pytest.mark.parametrize(
    ("sizes", "activation", "kind"),
    [([2, 1], "step", "inseparable"), ([2, 2, 1], "linear", "affine")],
)
def test_proofs_about_weighted_sums_apply_only_to_sums(sizes, activation, kind):
    network = Network.layered(sizes, activation)
    sim = Simulation(network, X, XOR, epochs=0)
    assert kind in list_kinds(sim)
    network["y1"].aggregation = "distance"
    assert kind not in list_kinds(sim)
