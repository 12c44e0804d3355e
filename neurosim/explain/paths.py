"""The decomposition of δ into paths to the outputs.

δ_j = Σ over paths j → … → k of Π f′·w, times the part of δ_k that is k's own error. The number of
paths can be exponential. However, each of a neuron's largest paths extends one of the largest paths
of a downstream neuron, so one pass over the links finds them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import islice
from math import inf, isnan, log
from typing import NamedTuple

from neurosim.core import LOSSES, BackwardEvent, Event, LossEvent, Network
from neurosim.core.subclassing import overrides
from neurosim.errors import InputError


class Hop(NamedTuple):
    """One link of a path."""

    source: str
    target: str
    derivative: float  # f′ at the source
    weight: float  # ∂z_target/∂o_source
    value: float  # the path's error after it is propagated back through this link

    @property
    def factor(self) -> float:
        """The factor f′·w by which this link multiplies the error."""
        return self.derivative * self.weight


class Path(NamedTuple):
    """One path from a neuron to an output."""

    hops: list[Hop]  # from the neuron to the output
    end: str
    start: float  # the own part of δ at `end`
    value: float  # the path's contribution to δ


class PathDecomposition(NamedTuple):
    """The decomposition `delta` = Σ values of `paths` + `remainder`."""

    delta: float
    paths: list[Path]  # in descending order of magnitude
    path_count: int  # including the paths that are not in `paths`
    remainder: float
    by_output: dict[str, float]  # the sum of all paths to each output


class _PathNode(NamedTuple):
    """A node of a path stored as a linked list, so that paths share their common suffixes."""

    log_magnitude: float  # ln|value|, which still ranks paths whose values have underflowed
    value: float
    neuron: str
    derivative: float = 0.0
    weight: float = 0.0
    successor: _PathNode | None = None


def unfold(
    network: Network, events: Iterable[Event], neuron: str, paths: int = 3
) -> PathDecomposition:
    """Decompose the δ of a neuron into its paths to the outputs.

    Parameters
    ----------
    network, events
        The network and the events of one sample.
    neuron
        The name of the neuron.
    paths
        The maximum number of paths to list.

    Returns
    -------
    PathDecomposition
        The paths of the largest magnitude, and the sum of the others.

    Raises
    ------
    InputError
        If `neuron` is an input, or `events` does not contain its backward event.
    """
    if network[neuron].is_input:
        raise InputError(f"{neuron} is an input, which has no δ; choose a hidden or output neuron")
    events = list(events)
    backward = {event.neuron: event for event in events if isinstance(event, BackwardEvent)}
    if neuron not in backward:
        raise InputError(f"{neuron} has no δ yet; step until the backward pass has reached it")
    for loss in (event for event in events if isinstance(event, LossEvent)):
        for output, target in zip(loss.outputs, loss.targets):
            if isnan(target) and LOSSES[loss.loss].uses_targets and output in backward:
                backward[output] = replace(backward[output], own_error=None)  # starts no path
    backward_events = [_truncate_custom_delta(network, event) for event in backward.values()]
    gain = {neuron: 1.0}  # Σ over the paths from `neuron` to each key of Π f′·w
    by_output: dict[str, float] = {}
    for event in reversed(backward_events):
        if (j := event.neuron) in gain:
            for end in _start_path(event):
                by_output[j] = gain[j] * end.value
            for k, weight in zip(event.downstream, event.input_derivatives):
                gain[k] = gain.get(k, 0.0) + gain[j] * (event.derivative or 0.0) * weight
    largest: dict[str, list[_PathNode]] = {}
    path_counts: dict[str, int] = {}
    for event in backward_events:
        if (j := event.neuron) in gain:
            end_nodes = _start_path(event)
            extended = (
                _extend_paths(event, w, largest[k])
                for k, w in zip(event.downstream, event.input_derivatives)
            )
            largest[j] = list(
                islice(merge(end_nodes, *extended, key=lambda t: -t.log_magnitude), paths)
            )
            path_counts[j] = len(end_nodes) + sum(path_counts[k] for k in event.downstream)
    largest_paths, delta = [_build_path(node) for node in largest[neuron]], backward[neuron].delta
    remainder = (
        delta - sum(path.value for path in largest_paths)
        if path_counts[neuron] > len(largest_paths)
        else 0.0
    )
    return PathDecomposition(delta, largest_paths, path_counts[neuron], remainder, by_output)


def compute_log_magnitude(value: float) -> float:
    """Return ln|`value`|, which is −∞ for 0."""
    return log(abs(value)) if value else -inf


def _truncate_custom_delta(network: Network, event: BackwardEvent) -> BackwardEvent:
    """Return `event`, modified to end all paths if a subclass computed its δ."""
    if not overrides(network[event.neuron], "compute_delta"):
        return event
    return replace(event, own_error=event.delta, is_direct=True, downstream=())


def _start_path(event: BackwardEvent) -> list[_PathNode]:
    """Return the path without links for the neuron's own error, or [] if it has none."""
    if event.own_error is None:
        return []
    value = event.own_error if event.is_direct else (event.derivative or 0.0) * event.own_error
    return [_PathNode(compute_log_magnitude(value), value, event.neuron)]


def _extend_paths(
    event: BackwardEvent, weight: float, nodes: list[_PathNode]
) -> Iterator[_PathNode]:
    """Yield each path in `nodes`, extended backwards to the neuron of `event`."""
    derivative = event.derivative or 0.0
    log_gain = compute_log_magnitude(derivative) + compute_log_magnitude(weight)
    for node in nodes:
        value = derivative * (node.value * weight)
        yield _PathNode(
            node.log_magnitude + log_gain, value, event.neuron, derivative, weight, node
        )


def _build_path(node: _PathNode) -> Path:
    hops, value = [], node.value
    while node.successor is not None:
        hops.append(
            Hop(node.neuron, node.successor.neuron, node.derivative, node.weight, node.value)
        )
        node = node.successor
    return Path(hops, node.neuron, node.value, value)
