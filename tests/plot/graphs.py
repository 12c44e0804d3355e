"""Network factories for the plot tests."""

import json
import random

import neurosim
from neurosim import Network
from tests.networks import make_linear_network


def make_random_dag(neurons, links, seed=0, inputs=3, outputs=2):
    """Build a random DAG in which every neuron lies on a path from an input to an output."""
    rng, net = random.Random(seed), Network()
    names = [f"x{k + 1}" for k in range(inputs)]
    names += [f"n{k + 1}" for k in range(neurons - inputs - outputs)]
    names += [f"y{k + 1}" for k in range(outputs)]
    for k, name in enumerate(names):
        add = net.add_input if k < inputs else net.add_output if name[0] == "y" else net.add_neuron
        add(name)
    last = neurons - outputs
    pairs = {(rng.randrange(min(k, last)), k) for k in range(inputs, neurons)}
    sources = {a for a, _ in pairs}
    pairs |= {
        (k, rng.randrange(max(k + 1, inputs), neurons)) for k in range(last) if k not in sources
    }
    while len(pairs) < links:
        a, b = sorted(rng.sample(range(neurons), 2))
        if a < last and b >= inputs:
            pairs.add((a, b))
    net.add_links((names[a], names[b], rng.gauss(0, 1)) for a, b in sorted(pairs))
    return net


def make_chain(length):
    net = Network()
    net.add_input("n0")
    for k in range(1, length):
        net.add_neuron(f"n{k}", "tanh", 0.0)
    net.add_links((f"n{k}", f"n{k + 1}", 1.0) for k in range(length - 1))
    net.set_outputs([f"n{length - 1}"])
    return net


def load_recurrent(directory, steps=4):
    """Load a network with a two-neuron cycle, a self-loop and feedback from the output."""
    links = [("x", "a", 0), ("x", "b", 0), ("a", "y", 0), ("b", "y", 0)]
    links += [("a", "a", 1), ("a", "b", 1), ("b", "a", 2), ("y", "b", 1)]
    scenario = {
        "network": {
            "inputs": ["x"],
            "neurons": {"a": {}, "b": {}, "y": {}},
            "outputs": ["y"],
            "unroll": steps,
            "links": [{"from": a, "to": b, "delay": delay} for a, b, delay in links],
        },
        "data": {"samples": [{"input": [[k % 2] for k in range(steps)], "target": [1]}]},
    }
    path = directory / "recurrent.json"
    path.write_text(json.dumps(scenario))
    return neurosim.load(path)


def make_skip_network(names):
    """Build x → a → b, c → y, with a skip link from a to y."""
    x, a, b, c, y = names
    links = [(x, a, 0.5), (a, b, 2), (a, c, 3), (b, y, 1), (c, y, 1), (a, y, 1)]
    return make_linear_network(links, [y], [x])
