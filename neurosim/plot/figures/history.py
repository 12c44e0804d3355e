"""The figure of arbitrary values during training."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neurosim.core import FloatArray, Network
from neurosim.errors import InputError
from neurosim.plot import palette
from neurosim.plot.figures.labels import label_ends
from neurosim.plot.figures.style import (
    apply_style,
    format_number,
    mask_overflow,
    select_extremes,
    set_integer_ticks,
    set_log_scale,
    split_axes,
    style_axes,
    truncate_label,
)
from neurosim.plot.trajectory import Trajectory
from neurosim.values import parse_expression

MAX_ROW_CURVES = 8  # with more training rows, their mean and range are drawn
MIN_AGGREGATED_EPOCHS = 4  # a shorter run is drawn sample by sample
MAX_BAND_POINTS = 1_000
MIN_LOG_RATIO = 100  # of the largest to the smallest value, for a logarithmic axis

type Curve = tuple[str, FloatArray, FloatArray]  # label, epochs, values


@apply_style()
def history(trajectory: Trajectory, ax: Axes | None = None) -> Axes:
    """Draw the recorded values by epoch, with one panel for each unit.

    Parameters
    ----------
    trajectory
        The recorded values.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
        The top panel.

    Raises
    ------
    InputError
        If no value has been recorded.
    """
    if not trajectory.indices:
        raise InputError("no value has been recorded; train first, as with --epochs 100")
    panels: dict[str, list[str]] = {}
    for text in trajectory.series:
        panels.setdefault(_get_shared_unit(text, trajectory.sim.network) or text, []).append(text)
    count = len(panels)
    height = max(1.5, 4.2 / count**0.7)
    axes = split_axes(ax, [(0, k * (height + 0.7), 7.2, height) for k in reversed(range(count))])
    first_epoch = min(trajectory.get_curve(text)[0][0] for text in trajectory.series)
    for panel, texts in zip(axes, panels.values()):
        style_axes(panel, "epoch" if panel is axes[-1] else "", "")
        panel.set_xlim(np.ceil(first_epoch) - 1 if first_epoch % 1 else max(0, first_epoch - 1))
        panel.set_xlim(right=1.01 * trajectory.epochs[-1])
        if np.ptp(panel.get_xlim()) >= 2:
            set_integer_ticks(panel.xaxis)
        _draw_panel(panel, trajectory, texts)
    return axes[0]


def _get_shared_unit(text: str, network: Network) -> str | None:
    """Return the name of a scale that comparable values share, or None for any other value."""
    try:
        expression = parse_expression(text, network)
    except InputError:  # an edit has removed its neuron
        return None
    match expression.references:
        case [reference] if "".join(text.split()) == "".join(str(reference).split()):
            if reference.is_parameter:
                return "parameter"
            if reference.is_metric:
                return reference.kind.rpartition("_")[2]
    return None


def _depends_on_sample(text: str, network: Network) -> bool:
    try:
        references = parse_expression(text, network).references
    except InputError:
        return False
    return any(not (r.is_parameter or r.is_metric or r.kind == "epoch") for r in references)


def _draw_panel(ax: Axes, trajectory: Trajectory, texts: list[str]) -> None:
    title = ", ".join(texts) if len(texts) <= 3 else f"{len(texts)} values"
    curves: list[Curve] = [
        (truncate_label(text) + " =" if len(texts) > 1 else "", *trajectory.get_curve(text))
        for text in texts
    ]
    band = None
    if _depends_on_sample(texts[0], trajectory.sim.network):
        description, curves, band = _split_by_row(trajectory, texts[0])
        title += f", {description}"
    colors = palette.CLASSES[1::-1] + palette.CLASSES[2:]  # train and test as in `error`
    end_labels: list[tuple[float, str, Any]] = []
    for (label, epochs, values), color in zip(curves, cycle(colors)):
        values = mask_overflow(values)
        indices, marker = select_extremes(values), "o" if len(values) <= 30 else ""
        ax.plot(epochs[indices], values[indices], c=color, lw=1.8, marker=marker, ms=4)
        if np.isfinite(values[-1]):
            end_labels.append((values[-1], f"{label} {format_number(values[-1])}".strip(), color))
    if band is not None:
        ax.fill_between(*mask_overflow(band), color=palette.POSITIVE, alpha=0.15, linewidth=0)
    drawn = mask_overflow(np.concatenate([values for _, _, values in curves]))
    drawn = drawn[np.isfinite(drawn)]
    if len(drawn) and drawn.max() / MIN_LOG_RATIO > drawn.min() > 0:
        ax.set_ylim(drawn.min() / 3, 1.5 * max(drawn.max(), ax.dataLim.y1))
        set_log_scale(ax)
    else:
        ax.yaxis.set_major_formatter(lambda value, _: format_number(value, 6))
        if ax.dataLim.y0 < 0 < ax.dataLim.y1:
            ax.axhline(0, color=palette.OUTLINE, linewidth=1, zorder=1)
    ax.set_title(title, loc="left", size=13, parse_math=False)
    if end_labels:
        label_ends(ax, end_labels, size=11)


def _split_by_row(trajectory: Trajectory, text: str) -> tuple[str, list[Curve], FloatArray | None]:
    """Return a description, the curves and the range band of a value that depends on the sample.

    The band has the rows epoch, minimum and maximum.
    """
    sim, values, indices = trajectory.sim, trajectory.series[text], trajectory.indices
    size = sim.schedule.size
    offset = -indices.start % size
    epoch_count = (len(values) - offset) // size
    if trajectory.every == "epoch" or size == 1 or epoch_count < MIN_AGGREGATED_EPOCHS:
        is_by_epoch = trajectory.every == "epoch" and size > 1
        description = "at the last sample of each epoch" if is_by_epoch else "at each sample"
        return description, [("", trajectory.epochs, values)], None
    complete = slice(offset, offset + epoch_count * size)
    epochs, table = trajectory.epochs[complete][size - 1 :: size], values[complete]
    table = mask_overflow(table).reshape(-1, size)
    if size <= MAX_ROW_CURVES:
        rows = sim.schedule.get_row_indices(indices[offset], table.size).reshape(table.shape)
        table = np.take_along_axis(table, rows.argsort(axis=1), axis=1)
        labels = [f"row {sim.data.train.get_row_number(k)}:" for k in range(size)]
        return "for each row", [(labels[k], epochs, table[:, k]) for k in range(size)], None
    starts = np.arange(0, epoch_count, -(-epoch_count // MAX_BAND_POINTS))
    low, high = (f.reduceat(f.reduce(table, axis=1), starts) for f in (np.fmin, np.fmax))
    means = np.ma.masked_invalid(table).mean(axis=1).filled(np.nan)
    band = np.array([epochs[starts], low, high])
    return "mean and range over the samples of each epoch", [("mean", epochs, means)], band
