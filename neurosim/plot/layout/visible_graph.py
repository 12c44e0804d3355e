"""The visible graph: neurons or boxes of neurons, their columns, and the routes between them."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import prod

import numpy as np

from neurosim.core import IndexArray, Network, Neuron
from neurosim.core.aggregations import SUM
from neurosim.errors import InputError
from neurosim.plot.layout.columns import LayerAssignment, Links, assign_layers, strip_time_step
from neurosim.plot.layout.elements import Node, Route

MAX_GROUP_SIZE = 16
MAX_COLUMN_SIZE = 40  # for hidden neurons that are in no group
MAX_RECURRENT_GROUP_SIZE = 4  # for a group that receives delayed links
MAX_CELL_NEURONS = 30  # of an LSTM or GRU layer, in all time steps
MAX_COLUMNS = 100
MAX_TIME_STEPS = 12
MAX_CROSSINGS = 100_000  # of a column by a link
END_COLUMNS = 3  # columns or time steps kept at each end of a network that is too long
MAX_SEGMENTS = 500_000  # a segment is the part of a route between two adjacent columns


def build_visible_graph(
    network: Network, collapse: bool, expand: Collection[str], around: str | None, folded: bool
) -> tuple[list[Node], list[Route]]:
    """Return the nodes and routes without coordinates. See `lay_out` for the parameters."""
    if not len(network):
        raise InputError("the network has no neurons to draw; add some")
    layers, links = assign_layers(network)
    if folded and layers[0].time is None:
        raise InputError("only an unrolled network can be folded, and this one has no time steps")
    if folded:
        layers, links = _fold_time_steps(layers, links)
    index_by_name = network.wiring.index_by_name
    expanded = {index_by_name[network[name].name] for name in expand}
    if around is None:
        columns = _assign_columns(layers, folded)
        boxed_layers = _select_cell_layers(layers, expanded) if collapse else set()
        boxes = _select_boxes(layers, columns, links, boxed_layers) if collapse else []
        # Initial states are constants, which would add a node to a loop or a row to a box.
        is_visible = np.array(
            [not (a.is_initial_state and (folded or a.cell_layer in boxed_layers)) for a in layers]
        )
        links = Links(*(part[is_visible[links.source]] for part in links))
        columns = {k: column for k, column in columns.items() if is_visible[k]}
        boxes = [visible for box in boxes if (visible := [k for k in box if is_visible[k]])]
    else:
        center = _find_center(network, layers, around)
        is_incident = np.isin(links.source, center) | np.isin(links.target, center)
        links = Links(*(part[is_incident] for part in links))
        columns = _assign_columns_around(layers, center, links)
        boxes = _box_weak_neighbors(network, layers, columns, links) if collapse else []
    boxes = [box for box in boxes if expanded.isdisjoint(box)]
    nodes, node_indices = _build_nodes(network, layers, columns, boxes, around is not None)
    return nodes, _build_routes(network, nodes, node_indices, links, folded)


def _fold_time_steps(
    layers: list[LayerAssignment], links: Links
) -> tuple[list[LayerAssignment], Links]:
    """Remove the time steps, and keep only the first copy of each link."""
    name_indices = np.unique([a.name for a in layers], return_inverse=True)[1]
    keys = [name_indices[links.source], name_indices[links.target], links.delay]
    first = np.sort(np.unique(keys, axis=1, return_index=True)[1])
    return [a._replace(time=None) for a in layers], Links(*(part[first] for part in links))


def _assign_columns(layers: list[LayerAssignment], folded: bool) -> dict[int, int]:
    """Return the column of each neuron, by neuron index."""
    if folded:  # delayed links add no depth, so move inputs and outputs to the ends explicitly
        last = max((a.depth for a in layers if a.role == "output"), default=0)
        return {
            k: 0 if a.role == "input" else 1 + a.depth + (a.role == "output" and a.depth == last)
            for k, a in enumerate(layers)
        }
    stride = 1 + max(a.depth for a in layers)
    return {k: (a.time or 0) * stride + a.depth for k, a in enumerate(layers)}


def _select_cell_layers(layers: list[LayerAssignment], expanded: set[int]) -> set[str]:
    """Return the titles of the LSTM and GRU layers that have one box in each time step."""
    neurons = {(a.cell_layer, a.name, a.time) for a in layers if not a.is_initial_state}
    counts = Counter(title for title, _, _ in neurons if title)
    large = {title for title, count in counts.items() if count > MAX_CELL_NEURONS}
    return large - {layers[k].cell_layer for k in expanded}


def _select_boxes(
    layers: list[LayerAssignment], columns: dict[int, int], links: Links, cell_layers: set[str]
) -> list[list[int]]:
    """Return the neuron indices of each box."""
    blocks = _group_by_key(
        (
            k,
            (a.time, a.cell_layer)
            if a.cell_layer in cell_layers
            else (columns[k], a.group or (a.role,)),
        )
        for k, a in enumerate(layers)
    )
    recurrent_names = {layers[k].name for k in np.unique(links.target[links.delay > 0]).tolist()}
    boxes, representatives = [], np.arange(len(layers))
    for block in blocks:
        first = layers[block[0]]
        max_count = MAX_GROUP_SIZE if first.group or first.role != "hidden" else MAX_COLUMN_SIZE
        if first.group and first.name in recurrent_names:
            max_count = MAX_RECURRENT_GROUP_SIZE
        if first.cell_layer in cell_layers or len({layers[k].name for k in block}) > max_count:
            boxes.append(block)
            representatives[block] = block[0]

    used, column = np.unique(list(columns.values()), return_inverse=True)
    pairs = np.unique(representatives[links.source] * len(layers) + representatives[links.target])
    ends = np.divmod(pairs, len(layers))
    crossings = (abs(column[ends[1]] - column[ends[0]]) - 1).sum()
    steps, step = np.unique([a.time or 0 for a in layers], return_inverse=True)
    is_long = len(used) > MAX_COLUMNS or len(steps) > MAX_TIME_STEPS or crossings > MAX_CROSSINGS
    position = step if len(steps) > 2 * END_COLUMNS else column
    is_inner = (position >= END_COLUMNS) & (position <= position.max() - END_COLUMNS)
    if is_long and len(np.unique(column[is_inner])) > 1:
        return [box for box in boxes if not is_inner[box[0]]] + [np.flatnonzero(is_inner).tolist()]
    return boxes


def _find_center(network: Network, layers: list[LayerAssignment], name: str) -> list[int]:
    """Return the indices of neuron `name`: all copies if folded, by default the middle step."""
    copies = [k for k, a in enumerate(layers) if a.name == name]
    if name in network or not copies:
        selected = layers[network.wiring.index_by_name[network[name].name]]
    else:
        selected = sorted((layers[k] for k in copies), key=lambda layer: layer.time or 0)[
            len(copies) // 2
        ]
    return [k for k, a in enumerate(layers) if a[:2] == selected[:2]]


def _assign_columns_around(
    layers: list[LayerAssignment], center: list[int], links: Links
) -> dict[int, int]:
    side = {layers[k][:2]: 2 for k in links.target.tolist()}
    side |= {layers[k][:2]: 0 for k in links.source.tolist()}
    side[layers[center[0]][:2]] = 1
    return {k: side[a[:2]] for k, a in enumerate(layers) if a[:2] in side}


def _box_weak_neighbors(
    network: Network, layers: list[LayerAssignment], columns: dict[int, int], links: Links
) -> list[list[int]]:
    """Return, for each side with too many neighbors, those with the smallest |weight|."""
    parameters = network.wiring.parameter_uses.parameter[links.use]
    weights = np.array(network.parameters.values)[parameters]
    order = np.argsort(-abs(weights), kind="stable")
    ranked = np.column_stack([links.source[order], links.target[order]]).ravel().tolist()
    boxes = []
    for side in (0, 2):
        neighbors = list(dict.fromkeys(layers[k][:2] for k in ranked if columns[k] == side))
        if len(neighbors) > MAX_GROUP_SIZE:
            weak_neighbors = set(neighbors[MAX_GROUP_SIZE - 4 :])
            boxes.append([k for k in columns if layers[k][:2] in weak_neighbors])
    return boxes


def _build_nodes(
    network: Network,
    layers: list[LayerAssignment],
    columns: dict[int, int],
    boxes: list[list[int]],
    is_around: bool,
) -> tuple[list[Node], IndexArray]:
    """Return the nodes in declaration order, and the node index of each neuron."""
    names, index_by_name = network.wiring.names, network.wiring.index_by_name
    box_by_neuron = {k: box_index for box_index, box in enumerate(boxes) for k in box}
    declared = [index_by_name[name] for name in network.graph if index_by_name[name] in columns]
    units = _group_by_key((k, box_by_neuron.get(k, layers[k][:2])) for k in declared)
    if is_around:
        units.sort(key=lambda members: members[0] in box_by_neuron)
    used_columns = sorted({min(map(columns.__getitem__, members)) for members in units})
    column_indices = {column: k for k, column in enumerate(used_columns)}
    shapes = {strip_time_step(group): shape for group, (_, shape) in network.groups.items()}
    functions = [_describe_function(neuron) for neuron in network.wiring.neurons]
    is_mixed = len(set(functions) - {""}) > 1
    nodes: list[Node] = []
    node_indices = np.full(len(layers), -1)
    for members in units:
        member_layers = [layers[k] for k in members]
        first, count = (member_layers[0], len({a[:2] for a in member_layers}))
        node = Node(
            names=tuple(names[k] for k in members),
            title=names[members[0]] if is_around and first.time else first.name,
            role=Counter(a.role for a in member_layers).most_common(1)[0][0],
            group=first.group if len({a.group for a in member_layers}) == 1 else None,
            column=column_indices[min(map(columns.__getitem__, members))],
            time=None if is_around or len({a.time for a in member_layers}) > 1 else first.time,
            count=count,
        )
        if is_mixed and len({functions[k] for k in members}) == 1:
            node.function = functions[members[0]]
        if not is_around and len({(a.cell_layer, a.time) for a in member_layers}) == 1:
            node.cell_layer = first.cell_layer
        if node.cell_layer and not first.group:  # the frame of a single cell has its name
            node.title = node.title.removeprefix(node.cell_layer.partition(" ")[2] + ".")
        if node.is_box and node.cell_layer and not node.group:  # a row for each part of the cells
            cell_count = (
                len({a.name for a in member_layers if a.group == first.group}) if first.group else 1
            )
            node.title, node.shape = node.cell_layer, (count // cell_count, cell_count)
            node.fit_cells(4.5 if first.time else 8.0)
        elif node.is_box:
            is_middle = len({columns[k] for k in members}) > 1
            kind = node.group or node.role + "s" * (node.role != "hidden")
            node.title = "others" if is_around else "in between" if is_middle else kind
            shape = shapes.get(node.group or "")
            node.shape = shape if shape and prod(shape) == count else None
            node.fit_cells(2.0 if is_around else 4.5 if first.time or is_middle else 13.0)
        node_indices[members] = len(nodes)
        nodes.append(node)
    return nodes, node_indices


def _describe_function(neuron: Neuron) -> str:
    """Return the aggregation and the activation, such as `relu`, `max` or `product, tanh`."""
    if neuron.is_input:
        return ""
    if neuron.aggregation == SUM:
        return neuron.activation.name
    return f"{neuron.aggregation.name}, {neuron.activation.name}".removesuffix(", linear")


def _build_routes(
    network: Network, nodes: list[Node], node_indices: IndexArray, links: Links, folded: bool
) -> list[Route]:
    delay = links.delay * folded
    keys = np.array([delay, node_indices[links.target], node_indices[links.source]])
    order = np.lexsort(keys)
    order = order[(keys[1] != keys[2])[order] | (delay[order] > 0)]  # none inside a box
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    names, first_links, uses, routes = network.wiring.names, order[starts], links.use[order], []
    column = np.array([node.column for node in nodes])
    segment_count = abs(column[keys[1, first_links]] - column[keys[2, first_links]]).sum()
    if segment_count > MAX_SEGMENTS:
        raise InputError(
            f"drawing these links takes {segment_count:,} segments, over the limit of "
            f"{MAX_SEGMENTS:,}; leave the groups collapsed, or draw around one neuron"
        )
    for (steps, target, source), start, end, a, b in zip(
        keys[:, first_links].T.tolist(),
        starts.tolist(),
        [*starts[1:].tolist(), len(order)],
        links.source[first_links].tolist(),
        links.target[first_links].tolist(),
    ):
        link = None if nodes[source].is_box or nodes[target].is_box else (names[a], names[b])
        routes.append(Route(source, target, steps, uses[start:end], link))
    return routes


def _group_by_key(keyed_items: Iterable[tuple[int, object]]) -> list[list[int]]:
    """Group the items that have equal keys, in order of first appearance."""
    groups: dict[object, list[int]] = {}
    for item, key in keyed_items:
        groups.setdefault(key, []).append(item)
    return list(groups.values())
