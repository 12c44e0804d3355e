"""A reverse step within a sample reverts events in place, and equals a replay."""

import random

import pytest

from neurosim import Debugger, Network, Simulation
from neurosim.core import Scheduler
from tests.networks import get_state_bytes, make_mixed_simulation


def serialize_state(sim):
    """Return the state of `sim`, including the optimizer's arrays and the neurons' messages."""
    messages = [(n.inbox, n.delta_inbox, n.own_error, n.error_sum) for n in sim.network]
    optimizer_state = sim.runner.state.optimizer.get_state()
    return repr((get_state_bytes(sim), messages, optimizer_state, sim.events))


@pytest.mark.parametrize("seed", range(12))
def test_short_moves_and_assignments_equal_stepping(seed):
    rng, debugger = random.Random(seed), Debugger(sim := make_mixed_simulation(seed))
    links, assignments = list(sim.network.graph.edges), []
    debugger.step(event_count := sim.events_per_sample * rng.choice([1, sim.schedule.size]))
    for _ in range(25):
        if links and rng.random() < 0.15:
            link, value = rng.choice(links), rng.uniform(-1, 1)
            sim.network.weight(*link).value = value
            assignments = [entry for entry in assignments if entry[0] <= event_count]
            assignments.append((event_count, link, value))
        offset = rng.choice([-5, -2, -1, -1, 1, 2, 6]) if event_count > 5 else 6
        (debugger.step if offset > 0 else debugger.reverse_step)(abs(offset))
        event_count += offset
        expected = make_mixed_simulation(seed)
        for number in range(1, event_count + 1):
            expected.step("literal")
            for _, link, value in (entry for entry in assignments if entry[0] == number):
                expected.network.weight(*link).value = value
        assert serialize_state(sim) == serialize_state(expected)


def test_reverse_step_does_not_run_the_scheduler(monkeypatch):
    sim = Simulation(Network.layered([2, 2, 1]), [[0, 1]], [1], optimizer="adam")
    debugger, states = Debugger(sim), []
    for _ in range(sim.events_per_sample):
        debugger.step()
        states.append(serialize_state(sim))
    monkeypatch.delattr(Scheduler, "train_sample")
    for expected in reversed(states[:-1]):
        debugger.reverse_step()
        assert serialize_state(sim) == expected
    debugger.finish()
    assert serialize_state(sim) == states[-1]
