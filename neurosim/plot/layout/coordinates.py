"""Node coordinates by Sugiyama's method: a long link gets a dummy node in each column it crosses.

Groups, inputs and outputs keep their declaration order. A dense graph gets evenly spaced columns
and no dummy nodes, so its links are routed through the gaps between neurons.
"""

from itertools import accumulate, combinations, groupby, pairwise
from statistics import fmean

from neurosim.plot.layout.elements import Node, Route

NODE_GAP = 0.9  # space for a threshold label and for passing links
LANE_GAP = 0.35
MAX_SEGMENTS = 400  # routes plus dummy nodes; a graph with more is treated as dense
SWEEP_COUNT = 12
ROLES = ("input", "hidden", "output")

type Lanes = dict[int, list[float]]  # by route index, the y in each column that it crosses


def assign_coordinates(nodes: list[Node], routes: list[Route], is_compact: bool) -> Lanes:
    """Set each node's `x` and `y`, and return the lanes reserved for long links.

    `is_compact` reduces the gaps within a column, for a layout that has no long links.
    """
    columns: list[list[int]] = [[] for _ in range(1 + max(node.column for node in nodes))]
    for k, node in enumerate(nodes):
        columns[node.column].append(k)
    lanes: Lanes = {}
    if any(node.time for node in nodes):
        _stack_in_bands(nodes)
    else:
        dummy_count = sum(abs(nodes[r.target].column - nodes[r.source].column) - 1 for r in routes)
        is_sparse = len(routes) <= 3 * len(nodes) and len(routes) + dummy_count <= MAX_SEGMENTS
        gap = NODE_GAP / (3 if is_compact else 1)
        lanes = _Sugiyama(nodes, routes, columns, is_sparse, gap).run()
        if dummy_count and not is_sparse:
            _widen_gaps(nodes, columns)
    _assign_x(nodes, columns)
    return lanes


def _stack_in_bands(nodes: list[Node]) -> None:
    """Assign each neuron one row for all time steps, with inputs above and outputs below."""
    first_columns = {n.time: n.column for n in sorted(nodes, key=lambda n: -n.column)}

    def get_band_key(node: Node) -> tuple[int, int]:
        return node.column - first_columns[node.time], ROLES.index(node.role)

    rows: dict[tuple[object, ...], float] = {}
    bottom = 0.0
    timed_nodes = sorted((node for node in nodes if node.time), key=get_band_key)
    for key, members in groupby(timed_nodes, get_band_key):
        for node in members:
            row = key, node.title, node.count
            if row not in rows:
                rows[row] = bottom + node.height / 2
                bottom += node.height + NODE_GAP
            node.y = rows[row]
        bottom += NODE_GAP * (1.5 if node.is_box else 0.5)
    for node in nodes:
        if not node.time:
            node.y = bottom / 2 - NODE_GAP


def _widen_gaps(nodes: list[Node], columns: list[list[int]]) -> None:
    """Widen the gaps that long links cross, in proportion to the number of columns."""
    spans = [max(nodes[k].y for k in column) or 1.0 for column in columns]  # centered on 0
    target_span = max(1.25 * max(spans), 0.75 * len(columns))
    for column, span in zip(columns, spans):
        scale = target_span / max(spans) * (max(spans) / span) ** 0.5
        for k in column:
            nodes[k].y *= scale


def _assign_x(nodes: list[Node], columns: list[list[int]]) -> None:
    """Set each node's `x` so that the aspect ratio of the layout approaches 1.7."""
    height = max(n.y + n.height / 2 for n in nodes) - min(n.y - n.height / 2 for n in nodes)
    widths = [max(nodes[k].width for k in column) for column in columns]
    gap = (1.7 * height - sum(widths)) / max(len(columns) - 1, 2)
    gap = max(gap, 4.2 if len(columns) < 4 else 3.2 if len(columns) < 6 else 2.0, 0.9 * max(widths))
    x, previous = 0.0, None
    for column, width in zip(columns, widths):
        node = nodes[column[0]]
        if previous and node.time and node.time == previous.time:
            x += 0.3 if node.is_box or previous.is_box else 1.3  # links can enter a box's top
        else:
            x += 1.0 if previous and node.time and abs(node.y - previous.y) > 3 else gap
        for k in column:
            nodes[k].x = x + width / 2
        x, previous = x + width, node


