"""From a table and its options to samples: assign roles, split, fit the encoding, encode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.column_roles import assign_roles
from neurosim.data.encoding import Encoding, encode_columns, make_windows
from neurosim.data.encoding_fit import fit_encoding
from neurosim.data.options import NetworkConstraints, TableOptions
from neurosim.data.reader import read_table
from neurosim.data.samples import Dataset, Samples
from neurosim.data.splitting import count_test_rows, group_equal_rows, sample_stratified
from neurosim.data.summary_rows import drop_summary_rows
from neurosim.data.table import NoteCallback, Table
from neurosim.errors import InputError, format_count, format_names
from neurosim.files import PathLike


def load_table(
    source: PathLike | Table,
    options: TableOptions | None = None,
    *,
    constraints: NetworkConstraints | None = None,
    seed: int = 0,
    encoding: Encoding | None = None,
) -> tuple[Dataset, Encoding]:
    """Split and encode a file or a Table.

    Parameters
    ----------
    constraints
        The constraints of the network that the samples must fit.
    seed
        The seed of the split.
    encoding
        A saved encoding to reuse. Of `options`, only `test`, `header` and `decimal` then apply.

    Raises
    ------
    InputError
        If the table is invalid or does not fit `options`, `constraints` or `encoding`.
    """
    options, constraints = options or TableOptions(), constraints or NetworkConstraints()
    fraction = options.test if isinstance(options.test, int | float) else 0
    read = encoding.read_table if encoding else read_table
    table = source if isinstance(source, Table) else read(source, options.header)
    table = _prepare_table(table, options, encoding)
    if encoding:
        rows, notes = _Rows.from_encoding(table, encoding), []
        train, test = rows.split(fraction, seed, encoding.is_classification)
    else:
        roles = assign_roles(table, options, constraints)
        values = {index: roles.parse_column(table, index) for index in roles.inputs + roles.targets}
        rows = _Rows(
            table, values, roles.inputs, roles.targets, constraints.window, table.row_numbers
        )
        has_classes = not roles.categories.keys().isdisjoint(roles.targets)
        train, test = rows.split(fraction, seed, has_classes)
        encoding, notes = (
            fit_encoding(table, roles, train.values, options, constraints),
            roles.notes,
        )
    notes = [*notes, *rows.describe_missing()]
    if fraction and not test:
        notes.append("held out no rows: each class has only one distinct row")

    if options.test is not None and not isinstance(options.test, int | float):
        if callable(options.test):
            test_table = options.test(encoding)
        else:
            test_table = encoding.read_table(options.test, options.header)
        test_table = _prepare_table(test_table, options, encoding)
        test_notes = list(test_table.notes)
        rows = _Rows.from_encoding(test_table, encoding, test_notes.append)
        test, _ = rows.split(0, seed, False)
        notes += [f"{test_table.source}: {n}" for n in (*test_notes, *rows.describe_missing())]
    dataset = Dataset(train.encode(encoding), test.encode(encoding) if test else None)
    summary = _describe_dataset(table, dataset, encoding)
    return replace(dataset, notes=(*summary, *table.notes, *notes)), encoding


def _prepare_table(table: Table, options: TableOptions, encoding: Encoding | None) -> Table:
    """Return `table` with the declared decimal mark, and without its summary rows."""
    revision = encoding.revision if encoding else table.revision
    if options.decimal or encoding:
        table = replace(table, declared_mark=options.decimal_mark, revision=revision)
    return drop_summary_rows(table, encoding.categories if encoding else (), compare_values=True)


@dataclass(frozen=True)
class _Rows:
    """Rows of a table: numbers or category indices by column index, NaN where missing."""

    table: Table
    values: Mapping[int, FloatArray]
    inputs: Sequence[int]
    targets: Sequence[int]
    window: int
    row_numbers: np.ndarray

    @classmethod
    def from_encoding(
        cls, table: Table, encoding: Encoding, on_unseen: NoteCallback = None
    ) -> Self:
        """Parse `table`. `on_unseen` applies to inputs only: an unseen class is an error."""
        indices = encoding.locate_columns(table, encoding.inputs + encoding.targets)
        inputs, targets = indices[: len(encoding.inputs)], indices[len(encoding.inputs) :]
        values = {i: c.parse(table, i, on_unseen) for c, i in zip(encoding.inputs, inputs)}
        values |= {i: c.parse(table, i) for c, i in zip(encoding.targets, targets)}
        return cls(table, values, inputs, targets, encoding.window, table.row_numbers)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        values = {index: cells[rows] for index, cells in self.values.items()}
        return replace(self, values=values, row_numbers=self.row_numbers[rows])

    @property
    def target_mask(self) -> np.ndarray:
        """For each row, whether all its targets are present."""
        mask = np.ones(len(self), bool)
        for index in self.targets:
            mask &= ~np.isnan(self.values[index])
        return mask

    def split(self, fraction: float, seed: int, is_stratified: bool) -> tuple[Self, Self]:
        """Return the training and the test rows, each in file order."""
        if self.window > 1:  # the test part is the end, so that no window has rows of both parts
            boundary = len(self) - count_test_rows(len(self), fraction)
            self[:boundary]._validate_targets()
            return self[:boundary], self[boundary:]
        self._validate_targets()
        rows = self[self.target_mask]
        strata = np.zeros(len(rows), np.intp)
        for index in self.targets if is_stratified else ():
            codes = rows.values[index]
            strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
        first_indices = groups = np.arange(len(rows))
        if fraction and self.table.revision > 1:
            first_indices, groups = group_equal_rows(np.column_stack(list(rows.values.values())))
        count = count_test_rows(len(first_indices), fraction)
        is_test = sample_stratified(strata[first_indices], count, seed)[groups]
        if fraction and not is_test.any() and len(first_indices) == len(rows):
            raise InputError(f"{self.table.source} has too few rows to test on; remove data.test")
        return rows[~is_test], rows[is_test]

    def _validate_targets(self) -> None:
        if not self.target_mask.any():
            names = format_names(self.table.names[index] for index in self.targets)
            raise InputError(
                f"{self.table.source}: no row has a value for the target, {names}; "
                "fill it in, or choose another with --target"
            )

    def encode(self, encoding: Encoding) -> Samples:
        """Return a sample for each row, or for each window whose targets are all present."""
        inputs = targets = encode_columns(encoding.inputs, [self.values[i] for i in self.inputs])
        if self.targets:
            targets = encode_columns(encoding.targets, [self.values[i] for i in self.targets])
        if self.window == 1:
            return Samples(inputs, targets, self.row_numbers)
        has_target = self.target_mask[:, None]
        if encoding.is_forecast:
            inputs, targets, has_target = inputs[:-1], targets[1:], has_target[1:]
        if len(inputs) < self.window:
            raise InputError(
                f"{self.table.source}: a sequence takes {self.window + encoding.is_forecast} rows, "
                f"but the training or test part has {len(self)}; change network.unroll or data.test"
            )
        first, steps = self.window - encoding.output_steps, encoding.output_steps
        is_complete = make_windows(has_target[first:], steps).all(axis=1)
        if not is_complete.any():
            raise InputError(f"{self.table.source}: every sequence lacks a target; fill them in")
        return Samples(
            make_windows(inputs, self.window),
            make_windows(targets[first:], steps),
            self.row_numbers[self.window - 1 : len(inputs)],
        ).take(is_complete)

    def describe_missing(self) -> list[str]:
        """Return notes on the filled input cells and on the rows without a target."""
        used = self if self.window > 1 else self[self.target_mask]
        notes = self.table.describe_missing({index: used.values[index] for index in self.inputs})
        if len(lines := self.table.lines[~self.target_mask]):
            notes.append(
                f"set aside {format_count(len(lines), 'row')} without a target, "
                f"on line{'s' * (len(lines) > 1)} {format_names(map(str, lines.tolist()), 5)}"
            )
        return notes


def _describe_dataset(table: Table, dataset: Dataset, encoding: Encoding) -> list[str]:
    size = format_count(len(table), "row") + ("" if table.header else ", no header")
    if dataset.test or encoding.window > 1:
        unit = f" sequences of {encoding.window}" if encoding.window > 1 else ""
        size += f"; {len(dataset.train):,}{unit} to train on"
        size += f", {len(dataset.test):,} to test on" if dataset.test else ""
    inputs = format_count(sum(column.width for column in encoding.inputs), "input")
    descriptions = (
        f"{column.name} ({len(column.categories)} categories)" if column.categories else column.name
        for column in encoding.inputs
    )
    details = f": {format_names(descriptions, 8)}" if table.header else ""
    if not table.header and (names := [c.name for c in encoding.inputs if c.categories]):
        details = f", with categories in {format_names(names, 8)}"
    if any((c.offset, c.scale) != (0, 1) for c in encoding.inputs):
        details += "; numbers are scaled"
    targets = format_names(column.name for column in encoding.targets)
    targets += " of the next row" * encoding.is_forecast
    if not encoding.targets:
        task = "target: the inputs"
    elif not encoding.is_classification:
        task = f"target {targets}: regression"
    elif len(encoding.targets) > 1:
        task = f"targets {targets}: classification"
    else:
        classes = encoding.targets[0].categories
        task = f"target {targets}: {len(classes)} classes ({format_names(classes, 10)})"
    return [f"{table.source}: {size}", inputs + details, task]
