"""A network's structure as index arrays, in blocks of neurons that are computed together."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
lazy from scipy.sparse import csr_array

from neurosim.core import SUM, FloatArray, IndexArray, Network

_MIN_DENSITY = 0.05  # of a block whose gradients are faster as a dense matrix product
_MIN_MATRIX_LINKS = 10_000  # one sample of a smaller block is faster without a sparse matrix


def _to_selector(indices: IndexArray) -> slice | IndexArray:
    """Return the ascending `indices` as a slice if they are consecutive, which is much faster."""
    is_consecutive = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_consecutive else indices


class Block:
    """Neurons of one generation that have the same role, aggregation and activation.

    A matrix of values has a row for each neuron and a column for each sample.

    Attributes
    ----------
    neurons, links, sources
        The indices of its neurons, of their incoming links, and of those links' distinct sources.
    rows, columns
        For each link, the index of its target in `neurons` and of its source in `sources`.
    """

    def __init__(self, topology: Topology, index: int, neurons: list[int]) -> None:
        first = topology.network.wiring.neurons[neurons[0]]
        self.index, self.first_neuron, self.size = index, neurons[0], len(neurons)
        self.neurons = _to_selector(np.array(neurons))
        self.activation, self.aggregation = first.activation, first.aggregation
        self.is_input, self.is_output = first.is_input, first.is_output
        self.is_sum = self.aggregation.name == SUM.name
        counts = topology.in_degrees[neurons]
        self._offsets = np.concatenate([[0], counts.cumsum()])
        self.rows = np.repeat(np.arange(len(neurons)), counts)
        shifts = topology.first_links[neurons] - self._offsets[:-1]
        self.links = _to_selector(np.arange(len(self.rows)) + shifts[self.rows])
        self._link_sources = topology.sources[self.links]
        self.sources = np.flatnonzero(np.bincount(self._link_sources))
        self.columns = self.sources.searchsorted(self._link_sources)

    @cached_property
    def _matrix(self) -> csr_array:
        shape = self.size, len(self.sources)
        return csr_array((np.zeros(len(self.rows)), self.columns, self._offsets), shape)

    def compute_net(self, weights: FloatArray, o: FloatArray) -> FloatArray:
        """Return each neuron's net, from the block's `weights` and every neuron's `o`."""
        if self.is_sum and o.shape[1] == 1 and len(weights) < _MIN_MATRIX_LINKS:
            products = weights * o[self._link_sources, 0]
            return np.bincount(self.rows, products, self.size)[:, None]
        if self.is_sum:
            self._matrix.data = weights
            return self._matrix @ o[self.sources]
        samples = o[self._link_sources].T.tolist()
        return np.array([
            [self.aggregation.net(weights[start:end].tolist(), x[start:end]) for x in samples]
            for start, end in pairwise(self._offsets)
        ])  # fmt: skip

    def backpropagate(self, derivatives: FloatArray, delta: FloatArray) -> FloatArray:
        """Return Σ_l δ_l·∂z_l/∂o for each source. `derivatives` has a row for each link."""
        if delta.shape[1] == 1 and len(derivatives) < _MIN_MATRIX_LINKS:
            return np.bincount(self.columns, (derivatives * delta[self.rows])[:, 0])[:, None]
        if derivatives.shape[1] == 1:
            self._matrix.data = derivatives[:, 0]
            return self._matrix.T @ delta
        sums = np.zeros((len(self.sources), delta.shape[1]))
        np.add.at(sums, self.columns, derivatives * delta[self.rows])
        return sums

    def compute_input_derivatives(self, weights: FloatArray, o: FloatArray) -> FloatArray:
        """Return each link's ∂z/∂x: a column for each sample, or one column if they are equal."""
        return weights[:, None] if self.is_sum else self._differentiate("input", weights, o)

    def compute_gradients(
        self, weights: FloatArray, o: FloatArray, delta: FloatArray
    ) -> FloatArray:
        """Return each link's −δ·∂z/∂w, summed over the samples."""
        x = o[self.sources]
        if self.is_sum and len(self.rows) >= _MIN_DENSITY * len(x) * len(delta):
            return (-delta @ x.T)[self.rows, self.columns]
        x = x[self.columns] if self.is_sum else self._differentiate("weight", weights, o)
        return -np.vecdot(delta[self.rows], x)

    def _differentiate(self, variable: str, weights: FloatArray, o: FloatArray) -> FloatArray:
        function = getattr(self.aggregation, f"{variable}_derivatives")
        values = o[self._link_sources]
        for start, end in pairwise(self._offsets):
            w = weights[start:end].tolist()
            for x in values[start:end].T:
                x[:] = function(w, x.tolist(), [0.0] * len(w))
        return values


