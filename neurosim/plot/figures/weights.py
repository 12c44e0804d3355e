"""The weights figure: trajectories over training, or the current values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from neurosim.core import FloatArray, IndexArray, Network
from neurosim.errors import InputError
from neurosim.plot import palette
from neurosim.plot.figures import tiles
from neurosim.plot.figures.labels import label_ends, measure_text
from neurosim.plot.figures.style import (
    Box,
    apply_style,
    count_finite_rows,
    format_number,
    get_size_in_points,
    mask_overflow,
    prepare_axes,
    set_integer_ticks,
    split_axes,
    style_axes,
    truncate_label,
)
from neurosim.plot.layout.columns import assign_layers, strip_time_step
from neurosim.plot.snapshots import Course, select_even_indices
from neurosim.training import Simulation

MAX_PANELS = 6
MAX_TILE_SETS = 2
MAX_LABELS = 20  # with more, parameters are not labeled individually
MAX_PANEL_TRAJECTORIES = 150
MAX_MATRIX_SIZE = 300  # cells along one side


@apply_style()
def weights(source: Course | Simulation | Network, ax: Axes | None = None) -> Axes:
    """Draw the weights and thresholds, with a panel per depth if there are many.

    Convolution kernels and receptive fields over an input image are drawn as images.

    Parameters
    ----------
    source
        A Course, to draw trajectories, or a Simulation or Network, to draw the current values.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The first panel.

    Raises
    ------
    InputError
        If the network has no links.
    """
    course = source if isinstance(source, Course) and len(source.epochs) > 1 else None
    sim = source.sim if isinstance(source, Course) else source
    network = sim.network if isinstance(sim, Simulation) else sim
    if not network.link_count:
        raise InputError("the network has no weights to draw; link its neurons")
    selection = _ParameterSelection(network)
    tile_sets = tiles.extract_kernels(network) or tiles.extract_receptive_fields(network)
    tile_sets = tile_sets[:MAX_TILE_SETS]
    uses = selection.uses
    if len(uses) <= MAX_LABELS and not tile_sets:
        ax = prepare_axes(ax, 7.2, 4.6) if course else prepare_axes(ax, 6.0, 0.6 + 0.32 * len(uses))
        if course:
            selection.draw_trajectories(course, uses, ax, has_labels=True)
        else:
            selection.draw_bars(ax)
        return ax

    if course is None:  # matrices omit thresholds, and the weights shown as tiles
        tiled = [image.ravel() for tile_set in tile_sets for image in tile_set.images.values()]
        uses = uses[~np.isin(selection.parameter[uses], np.concatenate([[], *tiled]))]
        uses = uses[selection.source[uses] >= 0]
    parts = selection.split_by_depth(uses, MAX_PANELS)
    has_labels = course is not None and not tile_sets and max(map(len, parts)) <= MAX_LABELS / 2
    gap = 1.2 if course else 1.5
    if has_labels:  # reserve space for the labels between the panels
        gap = 0.9 + max(measure_text(selection.format_name(use), 9)[0] for use in uses) / 72
    axes = split_axes(ax, _compute_panel_boxes(len(parts), len(tile_sets), gap))
    for part, panel in zip(parts, axes):
        if course:
            selection.draw_trajectories(course, part, panel, has_labels)
        else:
            selection.draw_matrix(part, panel)
        panel.set_title(selection.format_title(part))
    for tile_set, panel in zip(tile_sets, axes[len(parts) :]):
        tiles.draw_tiles(panel, network, tile_set)
    return axes[0]


def _compute_panel_boxes(chart_count: int, tile_set_count: int, gap: float) -> list[Box]:
    """Return boxes in inches: a grid of charts, then a column of tile sets to its right."""
    if tile_set_count:
        columns, width = (2, 2.3) if chart_count > 2 else (min(chart_count, 1), 4.2)
    else:
        columns, width = (3, 3.3) if chart_count in (3, 5, 6) else (min(chart_count, 2), 4.2)
    rows = -(-chart_count // columns) if chart_count else 1
    height = (4.0, 2.3, 1.4)[rows - 1]
    boxes = [
        (k % columns * (width + gap), (rows - 1 - k // columns) * (height + 1.1), width, height)
        for k in range(chart_count)
    ]
    pitch = (rows * (height + 1.1) - 0.5) / (tile_set_count or 1)
    left = columns * (width + gap)
    return boxes + [(left, k * pitch, 5.6, pitch - 0.6) for k in reversed(range(tile_set_count))]


class _ParameterSelection:
    """The first use of each trainable parameter, or of every parameter if all are frozen."""

    def __init__(self, network: Network) -> None:
        self.source, self.target, self.parameter = network.wiring.parameter_uses
        self.values = np.array(network.parameters.values)
        self.assignments, links = assign_layers(network)
        labels = (neuron.label for neuron in network.wiring.neurons)
        self.titles = [
            truncate_label(strip_time_step(label) if label and a.time else label or a.name)
            for label, a in zip(labels, self.assignments)
        ]
        self.delay = np.zeros(len(self.source), np.intp)
        self.delay[links.use] = links.delay
        self.depth = np.array([a.depth for a in self.assignments])[self.target]
        first_uses = np.sort(np.unique(self.parameter, return_index=True)[1])
        is_frozen = np.array(network.parameters.frozen, bool)
        trainable = first_uses[~is_frozen[self.parameter[first_uses]]]
        self.uses = trainable if len(trainable) else first_uses

    def format_source(self, use: int) -> str:
        delay = self.delay[use]
        return self.titles[self.source[use]] + f"@t−{delay}" * bool(delay)

    def format_target(self, use: int) -> str:
        return self.titles[self.target[use]]

    def format_name(self, use: int) -> str:
        if self.source[use] < 0:
            return f"θ({self.format_target(use)})"
        return f"w({self.format_source(use)}, {self.format_target(use)})"

    def split_by_depth(self, uses: IndexArray, max_count: int) -> list[IndexArray]:
        depths = np.unique(self.depth[uses])
        parts = np.array_split(depths, min(len(depths), max_count)) if len(depths) else []
        return [uses[np.isin(self.depth[uses], part)] for part in parts]

    def format_title(self, uses: IndexArray) -> str:
        assignments = [self.assignments[k] for k in np.unique(self.target[uses])]
        names = list(dict.fromkeys(truncate_label(a.group or a.name) for a in assignments))
        if len(names) <= 3 and sum(map(len, names)) <= 20:
            return f"into {', '.join(names)}"
        if not self.depth.any():  # every link is delayed
            return "into the next time step"
        depths = {min(a.depth for a in assignments), max(a.depth for a in assignments)}
        return f"into depth {' to '.join(f'{depth:,}' for depth in sorted(depths))}"

    def draw_bars(self, ax: Axes) -> None:
        values = np.nan_to_num(self.values[self.parameter[self.uses]])
        colors = _get_sign_colors(values)
        bars = ax.barh(range(len(values)), values.clip(-1e100, 1e100), 0.7, color=colors)
        ax.bar_label(bars, [format_number(value) for value in values], padding=4, size=10)
        style_axes(ax, "value", "", grid=False)
        ax.set_yticks(range(len(values)), [self.format_name(use) for use in self.uses])
        ax.axvline(0, color=palette.MUTED, linewidth=0.8)
        ax.use_sticky_edges = False
        ax.margins(x=0.18)
        ax.invert_yaxis()

    def draw_trajectories(
        self, course: Course, uses: IndexArray, ax: Axes, has_labels: bool
    ) -> None:
        column = {index: k for k, index in enumerate(course.parameters.tolist())}
        drawn_uses = uses[np.isin(self.parameter[uses], course.parameters)]
        drawn_uses = drawn_uses[select_even_indices(len(drawn_uses), MAX_PANEL_TRAJECTORIES)]
        values = mask_overflow(course.values)[:, [column[k] for k in self.parameter[drawn_uses]]].T
        # After divergence, end the trajectories at the last snapshot whose values are all finite.
        end = max(2, count_finite_rows(values.T))
        epochs, values = course.epochs[:end], values[:, :end]
        colors = _get_sign_colors(values[:, -1])
        lines = LineCollection(
            [np.c_[epochs, path] for path in values],
            colors=colors,
            linewidths=2 if has_labels else 1.4 if len(drawn_uses) <= 50 else 0.8,
            linestyles=[(0, (1, 1.2)) if self.source[use] < 0 else "solid" for use in drawn_uses],
            alpha=0.9 if has_labels else 0.7,
        )
        ax.add_collection(lines)
        ax.autoscale_view()
        ax.axhline(0, color=palette.OUTLINE, linewidth=1, zorder=0.6)
        ax.set_xlim(epochs[0], epochs[-1])
        is_only_panel = len(uses) == len(self.uses)
        style_axes(ax, "epoch", "value" * is_only_panel)
        if epochs[-1] - epochs[0] >= 1:
            set_integer_ticks(ax.xaxis, 5 if get_size_in_points(ax)[0] > 200 else 3)
        if has_labels:
            end_labels = list(zip(values[:, -1], map(self.format_name, drawn_uses), colors))
            label_ends(ax, end_labels, size=11 if is_only_panel else 9)
            return
        notes = [f"{len(drawn_uses)} of {len(uses):,}"] * (len(drawn_uses) < len(uses))
        notes += ["θ dotted"] * bool((self.source[drawn_uses] < 0).any())
        separator = ", " if get_size_in_points(ax)[0] > 280 else "\n"
        ax.set_title(separator.join(notes), loc="right", size=9, color=palette.MUTED)

    def draw_matrix(self, uses: IndexArray, ax: Axes) -> None:
        """Draw sources as rows and targets as columns. A merged cell shows its largest weight."""
        uses = uses[np.argsort(abs(self.values[self.parameter[uses]]), kind="stable")]
        values = self.values[self.parameter[uses]]
        cell_indices: list[IndexArray] = []
        first_index_by_name = {a.name: k for k, a in reversed(list(enumerate(self.assignments)))}
        first_copy = np.array([first_index_by_name[a.name] for a in self.assignments])
        style_axes(ax, "", "", grid=False)
        axes_width, axes_height = get_size_in_points(ax)
        targets = first_copy[self.target[uses]]
        sources = first_copy[self.source[uses]] + self.delay[uses] * len(self.assignments)
        for axis, length, keys, format_tick in (
            (ax.xaxis, axes_width, targets, self.format_target),
            (ax.yaxis, axes_height, sources, self.format_source),
        ):
            _, firsts, indices = np.unique(keys, return_index=True, return_inverse=True)
            scale = min(1.0, MAX_MATRIX_SIZE / len(firsts))
            cell_indices.insert(0, (indices * scale).astype(np.intp))
            max_ticks = int(length / 12)
            ticks = select_even_indices(len(firsts), max_ticks if len(firsts) <= max_ticks else 5)
            axis.set_ticks(ticks * scale + 0.5, [format_tick(use) for use in uses[firsts[ticks]]])
        cells = np.full([indices.max() + 1 for indices in cell_indices], np.nan)
        cells[tuple(cell_indices)] = values
        max_magnitude = np.nanmax(abs(values), initial=0) or 1.0
        rows, columns = cells.shape
        image = tiles.draw_signed_image(ax, cells, max_magnitude, (0, columns, rows, 0))
        # Limit the cell width. Do not resize the Axes: the other panels are positioned from it.
        width_fraction = min(1.0, 30 * columns / axes_width)
        ax.set_xlim(0, columns / width_fraction)
        ax.add_artist(
            Rectangle((0, 0), columns, rows, fill=False, ec=palette.OUTLINE, clip_on=False)
        )
        ax.tick_params(length=0, labelsize=9)
        ax.tick_params("x", labelrotation=90)
        ax.spines[:].set_visible(False)
        tiles.draw_color_bar(ax, image, width_fraction)


def _get_sign_colors(values: FloatArray) -> list[str]:
    return [palette.POSITIVE if value >= 0 else palette.NEGATIVE for value in values]
