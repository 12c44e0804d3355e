"""Networks and simulations shared by the tests of several packages."""

import random

import numpy as np

from neurosim import Network, Simulation
from neurosim.core import AGGREGATIONS, LOSSES

SMOOTH_ACTIVATIONS = ["sigmoid", "tanh", "bipolar_sigmoid", "softplus", "linear"]
TRAINABLE_ACTIVATIONS = [*SMOOTH_ACTIVATIONS, "relu", "leaky_relu", "elu"]
TARGET_LOSSES = [name for name, loss in LOSSES.items() if loss.uses_targets]


def make_random_network(rng, loss="half_squared", activations=TRAINABLE_ACTIVATIONS, max_width=4):
    """Return groups linked densely, sparsely or not at all, with shared and frozen parameters."""
    net = Network()
    groups = [[net.add_input(f"x{k}").name for k in range(rng.randint(1, max_width))]]

    def draw_parameter_flags(kind):
        if rng.random() < share_probability:
            share_index = rng.randrange(4)
            return {"share": f"{kind}{share_index}", "frozen": share_index == 0}
        return {"frozen": rng.random() < freeze_probability}

    share_probability, freeze_probability = rng.choice([0, 0, 0.3]), rng.choice([0, 0, 0.2])
    depth = rng.randint(1, 4)
    for level in range(1, depth + 1):
        choices = activations if rng.random() < 0.5 else [rng.choice(activations)]
        names = [f"n{level}_{k}" for k in range(rng.randint(2 if level == depth else 1, max_width))]
        for name in names:
            output_activation = LOSSES[loss].output_activation if level == depth else None
            threshold = (
                {"threshold": False} if rng.random() < 0.2 else draw_parameter_flags("theta")
            )
            net.add_neuron(name, output_activation or rng.choice(choices), **threshold)
        for source_group in groups:
            density = rng.choice([1, 1, 0.7, 0.2] if source_group is groups[-1] else [0, 0, 0.2, 1])
            pairs = [(a, b) for a in source_group for b in names if rng.random() < density]
            rng.shuffle(pairs)
            for source, target in pairs:
                net.link(source, target, **draw_parameter_flags("w"))
        groups.append(names)
    inner_outputs = [
        name
        for names in groups[1:-1]
        for name in names
        if loss != "softmax"
        and LOSSES[loss].output_activation in (None, net[name].activation.name)
        and rng.random() < 0.15
    ]
    outputs = groups[-1] + inner_outputs
    rng.shuffle(outputs)
    net.set_outputs(outputs)
    return net


def make_random_samples(rng, net, count):
    """Return inputs that include zeros, and targets that are valid for every loss."""
    generator = np.random.default_rng(rng.randrange(2**32))
    inputs = generator.normal(size=(count, len(net.inputs)))
    inputs *= generator.random(inputs.shape) < rng.choice([1, 0.3])
    return inputs, generator.dirichlet(np.ones(len(net.outputs)), count)


def make_random_simulation(
    seed, activations=TRAINABLE_ACTIVATIONS, max_width=4, max_sample_count=9, **overrides
):
    """Return a simulation whose network, data and options are determined by `seed`."""
    rng = random.Random(seed)
    options = {
        "loss": rng.choice(TARGET_LOSSES),
        "rate": rng.choice([0.01, 0.1]),
        "batch": rng.choice([1, 1, 1, 2, 5, 32, "all"]),
        "average": rng.random() < 0.5,
        "shuffle": rng.random() < 0.5,
        "l2": rng.choice([0.0, 0.0, 0.01]),
        "seed": seed,
        **rng.choice([{}, {}, {"momentum": 0.9}, {"optimizer": "adam"}]),
        **overrides,
    }
    net = make_random_network(rng, options["loss"], activations, max_width)
    train = make_random_samples(rng, net, rng.randint(1, max_sample_count))
    test = make_random_samples(rng, net, rng.randint(1, 6)) if rng.random() < 0.5 else None
    return Simulation(net, *train, test=test, **options)


def make_mixed_simulation(seed, activations=None, max_width=4, has_masks=True, **fixed):
    """Return a random run with every aggregation and, if `has_masks`, dropout, clamps and masks.

    Inputs are multiples of 0.5 and many weights are 1, so that zero factors and ties are common.
    """
    rng = random.Random(seed)
    activations = activations or [*TRAINABLE_ACTIVATIONS, "gelu", "silu", "sin", "abs", "gaussian"]
    options = {
        "loss": rng.choice(list(LOSSES)),
        "rate": rng.choice([0.01, "0.02 * 0.5 ** (epoch // 2)"]),
        "batch": rng.choice([1, 1, 2, 5, "all"]),
        "shuffle": rng.random() < 0.5,
        "l1": rng.choice([0.0, 0.01]),
        "l2": rng.choice([0.0, 0.01]),
        "clip": rng.choice([None, 0.05]),
        "optimizer": rng.choice(["sgd", "sgd", "adam", "adamw", "rmsprop"]),
        "seed": seed,
    } | fixed
    net = make_random_network(rng, options["loss"], activations, max_width)
    choices = rng.choice([list(AGGREGATIONS), *([name, name, "sum"] for name in AGGREGATIONS)])
    for neuron in net:
        if not neuron.is_input:
            neuron.aggregation = rng.choice(choices)
            for parameter in neuron.parameters if rng.random() < 0.3 else ():
                parameter.value = 1.0 if neuron.aggregation.default_weight else 0.5
        if has_masks and not neuron.is_output:
            neuron.dropout = rng.choice([0, 0, 0.3])
            neuron.clamp = rng.choice([None] * 9 + [0.5])
    inputs, targets = make_random_samples(rng, net, rng.randint(1, 9))
    if has_masks:
        mask = np.random.default_rng(seed).random(targets.shape) < 0.2
        targets = np.ma.masked_array(targets, mask[:, [0]] & np.ones_like(mask))
    samples = np.round(2 * inputs) / 2, targets
    return Simulation(net, *samples, test=samples if rng.random() < 0.5 else None, **options)


def get_state_bytes(sim):
    """Return the complete state of `sim`, in a form that differs if a single bit does."""
    optimizer_state, history = sim.checkpoint().optimizer_state, sim.history
    return {
        "position": sim.position,
        "epoch_error": sim.checkpoint().epoch_error.hex(),
        "values": sim.network.parameters.values.tobytes(),
        "optimizer_state": [
            optimizer_state.frozen,
            bytes(optimizer_state.sums),
            *map(bytes, optimizer_state.variables.values()),
        ],
        "powers": optimizer_state.powers,
        "errors": history.error.tobytes(),
        "test_errors": None if history.test_error is None else history.test_error.tobytes(),
        "neurons": [
            (n.name, repr(n.net), repr(n.z), repr(n.o), repr(n.delta)) for n in sim.network
        ],
    }


def make_linear_network(links, outputs, inputs=("x",)):
    """Return linear neurons without thresholds, from (source, target, weight) triples."""
    net = Network()
    for name in inputs:
        net.add_input(name)
    for name in dict.fromkeys(name for link in links for name in link[:2]):
        if name not in net:
            net.add_neuron(name, "linear", threshold=False)
    net.add_links(links)
    net.set_outputs(outputs)
    return net
