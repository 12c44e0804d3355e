"""The analyses on neurons that are not weighted sums."""

import numpy as np

from neurosim import Network, Simulation, check


def build_simulation(inputs):
    network = Network.from_matrices([[[0.5]], [[0.1]]], None, "linear")
    network["h1"].aggregation = network["y1"].aggregation = "distance"
    return Simulation(network, inputs, [0] * len(inputs), rate=0.1)


def test_answers_are_graded_with_the_aggregations_derivatives():
    # h = (1 − 0.5)² = 0.25, y = (0.25 − 0.1)² = 0.0225, δ_y = −y, δ_h = δ_y·2·(0.25 − 0.1)
    sim = build_simulation([1])
    assert check(sim, {"delta(h1)": "-0.006750", "grad(x1, h1)": "-0.006750"})
    assert not check(sim, {"delta(h1)": "-0.002250"})  # δ_y·w, as for a weighted sum
    early = check(sim, {"delta(h1)": "-0.006719625"})  # w(h1, y1) = 0.100675
    assert early.first_mistake.mistakes == ["early-update"]


def test_arrays_are_graded_with_the_aggregations_derivatives():
    x = np.array([1.0, 2.0, -0.5])
    h = (x - 0.5) ** 2
    y = (h - 0.1) ** 2
    gradients = np.array([(y * 2 * (h - 0.1) * 2 * (0.5 - x)).sum(), (y * 2 * (0.1 - h)).sum()])
    sim = build_simulation(x)
    assert check(sim, z=[h, y], gradients=list(gradients))
    assert "sign" in check(sim, z=[h, y], gradients=list(-gradients)).first_mistake.mistakes
