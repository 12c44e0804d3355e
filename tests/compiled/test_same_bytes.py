"""The compiled engine against the scheduler, bit for bit."""

import random
from itertools import cycle
from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosim import DivergenceError, Network, Simulation
from neurosim.core import ACTIVATIONS, Parameter
from neurosim.training import Probe
from tests.networks import (
    TRAINABLE_ACTIVATIONS,
    get_state_bytes,
    make_mixed_simulation,
    make_random_network,
    make_random_samples,
    make_random_simulation,
)

seeds = st.integers(0, 10**6)


def collect_states(sim, sample_counts, engines):
    """The state after each stretch of samples, up to a divergence and its report."""
    states = []
    try:
        for samples, engine in zip(sample_counts, cycle(engines)):
            sim.advance(samples, engine)
            states.append(get_state_bytes(sim))
    except DivergenceError as error:
        states += [str(error), get_state_bytes(sim)]
    return states


def assert_engines_agree(make_simulation, sample_counts):
    expected = collect_states(make_simulation(), sample_counts, ["literal"])
    assert collect_states(make_simulation(), sample_counts, ["compiled"]) == expected
    assert collect_states(make_simulation(), sample_counts, ["compiled", "literal"]) == expected
    return expected


@settings(max_examples=200)
@given(seeds, st.lists(st.integers(1, 12), min_size=1, max_size=4))
def test_engines_agree_on_small_graphs(seed, sample_counts):
    assert_engines_agree(lambda: make_random_simulation(seed, max_width=10), sample_counts)


@settings(max_examples=25)
@given(seeds)
def test_engines_agree_on_wide_graphs_and_long_batches(seed):
    assert_engines_agree(
        lambda: make_random_simulation(seed, max_width=60, max_sample_count=45), [36, 2, 9]
    )


@settings(max_examples=200)
@given(seeds, st.sampled_from([4, 12, 40]), st.booleans())
def test_engines_agree_on_all_aggregations_activations_and_options(seed, width, has_poles):
    activations = [n for n, a in ACTIVATIONS.items() if not a.is_step] if has_poles else None
    assert_engines_agree(lambda: make_mixed_simulation(seed, activations, width), [1, 7, 11])


def make_sliding_simulation(seed):
    """Return padded 1-D convolutions with shared kernels, of which a few uses are irregular."""
    rng, net = random.Random(seed), Network()
    grid = [[net.add_input(f"x{p}_{c}").name for c in range(2)] for p in range(rng.randint(2, 6))]
    for layer in range(rng.randint(1, 3)):
        channel_count, irregularity = rng.choice([1, 2, 7, 9, 35]), rng.choice([0, 0, 0.02])
        activation, previous = rng.choice(TRAINABLE_ACTIVATIONS), grid
        grid = [[f"n{layer}_{p}_{c}" for c in range(channel_count)] for p in range(len(grid))]
        for position, names in enumerate(grid):
            for channel, name in enumerate(names):
                net.add_neuron(name, activation, share=f"theta{layer},{channel}")
                net.add_links(
                    (source, name, None, k == 2 == channel, f"{layer},{channel},{offset},{k}")
                    for offset in (-1, 0, 1)
                    if 0 <= position + offset < len(grid)
                    for k, source in enumerate(previous[position + offset][:12])
                    if rng.random() >= irregularity
                )
    net.set_outputs([names[-1] for names in grid])
    options = rng.choice([{}, {"batch": 6}, {"optimizer": "adam", "batch": 3}])
    return Simulation(net, *make_random_samples(rng, net, 7), rate=0.01, **options)


@settings(max_examples=30)
@given(seeds)
def test_engines_agree_on_shared_matrices(seed):
    assert_engines_agree(lambda: make_sliding_simulation(seed), [2, 7])


def test_engines_report_the_same_divergence():
    reports = set()
    for seed in range(80):
        rate = 10.0 ** random.Random(seed).choice([3, 30, 100, 250, 307])
        states = assert_engines_agree(
            lambda seed=seed, rate=rate: make_random_simulation(
                seed, ["linear", "relu"], rate=rate
            ),
            [7, 50],
        )
        reports |= {state.split(": ")[1][0] for state in states if isinstance(state, str)}
    assert reports >= {"z", "E", "w"}


