"""Validation of a network, its loss and its data against each other."""

from collections.abc import Sequence
from typing import Any, Literal

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from neurosim.core import ACTIVATIONS, LOSSES, FloatArray, Loss, Network
from neurosim.core.naming import parse_step_name
from neurosim.data import Dataset, Samples
from neurosim.data.column_matching import match_neurons_to_columns
from neurosim.errors import InputError, format_names
from neurosim.training.options import Options


def to_rows(values: Any, network: Network, kind: Literal["inputs", "targets"]) -> FloatArray:
    """Return a copy of `values` as float64 rows, with a column for each input or output.

    A masked target becomes NaN.

    Raises
    ------
    InputError
        If the shape does not fit `network`, or a value is not a finite number.
    """
    names = network.inputs if kind == "inputs" else network.outputs
    keys = _match_column_names(values, network, names)
    fix = f"give a row for each sample, with a number for each of {format_names(names)}"
    is_masked: Any = False
    try:
        if kind == "targets" and np.ma.isMaskedArray(values):
            values, is_masked = (
                np.ma.filled(values.astype(np.float64), np.nan),
                np.ma.getmaskarray(values),
            )
        elif keys:
            values = np.transpose([values[key] for key in keys])
        elif hasattr(
            values, "detach"
        ):  # a tensor that requires gradients cannot be converted directly
            values = values.tolist()
        rows = np.array(values, np.float64, order="C", ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"the {kind} are not a table of numbers; {fix}") from None
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1) if len(names) == 1 else rows.reshape(1, -1)
    if rows.shape[1:] != (len(names),):
        raise InputError(f"the {kind} have shape {np.shape(values)}; {fix}")
    is_valid = np.isfinite(rows).ravel() | np.ravel(is_masked)
    if not is_valid.all():
        row, column = divmod(int(is_valid.argmin()), len(names))
        raise InputError(
            f"the {kind} hold {rows[row, column]} in row {row + 1}, for {names[column]}; "
            "give a finite number"
        )
    return rows


def _get_column_names(table: Any, names: Sequence[str]) -> list[str]:
    """Return the column names of a DataFrame, a row of one or a mapping, if it has any."""
    if len(names) == 1 and hasattr(table, "keys") and np.ndim(table) == 1:
        return []  # a column, whose keys count its rows
    keys = list(table.keys() if hasattr(table, "keys") else getattr(table, "columns", []))
    return keys if all(isinstance(key, str) for key in keys) else []  # not pandas' own 0, 1, 2…


def _match_column_names(table: Any, network: Network, names: Sequence[str]) -> list[str]:
    """Return each neuron's column name, or [] if the columns are to be taken in order."""
    if not (keys := _get_column_names(table, names)):
        return []
    neurons = [network[name] for name in names]
    indices = match_neurons_to_columns(neurons, [(key,) for key in keys])
    labels = [neuron.label for neuron in neurons if neuron.label]
    if indices is None and len(labels) == len(neurons):
        raise InputError(
            f"expected the columns {format_names(labels)}, got {format_names(keys)}; "
            "rename the columns, or pass an array to match them by position"
        )
    return [keys[index] for index in indices or []]


def _record_column_names(table: Any, network: Network, names: Sequence[str]) -> None:
    """Label neurons with the columns that they took in order, so that later tables match."""
    keys = _get_column_names(table, names)
    if len(set(keys)) == len(names) and not _match_column_names(table, network, names):
        for name, key in zip(names, keys):
            network[name].label = network[name].label or key


def _encode_class_labels(targets: Any, row_count: int, class_count: int) -> Any:
    """Return one-hot rows if `targets` has one number per sample, and otherwise `targets`."""
    try:
        labels = np.array(targets.tolist() if hasattr(targets, "detach") else targets, np.float64)
    except TypeError, ValueError:
        return targets  # `to_rows` reports it
    if labels.shape not in ((row_count,), (row_count, 1)):
        return targets
    one_hot = labels.reshape(-1, 1) == np.arange(class_count)
    is_masked = np.broadcast_to(np.reshape(np.ma.getmask(targets), (-1, 1)), one_hot.shape)
    if len(invalid := np.flatnonzero(~(one_hot | is_masked).any(axis=1))):
        raise InputError(
            f"targets has the class label {labels.flat[invalid[0]]:g} in row {invalid[0] + 1}; "
            f"with {class_count} outputs, labels must be integers from 0 to {class_count - 1}"
        )
    return np.ma.masked_array(one_hot, is_masked)


def to_samples(
    network: Network, loss: Loss, inputs: ArrayLike, targets: ArrayLike | None
) -> Samples:
    """Return validated copies of the rows. Under softmax, `targets` may be class indices."""
    x = to_rows(inputs, network, "inputs")
    if targets is None and not loss.uses_targets:
        targets = np.zeros((len(x), len(network.outputs)))
    if loss.normalizes_outputs:
        targets = _encode_class_labels(targets, len(x), len(network.outputs))
    y = to_rows(targets, network, "targets")
    if len(x) != len(y):
        raise InputError(
            f"inputs has {len(x)} rows but targets has {len(y)}; the row counts must be equal"
        )
    return Samples(x, y)


