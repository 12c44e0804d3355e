"""The figure of each activation function and its derivative, with the z values of the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neurosim.core import FloatArray
from neurosim.errors import format_count
from neurosim.explain.notation import Notation, NotationName
from neurosim.plot import palette
from neurosim.plot.activation_data import ActivationGroup, evaluate_activation, group_activations
from neurosim.plot.figures.style import (
    apply_style,
    format_number,
    mask_overflow,
    split_axes,
    style_axes,
    truncate_label,
)
from neurosim.plot.snapshots import select_even_indices
from neurosim.training import Simulation, require_simulation

MAX_COLUMNS = 4
MAX_MARKERS = 300
MAX_COLORED_NEURONS = 4
MIN_HISTOGRAM_VALUES = 60
MIN_HALF_RANGE = 4.0
PANEL_HEIGHT = 2.0  # inches
BLOCK_HEIGHT = 2 * PANEL_HEIGHT + 2.2  # two panels, their title and their legend


@apply_style()
def activation(
    sim: Simulation,
    ax: Axes | None = None,
    *,
    neuron: str | None = None,
    notation: NotationName = "bias",
) -> Axes:
    """Draw f above f′ for each activation in use, and mark the z values of the training rows.

    Parameters
    ----------
    sim
        The simulation whose current weights produce the z values.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.
    neuron
        The name of the only neuron to draw. By default, all are drawn.
    notation
        The notation of the axis labels.

    Returns
    -------
    Axes
        The top left panel.

    Raises
    ------
    InputError
        If `neuron` or `notation` is invalid.
    """
    symbols = Notation(notation, require_simulation(sim, "activation").network)
    groups = group_activations(sim, neuron)
    width, last_row = max(3.0, 6.4 / len(groups) ** 0.6), (len(groups) - 1) // MAX_COLUMNS
    boxes = [
        (column * (width + 1), (last_row - row) * BLOCK_HEIGHT + bottom, width, PANEL_HEIGHT)
        for row, column in (divmod(k, MAX_COLUMNS) for k in range(len(groups)))
        for bottom in (PANEL_HEIGHT + 0.25, 0)
    ]
    axes = split_axes(ax, boxes)
    for group, top, bottom in zip(groups, axes[::2], axes[1::2]):
        letters = symbols.get_letters(group.neurons[0])
        argument = "z" if symbols.has_bias else f"{letters.sum} − {letters.threshold}"
        style_axes(top, "", f"{letters.function}({argument})")
        style_axes(bottom, argument, f"{letters.function}′({argument})")
        _draw_group(top, bottom, group, len(sim.data.train))
    return axes[0]


def _draw_group(top: Axes, bottom: Axes, group: ActivationGroup, train_size: int) -> None:
    z = mask_overflow(group.z)
    finite = z[np.isfinite(z)]
    limits = 1.08 * finite.min(initial=-MIN_HALF_RANGE), 1.08 * finite.max(initial=MIN_HALF_RANGE)
    if group.activation.name in ("exp", "log", "sqrt", "reciprocal") and np.ptp(finite) > 0:
        limits = finite.min() - 0.2 * np.ptp(finite), finite.max() + 0.2 * np.ptp(finite)
    grid = _make_grid(limits, group.activation.kinks)
    for ax, values in zip((top, bottom), evaluate_activation(group.activation, grid)):
        values[np.isin(grid, group.activation.kinks)] = np.nan  # no line across a jump
        ax.plot(grid, mask_overflow(values), color=palette.FOREGROUND, linewidth=1.8)
        ax.axvline(0, color=palette.OUTLINE, linewidth=1, zorder=1)
        ax.update_datalim([(0, 0)])
        ax.set_xlim(*limits)
        ax.margins(y=0.08)
    top.tick_params(labelbottom=False)

    names, is_colored = group.neurons, 1 < len(group.neurons) <= MAX_COLORED_NEURONS
    is_colored &= z.size < MIN_HISTOGRAM_VALUES
    marker_sets = zip(map(truncate_label, names), z.T) if is_colored else [("data", finite)]
    for (label, points), color in zip(marker_sets, palette.CLASSES):
        points = np.sort(points)[select_even_indices(len(points), MAX_MARKERS)]
        style: dict[str, Any] = (
            {"mec": palette.BACKGROUND, "mew": 0.6} if z.size < MIN_HISTOGRAM_VALUES else {}
        )
        for ax, values in zip((top, bottom), evaluate_activation(group.activation, points)):
            size, alpha = (8, 1) if style else (7, 0.35)
            [markers] = ax.plot(points, mask_overflow(values), "o", ms=size, c=color, alpha=alpha)
            markers.set(label=label, zorder=3 if style else 1.5, **(style or {"mew": 0}))
    if len(finite) >= MIN_HISTOGRAM_VALUES:
        counts, edges = np.histogram(finite, 50, limits)
        heights = 0.5 * counts / counts.max()
        transform = bottom.get_xaxis_transform()
        bars = bottom.stairs(heights, edges, fill=True, transform=transform, zorder=0.8)
        bars.set(color=palette.CLASSES[0], alpha=0.25, linewidth=0, label="histogram")

    subject = format_count(len(names), f"{group.role} neuron")
    rows = format_count(len(z), "row") + f" of {train_size:,}" * (len(z) < train_size)
    slopes = abs(mask_overflow(evaluate_activation(group.activation, finite)[1]))
    slopes = slopes[np.isfinite(slopes)]
    title = f"{group.activation.name}: {truncate_label(names[0]) if len(names) == 1 else subject}"
    title += f"\n{rows}" + (f", mean |f′| = {format_number(slopes.mean())}" if len(slopes) else "")
    top.set_title(title, loc="left", size=12, parse_math=False)
    handles = [*bottom.lines[2:], *bottom.patches]
    bottom.legend(
        handles,
        [str(handle.get_label()) for handle in handles],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.24),
        ncols=MAX_COLORED_NEURONS if max(map(len, names)) <= 4 else 2,
        handletextpad=0.3,
        handlelength=1.2,
        columnspacing=1,
    )


def _make_grid(limits: tuple[float, float], kinks: tuple[float, ...]) -> FloatArray:
    """Return z values within `limits` that are dense near 0 and include both sides of each kink."""
    near_kinks = np.add.outer(kinks, [-1e-9, 0, 1e-9]).ravel()
    grid = np.unique(np.r_[np.linspace(*limits, 400), np.linspace(-8, 8, 320), near_kinks])
    return grid[(grid >= limits[0]) & (grid <= limits[1])]
