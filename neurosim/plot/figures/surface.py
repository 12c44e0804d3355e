"""The figure of the loss over two parameters, with the path of the descent."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from neurosim.core import FloatArray
from neurosim.errors import format_count
from neurosim.plot import palette
from neurosim.plot.figures.style import (
    apply_style,
    format_number,
    make_marker,
    mask_overflow,
    split_axes,
    style_axes,
)
from neurosim.plot.snapshots import select_even_indices
from neurosim.plot.trajectory import (
    LossSurface,
    Trajectory,
    compute_loss_surface,
    parse_surface_axes,
)

LEVEL_COUNT = 14
MAX_PATH_POINTS = 20_000
MAX_MARKED_POINTS = 80
_COLORMAP = LinearSegmentedColormap.from_list("loss", [palette.BACKGROUND, "#9cc3dc", "#2f6690"])


@apply_style()
def surface(trajectory: Trajectory, ax: Axes | None = None) -> Axes:
    """Draw contours of the mean training error over two parameters, and their path.

    Parameters
    ----------
    trajectory
        The recorded values of two parameters. All others are held at their current values.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The Axes that was drawn in.

    Raises
    ------
    InputError
        If the expressions of `trajectory` are not two different parameters.
    """
    sim, grid = trajectory.sim, compute_loss_surface(trajectory)
    references = parse_surface_axes(sim.network, list(trajectory.series))
    ax, colorbar_ax = split_axes(ax, [(0, 0, 6.4, 4.8), (6.6, 0, 0.2, 4.8)])
    style_axes(ax, str(references[0]), str(references[1]), grid=False)
    ax.set(xlim=grid.x[[0, -1]], ylim=grid.y[[0, -1]])
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda value, _: format_number(round(value, 9), 6))
    label = f"mean E of a sample ({sim.loss.name.replace('_', ' ')})"
    if grid.sample_count < len(sim.data.train):
        label += f"\nover {grid.sample_count} of {len(sim.data.train):,} training rows"
    _draw_contours(ax, colorbar_ax, grid, label)
    _draw_path(ax, grid.path, "diverging" if grid.is_diverging else "end")

    table, indices = (
        sim.network.parameters,
        {r.get_parameter(sim.network).index for r in references},
    )
    others = [k for k in sim.network.wiring.parameter_order.tolist() if k not in indices]
    if (count := sum(not table.frozen[k] for k in others)) and len(grid.path) > 1:
        note = (
            f"The surface fixes {format_count(count, 'other trainable parameter')} at the final "
            "state,\nso only the end of the path is sure to lie on it."
        )
        ax.annotate(note, (0, 0), (0, -46), "axes fraction", "offset points", va="top").set(
            size=11, color=palette.MUTED
        )
    return ax


def _draw_contours(ax: Axes, colorbar_ax: Axes, grid: LossSurface, label: str) -> None:
    errors = np.ma.masked_invalid(mask_overflow(grid.errors))
    finite = errors.compressed()
    if not len(finite) or np.ptp(finite) <= 1e-12 * abs(finite).max():
        text = f"E = {format_number(finite[0])} everywhere" if len(finite) else "E overflows"
        ax.text(0.5, 0.93, text, transform=ax.transAxes, ha="center", color=palette.MUTED)
        colorbar_ax.set_visible(False)
        return
    # Quadratic spacing gives equidistant contours around a quadratic minimum.
    fractions = np.linspace(0, 1, LEVEL_COUNT + 1) ** 2
    levels = finite.min() + np.ptp(finite) * fractions
    levels[-1] = finite.max()
    colors = _COLORMAP(np.linspace(0, 1, LEVEL_COUNT))
    filled = ax.contourf(grid.x, grid.y, errors, levels, colors=colors)
    ax.contour(
        grid.x, grid.y, errors, levels[1:-1], colors=palette.MUTED, linewidths=0.4, linestyles="-"
    )
    colorbar = ax.figure.colorbar(filled, colorbar_ax, ticks=levels[::2])
    digits = next(
        (d for d in range(2, 16) if len({format_number(v, d) for v in levels[::2]}) > 7), 16
    )
    colorbar.set_ticklabels([format_number(level, digits) for level in levels[::2]], size=11)
    colorbar.set_label(label, color=palette.FOREGROUND)
    colorbar_ax.spines[:].set_color(palette.MUTED)


def _draw_path(ax: Axes, path: FloatArray, end_name: str) -> None:
    points = path[select_even_indices(len(path), MAX_PATH_POINTS)]
    marker = "o" if len(path) <= MAX_MARKED_POINTS else ""
    handles = ax.plot(*points.T, color=palette.NEGATIVE, lw=1.6, marker=marker, ms=3)
    labels = ["path of training"]
    for name, point, handle in (
        ("start", path[0], make_marker("o", palette.BACKGROUND, palette.FOREGROUND, 9)),
        (end_name, path[-1], make_marker("*", palette.NEGATIVE, palette.FOREGROUND, 15)),
    )[: len(path)]:
        handle.set(data=point[:, None], zorder=3)
        handles.append(ax.add_line(handle))
        labels.append(f"{name} ({', '.join(map(format_number, point))})")
    first = int(len(path) == 1)  # an untrained network has no path
    ax.legend(
        handles[first:],
        labels[first:],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        borderaxespad=0.2,
        handletextpad=0.4,
        columnspacing=1.2,
    )
