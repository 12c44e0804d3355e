"""The decision boundary figure: predictions over the inputs, samples, and hidden neuron outputs."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from math import ceil, sqrt
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from neurosim.core import FloatArray, Network
from neurosim.plot import palette
from neurosim.plot.decision_regions import Points, Regions, regions
from neurosim.plot.figures.labels import measure_text
from neurosim.plot.figures.style import (
    DIVERGING_COLORMAP,
    apply_style,
    get_size_in_points,
    make_marker,
    mask_overflow,
    prepare_axes,
    split_axes,
    style_axes,
    truncate_label,
)
from neurosim.plot.snapshots import select_even_indices
from neurosim.training import Simulation

MAX_HIDDEN_PANELS = 16
MAX_LEGEND_CLASSES = 12
MAX_ERROR_MARKERS = 60  # more would obscure the samples
MAIN_AXES_SIZE = 5.0  # inches
MAX_GRID_COST = 150_000_000  # links × grid points
MARKERS = "os^Dv<>pPXh"  # one more than the class colors, so that pairs repeat rarely


@apply_style()
def boundary(
    sim: Simulation,
    ax: Axes | None = None,
    *,
    inputs: Sequence[str] = (),
    output: str | None = None,
    hidden: Sequence[str] | None = None,
) -> Axes:
    """Draw the decision regions, or the fitted curve or surface of a regression.

    Parameters
    ----------
    sim
        The simulation to evaluate. It is not modified.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.
    inputs, output
        The plane and the output to show, as in `regions`.
    hidden
        The neurons whose outputs get a small panel each. The default is up to 16 hidden neurons.

    Returns
    -------
    Axes
        The main Axes.

    Raises
    ------
    InputError
        If the network has no inputs, or `inputs` or `output` is invalid.
    """
    network = sim.network
    candidates = [name for name in network.wiring.names if network.get_role(name) == "hidden"]
    title = "o of the hidden neurons"
    if hidden is None:
        hidden = [candidates[k] for k in select_even_indices(len(candidates), MAX_HIDDEN_PANELS)]
        if len(hidden) < len(candidates):
            title = f"o of {len(hidden)} of the {len(candidates):,} hidden neurons"
    result = regions(sim, _choose_resolution(network), inputs=inputs, output=output, hidden=hidden)
    if hidden:
        ax, *panels = _make_panels(ax, [network.wiring.depth[name] for name in hidden])
        for panel, name in zip(panels, hidden):
            _draw_hidden(panel, network, result, name)
        has_lines = result.y is not None and any(panel.collections for panel in panels)
        title += ", with z = 0 as a line" * has_lines
        panels[0].annotate(title, (0, 1), (0, 24), "axes fraction", "offset points", size=11)
    else:
        ax = prepare_axes(ax, MAIN_AXES_SIZE, MAIN_AXES_SIZE)

    style_axes(ax, result.x.label, result.y.label if result.y else result.output, grid=False)
    draw = _draw_curve if result.y is None else _draw_classes if result.classes else _draw_surface
    legend = draw(ax, result)
    ax.set_xlim(*result.x.values[[0, -1]])
    if result.y is not None:
        ax.set_ylim(*result.y.values[[0, -1]])
    if result.test is not None:
        legend["test sample"] = make_marker("o", palette.BACKGROUND, palette.FOREGROUND)
    if np.isnan(result.values).any():
        legend["blank: overflow"] = make_marker("none", palette.FOREGROUND)
    if result.plane:
        ax.set_title(result.plane, size=10, color=palette.MUTED)
    entry_width = max((measure_text(text, 11)[0] for text in legend), default=0) + 32
    ax.legend(
        legend.values(),
        legend.keys(),
        title=truncate_label(result.column),
        title_fontsize=11,
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(0, -40 / get_size_in_points(ax)[1]),
        ncols=max(
            1, int(get_size_in_points(ax)[0] * (1.8 if len(hidden) > 2 else 1.3) // entry_width)
        ),
        handletextpad=0.3,
        handlelength=1.3,
        columnspacing=1.1,
        borderpad=0,
    )
    return ax


def _choose_resolution(network: Network) -> int:
    # Custom neurons and rows that overflow run on the literal engine, about 100 times slower.
    has_diverged = np.abs(network.parameters.values).max(initial=0) > 1e20
    is_slow = has_diverged or any(neuron.is_custom for neuron in network)
    max_cost = MAX_GRID_COST / (100 if is_slow else 1)
    return int(np.clip(sqrt(max_cost / (network.link_count + 15 * len(network))), 30, 240))


def _make_panels(ax: Axes | None, depths: list[int]) -> list[Axes]:
    """Return the main Axes and a square Axes per hidden neuron. Equal layers get a row each."""
    count, layers = len(depths), Counter(depths)
    columns = ceil(sqrt(count)) if count > 2 else 1
    if 1 < len(layers) <= 4 and len(set(layers.values())) == 1 and 1 < count // len(layers) <= 6:
        columns = count // len(layers)
    pitch = min(2.3, MAIN_AXES_SIZE / ceil(count / columns), 1.3 * MAIN_AXES_SIZE / columns)
    left, top, side = MAIN_AXES_SIZE + 0.9, MAIN_AXES_SIZE - 0.25, pitch - 0.27
    squares = [
        (left + k % columns * pitch, top - k // columns * pitch - side, side, side)
        for k in range(count)
    ]
    return split_axes(ax, [(0, 0, MAIN_AXES_SIZE, MAIN_AXES_SIZE), *squares])


def _get_class_styles(result: Regions) -> list[tuple[str, str]]:
    return list(islice(zip(cycle(palette.CLASSES), cycle(MARKERS)), len(result.classes)))


def _draw_classes(ax: Axes, result: Regions) -> dict[str, Artist]:
    assert result.y is not None and result.class_indices is not None
    grid, styles = (result.x.values, result.y.values), _get_class_styles(result)
    scores = np.nan_to_num(result.values).clip(-1e100, 1e100)
    ranked, is_nan = np.sort(scores, axis=2), np.isnan(result.values).any(axis=2)
    for k in np.unique(result.class_indices[~is_nan]):
        # A class's margin over the best other class is 0 on the boundary, giving a smooth contour.
        margin = scores[..., k] - np.where(
            result.class_indices == k, ranked[..., -2], ranked[..., -1]
        )
        margin = np.ma.masked_array(margin, is_nan)
        ax.contourf(*grid, margin, [-1e-300, np.inf], colors=[styles[k][0]], alpha=0.2)
        if margin.min() < 0 < margin.max():
            ax.contour(*grid, margin, [0], colors=[palette.MUTED], linewidths=1)
    names = map(truncate_label, result.classes[:MAX_LEGEND_CLASSES])
    legend: dict[str, Artist] = {
        name: make_marker(marker, color) for name, (color, marker) in zip(names, styles)
    }
    if (omitted_count := len(result.classes) - MAX_LEGEND_CLASSES) > 0:
        legend[f"and {omitted_count:,} more"] = make_marker("none", palette.FOREGROUND)
    for split, points in _get_splits(result).items():
        for k in np.unique(points.target):
            mask, (color, marker), size = points.target == k, styles[k], _compute_point_size(result)
            style: dict[str, Any]
            if split == "test":
                style = {"c": palette.BACKGROUND, "ec": color, "lw": sqrt(size) / 5}
            else:
                style = {"c": color, "ec": palette.BACKGROUND, "lw": sqrt(size) / 12}
            ax.scatter(points.x[mask], _get_y(points)[mask], size, marker=marker, zorder=3, **style)
    return legend | _mark_misclassified(ax, result)


def _mark_misclassified(ax: Axes, result: Regions) -> dict[str, Artist]:
    """Mark misclassified samples with a cross or, if there are many, report the error rate."""
    splits = _get_splits(result)
    count = sum(points.is_misclassified.sum() for points in splits.values())
    if count > MAX_ERROR_MARKERS:
        error_rates = (
            f"{points.is_misclassified.mean():.0%} of {split} wrong"
            for split, points in splits.items()
        )
        return {text: make_marker("none", palette.FOREGROUND) for text in error_rates}
    size = 25 + 1.2 * _compute_point_size(result)
    for points in splits.values():
        x, y = points.x[points.is_misclassified], _get_y(points)[points.is_misclassified]
        ax.scatter(x, y, size, palette.FOREGROUND, marker="x", linewidths=1.3, zorder=4)
    return {"misclassified": make_marker("x", palette.FOREGROUND)} if count else {}


def _get_splits(result: Regions) -> dict[str, Points]:
    return {"train": result.train} | ({} if result.test is None else {"test": result.test})


def _get_y(points: Points) -> FloatArray:
    assert points.y is not None
    return points.y


def _draw_surface(ax: Axes, result: Regions) -> dict[str, Artist]:
    assert result.y is not None
    surface = mask_overflow(result.values[..., 0])
    targets = result.train.target
    scale = Normalize(float(targets.min()), float(targets.max())) if len(targets) else Normalize()
    image = ax.imshow(surface, "cividis", scale, **_get_image_options(result))
    for points, edge in zip(_get_splits(result).values(), (palette.FOREGROUND, palette.BACKGROUND)):
        colors = image.to_rgba(points.target)
        ax.scatter(points.x, _get_y(points), _compute_point_size(result), colors, ec=edge, lw=0.7)
    color_bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.025, 1)))
    color_bar.ax.tick_params(labelsize=9)
    color_bar.ax.set_title(truncate_label(result.output), size=10, loc="center")
    marker = make_marker("o", palette.MUTED, palette.FOREGROUND)
    return {"training sample": marker} if len(targets) else {}


def _draw_curve(ax: Axes, result: Regions) -> dict[str, Artist]:
    """Draw the output over one input, or each class's score if there are more than two."""
    legend: dict[str, Artist] = {}
    x, scores = result.x.values, mask_overflow(result.values[0]).T
    is_multiclass = len(result.classes) > 2
    if is_multiclass:
        ax.set_ylabel("score")
        for name, score, (color, _) in zip(
            result.classes[:MAX_LEGEND_CLASSES], scores, _get_class_styles(result)
        ):
            (legend[truncate_label(name)],) = ax.plot(x, score, color=color, linewidth=2.5)
    else:
        (legend["network"],) = ax.plot(x, scores[-1], color=palette.NEGATIVE, lw=2.5, zorder=3)
        if len(result.train.x):
            legend["training sample"] = make_marker("o", palette.TRAIN)
    for split, points in _get_splits(result).items():
        heights, colors = points.target, np.array([palette.TRAIN])
        if is_multiclass:  # in a row under the curves
            heights = np.full(len(points.x), -0.11 if split == "test" else -0.06)
            colors = np.take(palette.CLASSES, points.target.astype(int), mode="wrap")
        fill = palette.BACKGROUND if split == "test" else colors
        ax.scatter(points.x, heights, 0.7 * _compute_point_size(result), fill, ec=colors, lw=1)
    return legend


