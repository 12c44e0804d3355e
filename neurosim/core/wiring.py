"""The execution order of a network's neurons and sums, derived from its graph."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from neurosim.core.aggregations import SUM
from neurosim.core.events import OutputMask
from neurosim.core.graph import NeuronGraph
from neurosim.core.neuron import Neuron
from neurosim.core.parameters import Parameter

type IndexArray = NDArray[np.intp]


class ParameterUses(NamedTuple):
    """Every link and threshold in the order of the updates. Neurons are given by index."""

    source: IndexArray  # −1 for a threshold
    target: IndexArray
    parameter: IndexArray


class Wiring:
    """The execution order: by topological generation, then by declaration, the inputs first.

    So no result depends on the order in which links were listed. Creating a Wiring fills each
    neuron's `incoming`, `outgoing` and `receivers`. A Network creates one after each change of its
    structure.
    """

    def __init__(self, graph: NeuronGraph, inputs: Sequence[str]) -> None:
        self.input_count = len(inputs)
        nodes, input_names = graph.nodes, set(inputs)
        self.generations: list[list[str]] = [
            sorted(names, key=lambda name: (name not in input_names, nodes[name].rank))
            for names in nx.topological_generations(graph)
        ]
        self.names = list(chain.from_iterable(self.generations))
        self.neurons: list[Neuron] = [nodes[name].neuron for name in self.names]
        self.index_by_name = {name: index for index, name in enumerate(self.names)}
        by_name = dict(zip(self.names, self.neurons))
        for neuron in self.neurons:
            neuron.incoming = self._sort_links(graph.get_incoming(neuron.name))
            neuron.outgoing = self._sort_links(graph.get_outgoing(neuron.name))
            neuron.receivers = tuple(map(by_name.__getitem__, neuron.outgoing))
            neuron.feeds_only_sums = True
            if type(neuron) is not Neuron or neuron.aggregation.name != SUM.name:
                for source in neuron.incoming:
                    by_name[source].feeds_only_sums = False

    def sort_names(self, names: Iterable[str]) -> list[str]:
        """Return these neuron names in execution order."""
        return sorted(names, key=self.index_by_name.__getitem__)

    def _sort_links(self, links: dict[str, Parameter]) -> dict[str, Parameter]:
        """Return the graph's own dict if it is in order, which saves memory in large networks."""
        names = self.sort_names(links)
        return links if names == list(links) else {name: links[name] for name in names}

    @cached_property
    def masks(self) -> dict[int, OutputMask]:
        """By index, the mask outside training of each neuron that has dropout or is clamped."""
        return {
            index: OutputMask(1.0, 0.0) if neuron.clamp is None else OutputMask(0.0, neuron.clamp)
            for index, neuron in enumerate(self.neurons)
            if neuron.dropout or neuron.clamp is not None
        }

    @cached_property
    def depth(self) -> dict[str, int]:
        """Each neuron's generation: the length of the longest path that ends at it."""
        return {name: depth for depth, names in enumerate(self.generations) for name in names}

    @cached_property
    def parameter_uses(self) -> ParameterUses:
        """Every link and threshold, as arrays."""
        sources: list[int] = []
        parameters: list[Parameter] = []
        counts = []
        for neuron in self.neurons:
            sources += map(self.index_by_name.__getitem__, neuron.incoming)
            parameters += neuron.incoming.values()
            if (threshold := neuron.threshold_parameter) is not None:
                sources.append(-1)
                parameters.append(threshold)
            counts.append(len(neuron.incoming) + (threshold is not None))
        return ParameterUses(
            np.array(sources, np.intp),
            np.repeat(np.arange(len(counts)), counts),
            np.fromiter(map(attrgetter("index"), parameters), np.intp, len(parameters)),
        )

    @cached_property
    def parameter_order(self) -> IndexArray:
        """Each parameter's index, ordered by first use and so independent of the listing order."""
        _, first_uses = np.unique(self.parameter_uses.parameter, return_index=True)
        return self.parameter_uses.parameter[np.sort(first_uses)]

    @cached_property
    def shared_use_counts(self) -> dict[int, int]:
        """The number of uses of each shared parameter, by its index."""
        shares = self.neurons[0].network.parameters.shares.values()
        counts = np.bincount(self.parameter_uses.parameter, minlength=1)
        return {p.index: int(counts[p.index]) for p in shares if p.index < len(counts)}
