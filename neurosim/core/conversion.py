"""Conversion of networks from and to weight matrices, and from networkx graphs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, cast

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosim.core.activations import Activation
from neurosim.core.graph_attributes import (
    MASK_KEYS,
    NEURON_KEYS,
    Attributes,
    read_edges,
    read_nodes,
    select_by_role,
)
from neurosim.core.naming import Group, make_layer_names
from neurosim.core.neuron import require_sum
from neurosim.errors import InputError, format_count, format_names, format_suggestion
lazy from neurosim.core.network import Network

type Layout = Literal["in_out", "out_in"]


class Matrices(NamedTuple):
    """The arguments of `Network.from_matrices`, with an entry for each layer after the inputs."""

    weights: list[NDArray[np.float64]]
    biases: list[NDArray[np.float64] | None]
    activations: list[str | Activation]


def from_matrices(
    network: Network,
    weights: Sequence[ArrayLike],
    biases: Sequence[ArrayLike | None] | None,
    activations: str | Activation | Sequence[str | Activation],
    layout: Layout | None,
) -> None:
    """Add a layer for each matrix to the empty `network`.

    Parameters
    ----------
    weights, biases, activations
        An entry for each layer after the inputs. A layer whose biases are None has no thresholds.
    layout
        "in_out" (the default) has a row for each source, and "out_in" for each target.

    Raises
    ------
    InputError
        If the shapes are inconsistent, or PyTorch tensors fit both layouts and `layout` is None.
    """
    matrices = [_to_array(matrix, f"weights[{k}]", 2) for k, matrix in enumerate(weights)]
    if layout is None and any(map(_is_tensor, weights)) and _fits_out_in(matrices, biases):
        raise InputError(
            "layout is required for these PyTorch tensors; pass layout='out_in' for the weights "
            "of nn.Linear, or layout='in_out' for matrices used as x @ W"
        )
    matrices = [_apply_layout(matrix, layout or "in_out") for matrix in matrices]
    if not matrices:
        raise InputError("weights is empty; give a matrix for each layer")
    for k, (matrix, next_matrix) in enumerate(pairwise(matrices)):
        if matrix.shape[1] != len(next_matrix):
            raise InputError(
                f"weights[{k}] has {matrix.shape[1]} outputs, but weights[{k + 1}] has "
                f"{len(next_matrix)} inputs; scikit-learn's layout is 'in_out', PyTorch's 'out_in'"
            )
    biases = [None] * len(matrices) if biases is None else biases
    if isinstance(activations, str | Activation):
        activations = [activations] * len(matrices)
    for parameter, entries in (("biases", biases), ("activations", activations)):
        if len(entries) != len(matrices):
            raise InputError(
                f"there are {len(matrices)} weight matrices but {len(entries)} {parameter}; "
                "give one for each layer"
            )

    sizes = [len(matrices[0]), *(matrix.shape[1] for matrix in matrices)]
    vectors = [_parse_biases(bias, k, sizes[k + 1]) for k, bias in enumerate(biases)]
    add_layers(network, sizes, activations, matrices, vectors)


def _is_tensor(values: object) -> bool:
    return hasattr(values, "requires_grad")


def _fits_out_in(
    matrices: Sequence[NDArray[np.float64]], biases: Sequence[ArrayLike | None] | None
) -> bool:
    """Return whether the shapes are consistent with a row for each target."""
    return all(
        len(matrix) == next_matrix.shape[1] for matrix, next_matrix in pairwise(matrices)
    ) and all(
        bias is None or np.shape(bias) == (len(matrix),)
        for matrix, bias in zip(matrices, [] if biases is None else biases)
    )


def add_layers(
    network: Network,
    sizes: Sequence[int],
    activations: Sequence[str | Activation],
    weights: Sequence[ArrayLike] | None = None,
    biases: Sequence[Sequence[float | Literal[False]]] | None = None,
) -> None:
    """Add fully connected layers to the empty `network`. Omitted values stay uninitialized."""
    layers = make_layer_names(sizes)
    names = list(layers.values())
    for name in names[0]:
        network.add_input(name)
    for k, (sources, targets) in enumerate(pairwise(names)):
        for column, name in enumerate(targets):
            network.add_neuron(name, activations[k], bias=biases[k][column] if biases else None)
        network.link_all(sources, targets, weights[k] if weights else None)
    network.set_outputs(names[-1])
    network.groups = {group: Group(tuple(members)) for group, members in layers.items()}


def to_matrices(network: Network, layout: Layout) -> Matrices:
    """Return the weights, biases and activations of each layer. An absent link has weight 0.

    Raises
    ------
    InputError
        If the network is not a sequence of weighted-sum layers, or a parameter is uninitialized.
    """
    require_sum(network, "to_matrices")
    layers = get_layers(network)
    if clamped := [neuron.name for neuron in network if neuron.clamp is not None]:
        raise _make_layer_error(f"it has a clamp on {format_names(clamped)}")
    if np.isnan(network.parameters.values).any():
        raise InputError("some values are not drawn yet; set them, or make a Simulation first")
    matrices = Matrices([], [], [])
    for sources, targets in pairwise(layers):
        rows = {name: k for k, name in enumerate(sources)}
        neurons = [network[name] for name in targets]
        matrix, activation = np.zeros((len(sources), len(targets))), neurons[0].activation
        for column, neuron in enumerate(neurons):
            if neuron.activation != activation:
                raise _make_layer_error(f"{targets[0]} and {neuron.name} differ in activation")
            for source, weight in network.graph.pred[neuron.name].items():
                if source not in rows:
                    raise _make_layer_error(f"{source} -> {neuron.name} skips a layer")
                matrix[rows[source], column] = weight.value
        has_biases = any(neuron.threshold_parameter is not None for neuron in neurons)
        matrices.weights.append(_apply_layout(matrix, layout))
        matrices.biases.append(
            np.array([neuron.bias for neuron in neurons]) if has_biases else None
        )
        matrices.activations.append(activation.name if activation.is_builtin else activation)
    return matrices


def from_networkx(
    network: Network,
    graph: nx.DiGraph,
    inputs: Sequence[Any] | None,
    outputs: Sequence[Any] | None,
    weight: str | None,
) -> None:
    """Add the nodes and edges of `graph` to the empty `network`.

    Parameters
    ----------
    graph
        A directed graph, with the attributes that `Network.graph` has.
    inputs, outputs
        None selects the nodes with that `role`, or else the sources and the sinks.
    weight
        The edge attribute that holds the weight. None leaves the weights uninitialized.

    Raises
    ------
    InputError
        If the graph is undirected or recurrent, or has an invalid attribute.
    """
    if not isinstance(graph, nx.DiGraph):
        raise InputError(f"a {type(graph).__name__} has no directions; give a networkx DiGraph")
    if weight not in (None, "weight"):
        keys = {str(key) for _, _, data in graph.edges(data=True) for key in data}
        if weight not in keys and weight not in graph.graph.get("edge_default", {}):
            raise InputError(f"no edge has a {weight!r}; {format_suggestion(weight, sorted(keys))}")
    nodes = read_nodes(graph)
    edges = read_edges(graph, nodes, weight)
    # Disabled edges count here: a hidden neuron whose links are disabled is no input or output.
    inputs = _select_terminals(graph, nodes, inputs, "input", graph.in_degree)
    outputs = _select_terminals(graph, nodes, outputs, "output", graph.out_degree)
    for edge in edges:
        if edge.delay:
            raise InputError(
                f"{edge.source} -> {edge.target} has delay={edge.delay}; to unroll a recurrent "
                "graph, save it as GraphML and load it with network.graph and network.unroll"
            )

    for node in inputs:
        network.add_input(str(node), label=nodes[node].get("label"))
    source_names = {node: _add_scaler(network, node, nodes[node], True) for node in inputs}
    for node, attributes in nodes.items():
        try:
            if node not in source_names:
                arguments = {key: attributes[key] for key in NEURON_KEYS if key in attributes}
                network.add_neuron(str(node), **arguments)
            for key in attributes.keys() & MASK_KEYS:
                setattr(network[source_names.get(node, str(node))], key, attributes[key])
        except InputError as error:
            raise InputError(f"node {node!r}: {error}") from None
    network.add_links(
        (source_names.get(edge.source, str(edge.source)), str(edge.target), *edge[2:5])
        for edge in edges
    )
    if not inputs or not outputs:
        raise InputError("the graph has no inputs or no outputs; name them")
    network.set_outputs([_add_scaler(network, node, nodes[node], False) for node in outputs])
    for message in describe_missing_values(network, "set `bias=False` on their nodes"):
        warnings.warn(message, stacklevel=3)


def _add_scaler(network: Network, node: Any, attributes: Attributes, is_input: bool) -> str:
    """Append a frozen linear neuron that applies the table scaling of `node`, if it has any.

    Returns the name of the neuron that holds the converted value.
    """
    offset, scale = attributes.get("table_offset", 0.0), attributes.get("table_scale", 1.0)
    if (offset, scale) == (0, 1):
        return str(node)
    # An input becomes (x − offset) / scale, and an output o·scale + offset. Scale 0 is a constant.
    weight, bias = (1 / scale, -offset * (1 / scale)) if is_input and scale else (scale, offset)
    name = f"{node}_scaled" if is_input else f"{node}_unscaled"
    network.add_neuron(name, "linear", bias=bias, frozen=True)
    network.link(str(node), name, weight, frozen=True)
    return name


def describe_missing_values(network: Network, no_bias_hint: str) -> list[str]:
    """Return messages that name the uninitialized parameters, if some weights are initialized.

    Parameters
    ----------
    no_bias_hint
        The instruction for declaring a neuron without a bias.
    """
    table = network.parameters
    is_missing, is_weight = np.isnan(table.values), ~np.array(table.is_threshold, bool)
    has_missing_weights = (is_missing & is_weight).any()
    # Frozen weights beside missing ones are structure, as in a pooling layer.
    is_structural = np.array(table.frozen, bool) & has_missing_weights
    if not is_missing.any() or not (is_weight & ~is_missing & ~is_structural).any():
        return []
    messages = []
    if names := [n.name for n in network if (p := n.threshold_parameter) and p.value is None]:
        messages.append(
            f"no bias is given for {format_names(names, 6)}, so each is drawn at random; "
            f"for neurons without a bias, {no_bias_hint}"
        )
    if has_missing_weights:
        edges = network.graph.edges(data=True)
        links = [f"{source} -> {target}" for source, target, w in edges if w.value is None]
        messages.append(
            f"no weight is given for {format_count(len(links), 'link')} "
            f"({format_names(links, 4)}), so each is drawn at random"
        )
    return messages


def _to_array(values: ArrayLike, parameter: str, dimension_count: int) -> NDArray[np.float64]:
    try:
        # np.asarray rejects a tensor that requires grad or is on a GPU.
        array = np.asarray(cast(Any, values).tolist() if _is_tensor(values) else values, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{parameter} is not an array of numbers: {error}") from None
    if array.ndim != dimension_count:
        kind = "a matrix" if dimension_count == 2 else "a vector"
        raise InputError(f"{parameter} has shape {array.shape}; give {kind} for each layer")
    return array


def _parse_biases(values: ArrayLike | None, layer: int, size: int) -> list[float | Literal[False]]:
    if values is None:
        return [False] * size
    vector = _to_array(values, f"biases[{layer}]", 1)
    if len(vector) != size:
        raise InputError(
            f"biases[{layer}] has {len(vector)} values, but weights[{layer}] has {size} outputs; "
            "check the layout"
        )
    return vector.tolist()


def _apply_layout(matrix: NDArray[np.float64], layout: Layout) -> NDArray[np.float64]:
    if layout not in ("in_out", "out_in"):
        raise InputError(f"unknown layout {layout!r}; choose from in_out, out_in")
    return matrix if layout == "in_out" else matrix.T


def get_layers(network: Network) -> list[list[str]]:
    """Return the neuron names of each layer, from the inputs to the outputs.

    Raises
    ------
    InputError
        If the first layer is not the inputs, or the last layer is not the outputs.
    """
    if not network.inputs or not network.outputs:
        raise _make_layer_error("it has no inputs or no outputs")
    first, *later = network.wiring.generations
    if isolated := [name for name in first if not network[name].is_input]:
        raise _make_layer_error(f"nothing feeds {format_names(isolated)}")
    if mismatches := sorted(set(later[-1]) ^ set(network.outputs)):
        raise _make_layer_error(
            f"its last layer and its outputs differ in {format_names(mismatches)}"
        )
    return [network.inputs, *later[:-1], network.outputs]


def _make_layer_error(reason: str) -> InputError:
    return InputError(f"the network is not plain layers, as {reason}; use network.graph instead")


def _select_terminals(
    graph: nx.DiGraph,
    nodes: Mapping[Any, Attributes],
    requested: Sequence[Any] | None,
    role: str,
    degrees: Iterable[tuple[Any, int]],
) -> list[Any]:
    """Return the `requested` nodes, or those with `role`, or the linked ones of degree 0."""
    if requested is None:
        terminals = [node for node, degree in degrees if not degree and graph.degree[node]]
        return select_by_role(nodes, role) or [node for node in terminals if node in nodes]
    for node in requested:
        if node not in nodes:
            hint = format_suggestion(str(node), map(str, nodes))
            raise InputError(f"the {role} {node!r} is not a node of the graph; {hint}")
    return list(requested)