class Topology:
    """The neurons in execution order, and the links by target and then by source.

    Attributes
    ----------
    sources, targets, weight_indices
        For each link, the indices of its two neurons and of its parameter.
    threshold_neurons, threshold_indices
        For each threshold, the index of its neuron and of its parameter.
    """

    def __init__(self, network: Network) -> None:
        self.network, wiring = network, network.wiring
        uses, self.neuron_count = wiring.parameter_uses, len(wiring.neurons)
        is_link = uses.source >= 0
        self.sources, self.targets, self.weight_indices = (a[is_link] for a in uses)
        _, self.threshold_neurons, self.threshold_indices = (a[~is_link] for a in uses)
        self.is_weight = np.bincount(self.weight_indices, minlength=len(network.parameters)) > 0
        self.in_degrees = np.bincount(self.targets, minlength=self.neuron_count)
        self.out_degrees = np.bincount(self.sources, minlength=self.neuron_count)
        self.first_links = self.in_degrees.cumsum() - self.in_degrees
        self.inputs, self.outputs = map(self.get_indices, (network.inputs, network.outputs))
        groups: dict[object, list[int]] = defaultdict(list)
        for index, neuron in enumerate(wiring.neurons):
            functions = neuron.aggregation.name, neuron.activation
            groups[wiring.depth[neuron.name], network.get_role(neuron.name), functions] += [index]
        self.blocks = [Block(self, k, neurons) for k, neurons in enumerate(groups.values())]
        self.block_indices = np.empty(self.neuron_count, np.intp)  # by neuron
        for block in self.blocks:
            self.block_indices[block.neurons] = block.index

    def get_indices(self, names: Iterable[str]) -> IndexArray:
        """Return the index of each neuron in `names`."""
        return np.array([self.network.wiring.index_by_name[name] for name in names], np.intp)

    def find_links(self, sources: IndexArray, targets: IndexArray) -> IndexArray:
        """Return the index of the link from each of `sources` to its target, or −1 if none."""
        keys = self.targets * self.neuron_count + self.sources
        queries = targets * self.neuron_count + sources
        links = np.minimum(keys.searchsorted(queries), len(keys) - 1)
        return np.where(keys[links] == queries, links, -1)

    def get_incoming_links(self, neuron: int) -> IndexArray:
        """Return the indices of the links into `neuron`."""
        return self.first_links[neuron] + np.arange(self.in_degrees[neuron])

    def get_outgoing_links(self, neuron: int) -> IndexArray:
        """Return the indices of the links from `neuron`."""
        order, starts = self._outgoing_order
        return order[starts[neuron] :][: self.out_degrees[neuron]]

    @cached_property
    def outgoing_ranks(self) -> IndexArray:
        """Each link's index among the outgoing links of its source."""
        order, starts = self._outgoing_order
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return ranks - starts[self.sources]

    @cached_property
    def transposed_links(self) -> IndexArray:
        """For each link of a square matrix, the link at the transposed index; else that link."""
        links = np.arange(len(self.sources))
        is_other = self.in_degrees[self.targets] != self.out_degrees[self.sources]
        square = np.flatnonzero(np.bincount(self.targets, is_other)[self.targets] == 0)
        if len(square):
            (order, starts), first = self._outgoing_order, self.first_links[self.targets[square]]
            sources = self.sources[first + self.outgoing_ranks[square]]
            targets = self.targets[order[starts[self.sources[square]] + square - first]]
            transposed = self.find_links(sources, targets)
            links[square] = np.where(transposed < 0, square, transposed)
        return links

    @cached_property
    def _outgoing_order(self) -> tuple[IndexArray, IndexArray]:
        """The links sorted by source, and where each neuron's links start in that order."""
        return self.sources.argsort(kind="stable"), self.out_degrees.cumsum() - self.out_degrees
