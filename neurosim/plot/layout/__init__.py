"""Coordinates of a network's neurons and links, as plain data for the figures and the page.

    layout = lay_out(network)                      # large groups become boxes
    layout = lay_out(network, expand=["h7"])       # except the group that contains h7
    layout = lay_out(network, collapse=False)      # every neuron
    layout = lay_out(network, around="h7")         # one neuron and its links
    layout = lay_out(network, folded=True)         # an unrolled network with its loops
    layout.nodes[layout.node_of["h7"]].x, layout.routes[0].points

A neuron is a circle of diameter 1. x runs to the right and y downwards, both from 0.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurosim.core import Network
from neurosim.plot.layout.coordinates import assign_coordinates
from neurosim.plot.layout.elements import Node, Point, Route
from neurosim.plot.layout.routing import compute_routes
from neurosim.plot.layout.visible_graph import build_visible_graph

__all__ = ["CellFrame", "Layout", "Node", "Point", "Route", "TimeStepSpan", "lay_out"]

MARGIN = 1.0
FRAME_PADDING = 0.45


class TimeStepSpan(NamedTuple):
    """The x range of one time step of an unrolled network."""

    time: int
    left: float
    right: float


class CellFrame(NamedTuple):
    """The rectangle around the nodes of an LSTM or GRU layer in one time step."""

    title: str
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Layout:
    """Nodes and routes within `width` × `height`. A route touches only its two end nodes."""

    nodes: list[Node]
    routes: list[Route]
    steps: list[TimeStepSpan]
    width: float
    height: float
    folded: bool

    @cached_property
    def node_of(self) -> dict[str, int]:
        """The node index of each visible neuron, by name."""
        return {name: k for k, node in enumerate(self.nodes) for name in node.names}

    @cached_property
    def cell_frames(self) -> list[CellFrame]:
        """A frame for each time step of each LSTM or GRU layer that is not a single box."""
        corners: dict[tuple[str, int | None], list[Point]] = {}
        for n in self.nodes:
            if n.cell_layer and n.title != n.cell_layer:
                dx, dy = n.width / 2 + FRAME_PADDING, n.height / 2 + FRAME_PADDING
                points = corners.setdefault((n.cell_layer, n.time), [])
                points += (n.x - dx, n.y - dy), (n.x + dx, n.y + dy)
        return [
            CellFrame(title, *np.min(points, axis=0).tolist(), *np.ptp(points, axis=0).tolist())
            for (title, _), points in corners.items()
        ]


def lay_out(
    network: Network,
    *,
    collapse: bool = True,
    expand: Collection[str] = (),
    around: str | None = None,
    folded: bool = False,
) -> Layout:
    """Compute a left-to-right layout of `network`.

    The result depends only on the structure, except that `around` ranks neighbors by |weight|.

    Parameters
    ----------
    network
        The network to lay out.
    collapse
        Whether to replace large groups with boxes.
    expand
        The names of neurons whose groups are not collapsed.
    around
        The name of one neuron. If given, only it and its neighbors are included.
    folded
        Whether to merge the time steps of an unrolled network and show its loops.

    Returns
    -------
    Layout
        The nodes and routes with their coordinates.

    Raises
    ------
    InputError
        If the network is empty or too large, a name is unknown, or `folded` is set for a network
        without time steps.
    """
    nodes, routes = build_visible_graph(network, collapse, expand, around, folded)
    compute_routes(nodes, routes, assign_coordinates(nodes, routes, is_compact=around is not None))

    corners = [(n.x + s * n.width / 2, n.y + s * n.height / 2) for n in nodes for s in (-1, 1)]
    xs, ys = zip(*corners, *(point for route in routes for point in route.points[3:-3]))
    left, top = min(xs) - MARGIN, min(ys) - MARGIN
    for node in nodes:
        node.x, node.y = node.x - left, node.y - top
    for route in routes:
        route.points = [(x - left, y - top) for x, y in route.points]
    width, height = max(xs) - left + MARGIN, max(ys) - top + MARGIN
    return Layout(nodes, routes, _compute_step_spans(nodes), width, height, folded)


def _compute_step_spans(nodes: list[Node]) -> list[TimeStepSpan]:
    edges: dict[int, list[float]] = {}
    for node in nodes:
        if node.time is not None:
            edges.setdefault(node.time, []).extend(
                [node.x - node.width / 2, node.x + node.width / 2]
            )
    return [TimeStepSpan(time, min(xs), max(xs)) for time, xs in sorted(edges.items())]
