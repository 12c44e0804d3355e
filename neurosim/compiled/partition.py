"""Divide a network's neurons into panels, whatever way its links were declared."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosim.compiled.structures import MAX_PANEL_SIZE, WIDTH
from neurosim.core import AGGREGATIONS, SUM, IndexArray, Wiring

MIN_MATRIX_DENSITY = 0.25  # with fewer links, gathering each lane's inputs is faster


class NeuronRange(NamedTuple):
    """The neurons of one panel, by index."""

    start: int
    end: int
    is_matrix: bool


class LinkIndex:
    """The parameter uses of each neuron, as ranges of `Wiring.parameter_uses`."""

    def __init__(self, wiring: Wiring) -> None:
        self.source, self.target, self.parameter = wiring.parameter_uses
        self._starts = np.searchsorted(self.target, np.arange(len(wiring.names) + 1)).tolist()

    def get_uses(self, start: int, end: int) -> slice:
        """Return the range of the links and thresholds of the neurons from `start` to `end`."""
        return slice(self._starts[start], self._starts[end])

    def get_sources(self, start: int, end: int) -> IndexArray:
        """Return −1, the source of a threshold, then the distinct sources in ascending order."""
        sources = np.sort(np.append(self.source[self.get_uses(start, end)], [-1, -2]))
        return sources[1:][sources[1:] != sources[:-1]]


def partition_neurons(wiring: Wiring, links: LinkIndex) -> Iterator[NeuronRange]:
    """Yield the panels of all neurons except the inputs, in execution order."""
    count = len(wiring.names)
    is_link = links.source >= 0
    source, target, parameter = (array[is_link] for array in wiring.parameter_uses)
    fan_in = np.bincount(target, minlength=count)
    is_shared = np.bincount(target, np.bincount(parameter)[parameter] > 1, count) > 0
    codes = {name: code for code, name in enumerate(AGGREGATIONS)}
    aggregation = np.array([codes[neuron.aggregation.name] for neuron in wiring.neurons])
    is_sum = aggregation == codes[SUM.name]
    depth = np.repeat(np.arange(len(wiring.generations)), [*map(len, wiring.generations)])

    # A run is consecutive neurons with the same sources. A checksum collision only costs speed.
    checksum = np.bincount(target, np.sin(source + 1.0), count)
    run = np.cumsum(_find_changes(depth, checksum, is_sum & is_shared))
    is_shared_run = is_sum & is_shared & (np.bincount(run)[run] > 1)
    is_segment_start = _find_changes(
        depth, aggregation, is_sum & is_shared, run * is_shared_run, fan_in * ~is_sum
    )
    is_segment_start[wiring.input_count] = True
    bounds = np.flatnonzero(is_segment_start)
    for start, end in pairwise([*bounds[bounds >= wiring.input_count].tolist(), count]):
        while start < end:
            size = min(MAX_PANEL_SIZE, end - start)
            is_matrix = bool(is_shared_run[start])
            if is_sum[start] and not is_shared[start]:
                is_matrix = _is_dense(links, fan_in, start, start + size)
                if not is_matrix:
                    size = min(WIDTH, size)
                    is_matrix = _is_dense(links, fan_in, start, start + size)
            if not is_matrix:
                size = min(WIDTH, size)
            yield NeuronRange(start, start + size, is_matrix)
            start += size


def _find_changes(*keys: NDArray[Any]) -> NDArray[np.bool]:
    """Return, for each neuron, whether any of `keys` differs from the previous neuron's."""
    return np.append(True, np.any([key[1:] != key[:-1] for key in keys], axis=0))


def _is_dense(links: LinkIndex, fan_in: IndexArray, start: int, end: int) -> bool:
    entry_count = (len(links.get_sources(start, end)) - 1) * (end - start)
    return bool(fan_in[start:end].sum() >= MIN_MATRIX_DENSITY * entry_count)
