"""A Neuron subclass gets correct gradients, or an error that names the method to add."""

import math

import pytest

from neurosim import InputError, Network, Neuron, Simulation, gradcheck


class Product(Neuron):
    def net_input(self, weights, inputs):
        return math.prod(w * x for w, x in zip(weights, inputs))


class DifferentiableProduct(Product):
    def input_derivatives(self, weights, inputs):
        return [self.net_input(weights, inputs) / x for x in inputs]

    def weight_derivatives(self, weights, inputs):
        return [self.net_input(weights, inputs) / w for w in weights]


class ExactSum(Neuron):
    def net_input(self, weights, inputs):
        return math.fsum(w * x for w, x in zip(weights, inputs))


class HalvedOutput(Neuron):
    def activate(self, z):
        return 0.5 * super().activate(z)


def make_simulation(neuron_class, **options):
    network = Network.layered([2, 3, 1]).copy(neuron_class)
    return Simulation(network, [[0.3, 0.9], [-0.7, 0.4]], [[1], [0]], **options)


def test_net_input_without_derivatives_is_rejected_before_any_update():
    sim = make_simulation(Product)
    initial_values = sim.network.parameters.values[:]
    with pytest.raises(InputError, match=r"add input_derivatives.* and weight_derivatives"):
        sim.train(1)
    assert sim.network.parameters.values == initial_values


def test_net_input_without_derivatives_still_predicts():
    assert 0 < make_simulation(Product).predict([[0.3, 0.9]]).item() < 1


@pytest.mark.parametrize("neuron_class", [DifferentiableProduct, ExactSum])
def test_gradients_match_finite_differences(neuron_class):
    assert gradcheck(make_simulation(neuron_class)).passed


def test_cross_entropy_rejects_an_output_that_is_not_the_sigmoid():
    with pytest.raises(InputError, match="cross_entropy loss needs the sigmoid"):
        make_simulation(HalvedOutput, loss="cross_entropy").train(1)


def test_edit_between_two_backward_events_changes_the_later_delta():
    sim = make_simulation(Neuron)
    while (event := sim.step()).phase != "backward":
        pass
    sim.network["y1"].weights["h1"] = 7.0
    sim.step()
    sim.network["y1"].weights["h1"] = 2.0
    sim.finish_sample()
    o = sim.network["h1"].o
    assert sim.network["h1"].delta == pytest.approx(o * (1 - o) * event.delta * 2.0)
