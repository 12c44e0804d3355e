"""The networkx graph that holds a Network's neurons and links."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import networkx as nx

from neurosim.core.aggregations import SUM
from neurosim.core.neuron import Neuron
from neurosim.core.parameters import Parameter
from neurosim.errors import InputError

MAX_PATH_SEARCHES = 16  # for more new links, one test of the whole graph is faster


class NodeData(Mapping[str, Any]):
    """A neuron as networkx sees it: a read-only mapping of live, plain values."""

    __slots__ = ("neuron", "rank")

    def __init__(self, neuron: Neuron, rank: int) -> None:
        self.neuron = neuron
        self.rank = rank  # increases in the order of declaration

    def copy(self) -> dict[str, Any]:
        """Return the node data for a networkx copy of the graph."""
        neuron = self.neuron
        data: dict[str, Any] = {"role": neuron.network.get_role(neuron.name)}
        if neuron.is_output:
            data["output"] = neuron.network.get_output_number(neuron.name)
        if neuron.label is not None:
            data["label"] = neuron.label
        if neuron.dropout:
            data["dropout"] = neuron.dropout
        if neuron.clamp is not None:
            data["clamp"] = neuron.clamp
        if not neuron.is_input:
            data["activation"] = neuron.activation.name
            if neuron.aggregation != SUM:
                data["aggregation"] = neuron.aggregation.name
            theta = neuron.threshold_parameter
            data |= {"threshold": False} if theta is None else theta.copy()
            if theta is not None:
                data["threshold"] = data.pop("weight")
        return data

    def __getitem__(self, key: str) -> Any:
        return self.copy()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __deepcopy__(self, memo: dict[int, Any]) -> NodeData | dict[str, Any]:
        # As for Parameter: networkx copying one node's data must not copy the whole network.
        neuron = memo.get(id(self.neuron))
        return self.copy() if neuron is None else NodeData(neuron, self.rank)

    def __repr__(self) -> str:
        return repr(self.copy())


class NeuronGraph(nx.DiGraph):
    """A DiGraph whose node data are NodeData and whose edge data are Parameters.

    networkx's own `add_node` and `add_edge` would wrap them in dicts that anyone could write to.
    """

    def insert_neuron(self, neuron: Neuron) -> None:
        """Add a node for `neuron`."""
        last = next(reversed(self._node.values()), None)
        self._node[neuron.name] = NodeData(neuron, 0 if last is None else last.rank + 1)
        self._succ[neuron.name], self._pred[neuron.name] = {}, {}

    def insert_links(
        self, source: str, targets: Iterable[str], weights: Iterable[Parameter]
    ) -> None:
        """Add an edge from `source` to each of `targets`, without validation."""
        successors, predecessors = self._succ[source], self._pred
        for target, weight in zip(targets, weights):
            successors[target] = predecessors[target][source] = weight

    def remove_links(self, source: str, targets: Iterable[str]) -> None:
        """Remove the links from `source` to `targets`, ignoring any that do not exist."""
        for target in targets:
            self._succ[source].pop(target, None)
            self._pred[target].pop(source, None)

    def create_read_only_view(self) -> nx.DiGraph:
        """Return a live view that networkx algorithms can read but not change."""
        view = nx.graphviews.generic_graph_view(self, nx.DiGraph)
        view.__networkx_cache__ = None  # weights change without networkx knowing
        view.adjacency = partial(_iterate_adjacency, view)  # networkx's own exposes the dicts
        return view

    def get_incoming(self, name: str) -> dict[str, Parameter]:
        """Return the graph's own dict of the weights into `name`, by source."""
        return self._pred[name]

    def get_outgoing(self, name: str) -> dict[str, Parameter]:
        """Return the graph's own dict of the weights out of `name`, by target."""
        return self._succ[name]

    def validate_acyclic(self, links: list[tuple[str, str]]) -> None:
        """Raise an InputError that shows the cycle if these newly inserted `links` closed one."""
        if (
            len(links) <= MAX_PATH_SEARCHES
        ):  # a search from both ends of each, which usually stops at once
            has_cycle = any(nx.has_path(self, target, source) for source, target in links)
        else:
            has_cycle = not nx.is_directed_acyclic_graph(self)
        if not has_cycle:
            return
        cycle = self._find_shortest_cycle(links)
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "…", *cycle[-9:]]
        raise InputError(
            f"the links form a loop, {' -> '.join(shown)}; "
            "remove one of them, or give it a delay and unroll the network"
        )

    def _find_shortest_cycle(self, links: list[tuple[str, str]]) -> list[str]:
        """Return the shortest cycle through the last of these links that lies on one."""
        components = nx.strongly_connected_components(self)
        component = {name: k for k, names in enumerate(components) for name in names}
        source, target = next((s, t) for s, t in reversed(links) if component[s] == component[t])
        return [*nx.shortest_path(self, target, source), target]


def _iterate_adjacency(graph: nx.DiGraph) -> Iterator[tuple[str, Mapping[str, Parameter]]]:
    return iter(graph.adj.items())
