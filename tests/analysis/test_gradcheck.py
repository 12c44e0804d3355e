import math

import pytest

from neurosim import Activation, InputError, Network, Neuron, Simulation, gradcheck
from tests.networks import (
    get_state_bytes,
    make_linear_network,
    make_mixed_simulation,
    make_random_simulation,
)


def build_chain(activation="tanh", threshold=0.3, neuron_class=Neuron, x=0.7):
    net = Network()
    net.add_input("x")
    net.add_neuron("g", "linear", threshold=0.0)
    net.add_neuron("h", activation, threshold=threshold, neuron_class=neuron_class)
    net.add_output("y", threshold=0.1)
    net.add_links([("x", "g", 1.0), ("g", "h", 0.5), ("h", "y", -0.8)])
    return Simulation(net, [[x]], [[1.0]])


def get_parameter_names(comparisons):
    return [str(comparison.parameter) for comparison in comparisons]


@pytest.mark.parametrize("seed", range(40))
def test_any_network_of_built_in_parts_passes(seed):
    result = gradcheck(make_random_simulation(seed))
    assert result.passed, result
    assert (
        len({comparison.parameter for comparison in result.comparisons}) == result.parameter_count
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_aggregations_masks_and_losses_passes(seed):
    result = gradcheck(make_mixed_simulation(seed))
    assert result.passed, result


@pytest.mark.parametrize(("second_input", "kink_count"), [(2.0, 2), (1.0, 0)])
def test_a_tie_in_a_max_is_a_kink(second_input, kink_count):
    net = make_linear_network([("a", "y", 1.0), ("b", "y", 1.0)], ["y"], inputs="ab")
    net["y"].aggregation = "max"
    result = gradcheck(Simulation(net, [[2.0, second_input]], loss="output"))
    assert result.passed and len(result.kinks) == kink_count


def test_a_shared_weight_is_compared_once():
    net = make_linear_network([("x", "h", 2, False, "k"), ("h", "y", 2, False, "k")], ["y"])
    (comparison,) = gradcheck(Simulation(net, [[1]], [[0]])).comparisons
    assert (comparison.backpropagated, comparison.measured) == (16, pytest.approx(16))


def test_wrong_custom_derivative_is_detected():
    assert gradcheck(build_chain(Activation("sin", math.sin, lambda z, o: math.cos(z))))
    result = gradcheck(build_chain(Activation("sin", math.sin, lambda z, o: 1.001 * math.cos(z))))
    assert get_parameter_names(result.wrong) == ["w(g, h)", "theta(h)", "w(x, g)", "theta(g)"]
    assert not result and "first at h in the backward pass" in str(result)


def test_wrong_subclass_gradient_is_detected():
    class WrongGradientNeuron(Neuron):
        def gradient(self, delta, x):
            return -delta

    assert get_parameter_names(gradcheck(build_chain(neuron_class=WrongGradientNeuron)).wrong) == [
        "w(g, h)",
        "theta(h)",
    ]


@pytest.mark.parametrize(
    ("activation", "passes"),
    [
        ("relu", True),
        (Activation("undeclared", lambda z: max(z, 0.0), lambda z, o: float(z > 0)), True),
        (Activation("wrong", lambda z: max(z, 0.0), lambda z, o: 2.0, kinks=(0.0,)), False),
    ],
)
def test_a_relu_at_zero_is_a_kink_but_a_wrong_derivative_still_fails(activation, passes):
    result = gradcheck(build_chain(activation, threshold=0.5, x=1.0))
    assert result.passed == passes
    assert "theta(h)" in get_parameter_names(result.kinks if passes else result.wrong)


def test_large_inputs_pass():
    sim = build_chain(x=5000.0)
    sim.network["g"].weights["x"] = 1e-4
    result = gradcheck(sim)
    assert result.passed and not result.kinks


def test_a_large_network_is_sampled_in_every_layer(monkeypatch):
    monkeypatch.setattr("neurosim.analysis.gradcheck.MAX_COST", 0)
    result = gradcheck(Simulation(Network.layered([50, 10, 10]), [[0.5] * 50], [[1.0] * 10]))
    assert len(result.comparisons) == 24
    assert {comparison.parameter.neurons[-1][0] for comparison in result.comparisons} == {"h", "y"}


def test_checking_in_mid_sample_changes_nothing():
    checked, control = make_random_simulation(3), make_random_simulation(3)
    for _ in range(checked.events_per_sample + 3):
        gradcheck(checked, [1])
        assert checked.step() == control.step()
    assert get_state_bytes(checked) == get_state_bytes(control)


def test_invalid_row_and_step_output_raise_input_error():
    sim = build_chain()
    with pytest.raises(InputError, match="row 0 is not a training row"):
        gradcheck(sim, [0])
    sim.network["y"].activation = "step"
    with pytest.raises(InputError, match="perceptron rule"):
        gradcheck(sim)
