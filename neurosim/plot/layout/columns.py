"""Layer assignment: the time step, depth and group of each neuron."""

from typing import NamedTuple

import networkx as nx
import numpy as np

from neurosim.core import IndexArray, Network
from neurosim.core.naming import parse_cell_part, parse_step_name


class LayerAssignment(NamedTuple):
    """A neuron's position in the structure. Its copies in other time steps differ in `time`."""

    name: str  # without the time step suffix
    time: int | None
    depth: int  # within its time step
    group: str | None
    role: str
    cell_layer: str | None  # the title of the LSTM or GRU layer that contains it
    is_initial_state: bool  # whether it precedes the first time step, in which it is drawn


class Links(NamedTuple):
    """Parallel arrays: each link's index in `wiring.parameter_uses`, neuron indices and delay."""

    use: IndexArray
    source: IndexArray
    target: IndexArray
    delay: IndexArray


def strip_time_step(name: str) -> str:
    """Return `name` without its time step suffix: `h` for `h@3`. `h@0` is unchanged."""
    base, step = parse_step_name(name)
    return base if step is not None and step > 0 else name


def assign_layers(network: Network) -> tuple[list[LayerAssignment], Links]:
    """Return the layer assignment of each neuron, by neuron index, and the network's links."""
    uses, names = network.wiring.parameter_uses, network.wiring.names
    use = np.flatnonzero(uses.source >= 0)
    source, target = uses.source[use], uses.target[use]
    steps = [parse_step_name(name)[1] for name in names]
    times = np.array([max(step or 1, 1) for step in steps])
    is_unrolled = None not in steps and (times[source] <= times[target]).all()
    if not is_unrolled:
        times[:] = 0
    links = Links(use, source, target, times[target] - times[source])

    get_base_name = strip_time_step if is_unrolled else str
    base_names = [get_base_name(name) for name in names]
    roles = {get_base_name(name): "input" for name in network.inputs}
    roles |= {get_base_name(name): "output" for name in network.outputs}
    groups: dict[str, str] = {}
    for group, (members, _) in network.groups.items():
        if len(members) > 1 and groups.keys().isdisjoint(map(get_base_name, members)):
            groups |= dict.fromkeys(map(get_base_name, members), get_base_name(group))

    # A group shares one column, unless a path connects two of its members. Copies of a neuron
    # share one depth, unless links that differ between time steps make that cyclic.
    group_keys = [(groups[base],) if base in groups else base for base in base_names]
    for keys in (group_keys, base_names, names):
        depths = _compute_depths(keys, [roles.get(base, "hidden") for base in base_names], links)
        if depths is not None:
            break
    assert depths is not None
    cell_layers = _find_cell_layers(base_names, groups)
    return [
        LayerAssignment(
            base,
            time or None,
            depth,
            groups.get(base),
            roles.get(base, "hidden"),
            cell_layers.get(parse_step_name(base)[0]),
            is_initial_state=bool(time) and time != step,
        )
        for base, time, step, depth in zip(base_names, times.tolist(), steps, depths)
    ], links


def _find_cell_layers(base_names: list[str], groups: dict[str, str]) -> dict[str, str]:
    """Return a title such as `LSTM m` for each neuron of a gated cell, by name."""
    names, titles = set(base_names), {}
    for name in names:
        if (part := parse_cell_part(name)) and (cell := part[0]) in names:
            for gate, cell_type in (("forget", "LSTM"), ("reset", "GRU")):
                if f"{cell}.{gate}" in names:
                    titles[name] = titles[cell] = f"{cell_type} {groups.get(cell, cell)}"
    return titles


def _compute_depths(keys: list, roles: list[str], links: Links) -> list[int] | None:
    """Return longest-path depths over undelayed links, equal for equal keys. None if cyclic."""
    index_by_key = {key: k for k, key in enumerate(dict.fromkeys(keys))}
    key_indices, count = np.array([index_by_key[key] for key in keys]), len(index_by_key)
    is_undelayed = links.delay == 0
    pairs = np.unique((key_indices[links.source] * count + key_indices[links.target])[is_undelayed])
    graph = nx.empty_graph(count, nx.DiGraph)
    graph.add_edges_from(zip((pairs // count).tolist(), (pairs % count).tolist()))
    if not nx.is_directed_acyclic_graph(graph):
        return None
    generations = list(nx.topological_generations(graph))
    depth = {k: d for d, generation in enumerate(generations) for k in generation}
    role = dict(zip(key_indices.tolist(), roles))
    inner_depths = [d for k, d in depth.items() if role[k] != "output" or graph.succ[k]]
    output_depth = max(len(generations) - 1, max(inner_depths, default=0) + 1 if len(pairs) else 0)
    for generation in reversed(generations):
        for k in generation:
            if role[k] == "output" and not graph.succ[k]:
                depth[k] = output_depth
            elif role[k] != "input" and graph.out_degree[k] > graph.in_degree[k]:
                depth[k] = min(map(depth.__getitem__, graph.succ[k])) - 1  # shortens more links
    return [depth[k] for k in key_indices.tolist()]
