"""Detection of the summary rows below a table, by their labels or by their values."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.cells import is_number, is_word, normalize_category, parse_number
from neurosim.data.table import Table
from neurosim.errors import format_names

MAX_SUMMARY_ROWS = 12
TOLERANCE = 1e-3
"""The rounding error allowed in a sum, relative to it, and in a mean, relative to the deviation."""

TOTAL_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"}
_MEAN_LABELS = {"mean", "average", "avg", "median", "mittelwert", "平均", "平均值"}
_SPREAD_LABELS = {"std", "stdev", "std dev", "std. dev", "SD", "variance", "minimum", "maximum"}
AMBIGUOUS_LABELS = {"min", "max", "count", "N"}
"""These are also names, so they are summary labels only beside another summary row."""
LABELS = TOTAL_LABELS | _MEAN_LABELS | _SPREAD_LABELS | AMBIGUOUS_LABELS | {"subtotal"}


def drop_summary_rows(table: Table, categories: Collection[str], *, compare_values: bool) -> Table:
    """Return `table` without its last rows if they summarize the others, and with a note.

    Parameters
    ----------
    categories
        The cell values of the training table, which are not summary labels.
    compare_values
        Whether a row of the columns' sums or means is a summary, whatever its label.
    """
    labels, max_count = LABELS - set(map(normalize_category, categories)), MAX_SUMMARY_ROWS
    if table.revision == 1:
        labels, max_count, compare_values = TOTAL_LABELS, 1, False
    get_numbers = cache(partial(_parse_leniently, table))
    first_row = max(2, len(table) - max_count)
    rows = {row: table.get_row(row) for row in range(first_row, len(table))}
    row_labels = {row: _find_label(table, row, cells) for row, cells in rows.items()}

    def is_summary(row: int, start: int) -> bool:
        if not compare_values or row_labels[row] is None or row_labels[row] in labels:
            return row_labels[row] in labels
        columns = [index for index, cell in enumerate(rows[row]) if is_number(cell)]
        if not columns:
            return row > start  # a footnote below a summary
        return any(
            all(matches(get_numbers(i)[:start], get_numbers(i)[row]) for i in columns)
            and any(_is_significant(get_numbers(i)[:start], get_numbers(i)[row]) for i in columns)
            for matches in (_is_sum, _is_mean)
        )

    for start in rows:
        ambiguous = [row for row in rows if row >= start and row_labels[row] in AMBIGUOUS_LABELS]
        if ambiguous != [start] and all(is_summary(row, start) for row in range(start, len(table))):
            note = f"skipped the summary on line {format_names(map(str, table.lines[start:]))}"
            return replace(
                table,
                columns=[column[:start] for column in table.columns],
                lines=table.lines[:start],
                row_numbers=table.row_numbers[:start],
                notes=(*table.notes, note),
            )
    return table


def _find_label(table: Table, row: int, cells: list[str]) -> str | None:
    """Return the row's only word, normalized; "" if it has none; None if it cannot be a label."""
    indices = [index for index, cell in enumerate(cells) if is_word(cell)]
    if len(indices) > 1 or any((table.columns[i][:row] == cells[i]).any() for i in indices):
        return None
    return normalize_category(cells[indices[0]]).rstrip(":") if indices else ""


def _parse_leniently(table: Table, index: int) -> FloatArray:
    """Return the numbers in column `index`, with NaN for every other cell."""
    if (values := table.parse_plain_numbers(index)) is not None:
        return values
    parse = cache(partial(parse_number, mark=table.get_column_mark(table.get_cells(index)) or "."))
    return np.array(list(map(parse, table.get_cells(index))), np.float64)


@np.errstate(all="ignore")
def _is_sum(terms: FloatArray, value: float) -> bool:
    return bool(abs(np.nansum(terms) - value) <= TOLERANCE * abs(value))


@np.errstate(all="ignore")
def _is_mean(terms: FloatArray, value: float) -> bool:
    terms = terms[~np.isnan(terms)]
    return bool(len(terms) > 0 and abs(terms.mean() - value) <= TOLERANCE * terms.std())


def _is_significant(terms: FloatArray, value: float) -> bool:
    """Return whether `value` is unlikely to be a statistic of `terms` by chance."""
    is_typical = value % 1 == 0 and (terms <= value).any() and (terms >= value).any()
    return bool(np.count_nonzero(abs(terms) > 0) > 3 and value not in terms and not is_typical)
