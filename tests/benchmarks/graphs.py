"""An irregular graph against JAX, and a million links against a bare networkx graph."""

from itertools import product

import networkx as nx
import numpy as np

from neurosim import Network, Simulation
from tests.benchmarks.timing import (
    format_number,
    measure_repetition_seconds,
    measure_seconds,
    print_header,
    print_row,
    run_in_subprocess,
)


def build_random_dag(neurons, links, inputs=20, outputs=10, seed=0):
    """Return a network whose links are sampled uniformly from all forward pairs."""
    rng, net = np.random.default_rng(seed), Network()
    names = [f"n{k}" for k in range(neurons)]
    for k, name in enumerate(names):
        net.add_input(name) if k < inputs else net.add_neuron(name)
    pairs = {(int(rng.integers(k)), k) for k in range(inputs, neurons)}
    while len(pairs) < links:
        source, target = sorted(rng.integers(neurons, size=2).tolist())
        if source < target >= inputs:
            pairs.add((source, target))
    net.add_links((names[source], names[target]) for source, target in sorted(pairs))
    net.set_outputs(names[-outputs:])
    return net


def prepare_jax_generations(net, task, dense):
    """Compute each generation as a segment sum or, if `dense`, a masked matrix product."""
    from tests.benchmarks.peers import create_jax_trainer, jax, jnp

    position, layers, shapes = net.wiring.index_by_name, [], []
    for names in net.wiring.generations[1:]:
        links = [
            (position[source], k, weight)
            for k, name in enumerate(names)
            for source, weight in net[name].weights.items()
        ]
        source, target, weight = map(np.array, zip(*links))
        mask = np.zeros((position[names[0]], len(names)))
        mask[source, target] = 1
        if dense:
            matrix = mask.copy()
            matrix[source, target] = weight
        layers.append(
            (jnp.array(matrix if dense else weight), jnp.array([net[n].bias for n in names]))
        )
        shapes.append((source, target, mask))
    outputs = np.array([position[name] for name in net.outputs])

    def compute_loss(layers, o, y):
        for (w, bias), (source, target, mask) in zip(layers, shapes):
            if dense:
                net_input = o @ (w * mask)
            else:
                net_input = jax.ops.segment_sum(w * o[source], target, len(bias), True)
            o = jnp.concatenate([o, jax.nn.sigmoid(net_input + bias)])
        return 0.5 * jnp.sum((y - o[outputs]) ** 2)

    return create_jax_trainer(compute_loss, layers, task)


def benchmark_irregular_graph():
    from tests.benchmarks.peers import Task

    rng, net = np.random.default_rng(0), build_random_dag(1000, 10_000)
    task = Task([], [], [], rng.normal(size=(500, 20)), rng.random((500, 10)), 0.1, 1)
    sim = Simulation(net, task.inputs, task.targets, rate=task.rate)
    peer_factories = [prepare_jax_generations(net, task, dense) for dense in (False, True)]
    sim.train(1, "compiled")
    first = [w for name in net.wiring.generations[1] for w in net[name].weights.values()]
    np.testing.assert_allclose(peer_factories[0](1), first, atol=1e-9)
    neurosim_time, *times = (
        1e6 * time / len(task.inputs)
        for time in measure_repetition_seconds(sim.train, *peer_factories)
    )
    print("A random DAG of 1,000 neurons and 10,000 links, µs a sample.\n")
    print_header("neurosim", "JAX, segment sums", "JAX, masked matrices", "Lead")
    print_row(neurosim_time, *times, f"{format_number(min(times) / neurosim_time)}x")


def make_neuron_names():
    return [f"x{k}" for k in range(1000)], [f"y{k}" for k in range(1000)]


def measure_networkx_build():
    edges = ((source, target, 0.5) for source, target in product(*make_neuron_names()))
    return measure_seconds(nx.DiGraph().add_weighted_edges_from, edges)


def measure_neurosim_build(method):
    Simulation(Network.layered([1, 1]), [0], [0]).train(1, "compiled")
    sources, targets = make_neuron_names()

    def build_and_lower():
        net = Network()
        for source in sources:
            net.add_input(source)
        for target in targets:
            net.add_output(target)
        if method == "link_all":
            net.link_all(sources, targets)
        else:
            for source, target in product(sources, targets):
                net.link(source, target)
        Simulation(net, np.ones((1, 1000)), np.ones((1, 1000))).train(1, "compiled")

    return measure_seconds(build_and_lower)


def run_benchmark():
    print("A million links built, drawn, lowered and trained on one sample.\n")
    print_header("Linked with", "Bare DiGraph, s", "neurosim, s", "Ratio", "Peak memory, GB")
    networkx_time, _ = run_in_subprocess(measure_networkx_build)
    for method in ("link_all", "link"):
        neurosim_time, peak = run_in_subprocess(measure_neurosim_build, method)
        print_row(
            f"`{method}`",
            networkx_time,
            neurosim_time,
            f"{format_number(neurosim_time / networkx_time)}x",
            peak,
        )
    print()
    benchmark_irregular_graph()