def to_dataset(network: Network, options: Options, inputs: Any, targets: Any, test: Any) -> Dataset:
    """Return the data arguments of a Simulation as a Dataset. Raises InputError if invalid."""
    loss = LOSSES[options.loss]
    if inputs is None or (targets is None and loss.uses_targets):
        raise InputError("training needs both inputs and targets; give a row of each for a sample")
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test is not a pair; give test=(inputs, targets)")
    validate_outputs(network, loss)
    train = to_samples(network, loss, inputs, targets)
    _record_column_names(inputs, network, network.inputs)
    _record_column_names(targets, network, network.outputs)
    data = Dataset(train, None if test is None else to_samples(network, loss, *test))
    validate_dataset(network, options, data)
    return data


def validate_outputs(network: Network, loss: Loss) -> None:
    """Raise InputError unless the outputs of `network` meet the requirements of `loss`."""
    if not network.outputs:
        raise InputError("the network has no output; declare at least one")
    for neuron in map(network.neurons.__getitem__, network.outputs):
        if neuron.dropout:
            raise InputError(
                f"the output {neuron.name} has dropout", "use dropout on other neurons"
            )
        if neuron.clamp is not None and loss.is_direct(neuron.activation):
            raise InputError(
                f"the output {neuron.name} cannot be clamped, because its δ is y − o",
                "clamp the neurons that feed it",
            )
    if loss.output_activation is None:
        return
    for name in network.outputs:
        if (activation := network[name].activation) != ACTIVATIONS[loss.output_activation]:
            raise InputError(
                f"the {loss.name} loss needs {loss.output_activation} outputs, but {name} is "
                f"{activation.name}; change its activation or the loss"
            )
        if loss.normalizes_outputs and network.graph.out_degree(name):
            raise InputError(f"a softmax output cannot feed others, but {name} does; unlink it")
    if loss.normalizes_outputs and len(network.outputs) == 1:
        raise InputError("softmax over one output is always 1; add outputs, or use cross_entropy")


def validate_dataset(network: Network, options: Options, data: Dataset) -> None:
    """Raise InputError unless `data` fits `network` and `options`."""
    for samples in (data.train, data.test):
        if samples is not None:
            _validate_samples(network, LOSSES[options.loss], samples)
    if options.stop.monitor == "test" and data.test is None:
        raise InputError("stop.monitor is test, but there are no test samples; hold some out")


def _validate_samples(network: Network, loss: Loss, samples: Samples) -> None:
    if not len(samples):
        raise InputError("there are no samples; give at least one")
    for rows, names, kind in (
        (samples.inputs, network.inputs, "inputs"),
        (samples.targets, network.outputs, "outputs"),
    ):
        if rows.shape[1] != len(names):
            raise InputError(
                f"the network has {len(names)} {kind} but the data has {rows.shape[1]}; "
                "the counts must be equal"
            )
    if loss.output_activation is None:
        return
    targets = samples.targets
    is_invalid, rule = ((targets < 0) | (targets > 1)).any(axis=1), "between 0 and 1"
    if loss.normalizes_outputs:
        is_masked = np.isnan(targets)
        is_invalid |= abs(targets.sum(axis=1) - 1) > 1e-6
        is_invalid |= is_masked.any(axis=1) & ~is_masked.all(axis=1)
        rule += " that add up to 1, or are all masked"
    if is_invalid.any():
        row = int(is_invalid.argmax())
        row_number = samples.get_row_number(row)
        raise InputError(
            f"the {loss.name} loss needs targets {rule}, but row {row_number} has "
            f"{targets[row].tolist()}; change the targets or the loss"
        )


def validate_step_neurons(network: Network) -> None:
    """Raise InputError if a trainable parameter is at or upstream of a hidden step neuron."""
    blocking_step: dict[str, str] = {}  # the hidden step at or downstream of each neuron
    graph: nx.DiGraph = network.graph
    for neuron in reversed(network.wiring.neurons):
        name = neuron.name
        if neuron.activation.is_step and not neuron.is_output:
            blocking_step[name] = name
        if (step := blocking_step.get(name)) is None:
            continue
        parameters = [*graph.pred[name].values(), neuron.threshold_parameter]
        if any(parameter is not None and not parameter.frozen for parameter in parameters):
            raise InputError(
                f"{name} cannot be trained: the hidden neuron {step} is a step, whose "
                f"derivative is 0 wherever it has one, so no error passes back through it",
                f"make {step} a sigmoid, or freeze {name}'s weights and threshold",
            )
        blocking_step.update(dict.fromkeys(graph.pred[name], step))


def collect_warnings(network: Network) -> list[str]:
    """Return a message for each structure in `network` that is valid but probably unintended."""
    sourceless = network.wiring.generations[0][len(network.inputs) :]
    # A neuron up to the first time step has no incoming link if all its links are delayed.
    steps = {name: parse_step_name(name)[1] for name in sourceless}
    constant = [name for name, step in steps.items() if step is None or step > 1]
    if not constant:
        return []
    verb = "has" if len(constant) == 1 else "have"
    return [f"{format_names(constant)} {verb} no incoming link, and so a constant output"]
