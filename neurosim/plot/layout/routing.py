"""Bézier curves for the routes.

Nodes lie only in columns, so a curve is unconstrained between two columns. It crosses a column as a
short straight segment inside a gap, and therefore cannot touch a node.
"""

from bisect import bisect
from math import cos, sin

import numpy as np

from neurosim.core import FloatArray
from neurosim.plot.layout.coordinates import Lanes
from neurosim.plot.layout.elements import Node, Point, Route

CLEARANCE = 0.1  # the minimum distance between a route and a node
RISE = 0.15  # the vertical space reserved for a route between a column's center and edge

OUTER_GAP = 1e6
SMOOTHING_ITERATIONS = 20


def compute_routes(nodes: list[Node], routes: list[Route], lanes: Lanes) -> None:
    """Set each route's `points`, using its entry in `lanes` if it has one."""
    columns = _Columns(nodes)
    ends = [(nodes[route.source], nodes[route.target]) for route in routes]
    ends = [(a, b) if a.column <= b.column else (b, a) for a, b in ends]
    detours = columns.find_detours(ends)
    for route_index, (route, (a, b)) in enumerate(zip(routes, ends)):
        if a is b:
            route.points = _make_self_loop(a, route.delay)
        elif a.column == b.column:
            route.points = _make_arc(a, b, route.delay, columns.half_widths[a.column])
        else:
            ys = lanes.get(route_index) or detours.get(route_index, [])
            curvature = 0.6 * min(route.delay, 3) * (-1 if a is nodes[route.source] else 1)
            route.points = _make_curve(a, b, ys, columns, curvature)
            if a is not nodes[route.source]:
                route.points.reverse()


class _Columns:
    """The nodes of each column from top to bottom, as obstacles for the routes."""

    def __init__(self, nodes: list[Node]) -> None:
        self.members: list[list[Node]] = [[] for _ in range(1 + max(n.column for n in nodes))]
        for node in sorted(nodes, key=lambda node: node.y):
            self.members[node.column].append(node)
        self.x = [column[0].x for column in self.members]
        self.half_widths = [max(node.width for node in column) / 2 for column in self.members]

    def get_clearance(self, column: int, y: float) -> float:
        """Return how far a route at `y` can move up or down in `column`."""
        members = self.members[column]
        below = bisect(members, y, key=lambda node: node.y)
        neighbors = members[max(below - 1, 0) : below + 1]
        return max(0.0, min(abs(y - node.y) - node.height / 2 for node in neighbors) - CLEARANCE)

    def find_detours(self, ends: list[tuple[Node, Node]]) -> dict[int, list[float]]:
        """Return a free y per crossed column, for each route whose straight line is blocked."""
        indices = [k for k, (a, b) in enumerate(ends) if b.column - a.column > 1]
        if not indices:
            return {}
        first, last = np.array([(ends[k][0].column, ends[k][1].column) for k in indices]).T
        lines = np.array(
            [(*_compute_port(*ends[k]), *_compute_port(*ends[k][::-1])) for k in indices]
        )
        slopes = (lines[:, 3] - lines[:, 1]) / (lines[:, 2] - lines[:, 0])
        counts = last - first - 1
        starts = np.cumsum(counts) - counts
        route_indices = np.repeat(np.arange(len(indices)), counts)
        column = np.arange(len(route_indices)) - starts[route_indices] + first[route_indices] + 1
        x = np.array(self.x)[column]
        y = lines[route_indices, 1] + slopes[route_indices] * (x - lines[route_indices, 0])
        low, high, is_blocked = np.zeros((3, len(y)))
        order = np.argsort(column, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(column[order])) + 1):
            low[rows], high[rows], is_blocked[rows] = self._compute_bounds(
                column[rows[0]], y[rows], slopes[route_indices[rows]], counts[route_indices[rows]]
            )
        # Straighten each route within its bounds. Its endpoints are inserted as fixed points.
        endpoints = np.column_stack([starts, starts + counts]).ravel()
        xs = np.insert(x, endpoints, lines[:, ::2].ravel())
        ys = np.insert(y.clip(low, high), endpoints, lines[:, 1::2].ravel())
        inner = np.flatnonzero(np.insert(np.ones(len(x)), endpoints, 0))
        fraction = (xs[inner] - xs[inner - 1]) / (xs[inner + 1] - xs[inner - 1])
        for _ in range(SMOOTHING_ITERATIONS):
            ys[inner] = (ys[inner - 1] * (1 - fraction) + ys[inner + 1] * fraction).clip(low, high)
        y = ys[inner]
        return {
            indices[k]: y[starts[k] : starts[k] + counts[k]].tolist()
            for k in np.unique(route_indices[is_blocked > 0]).tolist()
        }

    def _compute_bounds(
        self, column: int, y: FloatArray, slope: FloatArray, span: FloatArray
    ) -> FloatArray:
        """Return each line's minimum and maximum y in the nearest gap, and if it is blocked."""
        center, radius = np.array([(n.y, n.height / 2 + CLEARANCE) for n in self.members[column]]).T
        top, bottom = center - radius - RISE, center + radius + RISE
        open_gaps = np.flatnonzero(top[1:] >= bottom[:-1] - 1e-9)  # wide enough for a route
        top, bottom = top[np.r_[0, open_gaps + 1]], bottom[np.r_[open_gaps, -1]]
        # Two sentinel obstacles bound the gaps above and below the column.
        top = np.r_[min(y.min(), top[0]) - OUTER_GAP, top, max(y.max(), bottom[-1]) + OUTER_GAP]
        bottom = np.r_[top[0], bottom, top[-1]]
        middle = (top + bottom) / 2
        # A line exactly through a neuron's center is routed on the outer side.
        gap = np.searchsorted(middle, y + 1e-6 * np.sign(y - center.mean() - 1e-7)) - 1
        low, high = bottom[gap], top[gap + 1]
        overshoot = abs(slope) * self.half_widths[column] - RISE
        is_blocked = (y - overshoot < low) | (y + overshoot > high)
        # Routes are spaced evenly in a narrow gap. Elsewhere, longer routes get a larger margin.
        interpolated = low + (high - low) * (y - middle[gap]) / (middle[gap + 1] - middle[gap])
        margin, is_narrow = np.minimum(0.2 * np.log(span), 0.9), high - low < 2
        return np.array(
            [*np.where(is_narrow, interpolated, [low + margin, high - margin]), is_blocked]
        )


