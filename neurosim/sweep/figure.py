"""A sweep's error curves: `neurosim.plot.save("curves.png", curves, sweep, by="update")`."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from neurosim.errors import InputError
from neurosim.plot import palette, select_even_indices
from neurosim.plot.figures.style import (
    apply_style,
    prepare_axes,
    set_integer_ticks,
    set_log_scale,
    style_axes,
)
from neurosim.sweep.grid import Sweep

MAX_LINES = 60  # per setting
LINE_STYLES = ("-", "--", ":", "-.")
MAX_SETTINGS = len(palette.CLASSES) * len(LINE_STYLES)
HEADROOM = 30  # y limit / median initial error, so that a diverging run does not flatten others


def validate_drawable(sweep: Sweep) -> None:
    """Raise InputError if `sweep` has more settings than there are distinct line styles."""
    if len(sweep.settings) > MAX_SETTINGS:
        raise InputError(
            f"a figure can show at most {MAX_SETTINGS} settings, got {len(sweep.settings):,}; "
            "vary fewer values"
        )


@apply_style()
def curves(sweep: Sweep, by: Literal["epoch", "update"] = "epoch", ax: Axes | None = None) -> Axes:
    """Draw each setting's error curves: a thin line per seed and a thick one for the median.

    Parameters
    ----------
    sweep
        A sweep that was created with `curves=True`.
    by
        The unit of the x axis.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The Axes that was drawn in.

    Raises
    ------
    InputError
        If `sweep` has more than `MAX_SETTINGS` settings.
    """
    validate_drawable(sweep)
    ax, initial_errors, min_error = prepare_axes(ax, 7.2, 4.2), [], np.inf
    for index, setting in enumerate(sweep.settings):
        # Sort by final error, so that an evenly spaced subset covers the whole range.
        ranked = sorted(setting.runs, key=lambda r: np.inf if r.error is None else r.error)
        lines = [np.column_stack([getattr(r.curve, by), r.curve.error]) for r in ranked if r.curve]
        cycle_index, color_index = divmod(index, len(palette.CLASSES))
        color = palette.CLASSES[color_index]
        label = f"{setting.label or setting.scenario.name}: {setting.count('success')} of "
        label += f"{len(ranked)} succeed"
        if diverged_count := setting.count("diverged"):
            label += f", {diverged_count} diverge"
        median = lines[(len(lines) - 1) // 2] if lines else np.empty((0, 2))
        line_style = LINE_STYLES[(color_index + cycle_index) % len(LINE_STYLES)]  # shows overlaps
        marker = "o" if len(median) == 1 else ""
        ax.plot(*median.T, color=color, lw=2.2, ls=line_style, marker=marker, label=label)
        seed_lines = [lines[k] for k in select_even_indices(len(lines), MAX_LINES)]
        ax.add_collection(LineCollection(seed_lines, colors=color, lw=0.7, alpha=0.25, zorder=1))
        initial_errors += [line[0, 1] for line in seed_lines]
        minima = (line[:, 1].min(where=line[:, 1] > 0, initial=np.inf) for line in seed_lines)
        min_error = min([min_error, *minima])

    style_axes(ax, "epoch" if by == "epoch" else "updates of the weights", "mean E of a sample")
    set_integer_ticks(ax.xaxis)
    ax.set_xlim(left=0)
    if np.isfinite(min_error) and ax.dataLim.y0 >= 0:  # the loss `output` can be negative
        top = min(ax.dataLim.y1 * 1.5, HEADROOM * max(np.median(initial_errors), min_error))
        ax.set_ylim(max(min_error / 1.5, top * 1e-16), top)
        set_log_scale(ax)
    ax.legend(loc="upper left", bbox_to_anchor=(0, -0.16), borderaxespad=0)
    return ax
