"""The static part of the page's data: neurons, links and their coordinates.

A neuron is identified by its index in the network's wiring, and a link or threshold by its index
in `wiring.parameter_uses`.
"""

import secrets

import numpy as np

from neurosim.core import EventOrder, Network, Neuron
from neurosim.core.aggregations import SUM
from neurosim.explain import NOTATIONS, Notation
from neurosim.plot import Layout, lay_out, palette
from neurosim.plot.layout import Node
from neurosim.training import Simulation
from neurosim.view.protocol import JsonObject

_BOX_KEYS = "title", "function", "x", "y", "width", "height"


class Scene:
    """The layout of a network.

    Parameters
    ----------
    sim
        The simulation whose network is laid out.
    title
        The page's heading.
    around
        The name of a neuron to lay out with its neighbours only, or None for the whole network.

    Raises
    ------
    InputError
        If the network cannot be laid out, or has no neuron named `around`.
    """

    def __init__(self, sim: Simulation, title: str, around: str | None = None) -> None:
        self.sim, self.title, self.around = sim, title, around
        self.wiring = sim.network.wiring
        self.layout = lay_out(sim.network, around=around)
        self.key = secrets.token_hex(8)
        # For each parameter use, the index of its route, or -1 if it is not drawn.
        self.route_indices = np.full(len(self.wiring.parameter_uses.source), -1, np.int32)
        for index, route in enumerate(self.layout.routes):
            self.route_indices[route.uses] = index

    def to_json_data(self) -> JsonObject:
        """Return the scene in the form that the page expects."""
        sim, layout, (source, target, parameter) = self.sim, self.layout, self.wiring.parameter_uses
        order, geometry = EventOrder(sim.network), _compute_neuron_geometry(layout)
        return {
            "key": self.key,
            "title": self.title,
            "description": _format_description(sim),
            "palette": palette.as_dict(),
            "notations": [_serialize_notation(name, sim.network) for name in NOTATIONS],
            "epochs": sim.options.epochs,
            "samples": sim.schedule.size,
            "events": order.last,
            "phases": [{"name": k, "first": v[0], "last": v[-1]} for k, v in order.phases.items()],
            "neurons": [
                _serialize_neuron(n) | geometry.get(n.name, {}) for n in self.wiring.neurons
            ],
            "outputs": [self.wiring.index_by_name[name] for name in sim.network.outputs],
            "links": {
                "source": source.astype(np.int32),
                "target": target.astype(np.int32),
                "parameter": parameter.astype(np.int32),
                "shared": (np.bincount(parameter)[parameter] > 1).astype(np.uint8),
            },
            "width": layout.width,
            "height": layout.height,
            "layered": self.around is None and _is_layered(layout),
            "steps": [step._asdict() for step in layout.steps],
            "cell_frames": [frame._asdict() for frame in layout.cell_frames],
            "boxes": [
                {key: getattr(node, key) for key in _BOX_KEYS}
                | {
                    "count": _count_box_items(node),
                    "is_title_above": bool(layout.steps and not node.time),
                }
                for node in layout.nodes
                if node.is_box
            ],
            "routes": [
                {
                    "points": np.round(route.points, 3).tolist(),
                    "link": None if route.link is None else int(route.uses[0]),
                    "count": len(route.uses),
                }
                for route in layout.routes
            ],
        }


def _format_description(sim: Simulation) -> str:
    """Return the scenario's description, preceded by the overrides that may invalidate it."""
    if not sim.origin:
        return ""
    scenario = sim.origin.scenario
    description = scenario.spec.description or ""
    changes = ", ".join(
        f"{key}={value}"
        for key, value in scenario.overrides
        if key.startswith(("network.", "training."))
        if key not in ("network.graph.file", "training.epochs")
    )
    if not changes or ("description",) in scenario.overridden:
        return description
    return f"With {changes}." + (description and f" As written: {description}")


def _serialize_neuron(neuron: Neuron) -> JsonObject:
    return {
        "name": neuron.name,
        "label": neuron.label or "",
        "role": neuron.network.get_role(neuron.name),
        "aggregation": "" if neuron.aggregation == SUM else neuron.aggregation.name,
        "activation": "" if neuron.is_input else neuron.activation.name,
    }


def _count_box_items(box: Node) -> int:
    """Return the number of LSTM or GRU cells in `box`, or else the number of its neurons."""
    return box.shape[-1] if box.shape and box.title == box.cell_layer else box.count


def _is_layered(layout: Layout) -> bool:
    """Return whether every route connects adjacent columns, and there are no time steps."""
    spans = (layout.nodes[r.target].column - layout.nodes[r.source].column for r in layout.routes)
    return not layout.steps and all(span == 1 for span in spans)


def _compute_neuron_geometry(layout: Layout) -> dict[str, JsonObject]:
    """Return each visible neuron's center, and its `cell` size or the `side` for its label."""
    sides = {0: "left", max(node.column for node in layout.nodes): "right"}
    geometry: dict[str, JsonObject] = {}
    for index, node in enumerate(layout.nodes):
        if node.is_box:
            centres, cell = node.compute_cells()
            for name, (x, y) in zip(node.names, centres):
                geometry[name] = {"x": x, "y": y, "column": node.column, "cell": cell, "box": index}
        else:
            coordinates = {
                key: getattr(node, key) for key in ("x", "y", "column", "title", "function")
            }
            geometry[node.names[0]] = coordinates | {"side": sides.get(node.column)}
    return geometry


def _serialize_notation(name: str, network: Network) -> JsonObject:
    """Return the symbols of notation `name` for each role, its sign of θ, and its subscripts."""
    notation = Notation(name, network)
    neuron_by_role = {network.get_role(neuron.name): neuron.name for neuron in network}
    letters = {role: notation.get_letters(neuron) for role, neuron in neuron_by_role.items()}
    numbering, per_layer = notation.numbering, not notation.has_bias
    subscripts = [
        numbering.get_subscript((neuron,), per_layer=per_layer).digits if numbering else None
        for neuron in network.wiring.names
    ]
    return {"name": name, "sign": notation.get_sign(None), "subscripts": subscripts} | {
        role: {"o": symbols.output, "delta": symbols.delta, "threshold": symbols.threshold}
        for role, symbols in letters.items()
    }