def _compute_port(node: Node, other: Node | Point) -> Point:
    """Return where a line to `other` leaves `node`. Steep lines start sideways to avoid nodes."""
    x, y = (other.x, other.y) if isinstance(other, Node) else other
    side, slope = 1 if x > node.x else -1, (y - node.y) / abs(x - node.x)
    if node.is_box:
        return node.x + side * node.width / 2, node.y + 0.4 * node.height * slope / (1 + abs(slope))
    angle = slope / (1 + slope**2 / 2)
    return node.x + side * cos(angle) / 2, node.y + sin(angle) / 2


def _make_curve(
    a: Node, b: Node, ys: list[float], columns: _Columns, curvature: float
) -> list[Point]:
    """Return a left-to-right curve through `ys`, one per crossed column, or a straight line."""
    crossed = range(a.column + 1, b.column)
    waypoints = [(columns.x[column], y) for column, y in zip(crossed, ys)]
    start = _compute_port(a, waypoints[0] if ys else b)
    end = _compute_port(b, waypoints[-1] if ys else a)
    if not ys:  # a delayed link is curved to separate it from parallel links
        return [start, *_make_control_points(start, end, 0.0 if crossed else curvature), end]
    points, previous = [start], None
    for column, before, (x, y), after in zip(
        crossed, [start, *waypoints], waypoints, [*waypoints[1:], end]
    ):
        half_width = columns.half_widths[column]
        max_slope = columns.get_clearance(column, y) / half_width
        slope = max(-max_slope, min(max_slope, (after[1] - before[1]) / (after[0] - before[0])))
        entering = x - half_width, y - slope * half_width
        leaving = x + half_width, y + slope * half_width
        points += _make_hermite_segment(points[-1], previous, entering, slope)
        points += [*_make_control_points(entering, leaving), leaving]
        previous = slope
    return points + _make_hermite_segment(points[-1], previous, end, None)


def _make_control_points(start: Point, end: Point, curvature: float = 0.0) -> list[Point]:
    (x0, y0), (x1, y1) = start, end
    return [(x0 + (x1 - x0) * t, y0 + (y1 - y0) * t + curvature) for t in (1 / 3, 2 / 3)]


def _make_hermite_segment(
    start: Point, slope0: float | None, end: Point, slope1: float | None
) -> list[Point]:
    """Return a cubic Hermite segment without `start`. A slope of None means zero curvature."""
    (x0, y0), (x1, y1) = start, end
    third, chord = (x1 - x0) / 3, (y1 - y0) / (x1 - x0)
    rise0 = third * (1.5 * chord - (slope1 or 0) / 2 if slope0 is None else slope0)
    rise1 = third * (1.5 * chord - (slope0 or 0) / 2 if slope1 is None else slope1)
    return [(x0 + third, y0 + rise0), (x1 - third, y1 - rise1), end]


def _make_self_loop(node: Node, delay: int) -> list[Point]:
    """Return a curve that starts and ends at the top of `node`."""
    x_offset, top = (0.45, node.y - node.height / 2) if node.is_box else (0.25, node.y - 0.43)
    radius = (1.6 if node.is_box else 1.15) - 0.4 / delay
    return [
        (node.x + x_offset, top),
        (node.x + x_offset + radius / 2, top - radius),
        (node.x - x_offset - radius / 2, top - radius),
        (node.x - x_offset, top),
    ]


def _make_arc(a: Node, b: Node, delay: int, half_width: float) -> list[Point]:
    """Return a curve within one column: on the right side if downward, else on the left."""
    side = 1 if b.y > a.y else -1
    x = a.x + side * (half_width + min(0.4 + 0.15 * abs(b.y - a.y) + 0.3 * delay, 1.9))
    return [(a.x + side * a.width / 2, a.y), (x, a.y), (x, b.y), (b.x + side * b.width / 2, b.y)]
