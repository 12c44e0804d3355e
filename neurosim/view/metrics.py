"""Metrics of the current weights: scores, the decision boundary and the mean |δ|.

They are recomputed after every update, so each is subsampled or omitted to keep a step fast.
"""

from itertools import takewhile
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from neurosim.core import FloatArray, IndexArray, Network
from neurosim.data import Samples, Score
from neurosim.plot import Regions, regions, select_even_indices
from neurosim.plot.decision_regions import Axis, Points
from neurosim.training import Simulation
from neurosim.training.engines import estimate_sample_cost
from neurosim.view.protocol import JsonObject

# The cost limit of each metric, in links × samples. Custom neurons cannot be compiled.
MAX_COST, MAX_CUSTOM_NEURON_COST = 20_000_000, 150_000

MAX_INPUTS = 8  # with more inputs, a 2-D projection is uninformative
MAX_HEATMAPS = 48  # with more neurons, none has a heatmap
MAX_RESOLUTION, MIN_RESOLUTION = 129, 16  # grid points per axis
HEATMAP_STRIDE = 4
MAX_DELTA_ROWS = 32


def compute_metrics(sim: Simulation, disclosed: IndexArray | None) -> JsonObject:
    """Return a frame's `scores` and `boundary`. `disclosed` is as in `regions`."""
    max_sample_count = _estimate_max_sample_count(sim.network)
    with np.errstate(all="ignore"):  # a diverging run is also rendered
        return {
            "scores": _compute_scores(sim, max_sample_count),
            "boundary": _compute_boundary(sim, max_sample_count, disclosed),
        }


def compute_mean_deltas(sim: Simulation) -> FloatArray | None:
    """Return each neuron's mean |δ| over a few training rows, or None with custom neurons."""
    if any(neuron.is_custom for neuron in sim.network):
        return None  # a custom backward pass may raise, and may be what is being debugged
    train = sim.data.train
    row_count = min(max(_estimate_max_sample_count(sim.network), 2), MAX_DELTA_ROWS)
    rows = select_even_indices(len(train), row_count)
    with np.errstate(all="ignore"):
        observation = sim.observe(train.inputs[rows], train.targets[rows])
        return abs(observation.delta).mean(axis=0)


def _estimate_max_sample_count(network: Network) -> int:
    max_cost = MAX_CUSTOM_NEURON_COST if any(neuron.is_custom for neuron in network) else MAX_COST
    return max_cost // estimate_sample_cost(network)


def _compute_scores(sim: Simulation, max_sample_count: int) -> list[list[str]]:
    """Return [label, text] pairs, such as `[["accuracy", "98%"], ["test", "95%"]]`."""
    train, test = sim.data.train, sim.data.test
    if len(train) + len(test or ()) > max_sample_count:
        return []
    scores = [sim.evaluate(split) for split in ("train", "test")[: 1 + (test is not None)]]
    scores = [*takewhile(lambda score: score != Score(), scores)]  # empty without targets
    if not scores:
        return []
    labels = ["RMSE" if scores[0].accuracy is None else "accuracy", "test"]
    texts = [f"{s.rmse:.3g}" if s.accuracy is None else f"{s.accuracy:.1%}" for s in scores]
    if scores[0].step_accuracy is not None:
        labels = ["sequences", *labels[1 : len(scores)], "steps", "test"]
        texts += [f"{score.step_accuracy:.1%}" for score in scores]
    return [[label, text] for label, text in zip(labels, texts)]


def _compute_boundary(
    sim: Simulation, max_sample_count: int, disclosed: IndexArray | None
) -> JsonObject | None:
    """Return the data of the decision boundary chart. Grids have the top row first."""
    network = sim.network
    resolution = min(MAX_RESOLUTION, isqrt(max_sample_count))
    resolution -= (resolution - 1) % HEATMAP_STRIDE
    is_drawable = 1 <= len(network.inputs) <= MAX_INPUTS and len(sim.data.train) >= 2
    if not is_drawable or resolution < MIN_RESOLUTION:
        return None
    names = network.wiring.names if len(network) <= MAX_HEATMAPS else []
    grid = regions(sim, resolution, hidden=names, disclosed=disclosed)
    is_curve = grid.y is None
    if (is_curve and len(grid.classes) > 2) or (grid.plane and not grid.classes):
        return None
    splits = [split for split in (grid.train, grid.test) if split is not None]
    targets = np.concatenate([split.target for split in splits])
    indices = np.arange(len(sim.data.train)) if disclosed is None else disclosed
    if disclosed is not None:  # a few targets do not span the output's range
        column = np.ma.masked_invalid(sim.data.train.targets[:, 0])
        target_range = np.ma.filled(column.mean() + np.array([-2, 2]) * column.std(), np.nan)
        targets = np.r_[targets, [0, 1] if grid.classes else target_range]
    if not len(targets := targets[np.isfinite(targets)]):  # the range of the output replaces theirs
        targets = np.nan_to_num(grid.values[..., -1])
    low, high = float(targets.min()), float(targets.max())
    margin = (high - low or 1.0) * 0.15
    return {
        "x": _serialize_axis(grid.x),
        "y": grid.y and _serialize_axis(grid.y),
        "plane": grid.plane,
        "output": grid.output,
        "classes": [] if is_curve else grid.classes,
        "range": [low - margin, high + margin],
        "value": _compute_grid_values(grid)[::-1].astype(np.float32),
        "class_indices": None
        if grid.class_indices is None
        else grid.class_indices[::-1].astype(np.int32),
        "names": names,
        "heatmaps": [] if is_curve else [_quantize_heatmap(o) for o in grid.hidden.values()],
        "splits": [
            _serialize_points(split)
            | (_identify_points(split, samples) if disclosed is None else {})
            for split, samples in zip(splits, (sim.data.train, sim.data.test))
        ],
        "sample_indices": indices[grid.train.rows].astype(np.int32),
    }


def _serialize_axis(axis: Axis) -> JsonObject:
    return {"label": axis.label, "limits": axis.values[[0, -1]].tolist()}


def _serialize_points(points: Points) -> JsonObject:
    """Return the samples' coordinates. With one input, y is the target."""
    y = points.target if points.y is None else points.y
    columns = {"x": points.x, "y": y, "target": points.target}
    return {key: column.astype(np.float64) for key, column in columns.items()}


def _identify_points(points: Points, samples: Samples | None) -> JsonObject:
    """Return each point's index in `samples` and its row number."""
    assert samples is not None
    numbers = points.rows + 1 if samples.row_numbers is None else samples.row_numbers[points.rows]
    return {"indices": points.rows.astype(np.int32), "numbers": numbers.astype(np.int32)}


def _compute_grid_values(grid: Regions) -> FloatArray:
    """Return the output, or for classes the margin of the highest output in 64 levels."""
    if grid.y is None or not grid.classes:
        return grid.values[..., -1]
    ranked = np.sort(grid.values, axis=2)
    return np.round(np.sqrt((ranked[..., -1] - ranked[..., -2]).clip(0, 1)) * 64) / 64


def _quantize_heatmap(outputs: FloatArray) -> NDArray[np.int8]:
    """Return a neuron's outputs, subsampled and scaled to the range −127 to 127."""
    outputs = np.nan_to_num(outputs[::-HEATMAP_STRIDE, ::HEATMAP_STRIDE])
    return np.round(outputs / max(abs(outputs).max(), 1.0) * 127).astype(np.int8)