@given(seeds)
def test_engines_agree_on_step_activations(seed):
    def make_simulation():
        rng = random.Random(seed)
        net = make_random_network(rng, activations=list(ACTIVATIONS))
        for neuron in net:
            if not neuron.is_output or net.graph.out_degree(neuron.name):
                for parameter in (
                    *net.graph.pred[neuron.name].values(),
                    neuron.threshold_parameter,
                ):
                    if parameter is not None:
                        parameter.frozen = True
        return Simulation(
            net, *make_random_samples(rng, net, 5), loss=rng.choice(["squared", "half_squared"])
        )

    assert_engines_agree(make_simulation, [3, 8])


def serialize_recordings(recordings):
    fields = vars(recordings[0])
    return {f: np.concatenate([vars(r)[f] for r in recordings]).tobytes() for f in fields}


@given(seeds, st.booleans())
def test_engines_observe_the_same_values(seed, with_targets):
    sim = make_random_simulation(seed, max_width=20, max_sample_count=40)
    train, names = sim.data.train, sim.network.wiring.names
    literal, compiled = (
        serialize_recordings(
            [sim.observe(train.inputs, train.targets if with_targets else None, names, e)]
        )
        for e in ("literal", "compiled")
    )
    assert compiled == literal


@given(seeds, st.integers(0, 14))
def test_a_probe_sees_the_same_values_and_stops_at_the_same_sample(seed, hit):
    def run_with_probe(engine):
        sim, seen = make_random_simulation(seed, rate=0.01), []

        def first_hit(recording, first):
            seen.append(recording)
            return hit - first if first <= hit < first + len(recording.error) else None

        count = len(sim.network.parameters)
        watched = random.Random(seed).sample(range(count), min(3, count))
        assert not sim.advance(
            hit + 1, engine, probe=Probe(sim.network.wiring.names, watched, first_hit)
        )
        assert sim.schedule.get_sample_index(sim.position) == hit
        for recording in seen:
            recording.step[:] += 0.0
        return serialize_recordings(seen), get_state_bytes(sim)["values"]

    assert run_with_probe("compiled") == run_with_probe("literal")


def make_sparse_simulation(seed):
    """Few links to a neuron, perhaps no inputs at all, and perhaps a test row that overflows."""
    rng, net = random.Random(seed), Network()
    names = [net.add_input(f"x{k}").name for k in range(rng.choice([0, 1, 9, 70]))]
    for k in range(rng.choice([1, 5, 90])):
        threshold = rng.choice([{}, {"threshold": False}, {"share": "theta"}])
        net.add_neuron(f"n{k}", rng.choice(TRAINABLE_ACTIVATIONS), **threshold)
        for source in rng.sample(names, min(len(names), rng.choice([0, 1, 2, 5]))):
            net.link(source, f"n{k}", share=rng.choice([None, None, "w"]))
        names.append(f"n{k}")
    net.set_outputs(names[len(net.inputs) :][-3:])
    train, test = make_random_samples(rng, net, 11), make_random_samples(rng, net, 5)
    test[0][1] = rng.choice([1, 1e308])
    options = rng.choice([{}, {"momentum": 0.5}, {"optimizer": "adam"}])
    return Simulation(net, *train, test=test, rate=0.01, batch=rng.choice([1, 3, 7]), **options)


@settings(max_examples=60)
@given(seeds)
def test_engines_agree_on_sparse_graphs_edited_within_a_batch(seed):
    def run(engine):
        sim, rng, states = make_sparse_simulation(seed), random.Random(seed), []
        table = sim.network.parameters
        for _ in range(6):
            states += collect_states(sim, [rng.randint(1, 9)], [engine])
            for index in rng.sample(range(len(table)), min(3, len(table))):
                parameter = Parameter(table, index, None)
                parameter.frozen = not parameter.frozen
                parameter.value = rng.choice([parameter.value, -0.0, 0.3])
            sim = sim.copy(batch=rng.choice([1, 2, 5])) if rng.random() < 0.2 else sim
        return states

    with mock.patch("neurosim.compiled.engine.MAX_GROUP_SLOTS", [1, 2**17][seed % 2]):
        assert run("compiled") == run("literal")
