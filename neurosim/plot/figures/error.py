"""The figure of the error by epoch."""

import numpy as np
from matplotlib.axes import Axes

from neurosim.errors import InputError
from neurosim.plot import palette
from neurosim.plot.figures.labels import label_ends
from neurosim.plot.figures.style import (
    apply_style,
    format_number,
    mask_overflow,
    prepare_axes,
    select_extremes,
    set_integer_ticks,
    set_log_scale,
    style_axes,
)
from neurosim.plot.snapshots import error_curves
from neurosim.training import Simulation


@apply_style()
def error(sim: Simulation, ax: Axes | None = None) -> Axes:
    """Draw the mean train and test error per sample for each completed epoch.

    Parameters
    ----------
    sim
        The simulation whose history is drawn.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The Axes that was drawn in.

    Raises
    ------
    InputError
        If no epoch has completed.
    """
    if not sim.history:
        raise InputError("no epoch has finished, so there is no error to draw; train first")
    ax, curves, end_labels = prepare_axes(ax, 7.2, 4.2), error_curves(sim), []
    available_curves = [curve for curve in curves if curve is not None]
    for name, errors, color in zip(curves._fields, available_curves, (palette.TRAIN, palette.TEST)):
        indices = select_extremes(errors)
        marker = "o" if len(errors) <= 30 else ""
        ax.plot(
            indices + 1,
            mask_overflow(errors[indices]),
            c=color,
            lw=2,
            marker=marker,
            ms=4,
            label=name,
        )
        end_labels.append((errors[-1], f"{name} {format_number(errors[-1])}", color))
    style_axes(ax, "epoch", f"mean E of a sample ({sim.loss.name.replace('_', ' ')})")
    set_integer_ticks(ax.xaxis)
    ax.set_xlim(0, 1.01 * len(sim.history))
    finite = mask_overflow(np.concatenate(available_curves))
    finite = finite[np.isfinite(finite)]
    if len(finite) and finite.max() / 30 > finite.min() > 0:
        set_log_scale(ax)
    else:
        low, high = finite.min(initial=0), finite.max(initial=0)  # the `output` loss has any sign
        ax.set_ylim(1.05 * low, 1.05 * high if high > low else 1)
    if curves.test is not None and np.isfinite(curves.test).any():
        best_index = int(np.nanargmin(curves.test))
        if curves.test[best_index] < curves.test[-1] - 0.1 * abs(curves.test[-1]):
            best_line = ax.axvline(best_index + 1, color=palette.TEST, linewidth=1, linestyle=":")
            best_error = format_number(curves.test[best_index])
            label = f"lowest test error: {best_error} in epoch {best_index + 1:,}"
            ax.legend(
                [best_line], [label], loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0
            )
    label_ends(ax, end_labels, size=12)
    return ax
