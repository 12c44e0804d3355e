"""The figure of the mean |δ| by depth, which shows vanishing and exploding gradients."""

from math import ceil

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from neurosim.core import FloatArray
from neurosim.errors import InputError, format_count
from neurosim.plot import palette
from neurosim.plot.figures.labels import label_ends
from neurosim.plot.figures.style import (
    apply_style,
    count_finite_rows,
    mask_overflow,
    prepare_axes,
    set_integer_ticks,
    set_log_scale,
    split_axes,
    style_axes,
)
from neurosim.plot.snapshots import Course, select_even_indices
from neurosim.training import Simulation

MAX_LINES = 12


@apply_style()
def gradients(source: Course | Simulation, ax: Axes | None = None) -> Axes:
    """Draw the mean |δ| by depth or, for an unrolled network, by time step.

    Parameters
    ----------
    source
        A Course, to draw the values over training, or a Simulation, to draw the current values.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The main Axes.

    Raises
    ------
    InputError
        If the Course was created with `deltas=False`.
    """
    course = source if isinstance(source, Course) else Course(source)
    if not course.mean_deltas:
        raise InputError("the Course recorded no δ values; create it with deltas=True")
    means = mask_overflow(course.mean_deltas)
    # After divergence, end the curves at the last snapshot whose values are all finite.
    means = means[: max(1, count_finite_rows(means))]
    epochs, is_zero = course.epochs[: len(means)], means < 1e-200
    means[is_zero] = np.nan  # a log axis cannot show 0
    if len(means) == 1:
        ax = prepare_axes(ax, 6.4, 4.2)
        _draw_depth_profile(ax, course, means, "mean |δ|")
        set_log_scale(ax)
        return ax

    ax, profile_ax = split_axes(ax, [(0, 0, 5.9, 4.4), (7.7, 0, 2.9, 4.4)])
    levels, end_labels = select_even_indices(len(course.levels), MAX_LINES), []
    for k, color in zip(levels, colormaps["viridis"](np.linspace(0, 0.85, len(levels)))):
        name = f"t = {course.levels[k]}" if course.is_unrolled else f"depth {course.levels[k]}"
        ax.plot(epochs, means[:, k], color=color, linewidth=2, label=name)
        end_labels.append((means[-1, k], name + ": 0" * bool(is_zero[-1, k]), color))
    style_axes(ax, "epoch", "mean |δ|")
    ax.set_xlim(epochs[0], epochs[-1])
    if epochs[-1] - epochs[0] >= 1:
        set_integer_ticks(ax.xaxis)
    profile_ax.sharey(ax)
    _draw_depth_profile(profile_ax, course, means, "")
    set_log_scale(ax)
    label_ends(ax, end_labels, size=11)
    return ax


def _draw_depth_profile(ax: Axes, course: Course, means: FloatArray, label: str) -> None:
    """Draw the first and the last snapshot, with depth on the x axis."""
    for k in select_even_indices(len(means), 2):
        color = palette.FOREGROUND if k == len(means) - 1 else palette.OUTLINE
        marker = "o" if len(course.levels) <= 40 else ""
        name = _format_epoch(course.epochs[k])
        ax.plot(course.levels, means[k], color=color, linewidth=2, marker=marker, label=name)
    style_axes(ax, "time step" if course.is_unrolled else "depth", label)
    ax.set_xlim(course.levels[0] - 0.5, course.levels[-1] + 0.5)
    set_integer_ticks(ax.xaxis)
    if np.isnan(means).all():
        ax.set_ylim(1e-3, 1)
        ax.text(0.5, 0.5, "every δ is 0 or not finite", ha="center", transform=ax.transAxes)
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        borderaxespad=0,
        fontsize=10,
        handlelength=1.2,
        columnspacing=1,
    )


def _format_epoch(epochs: float) -> str:
    if epochs % 1:
        return f"in epoch {ceil(epochs):,}"
    return f"after {format_count(int(epochs), 'epoch')}" if epochs else "at the start"