def _draw_hidden(ax: Axes, network: Network, result: Regions, name: str) -> None:
    o = np.ma.masked_invalid(mask_overflow(result.hidden[name]))
    activation = network[name].activation
    if result.y is None:
        ax.plot(result.x.values, o[0], color=palette.POSITIVE, linewidth=2)
        ax.set_xlim(*result.x.values[[0, -1]])
        if np.isfinite(span := activation.high - activation.low):
            ax.set_ylim(activation.low - span / 15, activation.high + span / 15)
    else:
        limit = activation.high if np.isfinite(activation.high) else abs(o).filled(0).max() or 1
        ax.imshow(
            o, DIVERGING_COLORMAP, vmin=-1.3 * limit, vmax=1.3 * limit, **_get_image_options(result)
        )
        level = 0.5 if activation.is_step else activation.function(0.0)  # where z is 0
        if (o <= level).any() and (o > level).any():
            grid = result.x.values, result.y.values
            ax.contour(*grid, o, [level], colors=palette.FOREGROUND, linewidths=0.7)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color(palette.OUTLINE)
    size = min(10, 1.1 * get_size_in_points(ax)[0] / (measure_text(truncate_label(name))[0] or 1))
    ax.set_title(truncate_label(name), size=size, pad=3, y=1)


def _get_image_options(result: Regions) -> dict[str, Any]:
    assert result.y is not None
    box = *result.x.values[[0, -1]], *result.y.values[[0, -1]]
    return {"extent": box, "origin": "lower", "aspect": "auto", "interpolation": "bilinear"}


def _compute_point_size(result: Regions) -> float:
    return float(np.clip(480 / sqrt(len(result.train.x) or 1), 12, 180))
