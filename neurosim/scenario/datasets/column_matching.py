"""Match neurons to the table columns or classes that they are named after, in any order."""

import re
from collections.abc import Mapping, Sequence

from neurosim.core import Network, Neuron
from neurosim.data import Column, Encoding, Table
from neurosim.data.column_matching import (
    Names,
    are_numbered_names,
    complete_indices,
    match_column_indices,
    match_neurons_to_columns,
)
from neurosim.errors import InputError, format_names
from neurosim.scenario import schema


def select_columns(
    data: schema.Data,
    table: Table,
    inputs: Sequence[str],
    outputs: Sequence[str],
    labels: Mapping[str, str],
) -> schema.Data:
    """Return a copy of `data` that selects the columns that the neurons are named after.

    Parameters
    ----------
    data, table
        The `data` section and its table, which has a header.
    inputs, outputs
        The names of the input and output neurons.
    labels
        The neurons' labels by name. A label can match a column too.
    """

    def find_columns(neurons: Sequence[str]) -> list[str]:
        indices = match_column_indices(
            [(labels.get(n), n) for n in neurons], [(n,) for n in table.names]
        )
        return [table.names[index] for index in complete_indices(indices) or []]

    input_columns, targets = find_columns(inputs), find_columns(outputs)
    listed_columns = {table.names[table.find_column(column)] for column in data.inputs}
    updates = (
        {"inputs": input_columns}
        if input_columns and listed_columns in (set(), set(input_columns))
        else {}
    )
    # The names y, or y1 and y2, are ambiguous alone: such columns may be input coordinates.
    are_targets_named = input_columns or (len(targets) > 1 and not are_numbered_names(outputs))
    if not data.target and are_targets_named and set(targets).isdisjoint(input_columns):
        updates["target"] = targets
    return data.model_copy(update=updates)


def validate_input_order(network: Network, encoding: Encoding) -> list[str]:
    """Validate that each input receives the column that it is named after, and return notes.

    Raises
    ------
    InputError
        If the names match the columns of `encoding` in a different order.
    """
    neurons = [network[name] for name in network.inputs]
    aliases: list[Names] = []
    for column in encoding.inputs:  # an input called y is not named after a column of y and n
        aliases += [(*column.labels, column.name)] if column.binary else _list_aliases(column)
    order = match_neurons_to_columns(neurons, aliases)
    if order is None:
        return _describe_positional_match("inputs", neurons, aliases, encoding)
    if order != sorted(order):
        expected = format_names(str(names[0]) for names in aliases)
        raise InputError(f"the table gives {expected}; list the inputs or data.inputs in one order")
    return []


def reorder_outputs(network: Network, encoding: Encoding) -> list[str]:
    """Order the outputs of `network` like the classes or columns they name, and return notes.

    Raises
    ------
    InputError
        If the single output for two classes is named after the first class.
    """
    neurons = [network[name] for name in network.outputs]
    aliases = [names for column in encoding.outputs for names in _list_aliases(column)]
    without_output = [column.categories[:1] for column in encoding.outputs if column.binary]
    order = match_neurons_to_columns(neurons, [*aliases, *without_output])
    if order is None:
        return _describe_positional_match("outputs", neurons, aliases, encoding)
    if (last := max(order)) >= len(aliases):
        raise InputError(
            f"one output for two classes stands for the second, not for "
            f"{neurons[order.index(last)].name}; rename it, or give each class an output"
        )
    network.set_outputs([name for _, name in sorted(zip(order, network.outputs))])
    return []


def _list_aliases(column: Column) -> list[Names]:
    """Return the possible names of each neuron of `column`: `species=Iris-setosa`, `setosa`."""
    if not column.categories:
        return [(column.name,)]
    column_name = column.name if column.binary else None
    return [
        (label, column_name, category, re.split(r"\W", category)[-1])
        for label, category in zip(column.labels, column.encoded_categories)
    ]


def _describe_positional_match(
    role: str, neurons: Sequence[Neuron], aliases: Sequence[Names], encoding: Encoding
) -> list[str]:
    if (
        len(neurons) == 1
        or are_numbered_names(n.label or n.name for n in neurons)
        or not encoding.header
    ):
        return []
    pairs = (f"{neuron.name} is {names[0]}" for neuron, names in zip(neurons, aliases))
    return [f"{role} matched in order: {format_names(pairs, 6)}"]
