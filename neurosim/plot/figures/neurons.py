"""The neurons of the network figure, with their names, values and thresholds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle, FancyBboxPatch, Patch

from neurosim.core import FloatArray, Network
from neurosim.errors import format_count
from neurosim.explain.notation import Notation
from neurosim.plot import palette
from neurosim.plot.figures.labels import Anchor, LabelPlacer, measure_text
from neurosim.plot.figures.style import DIVERGING_COLORMAP, MathText, format_number, truncate_label
from neurosim.plot.figures.symbols import SymbolFormatter, format_range
from neurosim.plot.layout import Layout, Node
from neurosim.plot.layout.columns import strip_time_step

MIN_FONT_SIZE = 5.5
MAX_THRESHOLD_ROUTES = 100  # with more routes, thresholds are omitted
MAX_NAMED_NEURONS = 100  # with more, names are omitted beside the neurons of inner columns
MAX_ANNOTATED = 30  # with more, values and thresholds are omitted
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


class NeuronDrawing:
    """A renderer of nodes, colored by `values` (by neuron index, NaN if unknown).

    The circles share one color scale. Each box has its own scale, stated in its caption.
    """

    def __init__(
        self,
        ax: Axes,
        network: Network,
        layout: Layout,
        scale: float,
        values: FloatArray,
        symbol: str,
        symbols: SymbolFormatter | None = None,
    ) -> None:
        self.symbols = symbols  # if set, labels are symbols instead of names and thresholds
        self.ax, self.network, self.layout, self.scale = ax, network, layout, scale
        self.values, self.symbol = values, symbol
        self.circles = [node for node in layout.nodes if not node.is_box]
        self.boxes = [node for node in layout.nodes if node.is_box]
        self.circle_values = self._get_values([node.names[0] for node in self.circles])
        self.color_limit = _find_max_magnitude(self.circle_values)
        self.last_column = max(node.column for node in layout.nodes)
        self.line_width = min(1.5, max(0.7, scale / 22))

    def _get_values(self, names: Sequence[str]) -> FloatArray:
        return self.values[[self.network.wiring.index_by_name[name] for name in names]]

    def _get_color_limit(self, box: Node) -> float:
        """Return the limit of a box's color scale, which is the same in all time steps."""
        copies = [b for b in self.boxes if b.time and b.title == box.title] if box.time else [box]
        names = [name for copy in copies for name in copy.names]
        return _find_max_magnitude(self._get_values(names))

    @property
    def legend(self) -> dict[str, Artist]:
        """Legend entries for the highest and the lowest value."""
        finite_values = self.circle_values[np.isfinite(self.circle_values)]
        extremes = np.array([finite_values.max(initial=0), finite_values.min(initial=0)])
        fills = _compute_fills(extremes, self.color_limit, [palette.BACKGROUND])
        return {
            f"{self.symbol} = {format_number(extreme)}": Patch(
                facecolor=fill, edgecolor=palette.OUTLINE
            )
            for extreme, fill in zip(extremes, fills)
            if extreme
        }

    def draw(self) -> None:
        """Draw the circles and the boxes with their cells."""
        if self.circles:
            defaults = [
                palette.PANEL if n.role == "input" else palette.BACKGROUND for n in self.circles
            ]
            fills = _compute_fills(self.circle_values, self.color_limit, defaults)
            self._draw_discs(self.circles, 1.0, fills)
        if outputs := [node for node in self.circles if node.role == "output"]:
            self._draw_discs(outputs, 0.86, "none")
        for box in self.boxes:
            corner = box.x - box.width / 2, box.y - box.height / 2
            frame = FancyBboxPatch(corner, box.width, box.height, "round,pad=0,rounding_size=0.2")
            frame.set(
                fc=palette.BACKGROUND,
                ec=palette.FOREGROUND,
                lw=self.line_width,
                zorder=4,
                clip_on=False,
            )
            self.ax.add_artist(frame)
            centers, side = box.compute_cells()
            values = self._get_values(box.names[: box.count])
            cells = PolyCollection(
                np.array(centers[: box.count])[:, None] + 0.84 * side * _CORNERS,
                facecolors=_compute_fills(values, self._get_color_limit(box), [palette.OUTLINE]),
                edgecolors=palette.OUTLINE,
                linewidths=0.3 if side * self.scale > 3 else 0,
                zorder=4.5,
            )
            self.ax.add_collection(cells, autolim=False)

    def _draw_discs(self, nodes: list[Node], diameter: float, fills: FloatArray | str) -> None:
        discs = EllipseCollection(diameter, diameter, 0, units="xy", zorder=4, clip_on=False)
        discs.set(offsets=[(n.x, n.y) for n in nodes], offset_transform=self.ax.transData)
        discs.set(
            facecolor=fills, edgecolor=palette.FOREGROUND, linewidth=self.line_width * diameter**4
        )
        self.ax.add_collection(discs, autolim=False)

    def highlight(self, name: str) -> None:
        """Draw a ring around neuron `name`, or around its cell in a box."""
        node = self.layout.nodes[self.layout.node_of[name]]
        center, radius = (node.x, node.y), 0.55
        if node.is_box:
            centers, side = node.compute_cells()
            center, radius = centers[node.names.index(name)], max(0.7 * side, 0.2)
        ring = Circle(center, radius, fill=False, ec=palette.CURRENT, lw=max(2, self.scale / 10))
        self.ax.add_artist(ring).set(zorder=5 if node.is_box else 3.8, clip_on=False)

    def label_nodes(self, labels: LabelPlacer, size: float) -> None:
        """Write each name inside its circle if it fits, and else beside it."""
        labels.reserve([(n.x, n.y, n.width, n.height) for n in self.layout.nodes])
        inner_titles, labeled_rows = self._draw_inner_titles(), set()
        anchors: list[Anchor]
        for node in self.boxes + self.circles:
            text = (
                self._format_caption(node)
                if node.is_box
                else self._format_outer_label(node, inner_titles)
            )
            if node.time and node.function and not node.is_box:  # one label serves the row
                text = f"{text or truncate_label(node.title)} ({node.function})"
            if not text or (node.time and (text, node.y) in labeled_rows):
                continue
            labeled_rows.add((text, node.y))
            if node.time:
                anchors = [((self.layout.steps[0].left - 0.4, node.y), (-1, 0))]
            elif node.is_box:
                anchors = [_get_side_anchor(node, 0, 1), _get_side_anchor(node, 0, -1)]
            elif node.column in (0, self.last_column):
                anchors = [_get_side_anchor(node, 1 if node.column else -1, 0)]
            elif len(self.circles) <= MAX_NAMED_NEURONS:
                anchors = [_get_side_anchor(node, 0, -1), _get_side_anchor(node, 0, 1)]
            else:
                continue
            labels.place_text(
                text, size if node.is_box else min(size, max(7, 0.9 * self.scale)), anchors
            )

    def _draw_inner_titles(self) -> set[str]:
        """Draw the titles that fit inside their circles at one font size, and return them."""
        size = min(17.0 if self.symbols else 15.0, 0.44 * self.scale)
        if size < MIN_FONT_SIZE:
            return set()
        max_sizes = {
            n.title: 0.72 * self.scale / (measure_text(self._format_title(n))[0] or 1)
            for n in self.circles
        }
        min_size, overflowing = float(np.clip(0.6 * size, MIN_FONT_SIZE, 9)), set()
        for node in self.circles:  # if one title does not fit, move its whole column outside
            is_outer_column = node.column in (0, self.last_column) and not node.time
            if max_sizes[node.title] < max(min_size, 7 * is_outer_column):
                overflowing.add((node.column, node.role))
        excluded = {node.title for node in self.circles if (node.column, node.role) in overflowing}
        max_sizes = {
            title: max_size for title, max_size in max_sizes.items() if title not in excluded
        }
        size = min([size, *max_sizes.values()])
        for node, value in zip(self.circles, self.circle_values):
            if node.title in max_sizes:
                color = (
                    palette.BACKGROUND
                    if abs(value) > 0.7 * self.color_limit
                    else palette.FOREGROUND
                )
                title = self._format_title(node)
                text = self.ax.text(node.x, node.y, title, size=size, color=color, ha="center")
                text.set(va="center_baseline", zorder=6, parse_math=isinstance(title, MathText))
        return set(max_sizes)

    def _format_title(self, node: Node) -> str:
        return truncate_label(self.symbols.format_title(node) if self.symbols else node.title)

    def _format_caption(self, box: Node) -> str:
        if self.symbols and not box.time and np.isnan(self.values).all():
            ends = map(self.symbols.format_output, (box.names[0], box.names[-1]))
            if caption := format_range(*ends):
                return caption
        count = "×".join(map(str, box.shape or [f"{box.count:,}"])).removesuffix("×1")
        if box.shape and box.title == box.cell_layer:
            count = format_count(box.shape[-1], "cell")
        details = ", ".join(filter(None, [count, box.function]))
        caption, limit = f"{truncate_label(box.title)} ({details})", self._get_color_limit(box)
        return f"{caption}\n|{self.symbol}| ≤ {format_number(limit, 2)}" if limit else caption

    def _format_outer_label(self, node: Node, inner_titles: set[str]) -> str:
        """Return a circle's label, or its title if that is not drawn inside."""
        label = self.network[node.names[0]].label
        if label and node.title != node.names[0]:
            label = strip_time_step(label)
        if self.symbols and isinstance(title := self._format_title(node), MathText):
            output = self.symbols.format_output(node.names[0])
            if node.title not in inner_titles:
                return output
            return "" if output == title or node.role == "hidden" else output
        if node.title in inner_titles:
            return truncate_label(label) if label and label != node.title else ""
        return truncate_label(label or node.title)

    @property
    def _has_annotation_space(self) -> bool:
        min_scale = 25 if self.layout.steps else 15
        return len(self.circles) <= MAX_ANNOTATED and self.scale >= min_scale

    def label_values(self, labels: LabelPlacer, size: float) -> None:
        """Write the values above the neurons, if there is enough space."""
        if not self._has_annotation_space:
            return
        for node, value in zip(self.circles, self.circle_values):
            if not np.isnan(value):
                text = f"{self.symbol} = {format_number(value)}"
                labels.place_text(text, size, self._list_anchors(node, -1), color=palette.MUTED)

    def label_thresholds(
        self, labels: LabelPlacer, size: float, notation: Notation, only_neuron: str | None
    ) -> None:
        """Write the thresholds below all neurons or `only_neuron`, if there is enough space."""
        if not self._has_annotation_space or len(self.layout.routes) > MAX_THRESHOLD_ROUTES:
            return
        if self.color_limit and self.scale < 40:
            return
        for node in self.circles:
            theta = self.network[node.names[0]].threshold_parameter
            names = node.title, strip_time_step(node.title)
            is_selected = only_neuron in names if only_neuron else (node.time or 1) == 1
            if theta is None or not is_selected:
                continue
            if self.symbols:
                text = self.symbols.format_parameter(None, node.names[0])
            elif theta.value is None:
                continue
            else:
                letter = (
                    "ω₀" if notation.has_bias else notation.get_letters(node.names[0]).threshold
                )
                text = f"{letter} = {format_number(notation.get_sign(None) * theta.value)}"
                text += ", frozen" * theta.frozen
            color = palette.FOREGROUND if self.symbols else palette.MUTED
            labels.place_text(text, size, self._list_anchors(node, 1), color=color)

    def label_functions(self, labels: LabelPlacer, size: float) -> None:
        """Write the aggregation and activation above each circle or uniform column."""
        columns: dict[int, list[Node]] = {}
        for node in self.circles:
            if node.function and not node.time:
                columns.setdefault(node.column, []).append(node)
        for nodes in columns.values():
            is_uniform = len({node.function for node in nodes}) == 1
            for node in [min(nodes, key=lambda n: n.y)] if is_uniform else nodes:
                above = [((node.x, node.y - 0.55 - k / 8), (0, -1)) for k in range(8)]
                anchors = above if is_uniform else [above[0], *self._list_anchors(node, -1)]
                labels.place_text(node.function, size, anchors, color=palette.MUTED, style="italic")

    def _list_anchors(self, node: Node, dy: int) -> list[Anchor]:
        """Return candidate label anchors for a circle. `dy` is −1 for above and 1 for below."""
        column = [other for other in self.circles if other.column == node.column]
        if len(column) > 4 and node.column in (0, self.last_column):
            dx = 1 if node.column else -1
            return [((node.x + dx * (0.64 + k / 2), node.y), (dx, 0)) for k in range(24)]
        corners = [((node.x + dx * 0.51, node.y + dy * 0.1), (dx, dy)) for dx in (1, -1)]
        return [_get_side_anchor(node, 0, dy), _get_side_anchor(node, 0, -dy), *corners]


def _find_max_magnitude(values: FloatArray) -> float:
    return float(abs(values[np.isfinite(values)]).max(initial=0.0))


def _compute_fills(values: FloatArray, limit: float, defaults: list[str]) -> FloatArray:
    fills = DIVERGING_COLORMAP(0.5 + 0.5 * (values.clip(-limit, limit) / (limit or 1.0)))
    return np.where(np.isnan(values)[:, None], to_rgba_array(defaults), fills)


def _get_side_anchor(node: Node, dx: int, dy: int) -> Anchor:
    return (node.x + dx * (node.width / 2 + 0.14), node.y + dy * (node.height / 2 + 0.05)), (dx, dy)
