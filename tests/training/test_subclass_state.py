"""The attributes that a Neuron subclass adds are part of the simulation's state."""

import pickle

import pytest

from neurosim import Debugger, Network, Neuron, Simulation

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


class Rprop(Neuron):
    """Adapts a step size for each parameter to the signs of its gradients."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.states, self.forward_count = {}, 0

    def activate(self, z):
        self.forward_count += 1
        self.parameter_index = 0
        return super().activate(z)

    def gradient(self, delta, x):
        gradient = super().gradient(delta, x)
        sign = (gradient > 0) - (gradient < 0)
        state = self.states.setdefault(self.parameter_index, {"size": 0.1, "sign": 0})
        state["size"] *= {1: 1.2, 0: 1.0, -1: 0.5}[sign * state["sign"]]
        state["sign"] = sign
        self.parameter_index += 1
        return sign * state["size"]


def make_simulation(neuron_class=Rprop, **options):
    return Simulation(Network.layered([2, 2, 1]).copy(neuron_class), *XOR, rate=1, **options)


def get_full_state(sim):
    attributes = [vars(neuron) for neuron in sim.network if not neuron.is_input]
    return repr((sim.position, sim.network.parameters.values, attributes))


def step_events(sim, event_count):
    for _ in range(event_count):
        sim.step()
    return sim


def test_reverse_step_then_step_restores_subclass_state():
    debugger, expected = Debugger(make_simulation()), make_simulation()
    debugger.goto(20)
    expected.train(19)
    for _ in range(25):
        debugger.step()
        debugger.reverse_step(3)
        debugger.step(3)
        expected.step()
        assert get_full_state(debugger.sim) == get_full_state(expected)


@pytest.mark.parametrize("event_count", [0, 22, 31])
def test_checkpoint_can_be_restored_repeatedly(event_count):
    sim = step_events(make_simulation(), event_count)
    checkpoint, expected = sim.checkpoint(), get_full_state(sim)
    for _ in range(2):
        sim.train(2)
        sim.restore(checkpoint)
        assert get_full_state(sim) == expected


@pytest.mark.parametrize("clone", [Simulation.copy, lambda sim: pickle.loads(pickle.dumps(sim))])
@pytest.mark.parametrize("event_count", [22, 31])
def test_copy_has_equal_subclass_state(clone, event_count):
    sim = step_events(make_simulation(), event_count)
    assert get_full_state(clone(sim)) == get_full_state(sim)


def test_restart_sample_undoes_subclass_state():
    sim = step_events(make_simulation(), 31)
    sim.restart_sample()
    assert get_full_state(sim) == get_full_state(step_events(make_simulation(), 22))


def test_observing_leaves_subclass_attributes_unchanged():
    sim = step_events(make_simulation(), 31)
    states, expected = sim.network["h1"].states, get_full_state(sim)
    sim.observe(*XOR)
    sim.predict(XOR[0])
    assert get_full_state(sim) == expected and sim.network["h1"].states is states


def test_bulk_training_makes_no_deep_copy_and_logs_no_test_sample():
    class Log(list):
        def __deepcopy__(self, memo):
            raise AssertionError("the log was copied")

    class Logger(Neuron):
        def activate(self, z):
            vars(self).setdefault("log", Log()).append(z)
            return super().activate(z)

    sim = make_simulation(Logger, test=XOR)
    sim.train(5)
    assert len(sim.network["h1"].log) == 20
