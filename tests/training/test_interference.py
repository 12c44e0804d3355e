"""Observing, copying, editing and sharing a simulation during training."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from neurosim import InputError, Network, Simulation, Uniform
from tests.networks import get_state_bytes

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def make_xor_simulation(**options):
    return Simulation(Network.layered([2, 2, 1]), *XOR, **options)


def test_a_checkpoint_beyond_the_data_is_refused(engine):
    longer, sim = (
        Simulation(Network.layered([2, 2, 1]), np.ones((99, 2)), np.ones(99)),
        make_xor_simulation(),
    )
    longer.advance(50)
    sim.restore(longer.checkpoint())
    with pytest.raises(InputError, match="sample 51 of an epoch, but its data has only 4"):
        sim.advance(3, engine)


@pytest.mark.parametrize("name", ["network", "options", "data"])
def test_network_options_and_data_are_read_only(name):
    with pytest.raises(AttributeError):
        setattr(make_xor_simulation(), name, getattr(make_xor_simulation(), name))


def test_rewiring_from_progress_takes_effect(engine):
    def rewire(sim):
        if "g" not in sim.network:
            sim.network.add_neuron("g", "linear")
            sim.network.add_links([("x1", "g"), ("g", "y1")])

    sim = make_xor_simulation()
    sim.train(1, engine, rewire)
    sim.train(1 if engine == "literal" else 100_000, engine, rewire)
    assert sim.network["g"].o == sim.network["g"].z is not None


def test_step_raises_after_another_simulation_ran_the_network():
    first = make_xor_simulation()
    first.step()
    Simulation(first.network, *XOR, rate=0).train(1)
    with pytest.raises(InputError, match="another Simulation has run this network"):
        first.step()


def test_concurrent_predictions_equal_sequential_ones(engine):
    sim = Simulation(Network.layered([8, 40, 2]))
    batches = np.random.default_rng(0).normal(size=(8, 30 if engine == "literal" else 20_000, 8))
    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(lambda rows: sim.predict(rows, engine), batches))
    assert np.array_equal(concurrent, [sim.predict(rows, engine) for rows in batches])


def test_a_flag_set_after_an_update_does_not_repeat_the_update():
    sim, unedited = make_xor_simulation(), make_xor_simulation()
    for _ in range(9):
        sim.step()
    sim.network["h1"].threshold_parameter.frozen = False
    sim.restart_sample()
    for run in (sim, unedited):
        run.advance(1)
    assert get_state_bytes(sim) == get_state_bytes(unedited)


def test_changing_optimizer_resets_optimizer_state():
    sim = make_xor_simulation(optimizer="adam", rate=0.1)
    sim.train(5)
    clone = sim.copy(optimizer="sgd", momentum=0.9, rate=0)
    clone.train(1)
    assert clone.network.parameters.values == sim.network.parameters.values


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda sim: pickle.loads(pickle.dumps(sim))])
def test_copy_in_mid_sample_trains_to_same_bytes(duplicate):
    sim = make_xor_simulation(momentum=0.5, batch=3)
    for _ in range(20):
        sim.step()
    sim.network["y1"].threshold = 2
    clone = duplicate(sim)
    for run in (clone, sim):
        run.train(3)
    assert get_state_bytes(clone) == get_state_bytes(sim)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((XOR[0], [0]), {}, "inputs has 4 rows but targets has 1"),
        (XOR[:1], {}, "both inputs and targets"),
        (XOR, {"test": XOR[0]}, "test is not a pair"),
        (XOR, {"init": Uniform(1, -1)}, "give finite bounds, low first"),
        (XOR, {"batch": "full"}, "should be an integer or all"),
    ],
)
def test_invalid_arguments_leave_parameters_uninitialized(arguments, keywords, message):
    net = Network.layered([2, 2, 1])
    with pytest.raises(InputError, match=message):
        Simulation(net, *arguments, **keywords)
    assert net["y1"].threshold is None
