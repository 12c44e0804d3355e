"""Assignment of a table's columns to inputs and targets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.cells import MISSING
from neurosim.data.column_types import (
    MAX_CLASSES,
    ColumnType,
    collect_categories,
    infer_column_type,
)
from neurosim.data.options import NetworkConstraints, TableOptions
from neurosim.data.table import Table
from neurosim.errors import InputError

MAX_CATEGORIES = 10_000
MAX_INFERRED_CATEGORIES = 100
"""An input with more categories is excluded, unless it is listed in the options."""

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|index)|no\.?|nr\.?|#|row(.?names?)?|unnamed: 0)"
    r"|.*[a-z](Id|ID)|.*(编号|序号|学号)"
)
_SEQUENCE_HINT = "to predict from the earlier rows as a sequence, set network.unroll"


@dataclass(frozen=True)
class Roles:
    """Column indices by role, the categories by column, the date columns, and notes."""

    inputs: list[int]
    targets: list[int]
    categories: dict[int, tuple[str, ...]]
    dates: list[int]
    notes: list[str]

    def parse_column(self, table: Table, index: int) -> FloatArray:
        """Return the numbers, years or category indices in column `index`, NaN where missing."""
        if index in self.categories:
            return table.match_categories(index, self.categories[index])
        return table.parse_dates(index) if index in self.dates else table.parse_numbers(index)


def assign_roles(table: Table, options: TableOptions, constraints: NetworkConstraints) -> Roles:
    """Apply `options`, and infer the remaining roles from the cells.

    Raises
    ------
    InputError
        If the options conflict, no input remains, or a target cannot be learned.
    """
    targets = _select_targets(table, options)
    ignored = set(_get_indices(table, options.ignore))
    declared = set(_get_indices(table, options.categories))
    requested = _get_indices(table, options.inputs)
    for index in ignored & {*targets, *requested}:
        raise InputError(
            f"{table.source}: {table.names[index]} is ignored, but also the target or an input; "
            "change data.target, data.inputs or data.ignore"
        )
    for index in set(targets) & set(requested) if constraints.window == 1 else ():
        raise InputError(
            f"{table.source}: {table.names[index]} is both the target and an input; "
            "choose another target with --target, or take it out of the inputs"
        )
    inputs = requested or sorted(set(range(len(table.names))) - ignored - set(targets))
    types = {
        index: ColumnType.CATEGORY if index in declared else infer_column_type(table, index)
        for index in inputs + targets
    }
    categories: dict[int, tuple[str, ...]] = {}
    merge_notes = {}
    for index in (index for index in types if types[index] is ColumnType.CATEGORY):
        names, merge_notes[index] = collect_categories(table, index, index in declared)
        categories |= {index: names} if names else {}

    dates = [index for index in types if types[index] is ColumnType.DATE]
    for index in set(dates) & set(targets):
        raise InputError(
            f"{table.source}: the target, {table.names[index]}, holds dates; "
            "convert them to numbers, or choose another with --target"
        )
    reasons = {
        index: reason
        for index in inputs
        if not requested and index not in declared
        if (reason := _get_exclusion_reason(table, index, types[index], categories.get(index)))
    }
    if inputs and len(reasons) == len(inputs) and constraints.window == 1:
        # The only input is never excluded. Dates are more informative than row numbers or names.
        del reasons[(dates or inputs)[-1]]
    inputs = [index for index in inputs if index not in reasons]
    if not inputs and constraints.window > 1:
        inputs = targets  # a series, predicted from its own past
    if not inputs:
        raise InputError(
            f"{table.source} has no column left for inputs; it needs at least two columns, "
            "separated by commas, semicolons, tabs or spaces"
        )

    if _is_classification(table, targets, categories, options, constraints):
        for index in set(targets) - categories.keys():
            categories[index], merge_notes[index] = collect_categories(table, index)
    _validate_targets(table, targets, categories, options)
    for index in inputs + targets:
        if len(categories.get(index, ())) > MAX_CATEGORIES:
            raise InputError(
                f"{table.source}: {table.names[index]} has {len(categories[index]):,} categories; "
                f"the limit is {MAX_CATEGORIES:,}, so list it under data.ignore"
            )
    notes = [f"left out {table.names[index]}, which {reason}" for index, reason in reasons.items()]
    notes += [f"read the dates in {table.names[i]} as years" for i in dates if i in inputs]
    notes += [_SEQUENCE_HINT] if dates and constraints.window == 1 else []
    notes += [note for i in dict.fromkeys(inputs + targets) for note in merge_notes.get(i, ())]
    notes += [
        f"{table.names[index]} is an input, but could be identifiers; if so, set data.ignore"
        for index in inputs
        if not requested and types[index] is ColumnType.NUMBER
        if _resembles_ids(table.parse_numbers(index))
    ]
    return Roles(inputs, targets, categories, dates, notes)


def _get_indices(table: Table, columns: Sequence[str | int]) -> list[int]:
    return list(dict.fromkeys(map(table.find_column, columns)))


def _select_targets(table: Table, options: TableOptions) -> list[int]:
    requested = [options.target] if isinstance(options.target, str | int) else list(options.target)
    if requested:
        return [] if requested == ["inputs"] else _get_indices(table, requested)
    if 2 * _count_filled(table, -1) < len(table):  # more likely a column of comments
        raise InputError(
            f"{table.source}: the last column, {table.names[-1]}, is empty in most rows; "
            "name the target with --target"
        )
    return [len(table.names) - 1]


def _count_filled(table: Table, index: int) -> int:
    """Return the number of cells that have a value. `NA` counts, since it can be a category."""
    return sum(cell == "NA" or cell not in MISSING for cell in table.get_cells(index))


def _get_exclusion_reason(
    table: Table, index: int, column_type: ColumnType, categories: Sequence[str] | None
) -> str | None:
    if column_type is ColumnType.DATE:
        return "holds dates"
    if categories is None:
        values = table.parse_numbers(index)
        if np.isnan(values).all():
            return "is empty"
        return "numbers the rows" if _is_row_number(table, index, values) else None
    if len(categories) == 1:
        return f"holds only {categories[0]!r}"
    if _is_row_name(table, index, categories):
        return "names the rows"
    if len(categories) > min(MAX_INFERRED_CATEGORIES, max(MAX_CLASSES, len(table) / 5)):
        return f"has {len(categories):,} categories; to keep it, list it under data.categories"
    return None


def _is_row_name(table: Table, index: int, categories: Sequence[str]) -> bool:
    count = len(categories)
    return count == len(table) > 3 or count > max(MAX_CLASSES, _count_filled(table, index) / 2)


def _is_row_number(table: Table, index: int, values: FloatArray) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < 2 or (values != values.round()).any():
        return False
    name, distinct_count = table.names[index], len(np.unique(values))
    if _ID_NAME.fullmatch(name) or (table.header and name == "column 1"):
        return distinct_count > 0.9 * len(values)
    # Without such a name, a short 1, 2, 3 can be a measurement, and so can 1990, 1991, 1992.
    if distinct_count < max(len(values), 10 if index == 0 else 20):
        return False
    low, high = float(values.min()), float(values.max())
    return high - low < 1.1 * distinct_count and low >= 0 and not 1800 <= low < high <= 2100


def _resembles_ids(values: FloatArray) -> bool:
    """Return whether `values` are large integers that are nearly all distinct, as prices are."""
    values = values[~np.isnan(values)]
    if len(values) < 10 or (values != values.round()).any() or np.median(values) < 10_000:
        return False
    return len(np.unique(values)) > 0.9 * len(values)


def _is_classification(
    table: Table,
    targets: Sequence[int],
    categories: Mapping[int, Sequence[str]],
    options: TableOptions,
    constraints: NetworkConstraints,
) -> bool:
    categorical = [index for index in targets if index in categories]
    if options.task == "regression" and categorical:
        raise InputError(
            f"{table.source}: regression needs numbers, but the target "
            f"{table.names[categorical[0]]} holds categories such as "
            f"{categories[categorical[0]][0]!r}; change data.target or data.task"
        )
    if options.task:
        return options.task == "classification"
    max_count = 2 if constraints.outputs == len(targets) or len(targets) > 1 else MAX_CLASSES
    continuous = [
        index
        for index in targets
        if index not in categories and not _are_labels(table.parse_numbers(index), max_count)
        if not _are_padded_codes(table.get_cells(index))
    ]
    if categorical and continuous:
        raise InputError(
            f"{table.source}: the target {table.names[categorical[0]]} holds classes and "
            f"{table.names[continuous[0]]} numbers; choose one kind, or set "
            "data.task: classification"
        )
    return not continuous


def _are_labels(values: FloatArray, max_count: int) -> bool:
    """Return whether there are two repeating values, or few integers with three rows each."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) == 2:
        return len(values) > 2 or distinct.tolist() in ([0, 1], [-1, 1])
    are_integers = (distinct == distinct.round()).all()
    return are_integers and 2 < len(distinct) <= min(max_count, len(values) / 3)


def _are_padded_codes(cells: Sequence[str]) -> bool:
    """Return whether `cells` are repeating codes with leading zeros, such as `00501`."""
    distinct = set(cells)
    return 3 * len(distinct) <= len(cells) and any(re.fullmatch(r"0\d\d+", c) for c in distinct)


def _validate_targets(
    table: Table,
    targets: Sequence[int],
    classes: Mapping[int, Sequence[str]],
    options: TableOptions,
) -> None:
    for index in targets:
        subject = f"{table.source}: the target, {table.names[index]},"
        if index not in classes:
            values = table.parse_numbers(index)
            values = values[~np.isnan(values)]
            if len(targets) == 1 and len(values) > 1 and not np.ptp(values):
                raise InputError(
                    f"{subject} never varies: it is always {values[0]:g}; "
                    "choose another with --target"
                )
        elif (count := len(classes[index])) < 2:
            raise InputError(f"{subject} has fewer than two classes; choose another with --target")
        elif (
            not options.task and count > MAX_CLASSES and _is_row_name(table, index, classes[index])
        ):
            raise InputError(
                f"{subject} has {count:,} different values in {len(table):,} rows, such as "
                f"{classes[index][0]!r}; choose another with --target, or set "
                "data.task: classification"
            )
