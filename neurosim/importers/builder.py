"""Create the Network of a LayerGraph, with the names, sharing and freezing of the original."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from math import isfinite
from typing import NamedTuple

import numpy as np

from neurosim.core import Group, Network
from neurosim.errors import InputError
from neurosim.importers import naming
from neurosim.importers.fusion import Node, NodeGraph
from neurosim.importers.layer_graph import LayerGraph, Tensor, validate_size

type _Value = tuple[float, bool, str | None]  # a number, whether it is frozen, and its share


class ImportedModel(NamedTuple):
    """A network, and whether its outputs are the logits of the original's final softmax."""

    network: Network
    is_softmax_removed: bool


def build_model(graph: LayerGraph, outputs: Sequence[Tensor], logits: bool) -> ImportedModel:
    """Return the network whose outputs are the entries of `outputs`, in order.

    Parameters
    ----------
    graph, outputs
        The layers, and the tensors that the original returns.
    logits
        Whether to omit a softmax or log-softmax whose result is exactly the outputs.

    Raises
    ------
    InputError
        If the model exceeds a limit, has no input or output, or has a value that is not finite.
    """
    output_ids = np.concatenate([graph.to_ids(x).ravel() for x in (*outputs, np.empty(0))])
    graph.validate_size()
    is_softmax_removed = False
    if logits and graph.last_softmax and np.array_equal(graph.last_softmax[0].ravel(), output_ids):
        output_ids, is_softmax_removed = graph.last_softmax[1].ravel(), True
    if not output_ids.size or not any(x.terms is None and x.ids.size for x in graph.layers):
        raise InputError("the model has no floating-point input or no floating-point output")
    node_graph = NodeGraph(graph, output_ids)
    nodes = node_graph.nodes
    weight_ids = set(chain.from_iterable(node.links.values() for node in nodes.values()))
    values = _load_values(graph, weight_ids.union(n.bias for n in nodes.values() if n.bias))
    # A share is either a weight or a threshold.
    node_graph.replace_biases({k for k in weight_ids if values[k][2]})
    validate_size(len(nodes), sum(len(node.links) for node in nodes.values()))

    network = Network()
    names, network.groups = _assign_names(nodes)
    table = network.parameters
    for node_id in sorted(names, key=lambda node_id: _get_declaration_key(nodes[node_id])):
        _add_neuron(network, names[node_id], nodes[node_id], values)
        weights = {}
        for source, value_id in nodes[node_id].links.items():
            number, is_frozen, share = values[value_id]
            weights[names[source]] = (
                table.shares[share]
                if share in table.shares
                else table.add(number, is_frozen, share, False)
            )
        network.link_parameters(names[node_id], weights)
    network.set_outputs([names[node_id] for node_id in node_graph.outputs])
    return ImportedModel(network, is_softmax_removed)


def _load_values(graph: LayerGraph, used_ids: set[int]) -> list[_Value]:
    """Return the value of each id. Raises InputError if a parameter is not finite."""
    values: list[_Value] = []
    for name, shape, load, is_frozen in graph.blocks:
        numbers = np.asarray(load(), np.float64).reshape(shape).ravel()
        shares: Sequence[str | None] = [None] * len(numbers)
        if name is not None:
            for k in np.flatnonzero(~np.isfinite(numbers))[:1]:
                entry = naming.format_entry_names(name, shape)[k]
                raise InputError(f"parameter {entry} is {numbers[k]}", "import finite weights")
            shares = naming.format_shares(
                name, shape, used_ids.issuperset(range(len(values), len(values) + len(numbers)))
            )
        values += ((number, is_frozen, share) for number, share in zip(numbers.tolist(), shares))
    return values


def _get_declaration_key(node: Node) -> tuple[float, int, int]:
    """Order the inputs first, and a convolution's channels consecutively, as the engine prefers."""
    if node.layer.terms is None:
        return -np.inf, int(node.rank), node.index
    position_count = node.layer.ids[0, 0].size if node.layer.is_spatial else 1
    return node.rank, node.index % position_count, node.index


def _assign_names(nodes: dict[int, Node]) -> tuple[dict[int, str], dict[str, Group]]:
    """Return the name of each neuron by id, and a group for each layer."""
    members: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for node_id, node in sorted(nodes.items(), key=lambda item: _get_declaration_key(item[1])):
        members[id(node.layer), node.index < 0].append(node_id)
    names: dict[int, str] = {}
    groups: dict[str, Group] = {}
    for (_, is_auxiliary), ids in members.items():
        layer = nodes[ids[0]].layer
        name = naming.sanitize_name(layer.name + ".copy" * bool(is_auxiliary and layer.terms))
        name = naming.make_unique_name("input" if name == "inputs" else name, groups)
        shape = [len(ids)] if is_auxiliary else list(layer.ids.shape)
        if 1 in shape:
            shape.remove(1)  # the batch axis
        entry_names = naming.format_entry_names(name, shape or [1])
        names |= {k: entry_names[i if is_auxiliary else nodes[k].index] for i, k in enumerate(ids)}
        is_grid = layer.is_spatial and len(ids) == layer.ids[0].size and len(shape) in (2, 3)
        grid = (*shape[1:], shape[0]) if is_grid and len(layer.ids) == 1 else None
        groups[name] = Group(tuple(names[k] for k in ids), grid)
    return names, groups


def _add_neuron(network: Network, name: str, node: Node, values: list[_Value]) -> None:
    if node.layer.terms is None:
        network.add_input(name)
        return
    bias, is_frozen, share = (False, False, None) if node.bias is None else values[node.bias]
    for number in bias, *(values[weight][0] for weight in node.links.values()):
        if not isfinite(number):
            raise InputError(f"a constant of {name} is {number}", "import finite weights")
    network.add_neuron(
        name,
        node.activation,
        aggregation=node.aggregation,
        dropout=node.dropout,
        bias=bias,
        frozen=is_frozen,
        share=share,
    )
