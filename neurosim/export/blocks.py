"""Convert each generation of neurons to arrays, whose total size is linear in the link count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosim.core import FloatArray, IndexArray, Network

# A missing link is a 0 in a dense matrix. Sparser sums list the sources of each neuron instead.
MAX_SMALL_MATRIX_ENTRIES, MAX_ENTRIES_PER_LINK = 256, 4


class Block(NamedTuple):
    """Neurons, given by index, that have one aggregation and one activation.

    If `sources` is a vector, net = o[sources] · weights. Otherwise `sources` and `weights` have a
    row for each of `targets`, and `aggregation` reduces each row.
    """

    sources: IndexArray
    targets: Sequence[int]
    weights: FloatArray
    thresholds: FloatArray
    activation: str
    aggregation: str


def build_generations(network: Network) -> Iterator[list[Block]]:
    """Yield the blocks of each generation. An input is in a block only if it is clamped."""
    wiring, values = network.wiring, np.array(network.parameters.values)
    source, target, parameter = wiring.parameter_uses
    is_link = source >= 0
    thresholds = np.zeros(len(wiring.names))
    thresholds[target[~is_link]] = values[parameter[~is_link]]
    starts = np.searchsorted(target[is_link], np.arange(1, len(wiring.names)))
    sources = np.split(source[is_link], starts)
    weights = np.split(values[parameter[is_link]], starts)

    def build_blocks(targets: list[int], activation: str, aggregation: str) -> Iterator[Block]:
        link_sources = np.concatenate([sources[k] for k in targets])
        columns = np.unique(link_sources)
        max_entries = max(MAX_SMALL_MATRIX_ENTRIES, MAX_ENTRIES_PER_LINK * len(link_sources))
        if aggregation == "sum" and len(columns) * len(targets) <= max_entries:
            matrix = np.zeros((len(columns), len(targets)))
            for column, k in enumerate(targets):
                matrix[np.searchsorted(columns, sources[k]), column] = weights[k]
            yield Block(columns, targets, matrix, thresholds[targets], activation, aggregation)
            return
        by_link_count = defaultdict(list)
        for k in targets:
            by_link_count[len(sources[k])].append(k)
        for rows in by_link_count.values():
            indices, matrix = (np.array([part[k] for k in rows]) for part in (sources, weights))
            yield Block(indices, rows, matrix, thresholds[rows], activation, aggregation)

    for names in wiring.generations:
        by_kind = defaultdict(list)
        for k in map(wiring.index_by_name.__getitem__, names):
            neuron = wiring.neurons[k]
            kind = neuron.activation.name, neuron.aggregation.name
            if neuron.clamp is not None:
                kind, thresholds[k] = ("linear", "sum"), -neuron.clamp
            elif k < wiring.input_count:
                continue
            elif not len(sources[k]):
                kind = neuron.activation.name, "sum"
                thresholds[k] -= neuron.aggregation.net((), ())
            if neuron.clamp is not None or not len(sources[k]):
                # A constant takes the number of rows from the first input, with the weight 0.
                sources[k], weights[k] = np.zeros(1, np.intp), np.zeros(1)
            by_kind[kind].append(k)
        if by_kind:
            yield [block for kind, ks in by_kind.items() for block in build_blocks(ks, *kind)]
