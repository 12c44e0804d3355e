"""The links of the network figure: color encodes a weight's sign, and width its magnitude."""

from collections import Counter, defaultdict
from functools import partial
from itertools import starmap
from math import copysign
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import ArrayLike

from neurosim.core import FloatArray, IndexArray, Network
from neurosim.errors import format_count
from neurosim.plot import palette
from neurosim.plot.figures.labels import LabelPlacer, measure_text
from neurosim.plot.figures.style import format_number, make_marker, truncate_label
from neurosim.plot.figures.symbols import SymbolFormatter, format_range
from neurosim.plot.layout import Layout, Point, Route
from neurosim.plot.message_state import MessageState

MAX_BAND_LINKS = 120  # links drawn between two columns, if at least one of them has a box
MAX_DRAWN_LINKS = 4_000
MAX_LABELED_ROUTES = 36
MAX_LABELED_SYMBOLS = 30
MAX_MARKED_ROUTES = 120  # with more, omit delay arrowheads and shrink the sharing markers
MAX_ALL_SHARED_MARKERS = 12
DASHES = (0, (3, 1.6))

_make_legend_marker = partial(make_marker, size=7)


class LinkDrawing:
    """A renderer of routes. A bundle of links is a band that shows its largest weights."""

    def __init__(
        self,
        ax: Axes,
        network: Network,
        layout: Layout,
        scale: float,
        symbols: SymbolFormatter | None = None,
    ) -> None:
        self.symbols = symbols  # if set, labels are symbols instead of values
        self.ax, self.network, self.layout, self.scale = ax, network, layout, scale
        table, self.uses = network.parameters, network.wiring.parameter_uses
        parameter = self.uses.parameter
        self.weights = np.array(table.values)[parameter]  # indexed by use, like the two masks
        if symbols:  # the figure must not reveal the values
            self.weights = np.ones(len(parameter))
        self.is_frozen = np.array(table.frozen, bool)[parameter]
        counted = [use for r in layout.routes for use in r.uses] if layout.folded else slice(None)
        self.is_shared = np.bincount(parameter[counted], minlength=len(table))[parameter] > 1
        self.single_routes = [route for route in layout.routes if route.link]
        self.bundles = [route for route in layout.routes if not route.link]
        self.bands: dict[int, list[Route]] = {}  # the bundles drawn as bands, by source column
        for route in filter(self._has_band, self.bundles):
            self.bands.setdefault(layout.nodes[route.source].column, []).append(route)
        self.max_band_links = MAX_BAND_LINKS // (1 if len(self.bands) <= 3 else 2)
        self.legend: dict[str, Artist] = {}
        available_width = min(scale / 7, 60 / (1 + len(layout.routes)) ** 0.5)
        self.max_width = min(max(available_width, 1.3), 5.5)  # points

    def draw(self, uniform_color: str | None = None) -> None:
        """Draw the links and bands, and fill `legend`. `uniform_color` hides the weights."""
        curves = {int(route.uses[0]): np.array(route.points) for route in self.single_routes}
        curves |= self._draw_bundles()
        if not curves:
            return
        uses = np.array(list(curves))
        if len(uses) > MAX_DRAWN_LINKS:
            uses = uses[np.argsort(-abs(self.weights[uses]), kind="stable")[:MAX_DRAWN_LINKS]]
            self._add_legend_note(f"the strongest {MAX_DRAWN_LINKS:,} of {len(curves):,} links")
        weights = self.weights[uses]
        max_magnitude = np.nanmax(abs(weights), initial=0.0)
        strength = np.nan_to_num(abs(weights) / (max_magnitude or 1.0), nan=0.2)
        by_sign = to_rgba_array([palette.NEGATIVE, palette.MUTED, palette.POSITIVE])
        colors = by_sign[np.sign(np.nan_to_num(weights)).astype(int) + 1]
        min_alpha = min(0.25 if self.bands else 0.8, 18 / len(uses) ** 0.7)
        exponent = 1 + len(uses) / MAX_DRAWN_LINKS
        colors[:, 3] = min_alpha + (0.95 - min_alpha) * strength**exponent
        min_width = min(0.8, self.max_width / 5)
        max_width = min(self.max_width, 45 / len(uses) ** 0.5 + 0.4)
        order = np.argsort(strength, kind="stable")
        widths = min_width + (max_width - min_width) * strength
        if uniform_color:
            colors[:] = to_rgba(uniform_color, min(1.0, 2 * min_alpha))
            widths[:] = 1.3 * min_width
        else:
            self._add_legend_entries(uses, max_magnitude, max_width)
        if self.is_frozen[uses].any():
            self.legend["frozen"] = Line2D([], [], color=palette.MUTED, linestyle=DASHES)
        self._draw_curves(
            [curves[use] for use in uses[order]],
            edgecolors=colors[order],
            linewidths=widths[order],
            linestyles=[DASHES if frozen else "solid" for frozen in self.is_frozen[uses[order]]],
            zorder=2,
        )
        self._mark_direction_and_sharing()

    def _add_legend_entries(self, uses: IndexArray, max_magnitude: float, max_width: float) -> None:
        """Add a legend entry for each line style that `uses` are drawn with."""
        weights = self.weights[uses]
        for name, color, mask in (
            ("weight > 0", palette.POSITIVE, weights > 0),
            ("weight < 0", palette.NEGATIVE, weights < 0),
            ("not drawn yet", palette.MUTED, np.isnan(weights)),
        ):
            if mask.any():
                self.legend[name] = Line2D([], [], color=color, linewidth=2.5)
        if max_magnitude:
            width_sample = Line2D([], [], color=palette.MUTED, linewidth=max_width)
            self.legend[f"|w| = {format_number(max_magnitude)}"] = width_sample

    def _draw_bundles(self) -> dict[int, FloatArray]:
        """Draw the bands, and return the curves of the links to show on them, by use."""
        nodes, index_by_name, curves = self.layout.nodes, self.network.wiring.index_by_name, {}
        side_offsets = np.zeros(len(self.network))  # along the edge of the box, from 0 to 1
        for node in nodes:
            offsets = np.resize(np.linspace(0, 1, node.count), len(node.names))
            side_offsets[[index_by_name[name] for name in node.names]] = offsets
        lines = [np.array(r.points) for r in self.bundles if not self._has_band(r)]
        self._draw_curves(lines, edgecolors=palette.OUTLINE, linewidths=self.max_width, zorder=1)
        for routes in self.bands.values():
            edges = np.array([self._get_band_edges(route) for route in routes])
            for left, right in edges:
                self.ax.fill(*np.r_[left, right[::-1]].T, color=palette.PANEL, lw=0, zorder=0)
            uses = np.concatenate([route.uses for route in routes])
            route_indices = np.repeat(np.arange(len(routes)), [len(route.uses) for route in routes])
            # Break ties (as among shared weights) so that the drawn links cover the band.
            tie_breaker = np.arange(len(uses)) * 0.618034 % 1
            magnitudes = abs(self.weights[uses]) * ~(self.is_shared[uses] & (not self.layout.steps))
            by_route = np.lexsort((tie_breaker, -magnitudes, route_indices))
            rank = np.empty(len(uses))  # within the route; each route shows its three largest
            rank[by_route] = np.arange(len(uses)) - np.searchsorted(route_indices, route_indices)
            order = np.lexsort((tie_breaker, -magnitudes, rank.clip(max=3)))[: self.max_band_links]
            for use, edge in zip(uses[order], edges[route_indices[order]]):
                fraction = side_offsets[[self.uses.source[use], self.uses.target[use]], None]
                start, end = edge[:, 0] * (1 - fraction) + edge[:, 1] * fraction
                curves[int(use)] = np.linspace(start, end, 4)
        return curves

    def _has_band(self, route: Route) -> bool:
        """Return whether a band as high as the route's end nodes would avoid all other nodes."""
        a, b = self.layout.nodes[route.source], self.layout.nodes[route.target]
        in_one_row = a.time is not None and a.y == b.y and len(route.points) == 4
        return not route.delay and (b.column == a.column + 1 or in_one_row)

    def _get_band_edges(self, route: Route) -> list[list[Point]]:
        """Return, for each end of a band, the segment along which its links are distributed."""
        a, b = self.layout.nodes[route.source], self.layout.nodes[route.target]
        edges = []
        for node, other, port in (a, b, route.points[0]), (b, a, route.points[-1]):
            half_width, half_height = node.width / 2 - 0.15, node.height / 2 - 0.15
            if not node.is_box:
                edges.append([port, port])
            elif node.time and node.time == other.time:  # the other is above or below it
                y = node.y + copysign(node.height / 2, other.y - node.y)
                edges.append([(node.x - half_width, y), (node.x + half_width, y)])
            else:
                edges.append([(port[0], node.y - half_height), (port[0], node.y + half_height)])
        return edges

    def caption_bundles(self, labels: LabelPlacer, size: float) -> None:
        """Write the link and weight counts below the bands between two columns."""
        for routes in () if self.layout.steps else self.bands.values():
            uses = np.concatenate([route.uses for route in routes])
            count, parameter_count = len(uses), len(np.unique(self.uses.parameter[uses]))
            text = f"{count:,} links" + f"\n{parameter_count:,} weights" * (parameter_count < count)
            text += f"\n{self.max_band_links} drawn" * (count > self.max_band_links)
            if self.symbols and count > 1:
                names, ends = self.network.wiring.names, (uses.min(), uses.max())
                links = [(names[self.uses.source[k]], names[self.uses.target[k]]) for k in ends]
                text = format_range(*starmap(self.symbols.format_parameter, links)) or text
            corners = np.array([self._get_band_edges(route) for route in routes])
            (x0, x1), (y0, y1) = corners[0, :, 0, 0], corners[..., 1].max(axis=(0, 2))
            slope = abs(y1 - y0) / (x1 - x0)
            y = (y0 + y1) / 2 + 0.2 + slope * measure_text(text, size)[0] / self.scale / 2
            anchors = [(((x0 + x1) / 2, y + down), (0, 1)) for down in (0, 0.5, 1)]
            if count > 1:
                labels.place_text(text, size, anchors, color=palette.MUTED)

    def _add_legend_note(self, text: str) -> None:
        self.legend[text] = Line2D([], [], linestyle="none")

    def _draw_curves(self, curves: list[FloatArray], **style: Any) -> None:
        paths = [Path(c, [Path.MOVETO, *[Path.CURVE4] * (len(c) - 1)]) for c in curves]
        lines = PathCollection(paths, facecolors="none", clip_on=False, **style)
        self.ax.add_collection(lines, autolim=False)

    def _mark_direction_and_sharing(self) -> None:
        has_few_routes = len(self.layout.routes) <= MAX_MARKED_ROUTES
        for route in self.layout.routes:
            if route.delay and has_few_routes:
                weight = self.weights[route.uses[0]] if route.link else np.nan
                color = palette.POSITIVE if weight > 0 else palette.NEGATIVE
                self._draw_arrowhead(route, 0.86, color if abs(weight) > 0 else palette.MUTED, 1)
                self.legend["to a later step"] = _make_legend_marker(">", palette.MUTED)
        # Time steps always share their weights, so one legend note replaces the markers.
        shared = [r for r in self.single_routes if self.is_shared[r.uses[0]]]
        if self.layout.steps and self.is_shared.any():
            self._add_legend_note("weights shared through time")
        elif len(shared) == len(self.single_routes) > MAX_ALL_SHARED_MARKERS:
            self._add_legend_note("every weight is shared")
        elif shared:
            positions = np.array([interpolate_route(route, [0.25])[0] for route in shared])
            mark = _make_legend_marker("D", palette.BACKGROUND, palette.FOREGROUND)
            size = min(6, self.scale / 5) if has_few_routes else 2
            mark.set(data=positions.T, markersize=size, zorder=3)
            self.ax.add_line(mark)
            self.legend["shared"] = _make_legend_marker("D", palette.BACKGROUND, palette.FOREGROUND)

    def _draw_arrowhead(self, route: Route, fraction: float, color: str, direction: int) -> None:
        center, ahead = interpolate_route(route, [fraction, fraction + 0.01 * direction])
        forward = (ahead - center) / (np.hypot(*(ahead - center)) or 1) * min(0.3, 7.5 / self.scale)
        normal = forward[::-1] * (0.75, -0.75)
        base = center - 0.7 * forward
        corners = [center + forward, base + normal, base - normal]
        head = PathPatch(Path([*corners, corners[0]], closed=True), fc=color, ec=palette.BACKGROUND)
        self.ax.add_artist(head).set(linewidth=0.6, zorder=3.5, clip_on=False)

    def draw_messages(self, state: MessageState, labels: LabelPlacer) -> None:
        """Draw an arrowhead for each message in flight, and highlight the latest messages."""
        for in_flight, color, fraction, direction, name in (
            (state.forward, palette.FORWARD, 0.72, 1, "o on its way"),
            (state.backward, palette.BACKWARD, 0.28, -1, "δ on its way"),
        ):
            routes = [route for route in self.layout.routes if in_flight[route.uses].any()]
            latest_curves = [np.array(r.points) for r in routes if state.is_latest[r.uses].any()]
            style = {"edgecolors": [to_rgba(color, 0.25)], "linewidths": 2.2 * self.max_width}
            self._draw_curves(latest_curves, zorder=1.5, **style)
            for route in routes:
                self._draw_arrowhead(route, fraction, color, direction)
            side = 14 / self.scale
            labels.reserve([(*interpolate_route(r, [fraction])[0], side, side) for r in routes])
            if routes:
                self.legend[name] = _make_legend_marker(">" if direction > 0 else "<", color)

    def label_weights(self, labels: LabelPlacer, size: float) -> None:
        """Write each weight on its link, at the point furthest from the other links.

        If there are too many links for symbols, only the first and last of each column are labeled.
        """
        routes = self.layout.routes
        if self.symbols and len(routes) > MAX_LABELED_SYMBOLS:
            routes = self._select_outer_routes()
        if not 0 < len(routes) <= MAX_LABELED_ROUTES:
            return
        degree = Counter(end for route in routes for end in (route.source, route.target))
        fractions = np.linspace(0.02, 0.98, 49)
        traces = np.array([interpolate_route(route, fractions) for route in routes])
        labeled = set()  # label a weight in one time step only
        for k, route in enumerate(routes):
            parameter = self.uses.parameter[route.uses[0]]
            if not (text := self._format_label(route)) or (
                self.layout.steps and parameter in labeled
            ):
                continue
            half_size = (np.array(measure_text(text, size)) + 5) / (2 * self.scale)
            others = np.delete(traces, k, axis=0).reshape(-1, 2)
            distances = (abs(traces[k][:, None] - others) / half_size).max(axis=2)
            clearance = distances.min(axis=1, initial=1.3)
            a, b = degree[route.source], degree[route.target]  # prefer the end with fewer links
            scores = clearance - 0.6 * abs(fractions - 0.5 - 0.35 * (a - b) / (a + b))
            if "shared" in self.legend and self.is_shared[route.uses[0]]:
                scores[abs(fractions - 0.25) < 0.15] -= 1  # avoid the sharing marker
            anchors = [(tuple(traces[k][i]), (0, 0)) for i in np.argsort(-scores) if 4 < i < 44]
            if labels.place_text(text, size, anchors):
                labeled.add(parameter)

    def _select_outer_routes(self) -> list[Route]:
        nodes, by_column = self.layout.nodes, defaultdict(list)
        for route in sorted(
            self.single_routes, key=lambda r: nodes[r.source].y + nodes[r.target].y
        ):
            by_column[nodes[route.target].column].append(route)
        return [r for routes in by_column.values() for r in routes[:: max(1, len(routes) - 1)]]

    def _format_label(self, route: Route) -> str:
        delay = f"\ndelay {route.delay}" * (route.delay > 1)
        if route.link is None:
            return "" if self._has_band(route) else format_count(len(route.uses), "link") + delay
        if self.symbols:
            symbol = self.symbols.format_parameter(*route.link)
            return type(symbol)(symbol + delay.replace("\n", ", "))
        parameter = self.network.weight(*route.link)
        if parameter.value is None:
            return delay.strip()
        if parameter.share and len(parameter.share) <= 4:
            return f"{truncate_label(parameter.share)} = {format_number(parameter.value)}{delay}"
        return format_number(parameter.value) + delay


def interpolate_route(route: Route, fractions: ArrayLike) -> FloatArray:
    """Return the points at `fractions` of the arc length of `route`."""
    points, t = np.array(route.points), np.linspace(0, 1, 12)[:, None, None]
    a, b, c, d = points[:-1:3], points[1::3], points[2::3], points[3::3]
    trace = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
    trace = trace.transpose(1, 0, 2).reshape(-1, 2)
    lengths = np.r_[0, np.hypot(*np.diff(trace, axis=0).T).cumsum()]
    distances = np.multiply(fractions, lengths[-1])
    return np.column_stack([np.interp(distances, lengths, values) for values in trace.T])
