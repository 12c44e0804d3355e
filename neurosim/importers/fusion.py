"""Expand layers into single neurons, remove the unused ones, and merge the fusible ones.

So a matrix product, its bias and its activation become one neuron, as in a textbook.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, count

import numpy as np

from neurosim.importers.layer_graph import (
    FIRST_NEURON,
    MINUS_INFINITY,
    ONE,
    ZERO,
    Layer,
    LayerGraph,
    Tensor,
)

_AUXILIARY_IDS = 2**32  # above every id of a LayerGraph


@dataclass(slots=True)
class Node:
    """A neuron before it is named.

    Attributes
    ----------
    layer, index
        The layer that names it, and its flat index there. An auxiliary neuron has the index −1.
    rank
        Greater than that of each source.
    links
        The id of each weight, by the id of its source.
    """

    layer: Layer
    index: int
    rank: float
    links: dict[int, int] = field(default_factory=dict)
    bias: int | None = None
    aggregation: str = "sum"
    activation: str = "linear"
    dropout: float = 0.0


class NodeGraph:
    """The neurons that `outputs` depend on, and all inputs. `nodes` holds them by id."""

    def __init__(self, graph: LayerGraph, outputs: Tensor) -> None:
        self.nodes: dict[int, Node] = {}
        self._new_ids = count(_AUXILIARY_IDS)
        self._constant_layer = Layer("constant", np.empty(0), [])
        self._output_layer = Layer("output", outputs, [])
        required = set(outputs.tolist())
        for rank, layer in reversed([*enumerate(graph.layers)]):
            self._expand_layer(layer, rank, required)
        self.outputs = self._make_outputs_distinct(outputs.tolist(), len(graph.layers))
        self._fuse_nodes()

    def replace_biases(self, value_ids: set[int]) -> None:
        """Replace each bias in `value_ids` by a link from a neuron whose output is 1."""
        if nodes := [node for node in self.nodes.values() if node.bias in value_ids]:
            source = self._add_auxiliary(Node(self._constant_layer, -1, -2, bias=ONE))
            for node in nodes:
                assert node.bias is not None
                if node.aggregation != "sum":
                    inner = replace(node, index=-1, rank=node.rank - 0.25, bias=None)
                    inner.activation, inner.dropout = "linear", 0.0
                    node.links, node.aggregation = {self._add_auxiliary(inner): ONE}, "sum"
                node.links[source], node.bias = node.bias, None

    def _expand_layer(self, layer: Layer, rank: int, required: set[int]) -> None:
        ids = layer.ids.ravel().tolist()
        if layer.terms is None:
            self.nodes |= {node_id: Node(layer, k, rank) for k, node_id in enumerate(ids)}
            return
        if required.isdisjoint(ids):
            return
        sources, weights = (
            np.hstack([term[side].reshape(len(ids), -1) for term in layer.terms]) for side in (0, 1)
        )
        biases = [ZERO] * len(ids) if layer.bias is None else layer.bias.ravel().tolist()
        is_sum = layer.aggregation == "sum"
        neutral = {"sum": ZERO, "max": MINUS_INFINITY}.get(layer.aggregation)
        for index, node_id in enumerate(ids):
            if node_id not in required:
                continue
            bias = None if biases[index] == ZERO else biases[index]
            node = self.nodes[node_id] = Node(
                layer, index, rank, {}, bias, layer.aggregation, layer.activation, layer.dropout
            )
            for source, weight in zip(sources[index].tolist(), weights[index].tolist()):
                if source == neutral or (is_sum and weight == ZERO):
                    continue
                if source < FIRST_NEURON:
                    self._add_value_node(source)
                if source in node.links:  # two neurons have at most one link
                    source = self._add_auxiliary(Node(layer, -1, rank - 0.5, {source: ONE}))
                node.links[source] = weight
            required.update(node.links)

    def _add_value_node(self, value_id: int) -> None:
        """Make a parameter entry or a constant usable as a source: a neuron with only a bias."""
        if value_id not in self.nodes:
            self.nodes[value_id] = Node(self._constant_layer, -1, -1, bias=value_id)

    def _add_auxiliary(self, node: Node) -> int:
        self.nodes[node_id := next(self._new_ids)] = node
        return node_id

    def _make_outputs_distinct(self, ids: list[int], rank: int) -> list[int]:
        """Copy each output that is an input, a value or a repetition, or that has dropout."""
        outputs: dict[int, None] = {}
        for index, node_id in enumerate(ids):
            if node_id < FIRST_NEURON:
                self._add_value_node(node_id)
            node = self.nodes[node_id]
            if node_id in outputs or not node.layer.terms or node.dropout:
                node_id = self._add_auxiliary(Node(self._output_layer, index, rank, {node_id: ONE}))
            outputs[node_id] = None
        return list(outputs)

    def _fuse_nodes(self) -> None:
        nodes = self.nodes
        reader_counts = Counter(chain(self.outputs, *(node.links for node in nodes.values())))
        fusible = [node for node in nodes.values() if node.layer.is_fusible and node.index >= 0]
        for node in sorted(fusible, key=lambda node: node.rank):
            merged = [
                nodes.pop(source)
                for source, weight in list(node.links.items())
                if weight == ONE and reader_counts[source] == 1 and self._absorb(node, source)
            ]
            if merged:
                node.layer, node.index = merged[0].layer, merged[0].index

    def _absorb(self, node: Node, source_id: int) -> bool:
        """Merge a source of weight 1 into `node` if that changes no result. Return if it did."""
        source, is_only_link = self.nodes[source_id], len(node.links) == 1
        if not source.layer.terms or source.index < 0 or source.dropout:
            return False
        if source.activation != "linear":
            if not (is_only_link and node.activation == "linear" and node.bias is None):
                return False
            node.activation = source.activation
        elif (
            None not in (node.bias, source.bias)
            or not (is_only_link or source.aggregation == "sum")
            or not node.links.keys().isdisjoint(source.links)
        ):
            return False
        del node.links[source_id]
        node.links |= source.links
        node.aggregation = source.aggregation
        node.bias = source.bias if node.bias is None else node.bias
        return True
