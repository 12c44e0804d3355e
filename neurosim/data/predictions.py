"""Reading the table to predict for, and writing the predictions as CSV."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import repeat
from typing import TextIO

import numpy as np

from neurosim.core import FloatArray, Network
from neurosim.data.cells import is_number
from neurosim.data.column_matching import complete_indices, match_column_indices
from neurosim.data.encoding import Encoding
from neurosim.data.reader import read_table
from neurosim.data.summary_rows import drop_summary_rows
from neurosim.data.table import Table
from neurosim.errors import InputError, format_names
from neurosim.files import PathLike


def read_prediction_table(
    path: PathLike,
    network: Network,
    encoding: Encoding | None,
    header: bool | None = None,
    sheet: str | None = None,
    charset: str | None = None,
) -> Table:
    """Read the table to predict for, without its labelled summary rows.

    Parameters
    ----------
    network, encoding
        The model, whose input names identify the header and the sheet.
    header, sheet, charset
        See `read_table`.

    Raises
    ------
    InputError
        If `sheet` is None and several sheets have the input columns.
    """
    read: Callable[..., Table]
    if encoding:
        read = partial(encoding.read_table, path, header, charset=charset)
    else:
        names = [network[name].label or name for name in network.inputs]
        read = partial(read_table, path, header, charset=charset, names=names)
    table = read(sheet=sheet)
    matches = {}
    for name in table.sheet_names if sheet is None and len(table.sheet_names) > 1 else ():
        with suppress(InputError):
            candidate = read(sheet=name)
            if encoding:
                encoding.locate_columns(candidate, encoding.inputs)
            else:
                _locate_inputs(candidate, network)
            matches[name] = candidate
    if len(matches) > 1:
        raise InputError(
            f"{path} has the input columns in the sheets {format_names(map(repr, matches))}; "
            "select one with --sheet"
        )
    table = next(iter(matches.values()), table)
    return drop_summary_rows(table, encoding.categories if encoding else (), compare_values=False)


def parse_plain_inputs(table: Table, network: Network) -> FloatArray:
    """Return the inputs of a network without an encoding. Raises InputError for a missing cell."""
    indices = _locate_inputs(table, network)
    values = np.column_stack([table.parse_numbers(index) for index in indices])
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise InputError(
            f"{table.format_location(row, indices[column])}: the cell is empty; fill it in"
        )
    return values


def _locate_inputs(table: Table, network: Network) -> list[int]:
    """Return each input neuron's column: by name, or else in order. Targets may follow."""
    inputs = [network[name] for name in network.inputs]
    matches = match_column_indices(
        [(n.label, n.name) for n in inputs], [(name,) for name in table.names]
    )
    if set(matches) != {None}:
        return complete_indices(matches) or [
            table.find_named_column(neuron.name) for neuron in inputs
        ]
    if len(table.names) - len(inputs) not in (0, len(network.outputs)):
        raise InputError(
            f"{table.source} has {len(table.names)} columns, but the network has {len(inputs)} "
            f"inputs; give a column for each, in order or by name: {format_names(network.inputs)}"
        )
    return list(range(len(inputs)))


def write_predictions(
    file: TextIO,
    labels: Sequence[str],
    outputs: FloatArray,
    classes: Mapping[str, Sequence[str]],
    row_numbers: Iterable[int],
) -> None:
    """Write the `classes` columns and the `outputs` as CSV.

    Each prediction is written at its number in `row_numbers`; the rows between are empty.
    """
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(escape_formula, [*classes, *labels]))
    class_columns = (map(cache(escape_formula), column) for column in classes.values())
    previous = 0
    for number, row, *class_names in zip(row_numbers, outputs, *class_columns):
        writer.writerows(repeat([""] * (len(classes) + len(labels)), number - previous - 1))
        writer.writerow([*class_names, *row.tolist()])
        previous = number


def escape_formula(cell: str) -> str:
    """Return `cell` for CSV, prefixed with `'` if a spreadsheet would run it as a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1
    return f"'{cell}" if is_formula and not is_number(cell) else cell
