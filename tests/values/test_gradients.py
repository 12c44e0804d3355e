"""`grad` against finite differences, and from a recording against the events."""

import numpy as np
import pytest

from neurosim import Debugger, Network, Simulation
from neurosim.training import Probe
from neurosim.values import RecordedValues, RecordingColumns, Reference, SampleValues
from tests.networks import SMOOTH_ACTIVATIONS, make_mixed_simulation, make_random_simulation


def test_circuit_has_gradient_for_each_input_and_gate():
    net = Network()
    for name in "xyz":
        net.add_input(name)
    net.add_neuron("q", "linear", threshold=False)
    net.add_output("f", aggregation="product")
    net.add_links([("x", "q", 1), ("y", "q", 1), ("q", "f", 1), ("z", "f", 1)])
    debugger = Debugger(Simulation(net, [[-2, 5, -4]], loss="output"))
    debugger.finish()
    assert [debugger.print(f"grad({name})") for name in "xyzqf"] == [-4, -4, 3, -4, 1]


@pytest.mark.parametrize("seed", range(12))
def test_gradients_match_finite_differences(seed):
    sim = make_random_simulation(seed, SMOOTH_ACTIVATIONS, shuffle=False)
    net, (inputs, targets) = sim.network, (sim.data.train.inputs[:1], sim.data.train.targets[:1])
    for neuron in net:
        if not neuron.is_input:
            neuron.aggregation = ("sum", "product", "distance")[(seed + len(neuron.weights)) % 3]
    trained = sim.copy()
    values = SampleValues(trained.network, trained.finish_sample())

    def differentiate(neuron, attribute, value):
        errors, original = [], getattr(neuron, attribute)
        for offset in (1e-6, -1e-6):
            setattr(neuron, attribute, value + offset)
            errors.append(sim.observe(inputs, targets, engine="literal").error[0])
        setattr(neuron, attribute, original)
        return pytest.approx((errors[0] - errors[1]) / 2e-6, rel=1e-4, abs=1e-6)

    for neuron in net:
        name = neuron.name
        o = values.evaluate(Reference("o", (name,)))
        if neuron.threshold_parameter is not None:
            expected = differentiate(neuron, "bias", neuron.bias)
            assert values.evaluate(Reference("grad_bias", (name,))) == expected
        if not (neuron.is_output and sim.loss.output_activation):  # which cannot be clamped
            assert values.evaluate(Reference("grad", (name,))) == differentiate(neuron, "clamp", o)
        elif not neuron.downstream:
            y, p = (values.evaluate(Reference(kind, (name,))) for kind in ("target", "p"))
            expected = pytest.approx(p - y if sim.loss.name == "softmax" else (o - y) / (o - o * o))
            assert values.evaluate(Reference("grad", (name,))) == expected


@pytest.mark.parametrize("seed", range(12))
def test_recorded_gradients_equal_stepped_gradients(seed):
    sim = make_mixed_simulation(seed, shuffle=False)
    net, stepped, count = sim.network, sim.copy(), sim.schedule.size
    references = [Reference("grad", (neuron.name,)) for neuron in net]
    references += [Reference("grad", link) for link in net.graph.edges]
    expected, actual = [], {}
    for _ in range(count):
        values = SampleValues(stepped.network, stepped.finish_sample())
        expected.append([values.evaluate(reference) for reference in references])
    columns = RecordingColumns(net, sim.loss, references)

    def store_values(recording, first_index):
        rows = range(first_index, first_index + len(recording.error))
        targets = sim.data.train.targets[rows]
        values = RecordedValues(
            columns, recording, 0, lambda r: targets[:, net.outputs.index(r.neurons[0])]
        )
        series = [np.broadcast_to(values.read(reference), len(rows)) for reference in references]
        actual.update(zip(rows, np.transpose(series).tolist()))

    probe = Probe(list(columns.neurons), list(columns.parameters), store_values)
    sim.advance(count, "compiled", probe=probe)
    assert list(actual.values()) == expected