class _Sugiyama:
    """Vertical ordering and placement. Item indices list the nodes first, then the dummy nodes."""

    def __init__(
        self,
        nodes: list[Node],
        routes: list[Route],
        columns: list[list[int]],
        is_sparse: bool,
        gap: float,
    ) -> None:
        self.nodes, self.is_sparse, self.gap = nodes, is_sparse, gap
        self.columns = [column.copy() for column in columns]
        self.left: list[list[int]] = [[] for _ in nodes]
        self.right: list[list[int]] = [[] for _ in nodes]
        self.dummies: dict[int, list[int]] = {}
        for route_index, route in enumerate(routes):
            a, b = sorted((route.source, route.target), key=lambda k: nodes[k].column)
            if nodes[a].column == nodes[b].column:
                continue
            crossed_columns = range(nodes[a].column + 1, nodes[b].column) if is_sparse else ()
            dummies = [self._add_dummy(column) for column in crossed_columns]
            for before, after in pairwise([a, *dummies, b]):
                self.right[before].append(after)
                self.left[after].append(before)
            if dummies:
                self.dummies[route_index] = dummies
        self.y = [0.0] * len(self.left)

    def _add_dummy(self, column: int) -> int:
        self.columns[column].append(len(self.left))
        self.left.append([])
        self.right.append([])
        return len(self.left) - 1

    def run(self) -> Lanes:
        """Set each node's `y`, and return the y of each long route's dummy nodes."""
        for column in self.columns:
            self._center_column(column)
        self._minimize_crossings()
        if self.dummies:
            for _ in range(4 * SWEEP_COUNT):
                for column in self.columns + self.columns[::-1]:
                    self._relax_column(column)
        for node, y in zip(self.nodes, self.y):
            node.y = y
        return {index: [self.y[k] for k in dummies] for index, dummies in self.dummies.items()}

    def _minimize_crossings(self) -> None:
        """Sort the columns by barycenter in alternating sweeps, and keep the best order."""
        orderings = []
        for sweep in range(SWEEP_COUNT if self.is_sparse else 2):
            sides = [[self.left], [self.right], [self.left], [self.left, self.right]][sweep % 4]
            for column in self.columns[:: -1 if sweep % 2 else 1]:
                fixed = sorted(filter(self._has_fixed_order, column))
                if len(fixed) < len(column):
                    barycenters = {k: self._compute_barycenter(k, sides) for k in column}
                    column.sort(key=barycenters.__getitem__)
                    remaining = iter(fixed)
                    column[:] = [next(remaining) if self._has_fixed_order(k) else k for k in column]
                    self._center_column(column)
            if self.is_sparse:
                self._swap_adjacent_items()
                orderings.append((self._count_crossings(), sweep, [c.copy() for c in self.columns]))
        if orderings:
            self.columns = min(orderings)[2]
            for column in self.columns:
                self._center_column(column)

    def _has_fixed_order(self, k: int) -> bool:
        if k >= len(self.nodes):
            return False
        node = self.nodes[k]
        return node.role != "hidden" or node.group is not None or node.is_box

    def _swap_adjacent_items(self) -> None:
        for column in self.columns * 2:
            for row in range(len(column) - 1):
                a, b = column[row : row + 2]
                can_swap = not (self._has_fixed_order(a) and self._has_fixed_order(b))
                if can_swap and self._count_pair_crossings(b, a) < self._count_pair_crossings(a, b):
                    column[row : row + 2] = b, a
                    self._center_column(column)

    def _count_pair_crossings(self, upper: int, lower: int) -> int:
        y, sides = self.y, (self.left, self.right)
        return sum(y[a] > y[b] for side in sides for a in side[upper] for b in side[lower])

    def _count_crossings(self) -> int:
        pairs = (pair for column in self.columns for pair in combinations(column, 2))
        return sum(self._count_pair_crossings(*pair) for pair in pairs)

    def _compute_barycenter(self, k: int, sides: list[list[list[int]]]) -> float:
        return fmean([self.y[other] for side in sides for other in side[k]] or [self.y[k]])

    def _compute_target_y(self, k: int) -> float:
        """Return the barycenter of item `k`, biased to straighten the link if it is a dummy."""
        barycenter, y = self._compute_barycenter(k, [self.left, self.right]), self.y
        if k < len(self.nodes):
            return barycenter
        extrapolations = [
            2 * y[side[k][0]] - y[side[side[k][0]][0]]
            for side in (self.left, self.right)
            if side[k][0] >= len(self.nodes)
        ]
        return (4.5 * barycenter + sum(extrapolations)) / (4.5 + len(extrapolations))

    def _compute_offsets(self, column: list[int]) -> list[float]:
        """Return each item's distance from the first item at minimum spacing."""
        count = len(self.nodes)
        heights = [self.nodes[k].height + self.gap if k < count else LANE_GAP for k in column]
        return list(accumulate((a / 2 + b / 2 for a, b in pairwise(heights)), initial=0.0))

    def _center_column(self, column: list[int]) -> None:
        offsets = self._compute_offsets(column)
        for k, offset in zip(column, offsets):
            self.y[k] = offset - offsets[-1] / 2

    def _relax_column(self, column: list[int]) -> None:
        """Move items toward their target y in order, by the pool adjacent violators algorithm."""
        offsets = self._compute_offsets(column)
        pools: list[tuple[float, int]] = []  # the sum and the count of the target values
        for k, offset in zip(column, offsets):
            total, size = self._compute_target_y(k) - offset, 1
            while pools and pools[-1][0] / pools[-1][1] > total / size:
                above = pools.pop()
                total, size = total + above[0], size + above[1]
            pools.append((total, size))
        tops = (total / size for total, size in pools for _ in range(size))
        for k, top, offset in zip(column, tops, offsets):
            self.y[k] = top + offset
