"""Fitting an Encoding to the training rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.column_roles import Roles
from neurosim.data.encoding import MAX_WINDOW, Column, Encoding
from neurosim.data.options import NetworkConstraints, TableOptions
from neurosim.data.table import Table
from neurosim.errors import InputError, format_count, format_names

type Scaling = tuple[float, float]
"""Offset and scale."""

UNSCALED = (0.0, 1.0)
MARGIN = 0.1
"""The fraction of a bounded output's range that regression targets avoid at each end."""


def fit_encoding(
    table: Table,
    roles: Roles,
    training: Mapping[int, FloatArray],
    options: TableOptions,
    constraints: NetworkConstraints,
) -> Encoding:
    """Return the encoding for `training`: the values of the training rows, by column index.

    Raises
    ------
    InputError
        If the window is too long, or the network has the wrong number of outputs.
    """
    if constraints.window > MAX_WINDOW:
        raise InputError(
            f"a sequence of {constraints.window:,} rows is over the limit of {MAX_WINDOW:,}"
        )
    present = {index: values[~np.isnan(values)] for index, values in training.items()}
    # For a constant column. One unscaled row is a worked example, whose inputs all have an effect.
    min_rows = 1 if options.scale else 2

    def fit_column(index: int, scaling: Scaling, is_binary: bool, is_input: bool) -> Column:
        categories, values = roles.categories.get(index, ()), present[index]
        fields: dict[str, Any] = {"offset": scaling[0], "scale": scaling[1]}
        if len(values) and categories:
            fields["fill"] = np.bincount(values.astype(int)).argmax()
        elif is_input and roles.targets and len(values) >= min_rows and not np.ptp(values):
            offset = values[0] if options.scale else 0.0
            fields |= {"constant": True, "fill": values[0], "offset": offset}
        elif len(values):
            fields["fill"] = values.mean()
        return Column(
            name=table.names[index],
            position=index + 1,
            categories=categories,
            binary=is_binary and len(categories) == 2,
            date=index in roles.dates,
            **fields,
        )

    numeric = {index: present[index] for index in roles.inputs if index not in roles.categories}
    is_bounded = not roles.targets and constraints.low is not None
    scalings = _fit_input_scalings(numeric, options, is_bounded)
    inputs = [fit_column(i, scalings.get(i, UNSCALED), True, is_input=True) for i in roles.inputs]

    class_counts = [len(roles.categories[i]) for i in roles.targets if i in roles.categories]
    is_binary = (
        len(class_counts) > 1
        if constraints.outputs is None
        else constraints.outputs != sum(class_counts)
    )
    targets = []
    for index in roles.targets:
        scaling = _fit_target_scaling(present[index], bool(class_counts), options, constraints.low)
        targets.append(fit_column(index, scaling, is_binary, is_input=False))
    if len(class_counts) > 1:
        active_count = sum(training[index] for index in roles.targets)
        is_one_hot = all(c.binary for c in targets) and bool(np.all(active_count == 1))
    else:
        is_one_hot = bool(class_counts) and not targets[0].binary

    encoding = Encoding(
        inputs=tuple(inputs),
        targets=tuple(targets),
        one_hot=is_one_hot and not (constraints.every_step and constraints.window > 1),
        columns=len(table.names),
        header=table.header,
        decimal=table.decimal_mark,
        separator=table.delimiter,
        charset=table.charset,
        revision=table.revision,
        window=constraints.window,
        every_step=constraints.every_step,
    )
    labels = [label for column in encoding.outputs for label in column.labels]
    if constraints.outputs is not None and constraints.outputs != len(labels):
        raise InputError(
            f"the network has {format_count(constraints.outputs, 'output')}, but {table.source} "
            f"needs {len(labels)}: {format_names(labels)}; change the network or data.target"
        )
    return encoding


def _fit_input_scalings(
    columns: Mapping[int, FloatArray], options: TableOptions, is_bounded: bool
) -> dict[int, Scaling]:
    """Return each column's scaling. An autoencoder that `is_bounded` needs values in 0..1."""
    columns = {index: values for index, values in columns.items() if len(values)}
    if not options.scale or not columns:
        return {}
    if options.scale == "range":
        extremes = np.array([(values.min(), values.max()) for values in columns.values()])
        return dict.fromkeys(columns, _fit_range(extremes, 0, 1))
    fit = partial(_fit_range, low=0, high=1) if is_bounded else _fit_standard
    return {index: fit(values) for index, values in columns.items()}


def _fit_target_scaling(
    values: FloatArray, has_classes: bool, options: TableOptions, low: float | None
) -> Scaling:
    if has_classes:
        return _fit_range(np.array([0.0, 1.0]), low or 0, 1)
    if not options.scale:
        return UNSCALED
    if low is None:
        return _fit_standard(values)
    margin = MARGIN * (1 - low)
    return _fit_range(values, low + margin, 1 - margin)


def _fit_standard(values: FloatArray) -> Scaling:
    """Return the scaling to mean 0 and deviation 1; a constant column gets scale 1."""
    deviation = values.std() if values.min() < values.max() else 0
    return float(values.mean()), float(deviation or 1)


def _fit_range(values: FloatArray, low: float, high: float) -> Scaling:
    """Return the scaling that maps the minimum to `low` and the maximum to `high`."""
    scale = float(np.ptp(values) / (high - low) or 1)
    return float(values.min() - low * scale), scale
