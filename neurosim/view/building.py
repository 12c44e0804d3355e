"""The page's compound edits. Each is one transaction on the debugger's journal."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from neurosim.core import Group, Network
from neurosim.data import Samples
from neurosim.debug import Debugger
from neurosim.errors import InputError
from neurosim.training import Options
from neurosim.training.initialization import clear_trainable_values

NEW_LAYER_SIZE = 3
NEW_LAYER_ACTIVATION = "tanh"  # if the network has no hidden neuron to take it from


def list_hidden_layers(network: Network) -> list[list[str]]:
    """Return the hidden neurons that have sources, grouped by their depth in the graph."""
    generations = network.wiring.generations[1:]
    layers = ([name for name in names if not network[name].is_output] for names in generations)
    return [layer for layer in layers if layer]


def find_unused_name(network: Network, prefix: str) -> str:
    """Return `prefix` with the lowest number that gives a new neuron name."""
    names = (f"{prefix}{number}" for number in count(1))
    return next(name for name in names if name not in network and name not in network.groups)


def add_layer(debugger: Debugger) -> None:
    """Insert a fully linked layer between the outputs and their sources."""
    network = debugger.sim.network
    layers, outputs = list_hidden_layers(network), network.outputs
    activation = network[layers[-1][-1]].activation if layers else NEW_LAYER_ACTIVATION
    links = [(s, t) for t in outputs for s in network[t].incoming if s not in outputs]
    sources = list(dict.fromkeys(source for source, _ in links)) or network.inputs
    group = next(
        name
        for name in (f"h{number}" for number in count(len(layers) + 1))
        if name not in network.groups and f"{name}_1" not in network
    )
    with debugger.edit("add a layer"):
        names = [
            network.add_neuron(find_unused_name(network, f"{group}_"), activation).name
            for _ in range(NEW_LAYER_SIZE)
        ]
        for link in links:
            network.unlink(*link)
        network.link_all(sources, names)
        network.link_all(names, outputs)
        if group not in network:
            network.groups = network.groups | {group: Group(tuple(names))}


def grow_layer(debugger: Debugger, layer_index: int) -> None:
    """Add a neuron with the functions, neighbours and groups of the layer's last neuron."""
    network = debugger.sim.network
    model = network[_get_layer(network, layer_index)[-1]]
    name = find_unused_name(network, re.sub(r"\d+$", "", model.name))
    sources, targets = list(model.incoming), list(model.outgoing)
    with debugger.edit(f"add {name} to layer {layer_index + 1}"):
        threshold = False if model.threshold_parameter is None else None
        network.add_neuron(
            name, model.activation, threshold, aggregation=model.aggregation, dropout=model.dropout
        )
        network.link_all(sources, [name])
        network.link_all([name], targets)
        network.groups = {
            key: Group((*group.names, name)) if model.name in group.names else group
            for key, group in network.groups.items()
        }


def shrink_layer(debugger: Debugger, layer_index: int) -> None:
    """Remove the last neuron of a layer, or the layer if that is its only neuron."""
    *others, last = _get_layer(debugger.sim.network, layer_index)
    if others:
        debugger.remove(last)
    else:
        remove_layer(debugger, layer_index)


def remove_layer(debugger: Debugger, layer_index: int) -> None:
    """Remove a layer, and link the sources of each of its neurons to that neuron's targets."""
    network = debugger.sim.network
    neurons = [network[name] for name in _get_layer(network, layer_index)]
    links = dict.fromkeys((s, t) for n in neurons for s in n.incoming for t in n.outgoing)
    with debugger.edit(f"remove layer {layer_index + 1}"):
        for neuron in neurons:
            network.remove(neuron.name)
        network.add_links([link for link in links if not network.graph.has_edge(*link)])


def restart_run(debugger: Debugger, description: str, changes: Mapping[str, Any]) -> None:
    """Go to the beginning, with the current structure, samples, frozen values and options.

    A trainable parameter gets the value that it had at the beginning. It is drawn from the seed if
    it was added later, or if `changes`, the options to change, has a `seed`.
    """
    sim, network = debugger.sim, debugger.sim.network
    options = Options.from_keywords(**dict(sim.options) | dict(changes))  # raises before the move
    structure, table, state = network.get_structure(), network.parameters, sim.runner.state
    values, frozen, data_source = np.array(table.values), list(table.frozen), sim.data
    debugger.goto(*debugger.beginning)
    initial_values = np.array(table.values)[: len(values)]
    initial_values = np.r_[initial_values, np.full(len(values) - len(initial_values), np.nan)]
    with debugger.edit(description):
        network.set_structure(structure)
        for index, is_frozen in enumerate(frozen):
            table.frozen[index] = is_frozen
        np.frombuffer(table.values)[:] = np.where(frozen, values, initial_values)
        sim.set_options(**dict(options))
        state.data_source = data_source
        if "seed" in changes:
            clear_trainable_values(network, sim.init)
        network.invalidate_caches()


def replace_samples(debugger: Debugger, description: str, **parts: Samples) -> None:
    """Replace the `train` or `test` samples by the same number of others."""
    sim = debugger.sim
    data = replace(sim.data, **parts)  # type: ignore[arg-type]
    with debugger.edit(description) as network:
        sim.runner.state.data_source = data
        network.invalidate_caches()  # makes the journal record the configuration


def _get_layer(network: Network, layer_index: int) -> list[str]:
    layers = list_hidden_layers(network)
    if not 0 <= layer_index < len(layers):
        raise InputError(f"there is no hidden layer {layer_index + 1}; there are {len(layers)}")
    return layers[layer_index]
