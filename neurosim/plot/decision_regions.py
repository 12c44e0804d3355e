"""Predictions over a plane of the input space: the data of the decision boundary figure.

    result = regions(sim, resolution=60, hidden=["h1", "h2"])
    result.x.values, result.y.values               # the grid, in the table's own units
    result.class_indices[row, column]              # an index into result.classes
    result.train.x, result.train.y, result.train.target

Grids have a row for each y and a column for each x. With one input there is no y, and one row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosim.core import FloatArray, IndexArray
from neurosim.data import Samples, compute_score
from neurosim.errors import InputError, format_suggestion
from neurosim.plot.snapshots import select_even_indices
from neurosim.training import Simulation

MAX_POINTS = 2_000  # evenly spaced rows, for each of the train and test sets
_ENCODED_SUFFIX = " (as encoded)"


class Axis(NamedTuple):
    """The label and grid coordinates of one axis."""

    label: str
    values: FloatArray  # evenly spaced


class Points(NamedTuple):
    """Samples projected onto the plane. `target` is a class index or a regression target."""

    x: FloatArray
    y: FloatArray | None
    target: FloatArray | IndexArray
    is_misclassified: NDArray[np.bool_]  # using all inputs, and not only the projection
    rows: IndexArray  # the indices of the samples; those with a masked target are omitted


@dataclass(frozen=True)
class Regions:
    """The result of `regions`: predictions on a grid, and the projected samples."""

    x: Axis
    y: Axis | None
    plane: str  # describes the reduction to two dimensions; empty if there is none
    classes: list[str]  # empty for a regression
    column: str  # the categorical target column that defines `classes`, or empty
    output: str  # the label of the output, for a regression or a binary classification
    values: FloatArray  # rows × columns × (a score for each class, or else the one output)
    class_indices: IndexArray | None  # rows × columns: the class with the highest score
    hidden: dict[str, FloatArray]  # rows × columns: each neuron's o
    train: Points
    test: Points | None


def regions(
    sim: Simulation,
    resolution: int = 100,
    *,
    inputs: Sequence[str] = (),
    output: str | None = None,
    hidden: Sequence[str] = (),
    disclosed: IndexArray | None = None,
) -> Regions:
    """Evaluate the network on a grid of inputs, without modifying the simulation.

    Parameters
    ----------
    sim
        The simulation that provides the network and the samples.
    resolution
        The number of grid points along each axis.
    inputs
        The names or labels of one or two inputs that span the grid. The others are fixed at their
        means. By default, more than two inputs are reduced to their first two principal components.
    output
        The name or label of the output to evaluate. The default is all outputs if the targets are
        one-hot, and otherwise the first that has a target.
    hidden
        The names of the neurons whose outputs are also recorded.
    disclosed
        Indices of training samples. If given, the result contains no value of any other sample: the
        axes span these samples and the mean ± 2σ, in encoded units, because a column's scaling can
        reveal its minimum and maximum.

    Returns
    -------
    Regions
        The grid, its predictions and the projected samples.

    Raises
    ------
    InputError
        If the network has no inputs, or `inputs` or `output` is invalid.
    """
    train, in_table_units = sim.data.train, disclosed is None
    plane = _Projection(sim, inputs, in_table_units)
    decoder = _OutputDecoder(sim, output, in_table_units)
    if disclosed is None:
        splits = [split for split in (train, sim.data.test) if split is not None]
        points = plane.project(np.vstack([split.inputs for split in splits]))
    else:
        splits = [Samples(train.inputs[disclosed], train.targets[disclosed])]
        points = plane.project(train.inputs)
        points = np.vstack([points[disclosed], points.mean(0) + np.outer([-2, 2], points.std(0))])
    low, high = points.min(axis=0), points.max(axis=0)
    has_range = high - low > 1e-13 * abs(points).max()  # above the projection's rounding error
    margin = np.where(has_range, high - low, 1.0) * (0.08 if len(points) > 12 else 0.25)
    ticks = np.linspace(low - margin, high + margin, resolution).T
    grid = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, len(ticks))
    observation = sim.observe(plane.unproject(grid), neurons=hidden)
    values = decoder.decode(observation.predictions)
    values = values.reshape(-1, resolution, values.shape[1])

    def project_samples(samples: Samples) -> Points:
        rows = np.flatnonzero(~np.isnan(decoder.decode(samples.targets)).any(axis=1))
        rows = rows[select_even_indices(len(rows) * sim.loss.uses_targets, MAX_POINTS)]
        x, *y = plane.project(samples.inputs[rows]).T
        target = decoder.decode(samples.targets[rows])
        if not decoder.classes:
            return Points(x, y[0] if y else None, target[:, 0], np.zeros(len(x), bool), rows)
        scores, expected = decoder.decode(sim.forward(samples.inputs[rows])), target.argmax(axis=1)
        is_misclassified = (scores.argmax(axis=1) != expected) | np.isnan(scores).any(axis=1)
        return Points(x, y[0] if y else None, expected, is_misclassified, rows)

    axes = [Axis(*axis) for axis in zip(plane.labels, ticks)]
    return Regions(
        x=axes[0],
        y=axes[1] if len(axes) > 1 else None,
        plane=plane.description,
        classes=decoder.classes,
        column=decoder.column,
        output=decoder.label,
        values=values,
        class_indices=values.argmax(axis=2) if decoder.classes else None,
        hidden={name: o.reshape(-1, resolution) for name, o in zip(hidden, observation.o.T)},
        train=project_samples(splits[0]),
        test=project_samples(splits[1]) if len(splits) > 1 else None,
    )


class _Projection:
    """A line or plane through the mean of the inputs, with coordinates in display units."""

    def __init__(self, sim: Simulation, input_names: Sequence[str], in_table_units: bool) -> None:
        names, rows = sim.network.inputs, sim.data.train.inputs
        encoding = sim.encoding if in_table_units else None
        if not names:
            raise InputError("the network has no inputs, so it has no boundary to draw")
        self.mean = rows.mean(axis=0)
        if input_names or len(names) <= 2:
            indices = [_find_index(sim, names, name, "input") for name in input_names or names]
            if len(indices) > 2 or len(set(indices)) < len(indices):
                raise InputError(f"inputs must be one or two distinct names, got {input_names}")
            self.basis = (np.arange(len(names)) == np.array(indices)[:, None]).astype(np.float64)
            self.scale = encoding.input_scale[indices] if encoding else np.ones(len(indices))
            offset = encoding.input_offset[indices] if encoding else 0.0
            self.offset = offset + self.mean[indices] * self.scale
            suffix = _ENCODED_SUFFIX if sim.encoding and not in_table_units else ""
            self.labels = [_get_label(sim, names[k]) + suffix for k in indices]
            self.description = (
                "the other inputs at their means" if len(indices) < len(names) else ""
            )
        else:
            centered = rows[select_even_indices(len(rows), MAX_POINTS)] - self.mean
            _, sigma, directions = np.linalg.svd(np.vstack([centered, 0 * centered[:1]]), False)
            signs = np.sign(directions[[0, 1], abs(directions[:2]).argmax(axis=1)])
            self.basis = directions[:2] * signs[:, None]  # LAPACK's signs are arbitrary
            self.scale, self.offset = np.ones(2), np.zeros(2)
            ratios = (sigma[:2] / (np.hypot.reduce(sigma) or 1.0)) ** 2
            self.labels = [f"component {k + 1} ({ratios[k]:.0%} of the variance)" for k in (0, 1)]
            self.description = f"a slice through {len(names):,} inputs; the samples are projected"

    def project(self, inputs: FloatArray) -> FloatArray:
        return (inputs - self.mean) @ self.basis.T * self.scale + self.offset

    def unproject(self, coordinates: FloatArray) -> FloatArray:
        return (coordinates - self.offset) / self.scale @ self.basis + self.mean


class _OutputDecoder:
    """A conversion of outputs or targets to class scores, or to one value in display units."""

    def __init__(self, sim: Simulation, output: str | None, in_table_units: bool) -> None:
        names, targets, encoding = sim.network.outputs, sim.data.train.targets, sim.encoding
        is_known = ~np.isnan(targets) & sim.loss.uses_targets
        self.index = int(is_known.any(axis=0).argmax())
        if output is not None:
            self.index = _find_index(sim, names, output, "output")
        self.label = _get_label(sim, names[self.index])
        self.scale = encoding.output_scale[self.index] if encoding else 1.0
        self.offset = encoding.output_offset[self.index] if encoding else 0.0
        known = targets[is_known]
        self.low, self.high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
        self.is_multiclass, self.classes, self.column = False, [], ""
        if (
            not len(known)
            or compute_score(np.nan_to_num(targets), targets, encoding).accuracy is None
        ):
            if encoding and not in_table_units:
                self.label, self.scale, self.offset = self.label + _ENCODED_SUFFIX, 1.0, 0.0
            return
        class_counts = (targets > self.low).sum(axis=1)[is_known.any(axis=1)]
        is_one_hot = is_known.any(axis=0).sum() > 1 and (class_counts == 1).all()
        column = encoding.targets[0] if encoding and len(encoding.targets) == 1 else None
        if column and column.categories:
            self.column = column.name
        if is_one_hot and output is None:
            self.is_multiclass, self.classes = True, [_get_label(sim, name) for name in names]
        elif column and column.binary:
            self.classes = list(column.categories)
        elif column and column.categories:
            self.classes = [f"not {self.label}", self.label]
        else:
            extremes = np.array([self.low, self.high]) * self.scale + self.offset
            self.classes = [f"{self.label} = {end:g}" for end in extremes]

    def decode(self, outputs: FloatArray) -> FloatArray:
        if not self.classes:
            return outputs[:, [self.index]] * self.scale + self.offset
        scores = (outputs - self.low) / (self.high - self.low or 1.0)
        return (
            scores
            if self.is_multiclass
            else np.c_[1 - scores[:, self.index], scores[:, self.index]]
        )


def _get_label(sim: Simulation, name: str) -> str:
    return sim.network[name].label or name


def _find_index(sim: Simulation, names: list[str], query: str, role: str) -> int:
    index_by_name = {_get_label(sim, name): k for k, name in enumerate(names)}
    index_by_name |= {name: k for k, name in enumerate(names)}
    if query not in index_by_name:
        raise InputError(f"there is no {role} {query!r}; {format_suggestion(query, index_by_name)}")
    return index_by_name[query]
