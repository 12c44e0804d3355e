"""Backpropagation against finite differences and sums done by hand."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosim import Network, Simulation
from neurosim.core import ACTIVATIONS, LOSSES, BackwardEvent, LossEvent, Parameter, UpdateEvent
from tests.networks import (
    SMOOTH_ACTIVATIONS,
    make_linear_network,
    make_random_network,
    make_random_samples,
)


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_a_step_follows_the_finite_difference_gradient(loss, seed):
    rng = random.Random(seed)
    net = make_random_network(rng, loss, SMOOTH_ACTIVATIONS)
    inputs, targets = make_random_samples(rng, net, 3)
    sim = Simulation(net, inputs, targets, loss=loss, rate=1.0, batch="all", seed=seed)
    parameters = [Parameter(net.parameters, k, None) for k in range(len(net.parameters))]

    def error_at(parameter, value):
        parameter.value = value
        return sim.observe(inputs, targets, engine="literal").error.sum()

    expected = []
    for parameter in parameters:
        w, h = parameter.value, 1e-6
        derivative = (error_at(parameter, w + h) - error_at(parameter, w - h)) / (2 * h)
        parameter.value = w
        expected.append(w if parameter.frozen else w - derivative)
    sim.train(1, "literal")
    assert [parameter.value for parameter in parameters] == pytest.approx(expected, 1e-5, 1e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_activation_matches_finite_differences_and_its_bounds(activation):
    f, is_partial = activation.function, activation.name in ("log", "sqrt")
    assert math.isnan(f(-1.0)) == is_partial
    for z in (0.2, 2.5) if is_partial else (-3.0, -0.4, 0.2, 2.5):
        derivative = (f(z + 1e-6) - f(z - 1e-6)) / 2e-6
        assert activation.derivative(z, f(z)) == pytest.approx(derivative, abs=1e-8)
    for z in (1000.0,) if is_partial else (-1000.0, 700.0 if activation.name == "exp" else 1000.0):
        assert activation.low <= f(z) <= activation.high
        assert math.isfinite(f(z)) and math.isfinite(activation.derivative(z, f(z)))


@pytest.mark.parametrize(
    ("activation", "loss", "high", "low"),
    [
        ("sigmoid", "half_squared", 1, 0),
        ("sigmoid", "cross_entropy", 1, 0),
        ("softplus", "squared", 1000, 0),
    ],
)
def test_extreme_sums_stay_finite(activation, loss, high, low, engine):
    net = Network.layered([1, 1], activation)
    net["y1"].weights["x1"], net["y1"].threshold = 1000, 0
    sim = Simulation(net, [1, -1], [0, 1], rate=0, loss=loss)
    assert sim.predict([1, -1], engine).ravel().tolist() == [high, low]
    assert math.isfinite(sim.train(1, engine).error[0]) and math.isfinite(net["y1"].delta)


def test_softmax_stays_finite_for_huge_logits(engine):
    net = make_linear_network([("x", "a", 1000), ("x", "b", -1000)], ["a", "b"])
    sim = Simulation(net, [1], [[0, 1]], loss="softmax", rate=0)
    assert sim.predict([1], engine).tolist() == [[1, 0]]
    assert sim.train(1, engine).error[0] == 2000
    assert (net["a"].o, net["a"].delta, net["b"].delta) == (1000, -1, 1)


def test_a_delta_is_computed_once_from_all_its_downstream_terms():
    links = [
        ("x", "a", 0.5),
        ("a", "b", 2),
        ("a", "c", 3),
        ("b", "y", 1),
        ("c", "y", 1),
        ("a", "y", 1),
    ]
    net = make_linear_network(links, ["y"])
    events = Simulation(net, [1], [0]).finish_sample()
    (back,) = [e for e in events if isinstance(e, BackwardEvent) and e.neuron == "a"]
    assert (net["y"].o, next(e.error for e in events if isinstance(e, LossEvent))) == (3, 4.5)
    assert (back.downstream, back.deltas, back.delta) == (("y", "c", "b"), [-3, -3, -3], -18)


def test_shared_weight_is_updated_once_by_the_sum_over_its_uses():
    net = make_linear_network([("x", "h", 2, False, "w"), ("h", "y", None, False, "w")], ["y"])
    events = Simulation(net, [1], [0], rate=0.01).finish_sample()
    changes = [change for e in events if isinstance(e, UpdateEvent) for change in e.changes]
    assert [(change.gradient, change.step) for change in changes] == [(8, None), (8, -0.16)]
    assert net["h"].weights["x"] == net["y"].weights["h"] == 2 - 0.16


def test_an_output_that_feeds_another_adds_its_own_error(engine):
    net = make_linear_network([("x", "y1", 1), ("y1", "y2", 2)], ["y1", "y2"])
    Simulation(net, [1], [[0, 0]]).train(1, engine)
    assert net["y1"].delta == -5


def test_a_neuron_without_links_is_a_constant(engine):
    net = Network()
    net.add_input("x")
    net.add_neuron("c", bias=1)
    net.add_output("y", "linear", threshold=False)
    net.link("c", "y", 2)
    sim = Simulation(net, [5], [0])
    assert sim.predict([5], engine)[0, 0] == pytest.approx(1.462117157, abs=1e-9)
    assert sim.notes == ["c has no incoming link, and so a constant output"]


@pytest.mark.parametrize(
    ("frozen", "error_after"),
    [(True, 0.291027774), (False, 0.280471447)],
    ids=["frozen", "trained"],
)
def test_mazur_uses_the_old_weights_and_the_derivative(frozen, error_after, engine):
    weights = [[[0.15, 0.25], [0.2, 0.3]], [[0.4, 0.5], [0.45, 0.55]]]
    net = Network.from_matrices(weights, [[0.35, 0.35], [0.6, 0.6]])
    for name in ("h1", "h2", "y1", "y2"):
        net[name].threshold_parameter.frozen = frozen
    sim = Simulation(net, [[0.05, 0.1]], [[0.01, 0.99]], rate=0.5)
    sim.train(1, engine)
    assert net["h1"].delta == pytest.approx(-0.008771355, abs=1e-9)
    assert net["y1"].delta == pytest.approx(-0.138498562, abs=1e-9)
    assert sim.train(1, engine).error[1] == pytest.approx(error_after, abs=1e-9)
